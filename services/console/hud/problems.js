// Puts the API's refusals into words for a person.

/** The fields that a dialog may not have, but a refusal may name. @type {Record<string, string>} */
const FIELDS = { q: "the filter", digest: "what you see" };

/**
 * `labels` are those of the fields in which the order was typed, by their names in the API.
 * @type {(error: unknown, labels?: Record<string, string>) => string}
 */
export function why(error, labels = {}) {
  const text = (error instanceof Error ? error.message : String(error))
    .replace(/[;,] see `thymus [^`]*`/g, "")
    .replace(/^no `(\w+)` service answers at \S+; start one.*/, "the $1 service is not running, or cannot be reached")
    .replace(/`([^`]*)`/g, (_, name) => {
      const label = Object.hasOwn(labels, name) && labels[name];
      return label ? `“${label}”` : Object.hasOwn(FIELDS, name) ? (FIELDS[name] ?? "") : `“${name}”`;
    });
  return sentence(text);
}

/** A name keeps its letter case, so only a common first word gets a capital. @param {string} text */
export function sentence(text) {
  const opening = /^(an?|the|it|its|no|not|there|this|that|what|give|only|cannot|closing|closed|reset|too)\b[ ,:]/;
  const start = opening.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;
  return /[.?]$/.test(start) ? start : `${start}.`;
}

/**
 * Gives a failure back as its text, so that one service's absence leaves the rest of a page.
 * @template Answer
 * @param {Promise<Answer>} call
 * @returns {Promise<Answer | string>}
 */
export const orProblem = (call) => call.catch((error) => why(error));
