// One playbook: its stages, its versions and how they differ, and each move with its evidence.

/** @import { Page } from "../main.js" */
/** @import { Move, PlaybookGate, PlaybookHistory, PlaybookVersion } from "../schema.js" */

import { get, Refusal } from "../api.js";
import { h } from "../dom.js";
import { count, percent, plural } from "../format.js";
import { paged } from "../list.js";
import { badge, card, facts, heading, order, quiet, row, when } from "../parts.js";
import { recoveries } from "../playbooks/recoveries.js";
import { file, promote, rollBack, STAGES, toVersion } from "../playbooks/stages.js";
import { changes, judgement } from "../playbooks/version.js";
import { isOperator, to } from "../state.js";

/** A version never changes, so its text and its diff are fetched once. */
let opened = { key: "", text: "", diff: "" };

/** @param {PlaybookVersion} version */
const stageOf = ({ stage }) => stage && badge(stage, stage === "production" ? "good" : "info");

/** @type {(history: PlaybookHistory, inForce: string[]) => Element} */
function stages(history, inForce) {
  const { name } = history;
  const applied = STAGES.findLast((stage) => inForce.includes(`${name}@${history.stages[stage]}`));
  const tiles = STAGES.map((stage) => {
    const version = history.stages[stage];
    const move = history.moves.find((move) => move.stage === stage);
    return h(
      "div.tile",
      { key: stage, role: "group", "aria-label": stage },
      h("div.row.spread", {}, h("h3", {}, stage), stage === applied && badge("in force", "good")),
      h(
        "div.row.spread",
        {},
        h("p.figure", {}, version ? h("a", { href: toVersion(name, version) }, `v${version}`) : quiet("–")),
        version && isOperator() && order("Roll back", () => rollBack(history, stage), "small.danger"),
      ),
      quiet(version ? move && [when(move.at), ` by ${move.by}`] : "no version"),
    );
  });
  return h("div.tiles", {}, tiles);
}

/** @type {(all: PlaybookVersion[], chosen: PlaybookVersion) => Element} */
function versions(all, chosen) {
  /** @param {PlaybookVersion} one */
  const pick = (one) =>
    h(
      "a.pick",
      { key: one.version, href: toVersion(one.name, one.version), "aria-current": one === chosen && "true" },
      row(h("strong", {}, `v${one.version}`), stageOf(one), one.finding && badge("judged")),
      one.note && h("span", {}, one.note),
      quiet(when(one.at), ` by ${one.by}`),
    );
  return card(
    "Versions",
    null,
    paged("versions", all, (page) => h("div.picks", {}, page.map(pick))),
  );
}

/** @param {Move} move */
function moved({ stage, version, rolled_back, by, at, reason, evidence }) {
  const what = rolled_back
    ? `v${rolled_back} was rolled back from ${stage}, ${version ? `to v${version}` : "which left none"}`
    : `v${version} went to ${stage}`;
  return h(
    "li",
    {},
    h(rolled_back ? "strong.toned.bad" : "strong", {}, what),
    reason && h("p", {}, reason),
    evidence &&
      h(
        "p",
        {},
        h(
          "a",
          { href: to("lab", evidence.run) },
          `${count(evidence.successes)} of ${plural(evidence.trials, "trial")}`,
        ),
        ` (${percent(evidence.successes / evidence.trials)}) succeeded at ${evidence.stress}`,
      ),
    h("div.quiet", {}, when(at), ` by ${by}`),
  );
}

/** @type {(chosen: PlaybookVersion, gate: PlaybookGate) => Element} */
function about(chosen, gate) {
  const { name, version, stage, note, by, at, digest, finding } = chosen;
  const mayGoOn = stage !== "production";
  return card(
    `Version ${version}`,
    row(stageOf(chosen), mayGoOn && isOperator() && order("Promote", () => promote(chosen, gate), "primary")),
    facts([
      ["Note", note],
      ["Filed", [when(at), ` by ${by}`]],
      ["Digest", h("code", { title: digest }, digest.slice(0, 19))],
      ["For the gate", mayGoOn && h("code", {}, `thymus gym run plan.yaml --lab --playbook ${name}@${version}`)],
    ]),
    finding && judgement(finding),
  );
}

/** @type {(others: PlaybookVersion[], chosen: PlaybookVersion, base: PlaybookVersion) => Element} */
function comparison(others, chosen, base) {
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ { target }) =>
    location.assign(toVersion(chosen.name, chosen.version, target.value));
  const options = others.map(({ version, stage }) =>
    h("option", { value: version, selected: version === base.version }, `v${version}`, stage && ` (${stage})`),
  );
  return h("label.row", {}, quiet("Compared with"), h("select", { onchange }, options));
}

/** @type {Page} */
export async function playbook({ id: name, query }) {
  const [history, { in_force, gate }, recent] = await Promise.all([
    get("/v1/playbooks/{name}", { name }),
    get("/v1/playbooks"),
    recoveries(name),
  ]);
  const wanted = query.get("version") ?? String(history.latest);
  const chosen = history.versions.find(({ version }) => String(version) === wanted);
  if (!chosen) throw new Refusal(`${name} has no such version. Its latest is ${history.latest}.`, 404);
  const others = history.versions.filter((other) => other !== chosen);
  const earlier = others.filter(({ version }) => version < chosen.version);
  const base =
    others.find(({ version }) => String(version) === query.get("from")) ??
    earlier.find(({ stage }) => stage === "production") ??
    earlier[0] ??
    others.at(-1);
  const key = `${name} ${chosen.version} ${base?.version}`;
  if (opened.key !== key) {
    const [{ text }, changed] = await Promise.all([
      get("/v1/playbooks/{name}/versions/{version}", { name, version: wanted }),
      base && get("/v1/playbooks/{name}/diff/{from}/{to}", { name, from: String(base.version), to: wanted }),
    ]);
    opened = { key, text, diff: changed?.diff ?? "" };
  }
  const { text, diff } = opened;
  return () => [
    heading(
      name,
      [h("a", { href: to("playbooks") }, "Playbooks"), ` · ${plural(history.versions.length, "version")}`],
      isOperator() && order("File a new version", () => file(text)),
    ),
    stages(history, in_force),
    h(
      "div.narrow-wide",
      {},
      h(
        "div.stack",
        {},
        versions(history.versions, chosen),
        card(
          "History",
          null,
          paged("moves", history.moves, (page) => h("ol.timeline.picks", { tabindex: 0 }, page.map(moved))),
        ),
      ),
      h(
        "div.stack",
        {},
        about(chosen, gate),
        base && card("Changes", comparison(others, chosen, base), changes(diff)),
        card("Text", null, h("pre.passage", { tabindex: 0 }, text)),
        recent(),
      ),
    ),
  ];
}
