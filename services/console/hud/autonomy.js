// An agent's mode and level, and the orders that change them.

/** @import { Confirmation } from "./ask.js" */
/** @import { AgentRecord } from "./schema.js" */

import { post } from "./api.js";
import { ask, REASON } from "./ask.js";
import { LEVELS, ofAgent } from "./confirm.js";
import { h } from "./dom.js";
import { badge, when } from "./parts.js";

const WHY = { ...REASON, optional: true };

/** @param {AgentRecord} agent */
export const modeOf = ({ mode }) => badge(mode, mode === "live" ? "good" : mode === "sandboxed" ? "info" : "plain");

/** @param {AgentRecord} agent */
export const nextLevel = ({ mode, next_level: next }) =>
  next &&
  mode !== "sandboxed" && [
    `${next.actions} of ${next.of} actions`,
    h("div.quiet", {}, "at the earliest ", when(next.not_before)),
  ];

/** @type {(name: string, order: string, body: object) => Promise<Confirmation>} */
export const give = (name, order, body) => post("/v1/agents/{name}/{order}", { name, order }, body).then(ofAgent);

/** @type {(agent?: string, level?: number | null) => void} */
export const setLevel = (agent, level) =>
  ask(
    {
      title: "Set a level of autonomy",
      about: "Its record begins anew.",
      fields: [
        { name: "name", label: "Agent", value: agent },
        { name: "level", label: "Level", choices: LEVELS, value: LEVELS[level ?? 1] },
        WHY,
      ],
      verb: "Set",
    },
    ({ name = "", level = "", reason }) => give(name, "level", { level: LEVELS.indexOf(level), reason }),
  );

export const register = () =>
  ask(
    {
      title: "Register a version",
      about: "The agent's tokens that name no other version are sandboxed until this one is promoted.",
      fields: [{ name: "name", label: "Agent" }, { name: "version", label: "Version" }, WHY],
      verb: "Register",
    },
    ({ name = "", ...body }) => give(name, "register", body),
  );

/** @param {string} name */
export const sandbox = (name) =>
  ask(
    {
      title: `Send ${name} back to the sandbox`,
      about: "It needs a new backtest to go live again.",
      fields: [WHY],
      verb: "Sandbox",
    },
    (body) => give(name, "sandbox", body),
  );
