// Searches the trace log.

/** @import { Page } from "../main.js" */
/** @import { TraceEvent, TraceMatches } from "../schema.js" */

import { get } from "../api.js";
import { h, submitted } from "../dom.js";
import { clock, plural } from "../format.js";
import { paged } from "../list.js";
import { badge, card, empty, heading, problem, table } from "../parts.js";
import { orProblem } from "../problems.js";
import { changed, toTrace } from "../state.js";

const MOST_FETCHED = 250;

/** @param {string} kind */
function toneOfKind(kind) {
  if (/ENGAGED|HIT|DOWN$|DEAD/.test(kind)) return "bad";
  if (/RAISED|OPENED|STARTED|REJECTED/.test(kind)) return "warn";
  if (/CLEARED|LIFTED|CLOSED|_UP$/.test(kind)) return "good";
  return /OVERRIDE|ORDERED|DECIDED/.test(kind) ? "info" : "plain";
}

/** @param {TraceEvent[]} all */
export function events(all) {
  if (!all.length)
    return empty(
      "No event matches",
      "Every change of state is logged here, with who, when and why. Only the latest are searched, unless you ask for the whole log.",
    );
  return table(all, ({ id }) => id, {
    Time: ({ at }) => h("time.nowrap.quiet", { datetime: at, title: at }, clock(at)),
    Kind: ({ kind }) => h("a", { href: toTrace(kind) }, badge(kind, toneOfKind(kind))),
    Subject: ({ subject }) => subject,
    "What happened": ({ reason, details }) => [
      reason,
      h(
        "div.quiet",
        {},
        h(
          "small",
          {},
          Object.entries(details)
            .map(([name, value]) => `${name}: ${value}`)
            .join(" · "),
        ),
      ),
    ],
    Who: ({ actor, service }) => [actor, h("div.quiet", {}, h("small", {}, service))],
  });
}

/** @type {(matches: TraceMatches, query: URLSearchParams) => Element} */
function found({ events: all, searched, complete }, query) {
  const oldest = all.length === MOST_FETCHED && all.at(-1);
  const older = oldest && `#/trace?${new URLSearchParams({ ...Object.fromEntries(query), until: oldest.at })}`;
  return card(
    "Events",
    `${oldest ? "The newest " : ""}${all.length} of ${plural(searched, "event")} searched${complete ? "" : "; time ran out before the end"}`,
    all.length ? paged(`events ${query}`, all, events, { size: 50, hasFilter: false }) : events([]),
    older && h("a", { href: older }, "Older events"),
  );
}

/** @type {Page} */
export async function trace({ query }) {
  const [q, isWhole] = [query.get("q") ?? "", query.has("whole")];
  const until = query.get("until");
  const outcome = await orProblem(
    get("/v1/trace", { ...(q && { q }), ...(until && { until }), limit: String(MOST_FETCHED), all: String(isWhole) }),
  );
  const onsubmit = submitted((values) => {
    const hash = `#/trace?${new URLSearchParams(values)}`;
    if (hash === location.hash) changed();
    else location.hash = hash;
  });
  return () => [
    heading(
      "Trace log",
      isWhole
        ? "The topic, as it was when you searched."
        : until
          ? `The latest events up to ${clock(until)}.`
          : "The latest events, live. They hold no content and no secret.",
    ),
    h(
      "form.row",
      { role: "search", onsubmit },
      h("input.grow", {
        name: "q",
        type: "search",
        value: q,
        "aria-label": "Search",
        placeholder: "A task, an agent, a component, a kind or a trace id",
        autocomplete: "off",
      }),
      h("label.row", {}, h("input", { name: "whole", type: "checkbox", checked: isWhole }), "Whole log"),
      h("button.primary", { type: "submit" }, "Search"),
    ),
    typeof outcome === "string" ? problem(outcome) : found(outcome, query),
  ];
}
