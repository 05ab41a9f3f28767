// What pages are made of.

/** @import { Child } from "./dom.js" */

import { h, oneAtATime } from "./dom.js";
import { relative, words } from "./format.js";
import { isOperator, to } from "./state.js";

/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** @type {Record<string, Tone>} */
const TONES = {
  ...{
    healthy: "good",
    passed: "good",
    approved: "good",
    edited: "good",
    done: "good",
    lifted: "good",
    succeeded: "good",
    recovered: "info",
  },
  ...{
    degraded: "warn",
    paused: "warn",
    running: "warn",
    waiting: "warn",
    unreviewed: "warn",
    in_force: "warn",
    refused: "warn",
    not_applied: "warn",
  },
  ...{ down: "bad", failed: "bad", aborted: "bad", overdue: "bad", rejected: "bad", open: "bad", engaged: "bad" },
};

/** @param {string} word */
export const toneOf = (word) => TONES[word] ?? "plain";
/** @type {(word: string, tone?: Tone) => Element} */
export const badge = (word, tone = toneOf(word)) => h(`span.badge.${tone}`, {}, words(word));
/** @param {Child[]} children */
export const row = (...children) => h("div.row", {}, children);
/** @param {Child[]} children */
export const quiet = (...children) => h("span.quiet", {}, children);
/** @param {string} time */
export const when = (time) =>
  h("time.nowrap", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));

/** @param {string} name */
export const agentLink = (name) => (name === "(others)" ? name : h("a", { href: to("agents", name) }, name));
/** @param {string} text */
export const problem = (text) => h("p.problem", {}, text);

/** @type {(title: Child, about: Child, ...aside: Child[]) => Element} */
export const heading = (title, about, ...aside) =>
  h("header.heading", {}, h("div.grow", {}, h("h1", {}, title), h("p.quiet", {}, about)), row(aside));

/** @type {(title: string, aside: Child, ...body: Child[]) => Element} */
export const card = (title, aside, ...body) =>
  h(
    "section.card",
    { key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), typeof aside === "string" ? quiet(aside) : aside),
    body,
  );

/** @type {(label: string, figure: string, note: Child, tone?: Tone | false) => Element} */
export const tile = (label, figure, note, tone) =>
  h("div.tile", {}, h("h3", {}, label), h(`p.figure.${tone || ""}`, {}, figure), h("div.quiet", {}, note));

/** Says why there is nothing, and what would bring something. @type {(title: string, hint: string, command?: string) => Element} */
export const empty = (title, hint, command) =>
  h("div.empty", {}, h("strong", {}, title), h("p", {}, hint), command && h("code", {}, command));

/** Leaves out what is not known. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs
      .filter(([, value]) => value != null && value !== false && value !== "")
      .map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

/**
 * A heading that begins with `>` is of a column that is set right.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {Record<string, (row: Row) => Child>} columns
 */
export function table(rows, key, columns) {
  const all = Object.entries(columns).map(([name, cell]) => ({
    name: name.replace(">", ""),
    cell,
    isNumber: name.startsWith(">"),
  }));
  const head = h(
    "tr",
    {},
    all.map(({ name, isNumber }) => h(isNumber ? "th.number" : "th", { scope: "col" }, name)),
  );
  const body = rows.map((item) =>
    h(
      "tr",
      { key: key(item) },
      all.map(({ cell, isNumber }) =>
        isNumber ? h("td.number", {}, cell(item)) : h("td", {}, h("div.cell", {}, cell(item))),
      ),
    ),
  );
  return h("div.scroll", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/** A button that only an operator may press. @type {(label: string, act: () => unknown, classes?: string, isPossible?: boolean) => Element} */
export const order = (label, act, classes = "", isPossible = true) =>
  h(
    `button.${classes}`,
    {
      type: "button",
      key: label,
      onclick: (/** @type {{ target: Element }} */ { target }) => oneAtATime(target, act),
      disabled: !isOperator() || !isPossible,
      title: !isOperator() && "This needs an operator's token",
    },
    label,
  );
