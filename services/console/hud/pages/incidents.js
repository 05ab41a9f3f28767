// The incidents that are not closed, and the museum of those that are.

/** @import { Page } from "../main.js" */
/** @import { Closing, IncidentSummary, Scorecard, Spread } from "../schema.js" */

import { get } from "../api.js";
import { act } from "../ask.js";
import { h } from "../dom.js";
import { percent, plural, span } from "../format.js";
import { paged, pagedTable } from "../list.js";
import { badge, card, empty, facts, heading, quiet, row, tile, when } from "../parts.js";
import { to } from "../state.js";

/** @param {Scorecard} scorecard */
function tiles({ recovery_seconds, blast_radius, stuck_seconds, alerted, with_prevention }) {
  /** @type {(label: string, spread: Spread, format: (figure: number | null) => string) => Element} */
  const against = (label, { median, worst, target, within_target }, format) => {
    const aim =
      target != null &&
      h(
        "div",
        {},
        within_target == null ? `target ${format(target)}` : `${percent(within_target)} within ${format(target)}`,
      );
    return tile(
      label,
      format(median),
      [worst == null ? "none measured yet" : `median; worst ${format(worst)}`, aim],
      median != null && target != null && (median <= target ? "good" : "bad"),
    );
  };
  return h(
    "div.tiles",
    {},
    against("Time to recovery", recovery_seconds, span),
    against("Blast radius", blast_radius, percent),
    against("Agents stayed stuck", stuck_seconds, span),
    tile("Alerted", percent(alerted), "of all failures"),
    tile("With a prevention", percent(with_prevention), "of the incidents that are over"),
  );
}

/** @param {IncidentSummary} incident */
export const stateOf = ({ state, rehearsal }) => [badge(state), " ", rehearsal && badge("rehearsal")];

/** @type {(title: string, closing: Closing) => Element} */
export const findings = (title, closing) =>
  facts([
    ["What failed", title],
    ["Root cause", closing.root_cause],
    ["Impact", closing.impact],
    ["Fix", closing.fix],
    ["Lesson", closing.lesson],
    ["Prevention", closing.prevention],
    ["Closed", [when(closing.at), ` by ${closing.by}`]],
  ]);

/** @type {Page} */
export async function incidents() {
  const { incidents: all, scorecard } = await get("/v1/incidents");
  const shown = all.toSorted((one, other) => Number(other.state === "open") - Number(one.state === "open"));
  return () => {
    const rows = pagedTable("incidents", shown, ({ id }) => id, {
      Incident: ({ id, title }) => h("a", { href: to("incidents", id) }, h("strong", {}, id), ` ${title}`),
      State: stateOf,
      Opened: ({ opened_at }) => when(opened_at),
      ">Recovery": ({ figures }) => span(figures.recovery_seconds),
      ">Blast radius": ({ figures }) => percent(figures.blast_radius),
    });
    const nothing = empty(
      "No incident is open",
      "A breaker's trip, a lockdown, a failed experiment, a burst of dead letters, an agent's grievance or a playbook's escalation opens one.",
    );
    return [
      heading("Incidents", "Each stays here until someone names its root cause and a prevention."),
      tiles(scorecard),
      card("Not closed", null, all.length ? rows : nothing),
    ];
  };
}

async function download() {
  const href = URL.createObjectURL(new Blob([await get("/v1/museum.md")], { type: "text/markdown" }));
  /** @type {HTMLElement} */ (h("a", { href, download: "failure-museum.md" })).click();
  URL.revokeObjectURL(href);
}

/** @type {Page} */
export async function museum() {
  const { incidents: all, scorecard } = await get("/v1/museum");
  /** @param {IncidentSummary} incident */
  const exhibit = ({ id, title, closing, figures }) =>
    closing &&
    card(
      id,
      row(
        quiet(`recovery ${span(figures.recovery_seconds)} · blast radius ${percent(figures.blast_radius)}`),
        h("a", { href: to("incidents", id) }, "Timeline"),
      ),
      findings(title, closing),
    );
  const nothing = h(
    "section.card",
    {},
    empty(
      "The museum is empty",
      "An incident comes here when it is closed, with what failed, why, and what keeps it from coming back.",
    ),
  );
  return () => [
    heading(
      "Failure museum",
      `${plural(all.length, "closed incident")}.`,
      h("button", { type: "button", disabled: !all.length, onclick: () => act(download()) }, "Export Markdown"),
    ),
    tiles(scorecard),
    all.length ? paged("museum", all, (page) => page.map(exhibit), { size: 10 }) : nothing,
  ];
}
