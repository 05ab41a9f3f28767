// The overrides that several pages offer.

/** @import { Field } from "./ask.js" */
/** @import { Overview, StuckTask } from "./schema.js" */

import { post } from "./api.js";
import { ask, REASON } from "./ask.js";
import { ofComponent, ofOverride } from "./confirm.js";
import { order, row } from "./parts.js";

/** @type {Field} */
const DURATION = { name: "duration", label: "For how long", value: "1h", hint: "Such as 30m or 2d" };
/** @type {(value?: string) => Field} */
const agent = (value) => ({ name: "agent", label: "Agent", value });

/** @type {(action: string, title: string, about: string, fields: Field[], fixed?: object) => void} */
function overrule(action, title, about, fields, fixed = {}) {
  ask({ title, about, fields: [...fields, REASON], verb: "Override" }, async (values) => {
    const usd = values.usd && (Number(values.usd) || values.usd);
    const stored = await post("/v1/overrides", {}, { action, ...fixed, ...values, usd });
    return stored.component ? ofComponent(stored.component) : ofOverride(stored);
  });
}

/** @param {string[]} choices */
export const suspendRule = (choices) =>
  overrule("suspend_rule", "Suspend a metric rule", "Meanwhile it neither alerts nor halts anything.", [
    { name: "rule", label: "Rule", choices },
    DURATION,
  ]);
/** @param {string} [name] */
export const suspendBudget = (name) =>
  overrule("suspend_budget", "Suspend a budget", "Spending is still counted.", [agent(name), DURATION]);
/** @param {string} [name] */
export const topUp = (name) =>
  overrule("top_up_budget", "Top up a budget", "It is added to today's limit and to this month's.", [
    agent(name),
    { name: "usd", label: "US dollars", hint: "Such as 25" },
  ]);
/** @param {string} [name] */
export const resetAgent = (name) =>
  overrule(
    "reset_agent",
    "Reset an agent",
    "Its grievances end, and breakers that are open for it alone close. A quarantine stays.",
    [agent(name)],
  );
/** @param {string[]} choices */
export const resetBreaker = (choices) =>
  overrule("reset_breaker", "Reset a breaker", "It closes on every replica. A rule's halt and a failover stay.", [
    { name: "component", label: "Component", choices },
  ]);

/** @type {(task: StuckTask, overview: Overview) => Element} */
export function taskOrders(task, { components }) {
  const named = { task: task.id, agent: task.agent };
  const choices = components
    .filter(({ locality }) => locality === "local" || (locality === "cloud" && !task.sensitive))
    .map(({ component }) => component);
  const about = task.sensitive ? "It must stay local, so no cloud backend is offered." : "It is tried there at once.";
  return row(
    order(
      "Complete",
      () =>
        overrule(
          "complete_task",
          `Complete ${task.id}`,
          "Its agent gets your answer.",
          [{ name: "output", label: "Answer", long: true }],
          named,
        ),
      "small",
    ),
    order(
      "Move",
      () => overrule("move_task", `Move ${task.id}`, about, [{ name: "backend", label: "Backend", choices }], named),
      "small",
    ),
    order(
      "Fail",
      () => overrule("fail_task", `Fail ${task.id}`, "Its agent gets a failed result.", [], named),
      "small.danger",
    ),
  );
}
