// Starts a replay from a scenario file that the operator picks.

/** @import { Outage, Outline, Report } from "./schema.js" */

import { post } from "./api.js";
import { confirm } from "./ask.js";
import { outage } from "./charts.js";
import { h } from "./dom.js";
import { count, plural, span, sum } from "./format.js";
import { badge, card, quiet, row } from "./parts.js";
import { why } from "./problems.js";
import { changed } from "./state.js";

/** The console's limit for a body. */
const MOST_BYTES = 4 << 20;

/** @type {{ turn: number, text: string, outline: Outline } | undefined} */
let picked;
/** A dry run's report, or a refusal. @type {Report | string} */
let outcome = "";
let [picks, isSending] = [0, false];

addEventListener("hashchange", () => {
  [picked, outcome, picks] = [undefined, "", picks + 1];
});

/** @param {{ target: HTMLInputElement }} event */
async function pick({ target }) {
  const file = target.files?.[0];
  if (!file) return;
  const turn = ++picks;
  const read = async () => {
    if (file.size > MOST_BYTES) throw new Error("it is over 4 MiB; play it with `thymus twin replay`");
    const text = await file.text();
    return { turn, text, outline: await post("/v1/replays/outline", {}, { scenario: text }) };
  };
  const result = await read().catch((error) => `${file.name}: ${why(error)}`);
  if (turn !== picks) return;
  [picked, outcome] = typeof result === "string" ? [undefined, result] : [result, ""];
  // So that the same file can be picked again, once it is mended.
  if (!picked) target.value = "";
  changed();
}

/** @param {SubmitEvent} event */
async function send(event) {
  event.preventDefault();
  if (!picked || isSending) return;
  const form = new FormData(/** @type {HTMLFormElement} */ (event.target));
  const targets = form.getAll("target");
  const played = picked.outline.components.map(({ name }, index) => [name, targets[index]]).filter(([, on]) => on);
  const order = {
    scenario: picked.text,
    speed: Number(form.get("speed")),
    components: Object.fromEntries(played),
    agents: String(form.get("agents")).match(/[^\s,]+/g) ?? [],
    dry_run: event.submitter?.getAttribute("name") !== "start",
  };
  isSending = true;
  outcome = played.length
    ? await post("/v1/replays", {}, order).catch(why)
    : "Choose a component of this fleet to play the outage on.";
  isSending = false;
  if (typeof outcome !== "string" && !order.dry_run) {
    confirm(`The replay is ${outcome.verdict}.`);
    outcome = "";
  }
  changed();
}

/** A plan holds only for what was asked. */
function forget() {
  if (!outcome) return;
  outcome = "";
  changed();
}

/** @type {(component: Outage, outline: Outline, fleet: string[]) => Element} */
function component({ name, calls, failures, columns }, { from, to }, fleet) {
  const kinds = Object.entries(failures).map(([kind, number]) => badge(`${kind} × ${count(number)}`, "bad"));
  const options = fleet.map((own) => h("option", { key: own, value: own, selected: own === name }, own));
  return h(
    "li",
    {},
    h(
      "div.row.spread",
      {},
      row(
        h("strong", {}, name),
        quiet(`${count(sum(Object.values(failures)))} of ${plural(calls, "call")} failed`),
        kinds,
      ),
      h(
        "label.row",
        {},
        quiet("Play on"),
        h(
          "select",
          { name: "target", "aria-label": `Play ${name} on` },
          h("option", { value: "" }, "nothing"),
          options,
        ),
      ),
    ),
    outage(name, columns, from, to),
  );
}

/** @type {(outline: Outline, fleet: string[]) => Element} */
const form = (outline, fleet) =>
  h(
    "form.stack",
    { key: picked?.turn, onsubmit: send, oninput: forget },
    h("p", {}, h("strong", {}, outline.name), `: ${span(outline.outage_seconds)} from the first failure to the last.`),
    h(
      "ul.list",
      {},
      outline.components.map((one) => component(one, outline, fleet)),
    ),
    h(
      "div.fields",
      {},
      h(
        "label.field",
        {},
        "Speed, in times as fast",
        h("input", { name: "speed", type: "number", value: 1, min: 0.01, max: 1e6, step: "any", required: true }),
      ),
      h(
        "label.field",
        {},
        "Only these agents",
        h("input", { name: "agents", placeholder: "All", autocomplete: "off" }),
      ),
      // Enter presses the first, which changes nothing.
      row(h("button", { type: "submit" }, "Dry run"), h("button.primary", { type: "submit", name: "start" }, "Start")),
    ),
  );

/** @param {Report} report */
const plan = ({ steps }) =>
  h(
    "div.verdict.info",
    {},
    h("strong", {}, "Nothing was injected. It would do this:"),
    steps.map(({ step }) => h("p", {}, step)),
  );

/** @param {string[]} fleet The names of its components. */
export const newReplay = (fleet) =>
  card(
    "New replay",
    "It fails real calls",
    h(
      "label.field",
      {},
      h("span", {}, "Scenario file, from ", h("code", {}, "thymus twin import")),
      h("input", { type: "file", accept: ".json,application/json", onchange: pick }),
    ),
    picked && form(picked.outline, fleet),
    h("div", { role: "status" }, typeof outcome === "string" ? h("p.problem", {}, outcome) : plan(outcome)),
  );
