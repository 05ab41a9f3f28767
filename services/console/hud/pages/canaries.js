// A slider for each component. Its experiment starts when it leaves 0, and stops when it returns.

/** @import { Component, Report } from "../schema.js" */

import { post } from "../api.js";
import { act } from "../ask.js";
import { h } from "../dom.js";
import { pagedTable } from "../list.js";
import { badge, card, empty, quiet } from "../parts.js";
import { isOperator, to } from "../state.js";

const CANARY_TIME = "10m";
/** @type {Record<string, object>} */
const FAULTS = {
  "Status 503": { status: 503 },
  "1 s of latency": { latency: "1s" },
  "Connection resets": { reset: true },
  "Corrupt bodies": { corrupt: true },
};

/** How long a slider waits for the overview to show its last order. */
const ECHO_MS = 5000;

/**
 * Where each slider was put, until the overview agrees. Its orders go one after another, so that none is lost.
 * @typedef {{ percent: number, experiment?: string, sentAt?: number }} Move
 * @type {Map<string, Move>}
 */
const moves = new Map();

/** @type {(component: string, move: Move, kind?: object) => Promise<void>} */
async function send(component, move, kind) {
  for (let sent; sent !== move.percent; ) {
    const { percent, experiment: id } = move;
    sent = percent;
    if (id && percent) await post("/v1/experiments/{id}/adjust", { id }, { percent });
    else if (id) move.experiment = await post("/v1/experiments/{id}/stop", { id }).then(() => undefined);
    else if (percent) {
      const steps = [{ http: { component, ...kind, percent, duration: CANARY_TIME } }];
      move.experiment = (await post("/v1/experiments", {}, { name: "canary", steps })).id;
    }
  }
  move.sentAt = Date.now();
}

/** @type {(component: Component, running: Report[]) => Element} */
function slider({ component, faults }, running) {
  const fault = faults.find(({ experiment }) => running.some(({ id }) => id === experiment));
  const { sentAt, percent: wanted } = moves.get(component) ?? {};
  if (sentAt && (wanted === (fault?.percent ?? 0) || Date.now() > sentAt + ECHO_MS)) moves.delete(component);
  const onchange = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    const earlier = moves.get(component);
    const isSending = earlier && !earlier.sentAt;
    const move = earlier ?? { percent: 0, experiment: fault?.experiment };
    moves.set(component, Object.assign(move, { percent: target.valueAsNumber, sentAt: undefined }));
    if (isSending) return;
    const kind = FAULTS[target.parentElement?.querySelector("select")?.value ?? ""];
    return act(
      send(component, move, kind).catch((error) => {
        moves.delete(component);
        target.value = String(fault?.percent ?? 0);
        throw error;
      }),
    );
  };
  const kinds = h(
    "select",
    { "aria-label": `The fault for ${component}`, hidden: !!fault, disabled: !isOperator() },
    Object.keys(FAULTS).map((kind) => h("option", {}, kind)),
  );
  const range = h("input.grow", {
    type: "range",
    min: 0,
    max: 100,
    step: 5,
    value: moves.get(component)?.percent ?? fault?.percent ?? 0,
    "aria-label": `The share of calls to ${component} that are hit`,
    disabled: !isOperator(),
    onchange,
  });
  const share = badge(`${fault?.percent ?? 0}%`, fault ? "warn" : "plain");
  return h("div.row", {}, kinds, range, share, fault && quiet(fault.fault));
}

/** `running` are the experiments that a slider may change. @type {(components: Component[], running: Report[]) => Element} */
export const canaries = (components, running) =>
  card(
    "Canaries",
    `Each ends after ${CANARY_TIME}`,
    components.length
      ? pagedTable("canaries", components, ({ component }) => component, {
          Component: ({ component }) => h("a", { href: to("components", component) }, component),
          "Fault, and the share of calls that it hits": (component) => slider(component, running),
        })
      : empty("There is nothing to hit", "Add a tool to gateway.components, or a model to router.backends."),
  );
