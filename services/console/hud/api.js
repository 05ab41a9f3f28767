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

/** @param {string} token @param {string | null} refreshToken */
export function signIn(token, refreshToken = null) {
  sessionStorage.setItem("token", token);
  sessionStorage.setItem("refresh", refreshToken ?? "");
}

/** A step of a sign-in, which needs no token. @type {(step: string, body?: object) => Promise<any>} */
export async function askToSignIn(step, body) {
  return (await call(`/sign-in${step}`, body && { method: "POST", body: JSON.stringify(body) })).json();
}

/** Signs in with a token from the provider. @param {object} grant */
export async function redeem(grant) {
  const { token, refresh_token } = await askToSignIn("/token", grant);
  signIn(token, refresh_token);
}

/** A provider may take a refresh token only once, so calls share a renewal. @type {Promise<void> | undefined} */
let renewal;

function renew() {
  renewal ??= redeem({ grant: "refresh", refresh_token: sessionStorage.getItem("refresh") })
    .catch((error) => {
      if ([401, 403].includes(error.status)) sessionStorage.removeItem("refresh");
      throw error;
    })
    .finally(() => {
      renewal = undefined;
    });
  return renewal;
}

export function signOut() {
  sessionStorage.removeItem("token");
  sessionStorage.removeItem("refresh");
  location.reload();
}

/**
 * Those of `parameters` that the path does not name go into the query.
 * @type {(path: string, parameters: Record<string, string>, init?: RequestInit) => Promise<Response>}
 */
async function send(path, parameters, init = {}) {
  const query = new URLSearchParams(parameters);
  const filled = path.replace(/{(\w+)}/g, (_, name) => {
    query.delete(name);
    return encodeURIComponent(parameters[name] ?? "");
  });
  const [url, token] = [query.size ? `${filled}?${query}` : filled, sessionStorage.getItem("token")];
  return call(url, init, token).catch(async (error) => {
    if (error.status !== 401 || !sessionStorage.getItem("refresh")) throw error;
    if (token === sessionStorage.getItem("token")) await renew();
    return call(url, init, sessionStorage.getItem("token"));
  });
}

/** @type {(url: string, init?: RequestInit, token?: string | null) => Promise<Response>} */
async function call(url, init, token) {
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new Refusal("The console does not answer.", 0);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => undefined);
  throw new Refusal(body?.error?.message ?? `The console answered with status ${response.status}.`, response.status);
}

/** A seed may have more digits than a number holds here, so it is read as text. @param {Response} response */
async function read(response) {
  return JSON.parse((await response.text()).replace(/([{,]"seed":)(\d{16,})/g, '$1"$2"'));
}

/**
 * @template {Readable} Path
 * @param {Path} path
 * @param {Record<string, string>} parameters
 * @returns {Promise<Answer<paths[Path]["get"]>>}
 */
export async function get(path, parameters = {}) {
  const response = await send(path, parameters);
  return path.endsWith(".md") ? /** @type {never} */ (await response.text()) : read(response);
}

/**
 * @template {Writable} Path
 * @param {Path} path
 * @param {Record<string, string>} parameters
 * @param {object} body
 * @returns {Promise<Answer<paths[Path]["post"]>>}
 */
export async function post(path, parameters = {}, body = {}) {
  return read(await send(path, parameters, { method: "POST", body: JSON.stringify(body) }));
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
