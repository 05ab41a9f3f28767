// Outages from logs, played again on the fleet. Each is a chaos experiment.

/** @import { Page } from "../main.js" */
/** @import { Report } from "../schema.js" */

import { get, post } from "../api.js";
import { act } from "../ask.js";
import { bar } from "../charts.js";
import { ofStopped } from "../confirm.js";
import { h } from "../dom.js";
import { clock, count, plural, span } from "../format.js";
import { pagedTable } from "../list.js";
import { badge, card, empty, heading, order, quiet, row } from "../parts.js";
import { newReplay } from "../scenario.js";
import { isOperator, now, to } from "../state.js";

const PREFIX = "replay-";

/** @param {Report} report */
const named = ({ id, name }) => h("a", { href: to("chaos", id) }, h("strong", {}, name.slice(PREFIX.length)));
/** @param {Report} report */
const hits = ({ blast_radius: { calls_hit, calls_seen } }) =>
  calls_seen ? `${count(calls_hit)} of ${plural(calls_seen, "call")} hit` : "no call came";

/** In seconds. The steps run side by side, and a report gives the length of each only in its title. @param {Report} report */
const length = ({ steps }) =>
  Math.max(
    ...steps.map(({ step }) => {
      const [, number = 0, milli] = /, for ([\d.]+)(m?)s$/.exec(step) ?? [];
      return Number(number) / (milli ? 1000 : 1);
    }),
  );

/** @param {Report} report */
function playing(report) {
  const { id, by, started_at, steps } = report;
  const whole = length(report);
  const done = Math.min(whole, Math.max(0, Math.floor((now() - Date.parse(started_at)) / 1000)));
  return h(
    "li",
    { key: id },
    h(
      "div.row.spread",
      {},
      row(named(report), quiet(`by ${by}`)),
      isOperator() && order("Stop", () => act(post("/v1/experiments/{id}/stop", { id }), ofStopped), "small.danger"),
    ),
    bar("Its progress", [[done, "warn"]], whole),
    h("div.row.spread", {}, h("span", {}, hits(report)), h("span", {}, `${span(done)} of ${span(whole)}`)),
    steps.map(({ step }) => quiet(step)),
  );
}

/** @param {Report[]} ended */
function past(ended) {
  if (!ended.length)
    return empty(
      "No replay has ended yet",
      "A replay fails calls as a log says that they failed, at the same times, to show whether your playbooks survive that outage. Make its scenario from a log:",
      "thymus twin import access.log --out outage.json",
    );
  return pagedTable("replays", ended, ({ id }) => id, {
    Scenario: named,
    // With no hypothesis, an experiment passes whatever became of the calls.
    State: ({ verdict, reason }) => [
      badge(verdict === "passed" ? "played" : verdict),
      reason && h("div.quiet", {}, reason),
    ],
    Hits: (report) => [hits(report), h("div.quiet", {}, report.blast_radius.agents.join(", "))],
    "Played on": ({ blast_radius: { targets, breakers_opened: opened } }) => [
      targets.map((target) => target.replace(/^component /, "")).join(", "),
      opened.length > 0 && h("div.toned.bad", {}, `breakers opened: ${opened.join(", ")}`),
    ],
    Started: ({ started_at, by }) => [clock(started_at), quiet(` by ${by}`)],
  });
}

/** @type {Page} */
export async function replays() {
  const { experiments } = await get("/v1/experiments", { all: "true" });
  const all = experiments.filter(({ name }) => name.startsWith(PREFIX)).reverse();
  const running = all.filter(({ verdict }) => verdict === "running");
  return ({ components }) => [
    heading("Replays", "An outage from a log, played again on this fleet."),
    running.length > 0 && card("Playing", null, h("ul.list", {}, running.map(playing))),
    isOperator() && newReplay(components.map(({ component }) => component)),
    card("Past replays", null, past(all.filter((report) => !running.includes(report)))),
  ];
}
