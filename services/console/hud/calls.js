// Model calls and tool calls: as rows of a timeline, and one in full.

/** @import { Child } from "./dom.js" */
/** @import { TracedCall } from "./schema.js" */

import { h } from "./dom.js";
import { clock, count, money, plural, span, words } from "./format.js";
import { agentLink, badge, facts, quiet, row, table } from "./parts.js";
import { to, toCall, toTrace } from "./state.js";

/** @type {Record<string, [string, "plain" | "good" | "bad"]>} */
const ACTIONS = {
  report: ["sent as it is", "plain"],
  redact: ["redacted", "good"],
  local: ["kept local", "good"],
  refuse: ["refused", "bad"],
};

/** What was done about a privacy finding. @type {(action: string, rule?: string) => Element} */
export function privacyAction(action, rule) {
  const [text, tone] = ACTIONS[action] ?? [action, "plain"];
  return badge(rule ? `${rule} ${text}` : text, tone);
}

/** @param {TracedCall} call */
export function title({ kind, name, target, method }) {
  if (kind === "decoy") return "Used a decoy";
  return kind === "model" ? `Model ${target ?? "call"}` : `${method ?? "Tool"} ${name}`;
}

/** A status such as 404 is no fault of the component, and no success for the agent. @param {TracedCall} call */
function outcome({ kind, ending, code, status }) {
  if (kind === "decoy") return [badge("caught", "bad"), quiet(words(code ?? ""))];
  if (ending === "succeeded" && status != null && status >= 400) return badge(`status ${status}`, "warn");
  return [badge(ending), code && quiet(words(code))];
}

/** @param {TracedCall} call */
const verdictOf = ({ verdict, review_id }) =>
  verdict && (review_id ? h("a", { href: to("reviews", review_id) }, badge(verdict)) : badge(verdict));

/** @param {TracedCall} call */
const marks = (call) => [
  call.count > 1 && badge(`× ${count(call.count)}`),
  call.retries > 0 && badge(`retried ${plural(call.retries, "time")}`, "warn"),
  call.experiment && badge("chaos", "info"),
  call.findings.map(({ rule, action }) => privacyAction(action, rule)),
  verdictOf(call),
];

/** @param {number | null | undefined} ms */
const took = (ms) => ms != null && (ms ? span(ms / 1000) : "under 1 ms");
/** @param {TracedCall} call */
const link = (call) => h("a", { href: toCall(call.agent, call.id) }, title(call));

/** The calls of several agents. @param {TracedCall[]} calls */
export const callTable = (calls) =>
  table(calls, ({ id }) => id, {
    Time: ({ at }) => h("time.nowrap.quiet", { datetime: at }, clock(at)),
    Call: link,
    Agent: ({ agent }) => agentLink(agent),
    Outcome: (call) => row(outcome(call), marks(call)),
  });

/** What joins a call to others. @param {TracedCall} call */
const threadOf = ({ session, trace_id }) => session ?? trace_id ?? "";

/**
 * One agent's calls, newest first. Those of one session or trace stand together, under its name.
 * @type {(calls: TracedCall[], chosen: string | null, show: (thread: string) => void) => Element}
 */
export function timeline(calls, chosen, show) {
  /** @param {TracedCall} call */
  const item = (call) =>
    h(
      `li.call.${call.kind}`,
      { key: call.id, "aria-current": call.id === chosen && "true" },
      h("time.nowrap.quiet", { datetime: call.at }, clock(call.at)),
      h(
        "div",
        {},
        row(h("strong", {}, link(call)), outcome(call), marks(call)),
        call.kind === "model" && h("small.quiet", {}, call.reasons.join(" · ")),
      ),
      h(
        "span.nowrap.quiet",
        {},
        [call.cost_usd && money(call.cost_usd), took(call.took_ms)].filter(Boolean).join(" · "),
      ),
    );
  const threads = [...Map.groupBy(calls, (call) => threadOf(call) || call.id).values()].map((own) => {
    const [first] = own;
    if (!first || !threadOf(first)) return own.map(item);
    const name = `${first.session ? "Session" : "Trace"} ${threadOf(first).slice(0, 8)}`;
    return h(
      "li.thread",
      { key: threadOf(first), "aria-label": name },
      h("button.small", { type: "button", onclick: () => show(threadOf(first)) }, name),
      h("ol", {}, own.map(item)),
    );
  });
  return h("ol.calls", {}, threads);
}

/** @type {(call: TracedCall) => Child} */
export function callFacts(call) {
  const { kind, target, trace_id: trace } = call;
  /** @param {string} name */
  const component = (name) => h("a", { href: to("components", name) }, name);
  return facts([
    ["Ended", [clock(call.at), call.took_ms != null && `, after ${took(call.took_ms)}`]],
    ["Outcome", row(outcome(call))],
    ["Stands for", call.count > 1 && `${plural(call.count, "call")} of this kind in one second`],
    ["Task", kind === "model" && h("code", {}, call.name)],
    ["Went to", target && [component(target), call.locality && ` (${call.locality})`]],
    ["Status", call.status],
    ["Reasons", call.reasons.join("\n")],
    ["Findings", call.findings.length > 0 && row(call.findings.map(({ rule, action }) => privacyAction(action, rule)))],
    ["Tokens", call.tokens != null && count(call.tokens)],
    [
      "Cost",
      call.cost_usd != null && [money(call.cost_usd), !!call.saved_usd && `, and ${money(call.saved_usd)} saved`],
    ],
    ["Retries", call.retries > 0 && count(call.retries)],
    ["Failed on", call.failed_on.length > 0 && row(call.failed_on.map(component))],
    ["Fault", call.experiment && h("a", { href: to("chaos", call.experiment) }, call.experiment)],
    ["Verdict", verdictOf(call)],
    ["Trace", trace && h("a", { href: toTrace(trace) }, h("code", {}, trace))],
    ["Session", call.session && h("code", {}, call.session.slice(0, 16))],
  ]);
}
