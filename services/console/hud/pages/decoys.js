// Lockdowns with their spatial maps, and where the decoys lie.

/** @import { Confirmation } from "../ask.js" */
/** @import { Child } from "../dom.js" */
/** @import { Page } from "../main.js" */
/** @import { Decoy, Lockdown, Placement } from "../schema.js" */

import { get, post } from "../api.js";
import { ask, REASON } from "../ask.js";
import { confirmation } from "../confirm.js";
import { h } from "../dom.js";
import { clock, count, plural, words } from "../format.js";
import { paged, pagedTable } from "../list.js";
import { badge, card, empty, facts, heading, order, problem, quiet, row, when } from "../parts.js";
import { orProblem } from "../problems.js";
import { spatialMap } from "../spatial.js";
import { isOperator, to } from "../state.js";

const PAGE = 5;
const [RELEASE, QUARANTINE] = ["Let them work", "Put them in quarantine"];

/** @param {Lockdown} lockdown */
function title({ scope, drill }) {
  if (drill) return "Drill";
  if (scope === "none") return "Alert";
  return scope === "fleet" ? "Fleet lockdown" : `Quarantine of ${scope.slice("agent:".length)}`;
}

/** @type {(lifted: Lockdown) => Confirmation} */
function afterLift(lifted) {
  const { notice, stops_traffic, scope } = lifted;
  const goesOn = stops_traffic && !notice && (scope === "fleet" ? " Work goes on." : " That agent's work goes on.");
  return confirmation(`${title(lifted)}: ${lifted.state}.${goesOn || ""}`, notice);
}

/** @type {(order: { at: string, by?: string | null, reason: string }) => Child} */
const story = ({ at, by, reason }) => [`${clock(at)}${by ? `, by ${by}` : ""}: `, reason];

/** @type {(lockdown: Lockdown, engaged: Lockdown[]) => Element} */
function hit(lockdown, engaged) {
  const { id, state, at, scope, decoy, hits, callers, began } = lockdown;
  const others = engaged.filter((it) => it !== lockdown && it.stops_traffic && ["fleet", scope].includes(it.scope));
  const agents = [...new Set(callers.map(({ spatial_map }) => spatial_map.agent ?? "anonymous"))];
  const canQuarantine = agents.length > 0 && !lockdown.drill && !lockdown.scope.startsWith("agent:");
  const choice = { name: "callers", label: `Its callers: ${agents.join(", ")}`, choices: [RELEASE, QUARANTINE] };
  const lift = () =>
    ask(
      {
        title: `Lift the ${title(lockdown).replace(/^./, (first) => first.toLowerCase())} of ${clock(at)}`,
        about: [
          lockdown.reason,
          decoy && " A new use of the decoy sets it off again, unless its caller is in quarantine.",
        ],
        warning: others.length > 0 && `Work stays stopped, by ${plural(others.length, "other lockdown")}.`,
        fields: canQuarantine ? [choice, REASON] : [REASON],
        verb: "Lift",
      },
      ({ callers: chosen, ...body }) =>
        post("/v1/lockdowns/lift", {}, { id, quarantine: chosen === QUARANTINE, ...body }).then(afterLift),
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
    facts([
      ["Began", story(began ?? lockdown)],
      ["Lifted", state !== "engaged" && story(lockdown)],
      ["Calls of", agents.length > 0 && row(agents.map((name) => h("a", { href: to("agents", name) }, name)))],
    ]),
    callers.map((caller) => spatialMap(decoy, caller)),
  );
}

/** @param {Placement} placement */
function place({ place: at, problem: fault, due, generation }) {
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
    fault ? h("span.toned.bad", {}, fault) : due && badge("not yet in place", "warn"),
  );
}

/** The generation makes sure that a repeat does not rotate it again. @param {Decoy} decoy */
const rotate = ({ name, placements }) =>
  ask(
    { title: `Rotate ${name}`, about: "It gets new values. The old ones stay armed.", fields: [], verb: "Rotate" },
    async () => {
      const rotated = await post("/v1/decoys/{name}/rotate", { name }, { generation: placements[0]?.generation });
      const unplaced = rotated.placements.filter(({ due, problem }) => due || problem).length;
      return confirmation(
        `${name} has value ${rotated.placements[0]?.generation}.`,
        unplaced > 0 && `it is not yet in ${plural(unplaced, "place")}`,
      );
    },
  );

/** @type {(all: Decoy[] | undefined, incidents: Lockdown[]) => Child} */
function placements(all, incidents) {
  if (!all) return empty("Only an operator sees where they lie", "To know a decoy is to be able to avoid it.");
  if (!all.length) return quiet("None is planted.");
  return pagedTable("decoys", all, ({ name }) => name, {
    Decoy: ({ name, kind }) => [h("strong", {}, name), h("div.quiet", {}, words(kind))],
    "Sets off": ({ response }) =>
      badge(response === "total" ? "fleet lockdown" : response, response === "alert" ? "warn" : "bad"),
    Places: (decoy) => decoy.placements.map(place),
    Rotation: ({ retired, rotate_at }) => (retired ? badge("retired") : rotate_at ? when(rotate_at) : quiet("by hand")),
    Hits: ({ name }) => count(incidents.reduce((total, { decoy, hits }) => total + (decoy === name ? hits : 0), 0)),
    ">": (decoy) => order("Rotate", () => rotate(decoy), "small", !decoy.retired),
  });
}

/** @type {Page} */
export async function decoys() {
  const [{ lockdowns, alerts }, planted] = await Promise.all([
    get("/v1/lockdowns", { all: "true" }),
    isOperator() ? orProblem(get("/v1/decoys")) : undefined,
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
      },
      async (body) => {
        const lockdown = await post("/v1/lockdowns/engage", {}, body);
        return confirmation(`${title(lockdown)}: ${lockdown.state}.`, lockdown.notice);
      },
    );
  /** @type {(name: string, rows: Lockdown[]) => Child} */
  const hits = (name, rows) =>
    rows.length > 0 &&
    h(
      "div.stack",
      { key: name },
      paged(name, rows, (page) => page.map((it) => hit(it, engaged)), { size: PAGE }),
    );
  return () => [
    heading(
      "Decoys",
      engaged.some((it) => it.stops_traffic)
        ? "A decoy was used, or an operator locked down."
        : "Nothing is locked down.",
      order("Lock down", engage, "danger"),
    ),
    hits("lockdowns", engaged),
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
    card("Placements", null, typeof planted === "string" ? problem(planted) : placements(planted?.decoys, all)),
    past.length > 0 && [h("h2", {}, "Earlier"), hits("earlier lockdowns", past)],
  ];
}
