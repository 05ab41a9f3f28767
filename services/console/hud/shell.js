// What is around every page: the navigation and the banners.

/** @import { Child } from "./dom.js" */
/** @import { AmberAlert, Overview } from "./schema.js" */

import { signOut } from "./api.js";
import { h } from "./dom.js";
import { count, countdown, plural, secondsTo } from "./format.js";
import { badge, facts, quiet, row, when } from "./parts.js";
import { state, to } from "./state.js";

/** Each with the key that leads to it. @type {[string, string, string][]} */
export const SECTIONS = [
  ["overview", "Overview", "1"],
  ["incidents", "Incidents", "2"],
  ["reviews", "Reviews", "3"],
  ["decoys", "Decoys", "4"],
  ["chaos", "Chaos", "5"],
  ["overrides", "Overrides", "6"],
  ["trace", "Trace log", "7"],
  ["dead-letters", "Dead letters", "8"],
  ["museum", "Museum", "9"],
  ["lab", "Lab", "l"],
  ["agents", "Agents", "a"],
  ["playbooks", "Playbooks", "p"],
  ["replays", "Replays", "r"],
  ["privacy", "Privacy", "v"],
];
const MOST_BANNERS = 3;

export const brand = () =>
  h("div.brand", {}, h("img", { src: "/hud/icon.svg", alt: "", width: 26, height: 26 }), "thymus");

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

export function switchTheme() {
  const isDark =
    (localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  localStorage.setItem("theme", isDark ? "light" : "dark");
  applyTheme();
}

export function showKeys() {
  /** @type {[string, string][]} */
  const keys = [
    ["1 to 9, l, a, p, r, v", "Go to a page"],
    ["j, k", "Next and previous link or button"],
    ["/", "Search the trace log"],
    ["t", "Light or dark"],
    ["Esc", "Close a dialog"],
    ["?", "This list"],
  ];
  const dialog = /** @type {HTMLDialogElement} */ (
    h("dialog", { "aria-label": "Keys", onclose: () => dialog.remove() })
  );
  dialog.append(
    h(
      "div.stack",
      {},
      h("h2", {}, "Keys"),
      facts(keys),
      row(h("button", { type: "button", onclick: () => dialog.close() }, "Close")),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** @type {(kind: string, key: string, label: string, text: Child, ...more: Child[]) => Element} */
const banner = (kind, key, label, text, ...more) =>
  h(`div.banner.${kind}`, { key }, h("strong.label", {}, label), h("p", {}, text), more);
/** What ticks is not read out again each second. @param {Child} text */
const ticking = (text) => h("span.nowrap", { "aria-hidden": "true" }, text);

/** @param {AmberAlert} alert */
function amber({ id, component, cause, retry_at, experiment }) {
  const incident = /^incident:(.*)/.exec(component)?.[1];
  const probe = retry_at && secondsTo(retry_at) > 0 && ticking(`next probe in ${countdown(retry_at)}`);
  return banner(
    "amber",
    id,
    "Amber",
    [h("strong", {}, `${incident ?? component}: `), cause, experiment && ` (chaos: ${experiment})`],
    probe,
    h("a", { href: to("incidents", incident) }, "Respond"),
  );
}

/** @param {Overview | undefined} overview */
function banners(overview) {
  const [lockdowns, alerts] = [overview?.lockdowns ?? [], overview?.alerts.toReversed() ?? []];
  const hidden = Math.max(0, lockdowns.length - MOST_BANNERS) + Math.max(0, alerts.length - MOST_BANNERS);
  return [
    overview &&
      !state.isLive &&
      banner(
        "offline",
        "live",
        "Not live",
        "The console does not answer. This is the last that it said, and the page keeps trying.",
        ticking(when(overview.at)),
      ),
    overview?.hears_kafka === false &&
      banner(
        "offline",
        "kafka",
        "No Kafka",
        "The console hears nothing from Kafka, so what it shows may be out of date.",
      ),
    lockdowns
      .slice(0, MOST_BANNERS)
      .map(({ scope, since, summary }) =>
        banner(
          "lockdown",
          scope,
          "Lockdown",
          [
            h(
              "strong",
              {},
              scope === "fleet" ? "The whole fleet is stopped. " : `${scope.slice("agent:".length)} is quarantined. `,
            ),
            summary,
          ],
          since && ticking(when(since)),
          h("a", { href: to("decoys") }, "Investigate"),
        ),
      ),
    alerts.slice(0, MOST_BANNERS).map(amber),
    hidden > 0 && h("a", { href: to("incidents") }, `and ${plural(hidden, "more alert")}`),
  ];
}

/** @type {(section: string, queued: Record<string, number>, page: Child) => Element} */
export function shell(section, queued, page) {
  const { overview, session, isLive } = state;
  /** @type {Record<string, number | undefined>} */
  const waiting = {
    incidents: overview?.open_incidents,
    ...queued,
    decoys: overview?.lockdowns.length,
    overrides: overview?.stuck_count,
  };
  const links = SECTIONS.map(([name, label, key]) =>
    h(
      "a",
      { href: to(name), "aria-current": name === section && "page" },
      h("kbd", { "aria-hidden": "true" }, key),
      label,
      !!waiting[name] && badge(count(waiting[name]), name === "decoys" ? "bad" : "warn"),
    ),
  );
  /** @type {(label: string, onclick: () => void) => Element} */
  const button = (label, onclick) => h("button.small", { type: "button", onclick }, label);
  const account = h(
    "div.account",
    {},
    row(badge(isLive ? "live" : "not live", isLive ? "good" : "plain"), quiet(`v${session?.version}`)),
    h("p", {}, h("strong", {}, session?.name), quiet(` · ${session?.role}`)),
    row(button("Theme", switchTheme), button("Keys", showKeys), session?.has_token && button("Sign out", signOut)),
  );
  return h(
    "div.shell",
    {},
    h("button.skip", { type: "button", onclick: () => document.querySelector("main")?.focus() }, "Skip to the page"),
    h("aside.side", {}, h("div.rail", {}, brand(), h("nav.nav", { "aria-label": "Pages" }, links), account)),
    h("main", { tabindex: -1 }, h("div.banners", { role: "alert" }, banners(overview)), page),
  );
}
