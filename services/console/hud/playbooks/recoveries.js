// The latest failed calls that met a rule, from the trace log.

/** @import { TraceEvent } from "../schema.js" */

import { get } from "../api.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { badge, card, empty, quiet, table, when } from "../parts.js";
import { toTrace } from "../state.js";

const KIND = "PLAYBOOK_APPLIED";
const MOST_SHOWN = 12;

/** @param {TraceEvent} event */
function read(event) {
  const [, rule = event.reason, playbook = "", end = ""] = /^the rule (.+) of (\S+): (\w+)$/.exec(event.reason) ?? [];
  return { ...event, rule, playbook, end };
}

/** @param {string} end */
const toneOfEnd = (end) => (end === "recovered" ? "good" : end === "handed_off" ? "info" : "bad");

/** Fetches them, and gives back how to draw them. @param {string} [name] Only this playbook's. */
export async function recoveries(name) {
  const q = name ? `${name}@` : "";
  const { events } = await get("/v1/trace", { kind: KIND, q, limit: String(MOST_SHOWN * (name ? 10 : 1)) });
  const own = events
    .map(read)
    .filter(({ playbook }) => playbook.startsWith(q))
    .slice(0, MOST_SHOWN);
  return () =>
    card(
      "Recent recoveries",
      own.length > 0 && h("a", { href: toTrace(`${KIND} ${q}`.trim()) }, "All in the trace log"),
      own.length
        ? table(own, ({ id }) => id, {
            Call: ({ subject, actor, at }) => [subject, h("div.quiet", {}, `by ${actor}, `, when(at))],
            Rule: ({ rule, playbook }) => [h("code", {}, rule), h("div.quiet", {}, playbook)],
            Outcome: ({ end, details: { attempts, status, backup, experiment } }) => [
              end && badge(end, toneOfEnd(end)),
              experiment && quiet(" under chaos"),
              h(
                "div.quiet",
                {},
                [
                  status && `status ${status}`,
                  attempts && plural(Number(attempts), "attempt"),
                  backup && `on ${backup}`,
                ]
                  .filter(Boolean)
                  .join(", "),
              ),
            ],
          })
        : empty(
            "No failed call has met a rule lately",
            "When a call through a gateway fails and a playbook has a rule for it, what came of it is listed here.",
          ),
    );
}
