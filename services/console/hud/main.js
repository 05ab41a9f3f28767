// Signs in, follows the console, and shows the page that the address names.

/** @import { Child } from "./dom.js" */
/** @import { Overview } from "./schema.js" */

import { follow, get, Refusal } from "./api.js";
import { dropSecondClick, h, morph } from "./dom.js";
import { forgetPositions } from "./list.js";
import { agent } from "./pages/agent.js";
import { agents } from "./pages/agents.js";
import { approvals } from "./pages/approvals.js";
import { chaos } from "./pages/chaos.js";
import { component } from "./pages/component.js";
import { decoys } from "./pages/decoys.js";
import { incident } from "./pages/incident.js";
import { incidents, museum } from "./pages/incidents.js";
import { lab } from "./pages/lab.js";
import { letters } from "./pages/letters.js";
import { overrides } from "./pages/overrides.js";
import { overview } from "./pages/overview.js";
import { playbook } from "./pages/playbook.js";
import { playbooks } from "./pages/playbooks.js";
import { privacy } from "./pages/privacy.js";
import { replays } from "./pages/replays.js";
import { reviews } from "./pages/reviews.js";
import { spend } from "./pages/spend.js";
import { trace } from "./pages/trace.js";
import { empty } from "./parts.js";
import { why } from "./problems.js";
import { applyTheme, SECTIONS, shell, showKeys, switchTheme } from "./shell.js";
import { returnFromProvider, signInPage } from "./sign-in.js";
import { state, to } from "./state.js";

/** @typedef {{ section: string, id: string, query: URLSearchParams }} Route */
/** @typedef {(overview: Overview) => Child} View */
/** Fetches what it needs, and gives back how to draw it. @typedef {(route: Route) => Promise<View>} Page */

/** @type {Map<string, Page>} */
const PAGES = new Map(
  Object.entries({
    overview,
    components: (/** @type {Route} */ route) => (route.id ? component : overview)(route),
    incidents: (/** @type {Route} */ route) => (route.id ? incident : incidents)(route),
    reviews,
    decoys,
    chaos,
    overrides,
    trace,
    "dead-letters": letters,
    museum,
    lab,
    agents: (/** @type {Route} */ route) => (route.id ? agent : agents)(route),
    approvals,
    spend,
    playbooks: (/** @type {Route} */ route) => (route.id ? playbook : playbooks)(route),
    replays,
    privacy,
  }),
);
const RELOAD_MS = 1000;
const RELOAD_QUEUED_MS = 3000;

/** @type {{ route: Route, view?: View, problem: string }} */
let shown = { route: readRoute(), problem: "" };
let [queued, loads, timer, stream, revealed] = [{}, 0, 0, new AbortController(), ""];

