// Agents on the left, what they call on the right, and the calls between them.

/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./parts.js" */
/** @import { Component, Overview } from "./schema.js" */

import { h } from "./dom.js";
import { count, countdown, plural } from "./format.js";
import { badge, empty, row } from "./parts.js";
import { to } from "./state.js";

const ROW = 58;
const MOST_ROWS = 8;

/** @type {(component: Component) => [string, Tone]} */
export function standing({ state, forced, retry_at, available, simulated_failure, backup, faults }) {
  if (state === "open") return [forced || !retry_at ? "held open" : `open · ${countdown(retry_at)}`, "bad"];
  if (simulated_failure) return ["simulated failure", "bad"];
  if (!available) return ["stopped", "bad"];
  if (state === "half_open") return ["half open", "warn"];
  if (faults.length) return ["under chaos", "warn"];
  return backup ? ["on backup", "info"] : [forced ? "held closed" : "closed", "good"];
}

/** @type {(name: string, href: string, tone: Tone, label: Child, note: string) => Element} */
const node = (name, href, tone, label, note) =>
  h(
    "li",
    { key: name },
    h(
      `a.node.${tone}`,
      { href, title: `${name}: ${note}` },
      h("div.row.spread", {}, h("strong", {}, name), label),
      h("small.quiet", {}, note),
    ),
  );

/** Those in trouble are shown first. Each side is in the order of its names, so that nothing jumps. @type {(overview: Overview) => Child} */
export function map(overview) {
  const agents = overview.agents.slice(0, MOST_ROWS).sort((one, other) => one.name.localeCompare(other.name));
  const isWell = (/** @type {Component} */ component) => Number(standing(component)[1] === "good");
  const components = overview.components
    .toSorted((one, other) => isWell(one) - isWell(other))
    .slice(0, MOST_ROWS)
    .sort((one, other) => one.component.localeCompare(other.component));
  if (!agents.length && !components.length)
    return empty(
      "Nothing has been called yet",
      "Agents appear here with their first task or tool call. Tools and models come from gateway.components and router.backends.",
      "thymus send --prompt 'Hello'",
    );
  const [rows, busiest] = [
    Math.max(agents.length, components.length),
    Math.max(...overview.links.map(({ calls }) => calls)),
  ];
  /** @type {(index: number, of: number) => number} */
  const y = (index, of) => (index + 0.5 + (rows - of) / 2) * ROW;
  const wires = overview.links.map((link) => {
    const [from, onto] = [
      agents.findIndex(({ name }) => name === link.agent),
      components.findIndex(({ component }) => component === link.component),
    ];
    const [start, end] = [y(from, agents.length), y(onto, components.length)];
    const path = {
      d: `M0 ${start}C50 ${start} 50 ${end} 100 ${end}`,
      "stroke-width": 1 + 3 * Math.sqrt(link.calls / busiest),
    };
    return (
      from >= 0 &&
      onto >= 0 &&
      h(
        `path.wire.${link.failing ? "bad" : "plain"}`,
        path,
        h(
          "title",
          {},
          `${link.agent} to ${link.component}: ${plural(link.calls, "call")}, ${count(link.failures)} failed`,
        ),
      )
    );
  });
  const left = agents.map(({ name, calls, failures, distress: [first] }) =>
    node(
      name,
      to("agents", name),
      first ? "warn" : "good",
      first && badge(first.kind, "warn"),
      `${plural(calls, "call")}${failures ? `, ${count(failures)} failed` : ""}`,
    ),
  );
  const right = components.map((component) => {
    const [[label, tone], kind] = [standing(component), component.locality ? `${component.locality} model` : "tool"];
    return node(
      component.component,
      to("components", component.component),
      tone,
      badge(label, tone),
      [kind, component.cause ?? component.faults[0]?.fault ?? component.backup].filter(Boolean).join(" · "),
    );
  });
  return [
    h(
      "div.map",
      {},
      left.length ? h("ul", { "aria-label": "Agents" }, left) : h("p.quiet", {}, "No agent has called yet."),
      h(
        "svg.wires",
        { height: rows * ROW, viewBox: `0 0 100 ${rows * ROW}`, preserveAspectRatio: "none", "aria-hidden": "true" },
        wires,
      ),
      h("ul", { "aria-label": "Components" }, right),
    ),
    row(
      agents.length < overview.agent_count &&
        h("a", { href: to("agents") }, `All ${plural(overview.agent_count, "agent")}`),
      components.length < overview.components.length &&
        h("a", { href: to("overview", "components") }, `All ${plural(overview.components.length, "component")}`),
    ),
  ];
}
