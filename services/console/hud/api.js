// Calls the console. The token lives as long as the tab and goes in a header, so no other site can use it.

/** @import { Overview, paths } from "./schema.js" */

/** @typedef {{ [Path in keyof paths]: paths[Path] extends { get: object } ? Path : never }[keyof paths]} Readable */
/** @typedef {{ [Path in keyof paths]: paths[Path] extends { post: object } ? Path : never }[keyof paths]} Writable */
/**
 * @template Operation
 * @typedef {Operation extends { responses: { 200: { content: infer Kinds } } } ? Kinds[keyof Kinds] : never} Answer
 */

/** The console sends an overview every second. */
const SILENCE_MS = 8000;

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const why = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} token */
export function signIn(token) {
  sessionStorage.setItem("token", token);
}

export function signOut() {
  sessionStorage.removeItem("token");
  location.reload();
}

/**
 * Those of `parameters` that the path does not name go into the query.
 * @type {(path: string, parameters: Record<string, string>, init?: RequestInit) => Promise<Response>}
 */
async function send(path, parameters, init = {}) {
  const [token, query] = [sessionStorage.getItem("token"), new URLSearchParams(parameters)];
  const filled = path.replace(/{(\w+)}/g, (_, name) => {
    query.delete(name);
    return encodeURIComponent(parameters[name] ?? "");
  });
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(query.size ? `${filled}?${query}` : filled, { ...init, headers }).catch(() => {
    throw new Refusal("The console does not answer.", 0);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => undefined);
  throw new Refusal(body?.error?.message ?? `The console answered with status ${response.status}.`, response.status);
}

/**
 * @template {Readable} Path
 * @param {Path} path
 * @param {Record<string, string>} parameters
 * @returns {Promise<Answer<paths[Path]["get"]>>}
 */
export async function get(path, parameters = {}) {
  const response = await send(path, parameters);
  return path.endsWith(".md") ? /** @type {never} */ (await response.text()) : response.json();
}

/**
 * @template {Writable} Path
 * @param {Path} path
 * @param {Record<string, string>} parameters
 * @param {object} body
 * @returns {Promise<Answer<paths[Path]["post"]>>}
 */
export async function post(path, parameters = {}, body = {}) {
  return (await send(path, parameters, { method: "POST", body: JSON.stringify(body) })).json();
}

/**
 * Passes on each overview until the stream ends or falls silent.
 * @type {(take: (overview: Overview) => void, stop: AbortController) => Promise<void>}
 */
export async function follow(take, stop) {
  const giveUp = () => setTimeout(() => stop.abort(), SILENCE_MS);
  let [timer, pending] = [giveUp(), ""];
  const reader = (await send("/v1/live", {}, { signal: stop.signal })).body
    ?.pipeThrough(new TextDecoderStream())
    .getReader();
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    clearTimeout(timer);
    timer = giveUp();
    const events = (pending + piece.value).split("\n\n");
    pending = events.pop() ?? "";
    const latest = events.pop();
    if (latest) take(JSON.parse(latest.slice("data: ".length)));
  }
}