function readRoute() {
  const [, section, id = "", query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return {
    section: section || "overview",
    id: new URLSearchParams(`id=${id}`).get("id") ?? "",
    query: new URLSearchParams(query),
  };
}

/** @param {Element} content */
const show = (content) => morph(/** @type {Element} */ (document.getElementById("app")), h("div", {}, content));

/** What was typed for one incident, review or agent must not turn up on another. @param {Route} route */
const placeOf = ({ section, id }) => `${section}/${id}`;

function draw() {
  if (!state.session) return;
  const [{ route, view, problem }, latest] = [shown, state.overview];
  const body = view && latest ? view(latest) : !problem && h("p.quiet", {}, "Loading…");
  show(shell(route.section, queued, h("div.stack", { key: placeOf(route) }, h("p.problem", {}, problem), body)));
  const alarm = latest?.lockdowns.length ? "LOCKDOWN · " : latest?.alerts.length ? "AMBER · " : "";
  // On a phone, the list of pages scrolls sideways.
  if (route.section !== revealed)
    document.querySelector(".nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  revealed = route.section;
  document.title = `${alarm}${SECTIONS.find(([name]) => name === route.section)?.[1] ?? (route.id || "Overview")} · thymus`;
}

/** A link that leads nowhere shows its section's list, under the reason. @type {(route: Route) => Promise<{ view?: View, problem: string }>} */
async function fetchPage(route) {
  const page = PAGES.get(route.section);
  if (!page) return { view: await overview({ ...route, id: "" }), problem: "There is no such page." };
  try {
    return { view: await page(route), problem: "" };
  } catch (error) {
    const isBadLink = route.id && error instanceof Refusal && [400, 403, 404, 409].includes(error.status);
    if (isBadLink) return { ...(await fetchPage({ ...route, id: "" })), problem: why(error) };
    return { view: placeOf(route) === placeOf(shown.route) ? shown.view : undefined, problem: why(error) };
  }
}

/** Of loads that overlap, the last one counts. */
async function load() {
  clearTimeout(timer);
  if (!state.session || document.hidden) return;
  const [turn, route] = [++loads, readRoute()];
  const next = await fetchPage(route);
  if (turn !== loads) return;
  shown = { route, ...next };
  draw();
  // A search of the whole trace log is made once.
  if (!route.query.has("whole")) timer = setTimeout(load, RELOAD_MS);
}

/** What waits for a person. A service that is away counts as having nothing. */
async function countQueued() {
  if (!state.session || document.hidden) return;
  const [reviews, approvals] = await Promise.all([
    get("/v1/reviews").then(
      (all) => all.reviews.length,
      () => 0,
    ),
    get("/v1/actions").then(
      (all) => all.actions.length,
      () => 0,
    ),
  ]);
  queued = { reviews, approvals };
}

/** Runs until a token is needed. */
async function connect() {
  stream.abort();
  const own = new AbortController();
  stream = own;
  try {
    await returnFromProvider();
    const session = await get("/v1/session");
    if (!["viewer", "operator"].includes(session.role))
      throw new Refusal(`That token's role is ${session.role}. Use a viewer's or an operator's.`, 403);
    if (!state.session) setTimeout(load);
    state.session = session;
    await follow((latest) => {
      Object.assign(state, { overview: latest, isLive: true, skew: Date.parse(latest.at) - Date.now() });
      draw();
    }, own);
  } catch (error) {
    if (error instanceof Refusal && [401, 403].includes(error.status)) {
      Object.assign(state, { session: undefined, overview: undefined });
      const problem = error.status === 403 || sessionStorage.getItem("token") ? error.message : "";
      return show(await signInPage(problem, connect));
    }
    if (!state.session) show(empty("Waiting for the console", why(error)));
    else if (!state.overview) shown.problem = why(error);
  }
  if (own !== stream) return;
  state.isLive = false;
  draw();
  setTimeout(connect, RELOAD_MS);
}

/** @param {number} step */
function moveFocus(step) {
  const stops = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main a, main button:enabled")]);
  const at = stops.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  stops.at(at < 0 ? Math.min(step, 0) : (at + step) % stops.length)?.focus();
}

function search() {
  if (shown.route.section !== "trace") history.pushState(null, "", to("trace"));
  load().then(() => /** @type {HTMLElement | null} */ (document.querySelector("[name=q]"))?.focus());
}

/** @type {Map<string, () => unknown>} */
const KEYS = new Map(
  Object.entries({ "/": search, t: switchTheme, "?": showKeys, j: () => moveFocus(1), k: () => moveFocus(-1) }),
);
for (const [name, , key] of SECTIONS) KEYS.set(key, () => location.assign(to(name)));

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !state.session || !KEYS.has(event.key)) return;
  event.preventDefault();
  KEYS.get(event.key)?.();
});
addEventListener("hashchange", () => {
  const route = readRoute();
  if (route.section !== shown.route.section || route.section === "agents") forgetPositions();
  if (route.query.has("call")) scrollTo(0, 0);
  if (placeOf(route) !== placeOf(shown.route)) {
    shown = { route, problem: "" };
    draw();
    scrollTo(0, 0);
  }
  load();
});
addEventListener("click", dropSecondClick, { capture: true });
addEventListener("changed", load);
addEventListener("changed", countQueued);
addEventListener("moved", () => {
  draw();
  if (!readRoute().query.has("whole")) load();
});
document.addEventListener("visibilitychange", () =>
  readRoute().query.has("whole") && shown.view ? undefined : load(),
);

applyTheme();
connect();
setInterval(countQueued, RELOAD_QUEUED_MS);
