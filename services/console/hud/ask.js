// Asks a person for an order's details, and tells them how it went.

/** @import { Child } from "./dom.js" */

import { h, submitted } from "./dom.js";
import { why } from "./problems.js";
import { changed } from "./state.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {string} [value]
 * @property {string} [hint]
 * @property {boolean} [optional]
 * @property {boolean} [long]
 * @property {boolean} [code] For the text of a file.
 * @property {string[]} [choices]
 */

/** @type {Field} */
export const REASON = { name: "reason", label: "Reason", hint: "It goes into the trace log, with your name" };

/**
 * What an order has led to, read from the answer. One that fell short of its aim has a `warning`.
 * @typedef {string | { warning: string }} Confirmation
 */

/** @type {(text: string, tone: "good" | "warn" | "bad") => void} */
function toast(text, tone) {
  const note = h(`p.${tone}`, {}, text);
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), tone === "good" ? 6000 : 15000);
}

/** @param {Confirmation} outcome */
export const confirm = (outcome) =>
  typeof outcome === "string" ? toast(outcome, "good") : toast(outcome.warning, "warn");

/**
 * Gives an order that needs no details.
 * @template Answer
 * @param {Promise<Answer>} call
 * @param {(answer: Answer) => Confirmation | Promise<Confirmation>} [describe]
 */
export async function act(call, describe) {
  try {
    const answer = await call;
    if (describe) confirm(await describe(answer));
  } catch (error) {
    toast(why(error), "bad");
  }
  changed();
}

/** @param {Field} field */
export function field({ name, label, value, hint, optional, long, code, choices }) {
  const common = { name, required: !optional, placeholder: hint, autocomplete: "off" };
  const options = choices?.map((choice) => h("option", { value: choice, selected: choice === value }, choice));
  const input = options
    ? h("select", common, options)
    : long || code
      ? h(code ? "textarea.code" : "textarea", { ...common, spellcheck: code && "false" }, value)
      : h("input", { ...common, value });
  return h("label.field", {}, h("span", {}, label, optional && h("span.quiet", {}, " (optional)")), input);
}

/**
 * Opens a dialog. A refusal is shown in it, so that nothing has to be typed again.
 * @param {{ title: string, about?: Child, warning?: string | false, fields: Field[], verb: string }} question
 * @param {(values: Record<string, string>) => Promise<Confirmation>} send
 */
export function ask({ title, about, warning, fields, verb }, send) {
  const dialog = /** @type {HTMLDialogElement} */ (
    h("dialog", { "aria-label": title, onclose: () => dialog.remove() })
  );
  const [problem, button] = [h("p.problem", { role: "alert" }), h("button.primary", { type: "submit" }, verb)];
  const onsubmit = submitted(async (values) => {
    button.toggleAttribute("disabled", true);
    try {
      confirm(await send(values));
      dialog.close();
    } catch (error) {
      problem.textContent = why(error, Object.fromEntries(fields.map(({ name, label }) => [name, label])));
    }
    button.toggleAttribute("disabled", false);
    changed();
  });
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  dialog.append(
    h(
      "form.stack",
      { onsubmit },
      h("h2", {}, title),
      about && h("div.quiet", {}, about),
      warning && h("p.warning", {}, warning),
      fields.map(field),
      problem,
      h("div.row", {}, button, cancel),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
