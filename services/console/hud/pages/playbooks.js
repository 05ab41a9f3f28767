// The registry's playbooks at each stage, and what those in force do.

/** @import { Page } from "../main.js" */
/** @import { Registry, PlaybookStages, Stage } from "../schema.js" */

import { get } from "../api.js";
import { h } from "../dom.js";
import { pagedTable } from "../list.js";
import { badge, card, empty, facts, heading, order, quiet } from "../parts.js";
import { tryAnError } from "../playbooks/advice.js";
import { recoveries } from "../playbooks/recoveries.js";
import { file, gateInWords, toVersion } from "../playbooks/stages.js";
import { isOperator, to } from "../state.js";

/** @param {Registry} registry */
function stageTable({ playbooks, in_force }) {
  if (!playbooks.length)
    return empty(
      "No playbook has been filed",
      "A playbook tells gateways what to do when a call fails: retry, wait for a lock, fail over, hand off, or tell a person. Write one, or let the judge find one from an outage.",
      "thymus playbook add shop.yaml",
    );
  /** @param {Stage} stage */
  const at =
    (stage) =>
    (/** @type {PlaybookStages} */ { name, stages: { [stage]: version } }) =>
      version ? h("a", { href: toVersion(name, version) }, `v${version}`) : quiet("–");
  return pagedTable("playbooks", playbooks, ({ name }) => name, {
    Playbook: ({ name }) => h("a", { href: to("playbooks", name) }, h("strong", {}, name)),
    Dev: at("dev"),
    Lab: at("lab"),
    Staging: at("staging"),
    Production: at("production"),
    "In force": ({ name }) => {
      const version = in_force.find((label) => label.startsWith(`${name}@`))?.slice(name.length + 1);
      return version ? badge(`v${version}`, "good") : quiet("no");
    },
  });
}

/** @type {Page} */
export async function playbooks() {
  const [registry, recent] = await Promise.all([get("/v1/playbooks"), recoveries()]);
  const inForce = registry.in_force.length
    ? registry.in_force.map((label, index) => [index > 0 && ", then ", h("code", {}, label)])
    : [
        "None. Promote a version, or add ",
        h("code", {}, "general"),
        ", which ships with thymus, to ",
        h("code", {}, "playbooks.apply"),
        ".",
      ];
  return () => [
    heading(
      "Playbooks",
      "What gateways do when a call fails, with no change to the agent.",
      isOperator() && order("File a playbook", () => file(), "primary"),
    ),
    card(
      "Registry",
      null,
      stageTable(registry),
      facts([
        ["In force", inForce],
        ["The gate", gateInWords(registry.gate)],
      ]),
    ),
    h("div.columns.top", {}, tryAnError(), recent()),
  ];
}
