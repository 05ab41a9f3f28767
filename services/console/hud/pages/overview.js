// The fleet's health in one look.

/** @import { Page } from "../main.js" */
/** @import { Agent, Distress, Overview } from "../schema.js" */

import { bar, metric, traffic, WINDOW } from "../charts.js";
import { h } from "../dom.js";
import { count, money, percent, plural, span, sum, words } from "../format.js";
import { paged, pagedTable } from "../list.js";
import { map, standing } from "../map.js";
import { resetAgent, suspendRule, topUp } from "../orders.js";
import { agentLink, badge, card, empty, heading, order, quiet, tile, toneOf } from "../parts.js";
import { to } from "../state.js";
import { connectAnAgent } from "./connect.js";

const MOST_ROWS = 6;

/** @param {Overview} overview */
function verdict({ lockdowns, alerts, agents, services, hears_kafka }) {
  if (lockdowns.some(({ scope }) => scope === "fleet")) return "The fleet is locked down";
  if (!hears_kafka) return "How the fleet stands is not known";
  const isWell =
    !lockdowns.length &&
    !alerts.length &&
    agents.every(({ distress }) => !distress.length) &&
    services.every(({ status }) => ["healthy", "absent"].includes(status));
  return isWell ? "The fleet is healthy" : "The fleet needs attention";
}

/** @param {Overview} overview */
function tiles({ history, models, components }) {
  /** @type {(label: string, work: "tasks" | "tool_calls") => Element} */
  const calls = (label, work) => {
    const [all, failed] = [
      sum(history.map((step) => step[work].calls)),
      sum(history.map((step) => step[work].failures)),
    ];
    return tile(
      label,
      count(all),
      failed ? h("span.toned.bad", {}, `${percent(failed / all)} did not succeed`) : "none failed",
    );
  };
  const [answered, open] = [models.local + models.cloud, components.filter(({ state }) => state !== "closed").length];
  const split = `${count(models.local)} local, ${count(models.cloud)} cloud`;
  return h(
    "div.tiles",
    {},
    calls("Tasks", "tasks"),
    calls("Tool calls", "tool_calls"),
    tile("Open breakers", count(open), `of ${plural(components.length, "component")}`, open > 0 && "bad"),
    tile("Kept local", percent(answered ? models.local / answered : null), [
      split,
      bar(
        split,
        [
          [models.local, "good"],
          [models.cloud, "info"],
        ],
        answered,
      ),
    ]),
    tile("Spend", money(models.cost_usd), h("a", { href: to("spend") }, "on model calls")),
    tile(
      "Router overhead",
      span(models.mean_overhead_us == null ? null : models.mean_overhead_us / 1e6),
      "for a task, on average",
    ),
  );
}

/** @type {(agent: Agent, distress: Distress, overview: Overview) => Element | false} */
function remedy({ name }, { kind, rule }, { stuck_tasks }) {
  if (rule) return order("Suspend rule", () => suspendRule([rule]), "small");
  if (kind === "out_of_budget") return order("Top up", () => topUp(name), "small");
  if (kind === "quarantined") return h("a", { href: to("decoys") }, "Investigate");
  if (kind === "stuck" && stuck_tasks.some(({ agent }) => agent === name))
    return h("a", { href: to("overrides") }, "See its tasks");
  return kind !== "halted" && order("Reset", () => resetAgent(name), "small");
}

/** @param {Overview} overview */
function distress(overview) {
  const all = overview.agents.flatMap((agent) => agent.distress.map((distress) => ({ agent, distress })));
  all.sort((one, other) => one.agent.name.localeCompare(other.agent.name));
  /** @param {(typeof all)[number]} entry */
  const item = ({ agent, distress }) =>
    h(
      "li",
      { key: `${agent.name} ${distress.kind}` },
      h(
        "div.row.spread",
        {},
        h("div.row", {}, h("strong", {}, agentLink(agent.name)), badge(distress.kind, "warn")),
        remedy(agent, distress, overview),
      ),
      quiet(distress.detail),
    );
  const isCut = overview.agent_count > overview.agents.length && !!overview.agents.at(-1)?.distress.length;
  return card(
    "Agents in distress",
    isCut && h("a", { href: to("agents") }, "There may be more"),
    all.length
      ? paged("agents in distress", all, (page) => h("ul.list", {}, page.map(item)), { size: MOST_ROWS })
      : empty(
          "No agent is in distress",
          "One is listed here when it is stuck, failing, out of budget, or over a metric rule's threshold.",
        ),
  );
}

