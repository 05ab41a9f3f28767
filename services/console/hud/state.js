// What every page knows.

/** @import { Overview, Session } from "./schema.js" */

export const state = {
  /** @type {Session | undefined} */
  session: undefined,
  /** @type {Overview | undefined} */
  overview: undefined,
  /** Whether the console's stream is arriving. */
  isLive: false,
  /** How far the console's clock is ahead of this one, in milliseconds. */
  skew: 0,
};

export const now = () => Date.now() + state.skew;
export const isOperator = () => state.session?.role === "operator";
/** The same width as in shell.css. */
export const isPhone = () => matchMedia("(max-width: 820px)").matches;
/** Says that an order was given, so that the page is fetched again. */
export const changed = () => dispatchEvent(new Event("changed"));

/** A link within the HUD. @type {(page: string, id?: string) => string} */
export const to = (page, id) => `#/${page}${id ? `/${encodeURIComponent(id)}` : ""}`;
/** @param {string} words */
export const toTrace = (words) => `#/trace?${new URLSearchParams({ q: words })}`;
/** @type {(agent: string, call: string) => string} */
export const toCall = (agent, call) => `${to("agents", agent)}?${new URLSearchParams({ call })}`;
