// Lockdowns with their spatial maps, and where the decoys lie.

/** @import { Page } from "../main.js" */
/** @import { Decoy, Lockdown, Placement } from "../schema.js" */

import { get, post } from "../api.js";
import { act, ask, REASON } from "../ask.js";
import { h } from "../dom.js";
import { count, plural, words } from "../format.js";
import { badge, card, empty, heading, order, quiet, row, table, when } from "../parts.js";
import { spatialMap } from "../spatial.js";
import { isOperator } from "../state.js";

const MOST_PAST = 10;
const [RELEASE, QUARANTINE] = ["Let them work", "Put them in quarantine"];

/** @param {Lockdown} lockdown */
function title({ scope, drill }) {
  if (drill) return "Drill";
  if (scope === "none") return "Alert";
  return scope === "fleet" ? "Fleet lockdown" : `Quarantine of ${scope.slice("agent:".length)}`;
}

/** @param {Lockdown} lockdown */
function hit(lockdown) {
  const { id, state, at, decoy, by, reason, hits, callers } = lockdown;
  const agents = [...new Set(callers.map(({ spatial_map }) => spatial_map.agent ?? "anonymous"))];
  const canQuarantine = agents.length > 0 && !lockdown.drill && !lockdown.scope.startsWith("agent:");
  const choice = { name: "callers", label: `Its callers: ${agents.join(", ")}`, choices: [RELEASE, QUARANTINE] };
  const lift = () =>
    ask(
      {
        title: "Lift it",
        about: "Work goes on at once. A new use of the decoy sets it off again, unless its caller is in quarantine.",
        fields: canQuarantine ? [choice, REASON] : [REASON],
        verb: "Lift",
        done: "It is lifted.",
      },
      ({ callers: chosen, ...body }) =>
        post("/v1/lockdowns/lift", {}, { id, quarantine: chosen === QUARANTINE, ...body }),
    );
  const head = h(
    "header",
    {},
    row(h("h2", {}, title(lockdown)), badge(state), quiet(when(at), hits > 0 && ` · ${plural(hits, "hit")}`)),
    state === "engaged" && order("Lift", lift, "primary"),
  );
  return h(
    "section.card",
    { key: id, "aria-label": title(lockdown) },
    head,
    h("p", {}, by && h("strong", {}, `${by}: `), reason),
    callers.map((caller) => spatialMap(decoy, caller)),
  );
}

/** @param {Placement} placement */
function place({ place: at, problem, due, generation }) {
  const [kind, where] =
    "file" in at
      ? ["file", `${at.file.host}:${at.file.path}`]
      : "secret" in at
        ? ["Secret", `${at.secret.namespace}/${at.secret.name}`]
        : "topic" in at
          ? ["topic", at.topic]
          : "tool" in at
            ? ["MCP tool of", at.tool]
            : ["by hand", at.hand];
  return row(
    quiet(kind),
    h("code", {}, where),
    generation > 1 && quiet(`value ${generation}`),
    problem ? h("span.toned.bad", {}, problem) : due && badge("not yet in place", "warn"),
  );
}

/** @type {(all: Decoy[] | undefined, incidents: Lockdown[]) => Element} */
function placements(all, incidents) {
  if (!all) return empty("Only an operator sees where they lie", "To know a decoy is to be able to avoid it.");
  if (!all.length) return quiet("None is planted.");
  return table(all, ({ name }) => name, {
    Decoy: ({ name, kind }) => [h("strong", {}, name), h("div.quiet", {}, words(kind))],
    "Sets off": ({ response }) =>
      badge(response === "total" ? "fleet lockdown" : response, response === "alert" ? "warn" : "bad"),
    Places: (decoy) => decoy.placements.map(place),
    Rotation: ({ retired, rotate_at }) => (retired ? badge("retired") : rotate_at ? when(rotate_at) : quiet("by hand")),
    Hits: ({ name }) => count(incidents.reduce((total, { decoy, hits }) => total + (decoy === name ? hits : 0), 0)),
    ">": ({ name, retired }) =>
      order(
        "Rotate",
        () => act(post("/v1/decoys/{name}/rotate", { name }), "It has new values. The old ones stay armed."),
        "small",
        !retired,
      ),
  });
}

/** @type {Page} */
export async function decoys() {
  const [{ lockdowns, alerts }, planted] = await Promise.all([
    get("/v1/lockdowns", { all: "true" }),
    isOperator() ? get("/v1/decoys") : undefined,
  ]);
  const all = [...lockdowns, ...alerts].sort((one, other) => Date.parse(other.at) - Date.parse(one.at));
  const [engaged, past] = [
    all.filter(({ state }) => state === "engaged"),
    all.filter(({ state }) => state !== "engaged"),
  ];
  const engage = () =>
    ask(
      {
        title: "Lock down",
        about: "Calls are refused and tasks wait in Kafka until it is lifted.",
        fields: [
          { name: "agent", label: "One agent", hint: "Leave it empty for the whole fleet", optional: true },
          REASON,
        ],
        verb: "Lock down",
        done: "It is locked down.",
      },
      (body) => post("/v1/lockdowns/engage", {}, body),
    );
  return () => [
    heading(
      "Decoys",
      engaged.length ? "A decoy was used, or an operator locked down." : "Nothing is locked down.",
      order("Lock down", engage, "danger"),
    ),
    engaged.map(hit),
    !all.length &&
      card(
        "Hits",
        null,
        empty(
          "No decoy has been used",
          "A decoy is a credential that nothing honest uses. Whoever does is stopped, and drawn here with their process, pod and agent.",
          "thymus honey plant admin-key --file .env",
        ),
      ),
    card("Placements", null, placements(planted?.decoys, all)),
    past.length > 0 && [h("h2", {}, "Earlier"), past.slice(0, MOST_PAST).map(hit)],
  ];
}
