// The stages that a version moves through, and the orders that move it.

/** @import { PlaybookGate, PlaybookHistory, PlaybookVersion, Stage } from "../schema.js" */

import { post } from "../api.js";
import { ask, REASON } from "../ask.js";
import { confirmation } from "../confirm.js";
import { count, stress } from "../format.js";
import { to } from "../state.js";

/** @type {Stage[]} */
export const STAGES = ["dev", "lab", "staging", "production"];
/** The registry forgets older ones. */
const MOVES_KEPT = 200;
const EXAMPLE = `name: shop
rules:
  - id: away
    when: { component: shop, status: [429, 5xx] }
    then: { strategy: retry, max_retries: 3 }`;

/** @type {(name: string, version: number, from?: string) => string} */
export const toVersion = (name, version, from) =>
  `${to("playbooks", name)}?${new URLSearchParams({ version: String(version), ...(from && { from }) })}`;

/** @param {PlaybookGate} gate */
export const gateInWords = ({ at, success_above, min_trials }) =>
  `A version goes to production only if all of its gym runs in the lab together show, with 95% confidence, more than ${count(success_above * 100)}% success at ${stress(at)}, in ${count(min_trials)} trials or more.`;

/** @param {string} [text] What to begin from. */
export const file = (text) =>
  ask(
    {
      title: text ? "File a new version" : "File a playbook",
      about:
        "It goes to dev under the name in its text, and is kept for good. A change to its layout alone makes no new version.",
      fields: [
        { name: "text", label: "Playbook, as YAML or JSON", code: true, value: text, hint: EXAMPLE },
        { name: "note", label: "Note", hint: "What has changed, and why", optional: true },
      ],
      verb: "File",
    },
    async (body) => {
      const { name, version, stage, is_new } = await post("/v1/playbooks", {}, body);
      location.assign(toVersion(name, version));
      const same = !is_new && "it says the same as that one, so no new version was made, and its text and note stay";
      return confirmation(`Version ${version} of ${name} is in ${stage}.`, same);
    },
  );

/** @type {(version: PlaybookVersion, gate: PlaybookGate) => void} */
export function promote({ name, version, stage }, gate) {
  const choices = STAGES.slice(STAGES.indexOf(stage ?? "dev") + 1);
  ask(
    {
      title: `Promote version ${version} of ${name}`,
      about: `Gateways that follow a stage take it up at once. ${gateInWords(gate)}`,
      fields: [{ name: "to", label: "To", choices }, REASON],
      verb: "Promote",
    },
    async (body) => {
      const promoted = await post("/v1/playbooks/{name}/promote", { name }, { ...body, version });
      return `Version ${promoted.version} of ${name} is in ${promoted.stage}.`;
    },
  );
}

/** What a rollback of `stage` brings back, as far as the moves tell. @type {(history: PlaybookHistory, stage: Stage) => string} */
function afterRollback({ moves }, stage) {
  /** @type {(number | null)[]} */
  let stack = [];
  for (const { version, rolled_back } of moves.filter((move) => move.stage === stage).reverse())
    stack = rolled_back ? stack.slice(0, -1) : [...stack.filter((earlier) => earlier !== version), version];
  if (stack.length > 1) return `Version ${stack.at(-2)} takes its place.`;
  const isWhole = moves.length < MOVES_KEPT;
  return isWhole ? `That leaves no version in ${stage}.` : "What was there before takes its place, if anything was.";
}

/** @type {(history: PlaybookHistory, stage: Stage) => void} */
export function rollBack(history, stage) {
  const [{ name }, version] = [history, history.stages[stage]];
  ask(
    {
      title: `Roll version ${version} of ${name} back from ${stage}`,
      about: `${afterRollback(history, stage)} A call in flight ends on the version that it began with.`,
      fields: [REASON],
      verb: "Roll back",
    },
    async (body) => {
      const move = await post("/v1/playbooks/{name}/rollback", { name }, { ...body, stage, version });
      return `${name} now has ${move.version ? `version ${move.version}` : "no version"} in ${move.stage}.`;
    },
  );
}