/** @param {Overview} overview */
function failures({ failures, dead_letters }) {
  const letters = Object.entries(dead_letters).map(([reason, count]) => ({
    work: "dead_letter",
    ending: "",
    component: "",
    reason,
    count,
  }));
  const all = [...failures, ...letters].sort((one, other) => other.count - one.count);
  const rows = pagedTable(
    "failures",
    all,
    ({ work, ending, component, reason }) => [work, ending, component, reason].join(),
    {
      Type: ({ work, ending }) => [h("span.nowrap", {}, `${words(work)} `), ending && badge(ending)],
      Where: ({ component }) => (component ? h("a", { href: to("components", component) }, component) : quiet("–")),
      Reason: ({ reason }) => words(reason),
      ">Count": (failure) => count(failure.count),
    },
    MOST_ROWS,
  );
  return card(
    "Failures",
    null,
    all.length
      ? rows
      : empty(
          "Nothing has failed",
          `Failed and refused calls of the last ${WINDOW} are counted here, by type and reason.`,
        ),
  );
}

/** @param {Overview} overview */
function queues({ queues, stuck_count }) {
  const longest = Math.max(100, ...queues.map(({ lag }) => lag ?? 0));
  // An empty parking lane says nothing.
  const items = queues
    .filter(({ group, service, lag }) => lag !== 0 || !service || !group.includes(".parked."))
    .map(({ group, lag }) =>
      h(
        "div",
        { key: group },
        h(
          "div.row.spread",
          {},
          h("code", {}, group),
          lag == null ? quiet("unknown") : h("span", {}, `${count(lag)} waiting`),
        ),
        bar(`The lag of ${group}`, [[lag ?? 0, (lag ?? 0) >= 100 ? "warn" : "good"]], longest),
      ),
    );
  return card(
    "Queues",
    stuck_count > 0 && h("a", { href: to("overrides") }, plural(stuck_count, "stuck task")),
    items.length ? items : empty("Measuring", "Each consumer group's lag is read while someone looks."),
  );
}

/** @param {Overview} overview */
const allComponents = ({ components }) =>
  card(
    "Components",
    null,
    components.length
      ? pagedTable("components", components, ({ component }) => component, {
          Name: ({ component }) => h("a", { href: to("components", component) }, component),
          Kind: ({ locality }) => (locality ? `${locality} model` : "tool"),
          Breaker: (component) => [badge(...standing(component)), " ", quiet(component.cause)],
        })
      : empty("No tool or model is configured", "They come from gateway.components and router.backends."),
  );

/** @type {Page} */
export const overview =
  async ({ id }) =>
  (latest) => {
    const services = latest.services
      .filter(({ status }) => status !== "absent")
      .map(({ name, status, replicas, reasons }) =>
        h(
          `span.badge.${toneOf(status)}`,
          { title: [status, plural(replicas, "replica"), ...reasons].join("; ") },
          status === "healthy" ? name : `${name} ${status}`,
        ),
      );
    /** @type {(name: string, work: "tasks" | "tool_calls") => Element} */
    const chart = (name, work) =>
      traffic(
        name,
        latest.history.map((step) => ({ at: step.at, ...step[work] })),
      );
    const noMetrics = empty(
      "No metrics of yours yet",
      "Publish samples to the metrics topic, or post them to /v1/metrics. Each metric gets a chart, with its rule's threshold.",
      '{"metric": "refund_rate", "value": 0.02, "subject": "billing"}',
    );
    const top = heading(verdict(latest), `Figures are for the last ${WINDOW}.`, services);
    if (id === "components") return [top, allComponents(latest)];
    const isIdle = !latest.agent_count && !latest.metrics.length && !Object.keys(latest.dead_letters).length;
    if (isIdle) return [top, connectAnAgent(), h("div.columns", {}, allComponents(latest), queues(latest))];
    return [
      top,
      tiles(latest),
      h(
        "div.wide-narrow",
        {},
        card("Agents and components", "Breaker states and cool-downs", map(latest)),
        distress(latest),
      ),
      h(
        "div.wide-narrow",
        {},
        card(
          "Traffic",
          "Failures in red",
          h("div.columns", {}, chart("Tasks", "tasks"), chart("Tool calls", "tool_calls")),
        ),
        queues(latest),
      ),
      h(
        "div.columns",
        {},
        failures(latest),
        card(
          "Your metrics",
          null,
          latest.metrics.length ? h("div.columns", {}, latest.metrics.map(metric)) : noMetrics,
        ),
      ),
    ];
  };
