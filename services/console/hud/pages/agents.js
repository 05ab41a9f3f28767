// Every agent that has called lately or is on record.

/** @import { Page } from "../main.js" */
/** @import { Agent, AgentRecord } from "../schema.js" */

import { get } from "../api.js";
import { modeOf, nextLevel, register, setLevel } from "../autonomy.js";
import { WINDOW } from "../charts.js";
import { autonomy } from "../confirm.js";
import { h } from "../dom.js";
import { count, money, plural } from "../format.js";
import { pagedTable } from "../list.js";
import { agentLink, badge, card, heading, order, problem, quiet, row } from "../parts.js";
import { orProblem } from "../problems.js";
import { connectAnAgent } from "./connect.js";

/** @typedef {{ name: string, activity?: Agent, record?: AgentRecord }} Known */

/** All spellings of a name are one agent. @param {string} name */
export const agentKey = (name) => name.normalize("NFKC").toLowerCase();

/** @type {Page} */
export async function agents() {
  const [callers, lab] = await Promise.all([get("/v1/callers"), orProblem(get("/v1/agents"))]);
  /** @type {Map<string, Known>} */
  const known = new Map(callers.agents.map((activity) => [agentKey(activity.name), { name: activity.name, activity }]));
  for (const record of typeof lab === "string" ? [] : lab.agents)
    known.set(agentKey(record.name), { name: record.name, ...known.get(agentKey(record.name)), record });
  const all = [...known.values()];
  return () => [
    heading(
      "Agents",
      "An agent goes live on evidence, and earns its autonomy by its record.",
      order("Register", register),
      order("Enrol", () => setLevel()),
    ),
    typeof lab === "string" && problem(`Modes and levels are not shown. ${lab}`),
    all.length
      ? card(
          "All agents",
          `${plural(all.length, "agent")}; calls are of the last ${WINDOW}`,
          pagedTable("agents", all, ({ name }) => name, {
            Agent: ({ name, activity, record }) => [
              row(
                h("strong", {}, agentLink(name)),
                record?.version && quiet(`version ${record.version}`),
                activity?.distress.map(({ kind }) => badge(kind, "warn")),
              ),
              record?.notice && h("div.quiet", {}, record.notice),
            ],
            ...(all.some(({ record }) => record) && {
              Mode: ({ record }) => (record ? modeOf(record) : quiet("–")),
              Autonomy: ({ record }) => (record ? autonomy(record) : quiet("–")),
              "Next level": ({ record }) => record && nextLevel(record),
            }),
            ">Calls": ({ activity }) => count(activity?.calls ?? 0),
            ">Failed": ({ activity }) => count(activity?.failures ?? 0),
            ">Spend": ({ activity }) => money(activity?.cost_usd ?? 0),
          }),
        )
      : connectAnAgent(),
  ];
}
