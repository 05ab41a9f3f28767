// One version: what a judge has measured of it, and how it differs from another.

/** @import { Judgement, Measured } from "../schema.js" */

import { h } from "../dom.js";
import { count, plural, rate, span } from "../format.js";
import { table } from "../parts.js";

/** @param {number | null | undefined} ms */
const delay = (ms) => ms != null && span(ms / 1000);
/** @type {[string, (side: Measured) => string | false][]} */
const FIGURES = [
  ["Success", ({ success }) => rate(success)],
  ["Attempts for each request", ({ load }) => load != null && count(load)],
  ["Added delay, median", ({ delay_p50_ms }) => delay(delay_p50_ms)],
  ["Added delay, 99th percentile", ({ delay_p99_ms }) => delay(delay_p99_ms)],
];
/** By a line's first letter. @type {Record<string, string>} */
const LINES = { "+": "ins.good", "-": "del.bad", "@": "span.plain", "\\": "span.plain" };

/** @param {Judgement} finding */
export function judgement({ source, trials, before, after, p_value: p }) {
  const known = FIGURES.filter(([, show]) => show(before) || show(after));
  const chance = p != null && (p < 0.001 ? "; p < 0.001" : `; p = ${count(p)}`);
  return [
    table(known, ([name]) => name, {
      "The judge's finding": ([name]) => name,
      ">Before": ([, show]) => show(before) || "–",
      ">After": ([, show]) => h("strong", {}, show(after) || "–"),
    }),
    h("p.quiet", {}, `From ${source}, on ${plural(trials, "trial")} that it did not search on`, chance, "."),
  ];
}

/** @param {string} diff In the unified format, whose first two lines name the versions. */
export const changes = (diff) =>
  h(
    "pre.passage.diff",
    { tabindex: 0 },
    diff
      .split("\n")
      .slice(2, -1)
      .map((line) => {
        const tag = LINES[line.charAt(0)] ?? "span";
        return h(tag, {}, tag === "span.plain" ? line : `${line.charAt(0)} ${line.slice(1)}`);
      }),
  );
