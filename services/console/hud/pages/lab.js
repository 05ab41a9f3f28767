// The gym's runs with their heatmaps, and backtests with what they lack for a promotion.

/** @import { Page } from "../main.js" */
/** @import { Backtest, GymReport, GymRun } from "../schema.js" */

import { get, post } from "../api.js";
import { act, ask, REASON } from "../ask.js";
import { give } from "../autonomy.js";
import { bar } from "../charts.js";
import { confirmation } from "../confirm.js";
import { h } from "../dom.js";
import { atLeast, clock, count, plural, words } from "../format.js";
import { paged, pagedTable } from "../list.js";
import { badge, card, empty, facts, heading, order, quiet, row, when } from "../parts.js";
import { to } from "../state.js";
import { heatmap } from "./heatmap.js";

const PAGE = 10;

/** A report never changes, so it is fetched once. @type {{ id: string, report: GymReport } | undefined} */
let opened;

/** A stop cannot be undone, and a row may move under the pointer. @type {(what: string, stop: () => Promise<string>) => Element} */
const stopOrder = (what, stop) =>
  order(
    "Stop",
    () => ask({ title: `Stop ${what}`, about: "It cannot be resumed.", fields: [], verb: "Stop" }, stop),
    "small",
  );

/** @param {GymRun[]} runs */
function gym(runs) {
  if (!runs.length)
    return empty(
      "The gym has had no run here",
      "It asks an agent the same cases under rising stress, and finds where it breaks.",
      "thymus gym run plan.yaml --lab",
    );
  return pagedTable(
    "runs",
    runs,
    ({ id }) => id,
    {
      Run: ({ id, name, state, seed }) => [
        ["passed", "failed"].includes(state) ? h("a", { href: to("lab", id) }, name) : name,
        h("div.quiet", {}, h("code", {}, id), `, seed ${seed}`),
      ],
      State: ({ state, reason }) => [badge(state), h("div.quiet", {}, reason)],
      Trials: ({ trials, trials_done }) => [
        `${count(trials_done)} of ${count(trials)}`,
        bar("Its progress", [[trials_done, "info"]], trials),
      ],
      Started: ({ started_at, by }) => [clock(started_at), quiet(` by ${by}`)],
      ">": ({ id, name, state }) =>
        state === "running" &&
        stopOrder(
          `the run ${id} of ${name}`,
          async () => `The run is ${(await post("/v1/gym/{id}/stop", { id })).state}.`,
        ),
    },
    PAGE,
  );
}

/** @type {(run: Backtest, isPromoted: boolean) => Element} */
function backtest(run, isPromoted) {
  const { id, agent, agent_version, topic, started_at, until, ended_at, reason, asked, left_out, score } = run;
  const promote = () =>
    ask(
      {
        title: `Promote version ${agent_version} of ${agent}`,
        about: "Its calls then reach the real tools.",
        fields: [{ ...REASON, optional: true }],
        verb: "Promote",
      },
      (body) => give(agent, "promote", { ...body, backtest: id }),
    );
  const rescore = () =>
    act(post("/v1/backtests/{id}/score", { id }), ({ missing }) =>
      missing.length
        ? confirmation("It is scored.", "it is not enough for a promotion")
        : "It is enough for a promotion.",
    );
  const orders = row(
    order("Score", rescore, "small"),
    !ended_at &&
      stopOrder(
        `the backtest of ${agent}`,
        async () => `It has ended: ${(await post("/v1/backtests/{id}/stop", { id })).reason}.`,
      ),
    !isPromoted && order("Promote", promote, "small.primary", score?.missing.length === 0),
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
        ? quiet(score ? "no case has ground truth" : "not scored yet")
        : [h("strong", {}, atLeast(score.iq)), `, and at least ${atLeast(score.iq_at_least)}`],
    ],
    ["Mistakes", mistakes.join(", ")],
    [
      "Flagged",
      !!score?.flagged_calls &&
        h("span.toned.bad", {}, `${plural(score.flagged_calls, "call")} with a credential that belongs elsewhere`),
    ],
    ["Still needed", score && !isPromoted && (score.missing.join("\n") || badge("nothing", "good"))],
  ]);
  return h(
    "li",
    { key: id },
    h(
      "div.row.spread",
      {},
      row(
        h("strong", {}, `${agent} ${agent_version}`),
        isPromoted ? badge("promoted", "good") : badge(ended_at ? "ended" : "running"),
        h("code.quiet", {}, id),
      ),
      orders,
    ),
    about,
  );
}

/** @type {Page} */
export async function lab({ id }) {
  const [{ runs }, { backtests }, { agents }] = await Promise.all([
    get("/v1/gym", { all: "true" }),
    get("/v1/backtests"),
    get("/v1/agents"),
  ]);
  const promoted = new Set(agents.flatMap(({ promotions }) => promotions.map(({ backtest }) => backtest)));
  /** @param {Backtest[]} page */
  const list = (page) =>
    h(
      "ul.list",
      {},
      page.map((run) => backtest(run, promoted.has(run.id))),
    );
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
    card("Backtests", null, backtests.length ? paged("backtests", backtests, list, { size: PAGE }) : nothing),
  ];
}
