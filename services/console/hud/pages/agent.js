// One agent's story: how it stands, its calls on one timeline, and its spend.

/** @import { Page } from "../main.js" */
/** @import { Agent, AgentRecord, TracedCall } from "../schema.js" */

import { get } from "../api.js";
import { modeOf, nextLevel, sandbox, setLevel } from "../autonomy.js";
import { callFacts, timeline, title } from "../calls.js";
import { daily, WINDOW } from "../charts.js";
import { autonomy } from "../confirm.js";
import { h } from "../dom.js";
import { count, money, plural } from "../format.js";
import { moveTo, pageQuery, served } from "../list.js";
import { resetAgent } from "../orders.js";
import { badge, card, empty, facts, heading, order, problem, quiet, row, tile } from "../parts.js";
import { orProblem } from "../problems.js";
import { to, toTrace } from "../state.js";
import { agentKey } from "./agents.js";
import { spendTable } from "./spend.js";

/** It stays open when newer calls have pushed it out of the console's memory. @type {TracedCall | undefined} */
let opened;

/** @type {(activity?: Agent, record?: AgentRecord) => Element | false} */
function standing(activity, record) {
  const distress = activity?.distress.map(({ kind, detail }) => row(badge(kind, "warn"), detail)) ?? [];
  return (
    (distress.length > 0 || !!record) &&
    card(
      "Standing",
      null,
      facts([
        ["Distress", distress.length > 0 && distress],
        ["Mode", record && row(modeOf(record), record.version && `version ${record.version}`)],
        ["Autonomy", record && [autonomy(record), h("div.quiet", {}, record.level_reason)]],
        ["Next level", record && nextLevel(record)],
        ["Notice", record?.notice],
      ]),
    )
  );
}

/** @type {Page} */
export async function agent({ id: name, query }) {
  const [callId, own] = [query.get("call"), { agent: name }];
  const [callers, lab, { calls, total }, spend, asked] = await Promise.all([
    get("/v1/callers", own),
    orProblem(get("/v1/agents")),
    get("/v1/calls", { ...own, ...pageQuery("calls") }),
    get("/v1/spend", own),
    callId ? get("/v1/calls", { ...own, q: callId, limit: "1" }) : undefined,
  ]);
  opened = asked?.calls.find(({ id }) => id === callId) ?? (opened?.id === callId ? opened : undefined);
  const [chosen, [activity]] = [opened, callers.agents];
  const record = typeof lab === "string" ? undefined : lab.agents.find((it) => agentKey(it.name) === agentKey(name));
  const period = `in ${plural(spend.days.length, "day")}`;
  const nothing = empty(
    "No call of this agent is among the latest",
    "Check its name, or search the whole trace log for older calls.",
  );
  return () => [
    heading(
      name,
      [h("a", { href: to("agents") }, "Agents"), " · ", h("a", { href: toTrace(name) }, "Its events in the trace log")],
      order("Reset", () => resetAgent(name)),
      order("Set level", () => setLevel(name, record?.level)),
      record && order("Sandbox", () => sandbox(name), "danger", record.mode !== "sandboxed"),
    ),
    callId && !chosen && problem("That call is no longer among the latest. The trace log may still have it."),
    chosen && card(title(chosen), h("a", { href: to("agents", name) }, "Close"), callFacts(chosen)),
    h(
      "div.tiles",
      {},
      tile("Calls", count(activity?.calls ?? 0), `in the last ${WINDOW}`),
      tile("Failed or refused", count(activity?.failures ?? 0), `in the last ${WINDOW}`, !!activity?.failures && "bad"),
      tile("Spend", money(spend.total.cost_usd), period),
      tile("Saved by routing", money(spend.total.saved_usd), period),
    ),
    h(
      "div.wide-narrow.top",
      {},
      card(
        "Timeline",
        "Model calls and tool calls, newest first",
        served(
          "calls",
          total,
          timeline(calls, callId, (thread) => moveTo("calls", thread)),
          nothing,
        ),
      ),
      h(
        "div.stack",
        {},
        standing(activity, record),
        card(
          "Spend",
          null,
          spend.models.length
            ? [daily(spend.days), spendTable("Model", spend.models, true)]
            : quiet(`No model has answered it ${period}.`),
        ),
      ),
    ),
  ];
}
