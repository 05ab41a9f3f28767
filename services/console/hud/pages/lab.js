// The gym's runs with their heatmaps, and backtests with what they lack for a promotion.

/** @import { Page } from "../main.js" */
/** @import { Backtest, Cell, GymReport, GymRun } from "../schema.js" */

import { get, post } from "../api.js";
import { act, ask, REASON } from "../ask.js";
import { bar } from "../charts.js";
import { h } from "../dom.js";
import { count, level, percent, plural, stress, words } from "../format.js";
import { badge, card, empty, facts, heading, order, quiet, row, table, when } from "../parts.js";
import { to } from "../state.js";

const MOST_RUNS = 20;
const MOST_ARMS = 12;

/** A report never changes, so it is fetched once. @type {{ id: string, report: GymReport } | undefined} */
let opened;

/** @type {(id: string, report: GymReport) => Element} */
function heatmap(id, { name, cells, frontier, gates, breaks_under }) {
  const arms = [...new Set(cells.map(({ arm }) => arm))];
  /** @param {Cell | undefined} cell */
  const square = (cell) =>
    cell &&
    h(
      `div.heat.${cell.success_rate >= breaks_under ? "good" : cell.success_rate >= 0.7 ? "warn" : "bad"}`,
      { title: `${cell.successes} of ${cell.trials}; from ${cell.interval.map(percent).join(" to ")}` },
      percent(cell.success_rate),
    );
  const columns = arms
    .slice(0, MOST_ARMS)
    .map((arm) => [
      `${arm} `,
      (/** @type {[string, Cell[]]} */ [, own]) => square(own.find((cell) => cell.arm === arm)),
    ]);
  const breaks = frontier.flatMap(({ arm, axis, breaks_at }) =>
    breaks_at == null ? [] : [`${arm}: ${words(axis)} ${level(axis, breaks_at)}`],
  );
  const verdicts = gates.map(({ arm, gate, passed, seen }) =>
    h("li", {}, row(badge(passed ? "passed" : "failed"), h("strong", {}, arm), gate), quiet(seen)),
  );
  return card(
    name,
    h("a", { href: to("lab") }, "Close"),
    h(
      "div.columns",
      {},
      table([...Map.groupBy(cells, stress)], ([point]) => point, {
        Success: ([point]) => point,
        ...Object.fromEntries(columns),
      }),
      h(
        "div.stack",
        {},
        facts([
          ["Breaks at", breaks.join("\n") || "no level that was tried"],
          ["Whole report", h("code", {}, `thymus gym show ${id} --html report.html`)],
        ]),
        h("ul.list", {}, verdicts),
      ),
    ),
  );
}

/** @param {GymRun[]} runs */
function gym(runs) {
  if (!runs.length)
    return empty(
      "The gym has had no run here",
      "It asks an agent the same cases under rising stress, and finds where it breaks.",
      "thymus gym run plan.yaml --lab",
    );
  return table(runs.slice(0, MOST_RUNS), ({ id }) => id, {
    Run: ({ id, name, state }) => (["passed", "failed"].includes(state) ? h("a", { href: to("lab", id) }, name) : name),
    State: ({ state }) => badge(state),
    Trials: ({ trials, trials_done }) => [
      `${count(trials_done)} of ${count(trials)}`,
      bar("Its progress", [[trials_done, "info"]], trials),
    ],
    Started: ({ started_at, by }) => [when(started_at), quiet(` by ${by}`)],
    ">": ({ id, state }) => state === "running" && order("Stop", () => act(post("/v1/gym/{id}/stop", { id })), "small"),
  });
}

/** @param {Backtest} run */
function backtest({ id, agent, agent_version, topic, started_at, until, ended_at, reason, asked, left_out, score }) {
  const promote = () =>
    ask(
      {
        title: `Promote version ${agent_version} of ${agent}`,
        about: "Its calls then reach the real tools.",
        fields: [{ ...REASON, optional: true }],
        verb: "Promote",
        done: "It is live.",
      },
      (body) => post("/v1/agents/{name}/{order}", { name: agent, order: "promote" }, { ...body, backtest: id }),
    );
  const orders = row(
    order("Score", () => act(post("/v1/backtests/{id}/score", { id })), "small"),
    !ended_at && order("Stop", () => act(post("/v1/backtests/{id}/stop", { id })), "small"),
    order("Promote", promote, "small.primary", score?.missing.length === 0),
  );
  const mistakes = Object.entries(score?.mistakes ?? {}).map(([kind, number]) => `${count(number)} ${words(kind)}`);
  const about = facts([
    [
      "Inputs",
      [
        topic ? `mirrored from ${topic}` : "a replay",
        `: ${plural(asked, "case")}`,
        left_out > 0 && `, ${count(left_out)} left out`,
      ],
    ],
    ["Time", ["began ", when(started_at), ended_at ? `; ${reason}` : ["; ends ", when(until)]]],
    [
      "Financial IQ",
      score?.iq == null
        ? quiet("not scored yet")
        : [h("strong", {}, percent(score.iq)), `, and at least ${percent(score.iq_at_least)}`],
    ],
    ["Mistakes", mistakes.join(", ")],
    [
      "Flagged",
      !!score?.flagged_calls &&
        h("span.toned.bad", {}, `${plural(score.flagged_calls, "call")} with a credential that belongs elsewhere`),
    ],
    ["Still needed", score && (score.missing.join("\n") || badge("nothing", "good"))],
  ]);
  return h(
    "li",
    { key: id },
    h(
      "div.row.spread",
      {},
      row(h("strong", {}, `${agent} ${agent_version}`), badge(ended_at ? "ended" : "running"), h("code.quiet", {}, id)),
      orders,
    ),
    about,
  );
}

/** @type {Page} */
export async function lab({ id }) {
  const [{ runs }, { backtests }] = await Promise.all([get("/v1/gym", { all: "true" }), get("/v1/backtests")]);
  if (id && opened?.id !== id) opened = { id, report: await get("/v1/gym/{id}/report", { id }) };
  const [chosen, newest] = [
    id && opened,
    runs.toSorted((one, other) => Date.parse(other.started_at) - Date.parse(one.started_at)),
  ];
  const nothing = empty(
    "No agent has been backtested here",
    "A backtest gives an agent real inputs and mocked tools, and scores it against your ground truth.",
    "thymus backtest run plan.yaml --lab",
  );
  return () => [
    heading("Lab", "Where agents break, and whether they may go live."),
    chosen && heatmap(chosen.id, chosen.report),
    card("Gym", null, gym(newest)),
    card("Backtests", null, backtests.length ? h("ul.list", {}, backtests.slice(0, MOST_RUNS).map(backtest)) : nothing),
  ];
}
