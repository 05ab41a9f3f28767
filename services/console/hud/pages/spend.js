// What model calls have cost, by day, agent and model, and what routing has saved.

/** @import { Page } from "../main.js" */
/** @import { NamedSpend } from "../schema.js" */

import { get } from "../api.js";
import { daily } from "../charts.js";
import { h } from "../dom.js";
import { count, money, percent, plural } from "../format.js";
import { pagedTable } from "../list.js";
import { agentLink, card, empty, heading, tile } from "../parts.js";
import { to } from "../state.js";

const PERIODS = ["7", "14", "31"];

/** @type {(by: "Agent" | "Model", rows: NamedSpend[], isNarrow?: boolean) => import("../dom.js").Child} */
export const spendTable = (by, rows, isNarrow) =>
  pagedTable(`spend by ${by.toLowerCase()}`, rows, ({ name }) => name, {
    [by]: ({ name }) => (by === "Agent" ? agentLink(name) : h("a", { href: to("components", name) }, name)),
    ">Calls": ({ calls }) => count(calls),
    ...(!isNarrow && { ">Tokens": ({ tokens }) => count(tokens) }),
    ">Cost": ({ cost_usd, calls, unpriced }) => (calls && unpriced === calls ? "no price" : money(cost_usd)),
    ">Saved": ({ saved_usd }) => money(saved_usd),
  });

/** @type {Page} */
export async function spend({ query }) {
  const period = PERIODS.find((days) => days === query.get("days")) ?? "14";
  const { total, days, agents, models } = await get("/v1/spend", { days: period });
  const periods = () =>
    PERIODS.map((days) =>
      days === period
        ? h("strong", {}, `${days} days`)
        : h("a", { href: `${to("spend")}?days=${days}` }, `${days} days`),
    );
  const unrouted = total.cost_usd + total.saved_usd;
  const figures = () => [
    h(
      "div.tiles",
      {},
      tile(
        "Spend",
        money(total.cost_usd),
        total.unpriced > 0 && `without ${plural(total.unpriced, "call")} with no price`,
      ),
      tile(
        "Saved by routing",
        money(total.saved_usd),
        unrouted > 0 && `${percent(total.saved_usd / unrouted)} of ${money(unrouted)}`,
        "good",
      ),
      tile("Calls", count(total.calls), `by ${plural(agents.length, "agent")}`),
      tile("Tokens", count(total.tokens), "of prompts and answers"),
    ),
    card("By day", "In UTC; the faint part is what was saved", daily(days)),
  ];
  const nothing = () =>
    empty(
      "No model has answered in this time",
      "Each call is counted here at its backend's price.",
      "thymus send --prompt 'Hello'",
    );
  return () => [
    heading(
      "Spend",
      "A saving is what a call would have cost more on the dearest model that could have taken it.",
      periods(),
    ),
    agents.length
      ? [
          figures(),
          h(
            "div.columns.top",
            {},
            card("By agent", null, spendTable("Agent", agents)),
            card("By model", null, spendTable("Model", models)),
          ),
        ]
      : h("section.card", {}, nothing()),
  ];
}
