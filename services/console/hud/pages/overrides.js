// Stuck tasks, and what people have overruled.

/** @import { Page } from "../main.js" */

import { get, post } from "../api.js";
import { ask, REASON } from "../ask.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { resetAgent, resetBreaker, suspendBudget, suspendRule, taskOrders, topUp } from "../orders.js";
import { badge, card, empty, heading, order, quiet, row, table, when } from "../parts.js";

/** @param {string} id */
const end = (id) =>
  ask({ title: "End this override", fields: [REASON], verb: "End", done: "It has ended." }, (body) =>
    post("/v1/overrides/{id}/end", { id }, body),
  );

/** @type {Page} */
export async function overrides() {
  const all = (await get("/v1/overrides")).overrides;
  return (overview) => {
    const { stuck_tasks, stuck_count, rules, components } = overview;
    const stuck = table(stuck_tasks, ({ agent, id }) => JSON.stringify([agent, id]), {
      Task: ({ id, sensitive }) => [h("code", {}, id), " ", sensitive && badge("stays local", "info")],
      Agent: ({ agent }) => agent,
      "Waits for": ({ backend }) => backend || quiet("–"),
      Published: ({ since }) => when(since),
      ">": (task) => taskOrders(task, overview),
    });
    const record = table(all, ({ id }) => id, {
      What: ({ what, outcome }) => [what, outcome && h("div.quiet", {}, outcome)],
      Who: ({ by }) => by,
      Why: ({ reason }) => reason,
      When: ({ at }) => when(at),
      State: ({ state, until, ended_by }) => [
        badge(state),
        state === "in_force" && quiet(" ends ", when(until)),
        ended_by && quiet(` by ${ended_by}`),
      ],
      ">": ({ id, state }) => ["in_force", "waiting"].includes(state) && order("End", () => end(id), "small"),
    });
    return [
      heading(
        "Overrides",
        "A person's word over thymus's. Each is logged with a name and a reason, and none can send a secret to the cloud.",
      ),
      row(
        order("Suspend a rule", () => suspendRule(rules), "", rules.length > 0),
        order("Suspend a budget", () => suspendBudget()),
        order("Top up a budget", () => topUp()),
        order("Reset an agent", () => resetAgent()),
        order(
          "Reset a breaker",
          () => resetBreaker(components.map(({ component }) => component)),
          "",
          components.length > 0,
        ),
      ),
      card(
        "Stuck tasks",
        stuck_count > stuck_tasks.length && `${count(stuck_tasks.length)} of ${count(stuck_count)}`,
        stuck_tasks.length
          ? stuck
          : empty(
              "No task is stuck",
              "One that has had no answer for router.stuck_after is listed here, to be completed, moved or failed.",
            ),
      ),
      card(
        "On record",
        null,
        all.length
          ? record
          : empty(
              "Nothing has been overruled",
              "Overrides from this page, from REST and from the command line all appear here.",
              "thymus override list",
            ),
      ),
    ];
  };
}
