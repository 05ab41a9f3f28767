// Stuck tasks, and what people have overruled.

/** @import { Page } from "../main.js" */

import { get, post } from "../api.js";
import { ask, REASON } from "../ask.js";
import { ofOverride } from "../confirm.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { pagedTable } from "../list.js";
import { resetAgent, resetBreaker, suspendBudget, suspendRule, taskOrders, topUp } from "../orders.js";
import { agentLink, badge, card, empty, heading, order, quiet, row, when } from "../parts.js";

/** @type {(id: string, what: string) => void} */
const end = (id, what) =>
  ask({ title: "End this override", fields: [REASON], about: what, verb: "End" }, (body) =>
    post("/v1/overrides/{id}/end", { id }, body).then(ofOverride),
  );

/** @type {Page} */
export async function overrides() {
  const all = (await get("/v1/overrides")).overrides;
  return (overview) => {
    const { stuck_tasks, stuck_count, rules, components } = overview;
    const stuck = pagedTable("stuck tasks", stuck_tasks, ({ agent, id }) => JSON.stringify([agent, id]), {
      Task: ({ id, sensitive }) => [h("code", {}, id), " ", sensitive && badge("stays local", "info")],
      Agent: ({ agent }) => agentLink(agent),
      "Waits for": ({ backend }) => backend || quiet("–"),
      Published: ({ since }) => when(since),
      ">": (task) => taskOrders(task, overview),
    });
    const record = pagedTable("overrides", all, ({ id }) => id, {
      What: ({ what, outcome }) => [what, outcome && h("div.quiet", {}, outcome)],
      Who: ({ by }) => by,
      Why: ({ reason }) => reason,
      When: ({ at }) => when(at),
      State: ({ state, until, ended_by }) => [
        badge(state),
        state === "in_force" && quiet(" ends ", when(until)),
        ended_by && quiet(` by ${ended_by}`),
      ],
      ">": ({ id, state, what }) =>
        ["in_force", "waiting"].includes(state) && order("End", () => end(id, what), "small"),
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
