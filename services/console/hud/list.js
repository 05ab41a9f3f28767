// Gives a list its filter and its pages.

/** @import { Child } from "./dom.js" */

import { h } from "./dom.js";
import { count } from "./format.js";
import { quiet, table } from "./parts.js";

const PAGE = 25;
/** A list this short is taken in at a glance. */
const FEW = 5;

/** By the list's name. @type {Map<string, { filter: string, page: number }>} */
const positions = new Map();

export const forgetPositions = () => positions.clear();
/** @param {string} name */
const position = (name) => positions.get(name) ?? { filter: "", page: 0 };

/** @type {(name: string, filter: string, page?: number) => void} */
export function moveTo(name, filter, page = 0) {
  positions.set(name, { filter, page });
  dispatchEvent(new Event("moved"));
}

/** What to ask for, of a list that the server filters and pages. @param {string} name */
export function pageQuery(name) {
  const { filter, page } = position(name);
  return { ...(filter.trim() && { q: filter }), skip: String(page * PAGE), limit: String(PAGE) };
}

/** @type {(name: string, total: number, size: number, rows: Child) => Child} */
function pager(name, total, size, rows) {
  const { filter, page } = position(name);
  /** @type {(label: string, step: number, isPossible: boolean) => Element} */
  const turn = (label, step, isPossible) =>
    h(
      "button.small",
      { type: "button", key: label, disabled: !isPossible, onclick: () => moveTo(name, filter, page + step) },
      label,
    );
  const last = Math.min(total, (page + 1) * size);
  return [
    total ? rows : quiet("Nothing matches the filter."),
    total > size &&
      h(
        "div.row.pager",
        { key: "pager" },
        quiet(`${count(page * size + 1)} to ${count(last)} of ${count(total)}`),
        turn("Previous", -1, page > 0),
        turn("Next", 1, last < total),
      ),
  ];
}

/** @param {string} name */
const filterBox = (name) =>
  h("input.filter", {
    key: "filter",
    value: position(name).filter,
    placeholder: "Filter",
    "aria-label": `Filter ${name}`,
    autocomplete: "off",
    oninput: (/** @type {{ target: HTMLInputElement }} */ { target }) => moveTo(name, target.value),
  });

/** Leaves a page that the list no longer reaches. @type {(name: string, total: number, size: number) => number} */
function settle(name, total, size) {
  const { filter, page } = position(name);
  positions.set(name, { filter, page: Math.min(page, Math.max(0, Math.ceil(total / size) - 1)) });
  return position(name).page;
}

/** One page that came by `pageQuery`. @type {(name: string, total: number, rows: Child, nothing: Child) => Child} */
export function served(name, total, rows, nothing) {
  const { filter } = position(name);
  settle(name, total, PAGE);
  if (!total && !filter) return nothing;
  return [(total > FEW || filter) && filterBox(name), pager(name, total, PAGE, rows)];
}

/** @type {(value: unknown) => string} */
const textOf = (value) =>
  typeof value === "object"
    ? Object.values(value ?? {})
        .map(textOf)
        .join(" ")
    : String(value);
/** @param {string} text */
const plain = (text) => text.toLowerCase().replaceAll("_", " ");

/**
 * A row passes the filter if its values hold each word. A list under a search of its own has none.
 * @template Row
 * @param {string} name
 * @param {Row[]} rows
 * @param {(rows: Row[]) => Child} draw
 * @returns {Child}
 */
export function paged(name, rows, draw, { size = PAGE, hasFilter = true } = {}) {
  const { filter } = position(name);
  const words = plain(filter).split(" ").filter(Boolean);
  const holdsAll = (/** @type {string} */ text) => words.every((word) => text.includes(word));
  const matching = words.length ? rows.filter((row) => holdsAll(plain(textOf(row)))) : rows;
  const first = settle(name, matching.length, size) * size;
  return [
    hasFilter && (rows.length > FEW || filter) && filterBox(name),
    pager(name, matching.length, size, draw(matching.slice(first, first + size))),
  ];
}

/**
 * @template Row
 * @param {string} name
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {Record<string, (row: Row) => Child>} columns
 */
export const pagedTable = (name, rows, key, columns, size = PAGE) =>
  paged(name, rows, (page) => table(page, key, columns), { size });
