// Tries an error on the playbooks in force, as an agent would.

/** @import { Advice } from "../schema.js" */

import { post } from "../api.js";
import { h, submitted } from "../dom.js";
import { percent } from "../format.js";
import { badge, card, quiet, row } from "../parts.js";
import { why } from "../problems.js";
import { changed } from "../state.js";

/** The latest answer, or why there is none. @type {Advice | string} */
let answer = "";
let asked = 0;

addEventListener("hashchange", () => {
  [answer, asked] = ["", asked + 1];
});

const onsubmit = submitted(async ({ status, retries, idempotent, ...texts }) => {
  const turn = ++asked;
  const question = {
    ...texts,
    ...(status && { status: Number(status) }),
    retries: Number(retries ?? 0),
    idempotent: !!idempotent,
  };
  const said = await post("/v1/advice", {}, question).catch(why);
  if (turn === asked) answer = said;
  changed();
});

/** @param {Advice} advice */
function verdict({ playbook, rule, similarity, strategy, advice }) {
  const tone = !strategy ? "plain" : ["fail_fast", "escalate"].includes(strategy) ? "warn" : "good";
  const likeness = similarity != null && similarity < 1 && `, ${percent(similarity)} alike`;
  return h(
    `div.verdict.${tone}`,
    {},
    strategy && row(badge(strategy, tone), quiet("by the rule ", h("code", {}, rule), ` of ${playbook}`, likeness)),
    h("p", {}, advice),
  );
}

/** @type {(name: string, label: string, min: number, max: number) => Element} */
const number = (name, label, min, max) => h("label.field", {}, label, h("input", { name, type: "number", min, max }));

export const tryAnError = () =>
  card(
    "Try an error",
    "No call is made",
    h(
      "form.stack",
      { onsubmit },
      h(
        "label.field",
        {},
        "Error",
        h("textarea", { name: "error", placeholder: "Error: read ECONNRESET", spellcheck: "false" }),
      ),
      h(
        "div.fields",
        {},
        number("status", "Status", 100, 599),
        number("retries", "Retries so far", 0, 1000),
        h("label.field", {}, "Component", h("input", { name: "component", autocomplete: "off" })),
        h("label.field", {}, "Operation", h("input", { name: "operation", autocomplete: "off" })),
      ),
      h(
        "div.row.spread",
        {},
        h("label.row", {}, h("input", { name: "idempotent", type: "checkbox" }), "It does no harm twice"),
        h("button.primary", { type: "submit" }, "Ask"),
      ),
    ),
    h("div", { role: "status" }, typeof answer === "string" ? h("p.problem", {}, answer) : verdict(answer)),
  );
