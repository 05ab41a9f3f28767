// What is around every page: the navigation and the account.

/** @import { Child } from "./dom.js" */

import { signOut } from "./api.js";
import { banners } from "./banners.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { badge, facts, quiet, row } from "./parts.js";
import { state, to } from "./state.js";

/** The pages by what an operator is doing, each with the key that leads to it. @type {Record<string, [string, string, string][]>} */
const GROUPS = {
  Watch: [
    ["overview", "Overview", "1"],
    ["agents", "Agents", "a"],
    ["spend", "Spend", "s"],
    ["privacy", "Privacy", "v"],
    ["trace", "Trace log", "7"],
  ],
  Decide: [
    ["reviews", "Reviews", "3"],
    ["approvals", "Approvals", "o"],
  ],
  Respond: [
    ["incidents", "Incidents", "2"],
    ["decoys", "Decoys", "4"],
    ["overrides", "Overrides", "6"],
    ["dead-letters", "Dead letters", "8"],
  ],
  Test: [
    ["chaos", "Chaos", "5"],
    ["replays", "Replays", "r"],
    ["lab", "Lab", "l"],
  ],
  Improve: [
    ["playbooks", "Playbooks", "p"],
    ["museum", "Museum", "9"],
  ],
};
export const SECTIONS = Object.values(GROUPS).flat();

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
    ["The key beside its name", "Go to a page"],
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
  /** @param {[string, string, string]} page */
  const link = ([name, label, key]) =>
    h(
      "a",
      { href: to(name), "aria-current": name === section && "page" },
      h("kbd", { "aria-hidden": "true" }, key),
      label,
      !!waiting[name] && badge(count(waiting[name]), name === "decoys" ? "bad" : "warn"),
    );
  const links = Object.entries(GROUPS).map(([name, pages]) =>
    h("div.group", { role: "group", "aria-label": name }, h("span.caption", {}, name), pages.map(link)),
  );
  /** @type {(label: string, onclick: () => void) => Element} */
  const button = (label, onclick) => h("button.small", { type: "button", onclick }, label);
  const account = h(
    "div.account",
    {},
    row(badge(isLive ? "live" : "not live", isLive ? "good" : "plain"), quiet(`v${session?.version}`)),
    h("p", {}, h("strong", {}, session?.name), quiet(` · ${session?.role}`)),
    row(
      button("Theme", switchTheme),
      h("span.keys", {}, button("Keys", showKeys)),
      session?.has_token && button("Sign out", signOut),
    ),
  );
  return h(
    "div.shell",
    {},
    h("button.skip", { type: "button", onclick: () => document.querySelector("main")?.focus() }, "Skip to the page"),
    h("aside.side", {}, h("div.rail", {}, brand(), h("nav.nav", { "aria-label": "Pages" }, links), account)),
    h("main", { tabindex: -1 }, h("div.banners", { role: "alert" }, banners(overview)), page),
  );
}
