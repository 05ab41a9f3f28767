// A gym report: each arm's success at each level of stress, where it breaks, and the gates.

/** @import { Cell, GymReport } from "../schema.js" */

import { h } from "../dom.js";
import { level, plural, rate, stress, words } from "../format.js";
import { paged } from "../list.js";
import { badge, card, facts, quiet, row, table } from "../parts.js";
import { to } from "../state.js";

/** As many as a plan may have, so that none is out of sight. */
const MOST_ARMS = 50;

/** @type {(id: string, report: GymReport) => Element} */
export function heatmap(id, { name, seed, cells, frontier, gates, breaks_under }) {
  /** @param {Cell | undefined} cell */
  const square = (cell) =>
    cell &&
    h(
      `div.heat.${cell.success_rate >= breaks_under ? "good" : cell.success_rate >= 0.7 ? "warn" : "bad"}`,
      { title: `${cell.successes} of ${cell.trials}; from ${cell.interval.map(rate).join(" to ")}` },
      rate(cell.success_rate),
    );
  const byArm = Map.groupBy(cells, ({ arm }) => arm);
  const short = new Set(cells.filter((cell) => cell.success_rate < breaks_under).map(({ arm }) => arm));
  const shortFirst = [...new Set([...short, ...byArm.keys()])];
  const arms = shortFirst.map((arm) => ({
    arm,
    breaks: frontier.flatMap(({ arm: own, axis, breaks_at }) =>
      own === arm && breaks_at != null ? [`${words(axis.replace("_ms", ""))} ${level(axis, breaks_at)}`] : [],
    ),
  }));
  /** @type {Parameters<typeof table<(typeof arms)[number]>>[2]} */
  const columns = { Arm: ({ arm }) => h("strong.nowrap", {}, arm) };
  for (const point of new Set(cells.map(stress)))
    columns[point] = ({ arm }) => square(byArm.get(arm)?.find((cell) => stress(cell) === point));
  columns["Breaks at"] = ({ breaks }) => h("span.nowrap", {}, breaks.join(", "));
  /** @param {GymReport["gates"][number]} verdict */
  const gate = ({ arm, gate, passed, seen }) =>
    h("li", {}, row(badge(passed ? "passed" : "failed"), h("strong", {}, arm), gate), quiet(seen));
  const failedFirst = gates.toSorted((one, other) => Number(one.passed) - Number(other.passed));
  return card(
    name,
    h("a", { href: to("lab") }, "Close"),
    facts([
      ["Run", [h("code", {}, id), `, with seed ${seed}`]],
      [`Under ${rate(breaks_under)}`, `${short.size} of ${plural(arms.length, "arm")} at some level, which come first`],
      ["Whole report", h("code", {}, `thymus gym show ${id} --html report.html`)],
    ]),
    paged("arms", arms, (page) => table(page, ({ arm }) => arm, columns), { size: MOST_ARMS }),
    gates.length > 0 &&
      h(
        "div.stack",
        {},
        paged("gates", failedFirst, (page) => h("ul.list", {}, page.map(gate)), { size: 10 }),
      ),
  );
}
