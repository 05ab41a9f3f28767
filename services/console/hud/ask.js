// Asks a person for an order's details, and tells them how it went.

import { why } from "./api.js";
import { h, submitted } from "./dom.js";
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

/** @type {(text: string, tone?: "good" | "bad") => void} */
export function toast(text, tone = "good") {
  const note = h(`p.${tone}`, {}, text);
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), tone === "good" ? 4000 : 12000);
}

/** Gives an order that needs no details. @type {(call: Promise<unknown>, done?: string) => Promise<void>} */
export async function act(call, done) {
  try {
    await call;
    if (done) toast(done);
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
 * @param {{ title: string, about?: string, fields: Field[], verb: string, done: string }} question
 * @param {(values: Record<string, string>) => Promise<unknown>} send
 */
export function ask({ title, about, fields, verb, done }, send) {
  const dialog = /** @type {HTMLDialogElement} */ (
    h("dialog", { "aria-label": title, onclose: () => dialog.remove() })
  );
  const [problem, button] = [h("p.problem", { role: "alert" }), h("button.primary", { type: "submit" }, verb)];
  const onsubmit = submitted(async (values) => {
    button.toggleAttribute("disabled", true);
    try {
      await send(values);
      dialog.close();
      toast(done);
    } catch (error) {
      problem.textContent = why(error);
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
      about && h("p.quiet", {}, about),
      fields.map(field),
      problem,
      h("div.row", {}, button, cancel),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
