// Draws who used a decoy: the process within its pod and host, where the value was used, and where it had been planted.

/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./parts.js" */
/** @import { Caller } from "./schema.js" */

import { h } from "./dom.js";
import { plural } from "./format.js";

/** @type {Record<string, string>} */
const SENSORS = {
  header: "in a header",
  url: "in a URL",
  body: "in a body",
  record: "in a record",
  ghost_http: "at the ghost API",
  ghost_postgres: "at the ghost database",
  file: "by opening the file",
};

/** @type {(tone: Tone, role: string, name: string, ...notes: (string | false | null)[]) => Element} */
const spot = (tone, role, name, ...notes) =>
  h(
    `div.spot.${tone}`,
    {},
    h("h3", {}, role),
    h("strong", {}, name),
    notes.map((note) => note && h("code", {}, note)),
  );
/** @type {(kind: string, name: string | null, within: Child) => Child} */
const zone = (kind, name, within) =>
  name ? h("div.zone", {}, h("small.quiet", {}, `${kind} `), h("code", {}, name), within) : within;

/** @type {(decoy: string | null, caller: Caller) => Element} */
export function spatialMap(decoy, { hits, sensor, spatial_map: map }) {
  const address =
    map.ip && (map.port == null ? map.ip : `${map.ip.includes(":") ? `[${map.ip}]` : map.ip}:${map.port}`);
  const caller = spot(
    "bad",
    "Caller",
    map.agent ?? "no name is known",
    address,
    map.pid != null && `pid ${map.pid} ${map.exe ?? ""}`,
    map.user && `user ${map.user}`,
  );
  return h(
    "figure.spatial",
    { "aria-label": "Spatial map" },
    spot("info", "Decoy", decoy ?? "unknown", map.planted_at),
    h("div.arrow", {}, "reached"),
    zone("host", map.host, zone("namespace", map.namespace, zone("pod", map.pod, caller))),
    h("div.arrow", {}, plural(hits, "use")),
    spot(
      "warn",
      "Caught",
      SENSORS[sensor] ?? sensor,
      map.seen_by,
      map.record && `${map.record.topic}, partition ${map.record.partition}, offset ${map.record.offset}`,
    ),
  );
}
