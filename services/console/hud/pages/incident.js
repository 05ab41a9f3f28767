// One incident: its narrative, its timeline and the response.

/** @import { Page } from "../main.js" */
/** @import { Duty, Incident } from "../schema.js" */

import { get, post } from "../api.js";
import { act, ask } from "../ask.js";
import { h, submitted } from "../dom.js";
import { clock, percent, plural, span } from "../format.js";
import { badge, card, heading, order, quiet, row, tile, when } from "../parts.js";
import { isOperator } from "../state.js";
import { findings, stateOf } from "./incidents.js";

/** @param {string} id */
function close(id) {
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
      fields,
      verb: "Close",
      done: "It is in the museum.",
    },
    (body) => post("/v1/incidents/{id}/close", { id }, body),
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
        done: "It is assigned.",
      },
      change,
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
  return card(
    "Timeline",
    null,
    h(
      "ol.timeline",
      {},
      timeline.map(({ at, by, text }) => h("li", {}, h("div.quiet", {}, clock(at), by && ` · ${by}`), text)),
    ),
    isOperator() && !closing && note,
  );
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
  return () => {
    const causes = it.causes.map(({ kind, subject, summary, ended, words }) =>
      h(
        "li",
        {},
        row(badge(kind, ended ? "plain" : "bad"), h("strong", {}, subject), ended && quiet("ended ", when(ended))),
        h("p", {}, summary),
        words && h("p.passage", {}, words),
      ),
    );
    return [
      heading(
        `${it.id}: ${it.title}`,
        [stateOf(it), " opened ", when(it.opened_at)],
        !it.closing && order("Close incident", () => close(it.id), "primary"),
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
        tile("Longest stuck", span(stuck_seconds), it.agents.slice(0, 8).join(", ") || "no agent"),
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
