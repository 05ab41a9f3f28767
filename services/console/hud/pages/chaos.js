// The stress test, canaries, and the reports of past runs.

/** @import { Page } from "../main.js" */
/** @import { Overview, Report } from "../schema.js" */

import { get, post, Refusal } from "../api.js";
import { act } from "../ask.js";
import { bar } from "../charts.js";
import { ofStopped } from "../confirm.js";
import { h, oneAtATime } from "../dom.js";
import { clock, count, plural, span } from "../format.js";
import { pagedTable } from "../list.js";
import { badge, card, empty, facts, heading, order, quiet, row, table, toneOf, when } from "../parts.js";
import { isOperator, to } from "../state.js";
import { canaries } from "./canaries.js";
import { deliverySummary, findings, kafkaFaults } from "./kafka-faults.js";

const STRESS_TEST = "stress-test";
const PAGE = 10;
const STRIP_SECONDS = 90;

/** Each service's status in each second that this page has seen. @type {Map<number, Map<string, string>>} */
const seen = new Map();

/** @param {Overview} overview */
function services({ at, services }) {
  const second = Math.floor(Date.parse(at) / 1000);
  seen.set(second, new Map(services.map(({ name, status }) => [name, status])));
  for (const old of seen.keys()) if (old <= second - STRIP_SECONDS) seen.delete(old);
  const from = Math.min(...seen.keys());
  const tiles = services
    .filter(({ status }) => status !== "absent")
    .map(({ name, status, replicas, reasons }) => {
      const past = Array.from(
        { length: second - from + 1 },
        (_, index) => (seen.get(from + index) ?? seen.get(from + index - 1))?.get(name) ?? "unseen",
      );
      const hasRecovered = status === "healthy" && past.some((earlier) => ["degraded", "down"].includes(earlier));
      const strip = bar(
        `How ${name} has fared`,
        past.map((earlier) => [1, toneOf(earlier)]),
        STRIP_SECONDS,
        "strip",
      );
      return h(
        "div.tile",
        { key: name, "aria-label": name, role: "group" },
        h("strong", {}, name),
        row(badge(hasRecovered ? "recovered" : status)),
        strip,
        quiet(reasons.join("; ") || plural(replicas, "replica")),
      );
    });
  return h("div.tiles", {}, tiles);
}

/** @param {Report} report */
function progress({ verdict, reason, recovery_seconds, blast_radius: radius, steps, seed, started_at, by, delivery }) {
  const hit = [
    radius.calls_seen > 0 && `${count(radius.calls_hit)} of ${plural(radius.calls_seen, "call")}`,
    radius.records_written > 0 && plural(radius.records_written, delivery ? "written record" : "noisy record"),
    radius.peak_lag > 0 && `a peak lag of ${count(radius.peak_lag)}`,
    radius.killed.length > 0 && `killed ${radius.killed.join(", ")}`,
  ];
  return [
    facts([
      ["Verdict", row(badge(verdict), reason)],
      ["Delivery", delivery && delivery.records > 0 && deliverySummary(delivery)],
      ["Recovery", recovery_seconds != null && span(recovery_seconds)],
      ["Blast radius", hit.filter(Boolean).join(", ")],
      ["Started", [when(started_at), ` by ${by}, with seed ${seed}`]],
    ]),
    table([...steps.entries()], ([index]) => String(index), {
      Step: ([, { step, adjusted }]) => [step, adjusted && h("div.quiet", {}, `adjusted to ${adjusted}`)],
      State: ([, { state }]) => badge(state),
      Outcome: ([, { outcome, lag }]) => outcome ?? (lag && `The lag of ${lag.group} is ${count(lag.after)}`),
    }),
    delivery && findings(delivery),
  ];
}

/** @type {(report: Report | undefined, overview: Overview) => Element} */
function stressTest(report, overview) {
  const running = report?.verdict === "running" ? report : undefined;
  const flip = () =>
    running
      ? act(post("/v1/experiments/{id}/stop", { id: running.id }), ofStopped)
      : act(post("/v1/experiments", {}, { builtin: STRESS_TEST }));
  const onclick = (/** @type {{ target: Element }} */ { target }) => oneAtATime(target, flip);
  const toggle = h("button.switch", {
    type: "button",
    role: "switch",
    "aria-checked": String(!!running),
    "aria-label": "Chaos Stress Test",
    disabled: !isOperator(),
    onclick,
  });
  return card(
    "Chaos Stress Test",
    toggle,
    h(
      "p.quiet",
      {},
      "Slows the router, feeds it noise, fails a tenth of all calls and evicts a pod, as far as each has opted in. It ends by itself, and passes once all has recovered.",
    ),
    services(overview),
    report && progress(report),
  );
}

/** @type {Page} */
export async function chaos({ id }) {
  const all = (await get("/v1/experiments", { all: "true" })).experiments.reverse();
  const [running, chosen] = [
    all.filter(({ verdict }) => verdict === "running"),
    all.find((report) => report.id === id),
  ];
  if (id && !chosen) throw new Refusal("There is no such experiment, or its report is no longer kept.", 404);
  const stopAll = () => act(post("/v1/experiments/stop"), ofStopped);
  return (overview) => {
    const runs = pagedTable(
      "runs",
      all,
      (report) => report.id,
      {
        Run: ({ id, name }) => [h("a", { href: to("chaos", id) }, name), h("div.quiet", {}, h("code", {}, id))],
        Verdict: ({ verdict }) => badge(verdict),
        Started: ({ started_at, by }) => [clock(started_at), quiet(` by ${by}`)],
        ">Recovery": ({ recovery_seconds }) => span(recovery_seconds),
      },
      PAGE,
    );
    return [
      heading(
        "Chaos",
        running.length ? `${plural(running.length, "experiment")} running.` : "No experiment is running.",
        order("Stop all", stopAll, "danger"),
      ),
      chosen && card(chosen.id, h("a", { href: to("chaos") }, "Close"), progress(chosen)),
      stressTest(
        all.find(({ name }) => name === STRESS_TEST),
        overview,
      ),
      kafkaFaults(),
      h(
        "div.columns",
        {},
        canaries(
          overview.components,
          running.filter(({ name }) => name !== STRESS_TEST),
        ),
        card(
          "Runs",
          null,
          all.length
            ? runs
            : empty(
                "Nothing has run yet",
                "Switch the stress test on, or move a slider.",
                "thymus chaos run experiment.yaml",
              ),
        ),
      ),
    ];
  };
}
