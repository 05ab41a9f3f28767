// The stress test, canaries, and the reports of past runs.

/** @import { Page } from "../main.js" */
/** @import { Component, Overview, Report } from "../schema.js" */

import { get, post } from "../api.js";
import { act } from "../ask.js";
import { bar } from "../charts.js";
import { h } from "../dom.js";
import { count, plural, span } from "../format.js";
import { badge, card, empty, facts, heading, order, quiet, row, table, toneOf, when } from "../parts.js";
import { isOperator, to } from "../state.js";
import { deliverySummary, findings, kafkaFaults } from "./kafka-faults.js";

const STRESS_TEST = "stress-test";
const MOST_RUNS = 15;
const STRIP_SECONDS = 90;
const CANARY_TIME = "10m";
/** @type {Record<string, object>} */
const FAULTS = {
  "Status 503": { status: 503 },
  "1 s of latency": { latency: "1s" },
  "Connection resets": { reset: true },
  "Corrupt bodies": { corrupt: true },
};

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
  const onclick = () =>
    act(
      running
        ? post("/v1/experiments/{id}/stop", { id: running.id })
        : post("/v1/experiments", {}, { builtin: STRESS_TEST }),
    );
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

/** One experiment for each component, which starts when its slider leaves 0 and stops when it returns. @type {(component: Component, running: Report[]) => Element} */
function slider({ component, faults }, running) {
  const fault = faults.find(({ experiment }) =>
    running.some(({ id, name }) => id === experiment && name !== STRESS_TEST),
  );
  const onchange = async (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    const [percent, id] = [target.valueAsNumber, fault?.experiment];
    const kind = FAULTS[target.parentElement?.querySelector("select")?.value ?? ""];
    const start = () =>
      post(
        "/v1/experiments",
        {},
        { name: "canary", steps: [{ http: { component, ...kind, percent, duration: CANARY_TIME } }] },
      );
    const call = id
      ? post(percent ? "/v1/experiments/{id}/adjust" : "/v1/experiments/{id}/stop", { id }, percent ? { percent } : {})
      : percent
        ? start()
        : Promise.resolve();
    await act(
      call.catch((error) => {
        target.value = target.defaultValue;
        throw error;
      }),
    );
  };
  const kinds = h(
    "select",
    { "aria-label": `The fault for ${component}`, hidden: !!fault, disabled: !isOperator() },
    Object.keys(FAULTS).map((kind) => h("option", {}, kind)),
  );
  const range = h("input.grow", {
    type: "range",
    min: 0,
    max: 100,
    step: 5,
    value: fault?.percent ?? 0,
    "aria-label": `The share of calls to ${component} that are hit`,
    disabled: !isOperator(),
    onchange,
  });
  return h(
    "div.row",
    {},
    kinds,
    range,
    badge(`${fault?.percent ?? 0}%`, fault ? "warn" : "plain"),
    fault && quiet(fault.fault),
  );
}

/** @type {Page} */
export async function chaos({ id }) {
  const all = (await get("/v1/experiments", { all: "true" })).experiments.reverse();
  const [running, chosen] = [
    all.filter(({ verdict }) => verdict === "running"),
    all.find((report) => report.id === id),
  ];
  const stopAll = () => act(post("/v1/experiments/stop"), "Every fault has ended.");
  return (overview) => {
    const canaries = table(overview.components, ({ component }) => component, {
      Component: ({ component }) => h("a", { href: to("components", component) }, component),
      "Fault, and the share of calls that it hits": (component) => slider(component, running),
    });
    const runs = table(all.slice(0, MOST_RUNS), (report) => report.id, {
      Run: (report) => h("a", { href: to("chaos", report.id) }, report.name),
      Verdict: ({ verdict }) => badge(verdict),
      Started: ({ started_at }) => when(started_at),
      ">Recovery": ({ recovery_seconds }) => span(recovery_seconds),
    });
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
        card(
          "Canaries",
          `Each ends after ${CANARY_TIME}`,
          overview.components.length
            ? canaries
            : empty("There is nothing to hit", "Add a tool to gateway.components, or a model to router.backends."),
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
