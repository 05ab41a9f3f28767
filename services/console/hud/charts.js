// Small charts. Each is drawn on 100 by 100, and stretched.

/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./parts.js" */
/** @import { Chart, Column, NamedSpend, Traffic } from "./schema.js" */

import { h } from "./dom.js";
import { clock, count, money, plural, span } from "./format.js";
import { now } from "./state.js";

/** What an overview covers, and one step of it. */
export const WINDOW = "10 min";
const [WINDOW_MS, STEP_MS] = [600_000, 5000];
const SHORTEST_STEPS = 12;

/** @type {(kind: string, label: string, ...shapes: Child[]) => Element} */
const drawing = (kind, label, ...shapes) =>
  h(`svg.${kind}`, { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }, shapes);
/** @type {(left: string, right: string) => Element} */
const axis = (left, right) => h("div.axis", {}, h("span", {}, left), h("span", {}, right));

/** Parts of a whole, side by side. @type {(label: string, parts: [number, Tone][], whole: number, kind?: string) => Element} */
export function bar(label, parts, whole, kind = "bar") {
  let end = 0;
  const shapes = parts.map(([size, tone]) => {
    const width = (100 * size) / (whole || 1);
    end += width;
    return h(`rect.fill.${tone}`, { x: end - width, width, height: 100 });
  });
  return drawing(kind, label, shapes);
}

/** @type {(name: string, steps: (Traffic & { at: string })[]) => Element} */
export function traffic(name, all) {
  // A fleet that has just started fills the chart too.
  const steps = all.slice(
    Math.min(
      Math.max(
        0,
        all.findIndex(({ calls }) => calls > 0),
      ),
      all.length - SHORTEST_STEPS,
    ),
  );
  const [most, width] = [Math.max(...steps.map(({ calls }) => calls)), 100 / steps.length];
  const columns = steps.map(({ at, calls, failures }, index) => {
    /** @type {(tag: string, size: number) => Child} */
    const column = (tag, size) =>
      size > 0 &&
      h(
        tag,
        { x: index * width, width: width * 0.8, y: 100 - (100 * size) / most, height: (100 * size) / most },
        h("title", {}, `${clock(at)}: ${plural(calls, "call")}, ${count(failures)} failed`),
      );
    return [column("rect.fill", calls), column("rect.fill.bad", failures)];
  });
  return h(
    "figure",
    {},
    axis(name, most ? `peak ${count((most * 1000) / STEP_MS)} a second` : "none"),
    drawing("plot", name, columns),
    axis(`${span((steps.length * STEP_MS) / 1000)} ago`, "now"),
  );
}

/** Each day's cost, under what was saved. @param {NamedSpend[]} days */
export function daily(days) {
  const [most, width] = [Math.max(...days.map((day) => day.cost_usd + day.saved_usd)), 100 / days.length];
  const columns = days.map(({ name, cost_usd: cost, saved_usd: saved }, index) => {
    /** @type {(tag: string, size: number) => Child} */
    const column = (tag, size) =>
      size > 0 &&
      h(
        tag,
        { x: index * width, width: width * 0.8, y: 100 - (100 * size) / most, height: (100 * size) / most },
        h("title", {}, `${name}: ${money(cost)}, and ${money(saved)} saved`),
      );
    return [column("rect.fill.faint", cost + saved), column("rect.fill", cost)];
  });
  return h(
    "figure",
    {},
    axis("Spend", `peak ${money(Math.max(...days.map((day) => day.cost_usd)))} a day`),
    drawing("plot", "Spend by day", columns),
    axis(days[0]?.name ?? "", "today"),
  );
}

/** A log's calls, with those that failed in red. @type {(name: string, columns: Column[], from: string, to: string) => Element} */
export function outage(name, columns, from, to) {
  const [most, width] = [Math.max(...columns.map(({ calls }) => calls)), 100 / columns.length];
  /** One call among thousands still shows. @type {(tag: string, index: number, size: number) => Child} */
  const column = (tag, index, size) => {
    const height = Math.max(3, (100 * size) / most);
    return size > 0 && h(tag, { x: index * width, width: width * 0.8, y: 100 - height, height });
  };
  const shapes = columns.map(({ calls, failures }, index) => [
    column("rect.fill.faint", index, calls),
    column("rect.fill.bad", index, failures),
  ]);
  return h("figure", {}, drawing("plot.low", `The outage of ${name}`, shapes), axis(clock(from), clock(to)));
}

/** The mean as a line, over the range from the least to the most. @param {Chart} chart */
export function metric({ metric: name, threshold, points }) {
  const values = [...points.flatMap(({ least, most }) => [least, most]), ...(threshold == null ? [] : [threshold])];
  const [low, high, last] = [Math.min(0, ...values), Math.max(...values), points.at(-1)];
  const from = Math.max(
    now() - WINDOW_MS,
    Math.min(now() - SHORTEST_STEPS * STEP_MS, ...points.map(({ at }) => Date.parse(at))),
  );
  /** @type {(at: string, later?: number) => number} */
  const x = (at, later = 0) => Math.min(100, (100 * (Date.parse(at) + later - from)) / (now() - from));
  /** @param {number} value */
  const y = (value) => 95 - 90 * ((value / 2 - low / 2) / (high / 2 - low / 2 || 1));
  const ranges = points.map(({ at, least, most }) =>
    h("rect.range", { x: x(at), width: x(at, STEP_MS) - x(at), y: y(most), height: y(least) - y(most) }),
  );
  const trend = points.map(({ at, mean }, index) => `${index ? "L" : "M"}${x(at, STEP_MS / 2)} ${y(mean)}h0`).join("");
  const isOver = threshold != null && last != null && last.most > threshold;
  return h(
    "figure",
    { key: name },
    h(
      "div.row.spread",
      {},
      h("code", {}, name),
      h(isOver ? "strong.toned.bad" : "strong", {}, isOver ? `up to ${count(last.most)}` : `mean ${count(last?.mean)}`),
    ),
    drawing(
      "plot",
      name,
      ranges,
      threshold != null && h("path.threshold", { d: `M0 ${y(threshold)}H100` }),
      h("path.trend", { d: trend }),
    ),
    axis(
      `since ${clock(new Date(from).toISOString())}`,
      `peak ${count(Math.max(...points.map(({ most }) => most)))}${threshold == null ? "" : ` · threshold ${count(threshold)}`}`,
    ),
  );
}
