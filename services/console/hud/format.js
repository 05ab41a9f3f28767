// Figures and times, in words.

/** @import { Stress } from "./schema.js" */

import { now } from "./state.js";

const NONE = "–";
const AXES = /** @type {const} */ (["noise", "failure_probability", "latency_ms", "drift"]);

/** @param {number | null | undefined} value */
export const count = (value) =>
  value?.toLocaleString("en", Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 }) ??
  NONE;
/** Only none is 0%, and only all is 100%. @param {number | null | undefined} share */
export function percent(share) {
  if (share == null) return NONE;
  if (share > 0 && share < 0.001) return "under 0.1%";
  if (share > 0.999 && share < 1) return "over 99.9%";
  return share.toLocaleString("en", { style: "percent", maximumFractionDigits: share < 0.1 || share > 0.99 ? 1 : 0 });
}
/** With one decimal, as the commands print it: an exact half goes to the even digit. @param {number} share */
export const rate = (share) => `${(share * 100 - ((share * 100) % 1 === 0.25 ? 0.01 : 0)).toFixed(1)}%`;
/** Rounded down, so that what falls short of a bar never reads as enough. @param {number} share */
export const atLeast = (share) => `${(Math.floor(share * 1000 + 1e-6) / 10).toFixed(1)}%`;
/** @param {number} usd */
export const money = (usd) =>
  `$${usd.toLocaleString("en", usd > 0 && usd < 0.1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;
/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ").toLowerCase();
/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {number | null | undefined} seconds */
export function span(seconds) {
  if (seconds == null) return NONE;
  if (seconds > 0 && seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(seconds < 0.1 ? 2 : 3))} ms`;
  if (seconds < 120) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  if (seconds < 3570) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Number((seconds / 3600).toFixed(1))} h` : `${Math.round(seconds / 86400)} days`;
}

/** Never rounded, since two levels must not read alike. @type {(axis: string, level: number) => string} */
export const level = (axis, level) =>
  axis === "latency_ms" ? `${level} ms` : `${Number((level * 100).toPrecision(14))}%`;
/** @param {Stress} point */
export const stress = (point) =>
  AXES.filter((axis) => point[axis])
    .map((axis) => `${level(axis, point[axis])} ${axis.replace("_ms", "").replace("_probability", "s")}`)
    .join(", ") || "no stress";

/** Whole seconds from now, negative once it has passed. @param {string} time */
export const secondsTo = (time) => Math.ceil((Date.parse(time) - now()) / 1000);

/** @param {string} time */
export function relative(time) {
  const seconds = secondsTo(time);
  if (seconds > 1) return `in ${span(seconds)}`;
  return seconds > -2 ? "just now" : `${span(-seconds)} ago`;
}

/** With its date, unless that is today's. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const day =
    date.toDateString() === new Date(now()).toDateString()
      ? ""
      : `${date.toLocaleDateString(undefined, { dateStyle: "medium" })} `;
  return day + date.toLocaleTimeString(undefined, { hour12: false });
}

/** What is left until then, as a timer shows it. @param {string} time */
export function countdown(time) {
  const seconds = Math.max(0, secondsTo(time));
  return seconds < 3600 ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}` : span(seconds);
}
