// One incident: its narrative, its timeline and the response.

/** @import { Page } from "../main.js" */
/** @import { Duty, Incident } from "../schema.js" */

import { get, post } from "../api.js";
import { act, ask } from "../ask.js";
import { callTable } from "../calls.js";
import { confirmation } from "../confirm.js";
import { h, submitted } from "../dom.js";
import { clock, percent, plural, span } from "../format.js";
import { paged } from "../list.js";
import { agentLink, badge, card, heading, order, quiet, row, tile, when } from "../parts.js";
import { isOperator, to } from "../state.js";
import { findings, stateOf } from "./incidents.js";

/** The call that sets a cause off ends just after it. */
const LAST_CALL_MS = 2000;

/** @param {string[]} causes */
const stillStanding = (causes) => causes.length > 0 && `A cause still stands: ${causes.join("; ")}.`;

/** @param {Incident} incident */
function close({ id, standing }) {
  /** @type {(name: string, label: string, optional?: boolean) => import("../ask.js").Field} */
  const field = (name, label, optional) => ({ name, label, optional, long: !optional });
  const fields = [
    field("root_cause", "Root cause"),
    field("prevention", "Prevention"),
    field("impact", "Impact", true),
    field("fix", "Fix", true),
    field("lesson", "Lesson", true),
  ];
  ask(
    {
      title: `Close ${id}`,
      about: "It goes to the failure museum, and no longer changes.",
      warning: standing.length > 0 && `${stillStanding(standing)} Closing does not end that.`,
      fields,
      verb: "Close",
    },
    async (body) => {
      const closed = await post("/v1/incidents/{id}/close", { id }, body);
      return confirmation(`${id} is ${closed.state}.`, stillStanding(closed.standing));
    },
  );
}

/** @type {(incident: Incident, duty: Duty) => Element} */
function duty({ id, closing }, { duty, label, owner, done_by }) {
  const change = (/** @type {object} */ body) => post("/v1/incidents/{id}/checklist", { id }, { duty, ...body });
  const assign = () =>
    ask(
      {
        title: label,
        fields: [{ name: "owner", label: "Owner", value: owner }],
        verb: "Assign",
      },
      async (body) => {
        const { checklist } = await change(body);
        return `${label}: its owner is ${checklist.find((item) => item.duty === duty)?.owner}.`;
      },
    );
  // The box shows what is stored, so it is ticked only once that is.
  const onclick = (/** @type {Event} */ event) => {
    event.preventDefault();
    act(change({ done: !done_by }));
  };
  const box = h("input", { type: "checkbox", checked: !!done_by, disabled: !isOperator() || !!closing, onclick });
  return h(
    "li",
    { key: duty },
    h(
      "div.row.spread",
      {},
      h("div.grow", {}, h("label.row", {}, box, label), h("small.quiet", {}, done_by ? `done by ${done_by}` : owner)),
      !closing && !done_by && order("Assign", assign, "small"),
    ),
  );
}

/** @param {Incident} incident */
function timeline({ id, timeline, closing }) {
  const onsubmit = submitted((body, form) =>
    act(post("/v1/incidents/{id}/notes", { id }, body).then(() => form.reset())),
  );
  const note = h(
    "form.row",
    { onsubmit },
    h("input.grow", {
      name: "text",
      required: true,
      "aria-label": "Note",
      placeholder: "What did you find, or do?",
      autocomplete: "off",
    }),
    h("button", { type: "submit" }, "Add note"),
  );
  /** @param {Incident["timeline"][number]} note */
  const entry = ({ at, by, text }) => h("li", {}, h("div.quiet", {}, clock(at), by && ` · ${by}`), text);
  return card(
    "Timeline",
    null,
    paged("timeline", timeline, (page) => h("ol.timeline", {}, page.map(entry)), { size: timeline.length }),
    isOperator() && !closing && note,
  );
}

/** The last calls before its first cause began: those that its component failed, or else its agent's. @param {Incident} incident */
async function leadingCalls({ causes: [first], agents }) {
  const agent = first?.kind === "grievance" ? first.subject : (first?.affected[0] ?? agents[0]);
  /** @type {Record<string, string> | undefined} */
  const whose = first?.component ? { failed_on: first.component } : agent ? { agent } : undefined;
  if (!first || !whose) return [];
  const until = new Date(Date.parse(first.began) + LAST_CALL_MS).toISOString();
  const { calls } = await get("/v1/calls", { ...whose, until, limit: "5" }).catch(() => ({ calls: [] }));
  return calls;
}

/** @type {Page} */
export async function incident({ id }) {
  const it = await get("/v1/incidents/{id}", { id });
  const {
    recovery_seconds: recovery,
    blast_radius: radius,
    agents_affected,
    agents_active,
    stuck_seconds,
  } = it.figures;
  const calls = await leadingCalls(it);
  return () => {
    const causes = it.causes.map(({ kind, subject, component, summary, ended, words }) =>
      h(
        "li",
        {},
        row(
          badge(kind, ended ? "plain" : "bad"),
          h("strong", {}, component === subject ? h("a", { href: to("components", subject) }, subject) : subject),
          ended && quiet("ended ", when(ended)),
        ),
        h("p", {}, summary),
        words && h("p.passage", {}, words),
      ),
    );
    return [
      heading(
        `${it.id}: ${it.title}`,
        [stateOf(it), " opened ", when(it.opened_at)],
        !it.closing && order("Close incident", () => close(it), "primary"),
      ),
      h(
        "div.tiles",
        {},
        tile(
          "Time to recovery",
          span(recovery),
          recovery == null ? "it has not recovered; target 1 h" : "target 1 h",
          recovery != null && (recovery <= 3600 ? "good" : "bad"),
        ),
        tile(
          "Blast radius",
          percent(radius),
          `${agents_affected} of ${plural(agents_active, "agent")}; target 10%`,
          radius != null && (radius <= 0.1 ? "good" : "bad"),
        ),
        tile(
          "Longest stuck",
          span(stuck_seconds),
          it.agents.length ? row(it.agents.slice(0, 8).map(agentLink)) : "no agent",
        ),
      ),
      h(
        "div.wide-narrow",
        {},
        h(
          "div.stack",
          {},
          it.closing && card("What was learnt", null, findings(it.title, it.closing)),
          card(
            "For those affected",
            it.narrative_by !== "template" && "Reworded by a local model",
            h("p", {}, it.narrative),
          ),
          card("Causes", null, h("ul.list", {}, causes)),
          calls.length > 0 && card("The calls before it", null, callTable(calls)),
          timeline(it),
        ),
        h(
          "div",
          {},
          card(
            "Response",
            `${it.checklist.filter(({ done_by }) => done_by).length} of ${it.checklist.length}`,
            h(
              "ul.list",
              {},
              it.checklist.map((item) => duty(it, item)),
            ),
          ),
        ),
      ),
    ];
  };
}
