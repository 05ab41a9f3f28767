// Builds elements and brings a page up to date in place. Text only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | { [index: number]: Child, length: number }} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const SVG = new Set(["svg", "path", "rect", "title"]);
const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit"]);

/**
 * `tag` may carry classes, as in `p.quiet`. A `key` keeps an element, and so the focus, with its row.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name = "div", ...classes] = tag.split(".");
  const element = SVG.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, key, value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : String(value));
  }
  add(element, children);
  return element;
}

/** @type {(parent: Element, child: Child) => void} */
function add(parent, child) {
  if (Array.isArray(child)) for (const part of child) add(parent, part);
  else if (child != null && child !== false && child !== "")
    parent.append(child instanceof Node ? child : String(child));
}

/** @param {Node} node */
const identity = (node) => (node instanceof Element ? `${node.nodeName} ${node.getAttribute("key")}` : node.nodeName);

/**
 * Gives `live` the children of `fresh`, and keeps each node that it can, with its focus, selection and typing.
 * @type {(live: Node, fresh: Node) => void}
 */
export function morph(live, fresh) {
  const spare = Map.groupBy(live.childNodes, identity);
  const pairs = [...fresh.childNodes].map((next) => ({ next, old: spare.get(identity(next))?.shift() }));
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = live.firstChild;
  for (const { old, next } of pairs) {
    if (old) patch(old, next);
    if (old && old === place) place = old.nextSibling;
    else live.insertBefore(old ?? next, place);
  }
}

/** @type {(old: Node, next: Node) => void} */
function patch(old, next) {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  // A field follows the server only when that changes, so that nothing typed is lost.
  if (old instanceof HTMLInputElement && next instanceof HTMLInputElement) {
    if (old.defaultValue !== next.defaultValue) old.value = next.value;
    if (old.defaultChecked !== next.defaultChecked) old.checked = next.checked;
  }
  const choice = old instanceof HTMLSelectElement && chosen(old) !== chosen(next) ? chosen(next) : undefined;
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const handler of HANDLERS) Reflect.set(old, handler, Reflect.get(next, handler));
  morph(old, next);
  if (choice != null) Reflect.set(old, "value", choice);
}

/** @param {Element} select */
const chosen = (select) => select.querySelector("[selected]")?.getAttribute("value");

/** The elements whose order is on its way. @type {WeakSet<EventTarget>} */
const busy = new WeakSet();

/** Runs `give`, unless the last order from `element` has not ended. @type {(element: EventTarget, give: () => unknown) => Promise<void>} */
export async function oneAtATime(element, give) {
  if (busy.has(element)) return;
  busy.add(element);
  try {
    await give();
  } finally {
    busy.delete(element);
  }
}

/**
 * A form's handler, which gets the fields that were filled in.
 * @param {(values: Record<string, string>, form: HTMLFormElement) => unknown} take
 */
export const submitted = (take) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const filled = [...new FormData(form)].filter(([, value]) => value !== "");
  return oneAtATime(form, () => take(Object.fromEntries(filled.map(([name, value]) => [name, String(value)])), form));
};

/** A double click is one order. Its second click could also meet a button that the first brought up. @param {MouseEvent} event */
export function dropSecondClick(event) {
  const isOrder = event.target instanceof Element && event.target.closest("button, [type=checkbox]");
  if (event.detail < 2 || !isOrder || isOrder.closest(".pager")) return;
  event.preventDefault();
  event.stopPropagation();
}
