// `thymus run` has Node load this first. Node ignores the proxy's variables unless it is new and is told to read
// them, and even then an SDK's own `Agent` goes round the proxy.

const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const tls = require("node:tls");

/** @typedef {(error: Error | null, socket?: net.Socket) => void} Opened */

const proxy = new URL(process.env.THYMUS_GATEWAY_URL ?? "");
const relays = [proxy.host, new URL(process.env.THYMUS_ROUTER_URL ?? proxy).host];

/**
 * Opens a connection through the proxy.
 * @param {string} host
 * @param {number} port
 * @param {tls.ConnectionOptions | undefined} secure The settings for TLS, if it is wanted.
 * @param {Opened} opened
 */
function open(host, port, secure, opened) {
  const target = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  if (relays.includes(target)) return opened(null, net.connect(port, host));
  const request = http.request({
    method: "CONNECT",
    path: target,
    headers: secure ? { host: target } : { host: target, "x-thymus-plain": "1" },
    createConnection: () => net.connect({ port: Number(proxy.port), host: proxy.hostname, noDelay: true }),
  });
  request.once("error", opened);
  request.once("connect", (response, socket) => {
    if (response.statusCode !== 200) {
      socket.destroy();
      const why = response.headers["x-thymus-cause"] ?? response.headers["x-thymus-refusal"] ?? response.statusCode;
      return opened(new Error(`thymus refused the connection to ${target}: ${why}`));
    }
    if (!secure) return opened(null, socket);
    const servername = secure.servername || (net.isIP(host) ? undefined : host);
    const secured = tls.connect({ ...secure, host, port, servername, socket });
    secured.once("error", opened).once("secureConnect", () => opened(null, secured.off("error", opened)));
  });
  request.end();
}

for (const { Agent } of [http, https]) {
  const direct = Agent.prototype.createConnection;
  /**
   * @this {http.Agent}
   * @param {http.ClientRequestArgs} options
   * @param {Opened} [opened]
   */
  const createConnection = function (options, opened) {
    if (options.socketPath || !opened) return Reflect.apply(direct, this, [options, opened]);
    const secure = Agent === https.Agent ? /** @type {tls.ConnectionOptions} */ (options) : undefined;
    return open(options.host ?? "localhost", Number(options.port), secure, opened);
  };
  Object.assign(Agent.prototype, { createConnection });
}

/**
 * @param {{ hostname: string, port: string, protocol: string, servername?: string }} to
 * @param {Opened} opened
 */
function connect({ hostname, port, protocol, servername }, opened) {
  const secure = protocol === "https:" ? { servername, ALPNProtocols: ["http/1.1"] } : undefined;
  open(hostname.replace(/^\[|\]$/g, ""), Number(port) || (secure ? 443 : 80), secure, opened);
}

// `fetch` takes its connections from a global dispatcher, which Node makes when `Headers` is first used.
if (globalThis.Headers) {
  new Headers();
  const keys = [2, 1].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));
  const key = keys.find((each) => each in globalThis);
  if (key) Reflect.set(globalThis, key, new (Reflect.get(globalThis, key).constructor)({ connect }));
  else console.error("thymus: this version of Node cannot be told to send `fetch` through the gateway");
}
