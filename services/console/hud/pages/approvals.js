// The actions of enrolled agents, and those that wait for a person.

/** @import { Confirmation } from "../ask.js" */
/** @import { Page } from "../main.js" */
/** @import { Action, ActionDetail, Capture } from "../schema.js" */

import { get, post } from "../api.js";
import { ask, REASON } from "../ask.js";
import { h } from "../dom.js";
import { pagedTable } from "../list.js";
import { agentLink, badge, card, empty, facts, heading, order, quiet, row, when } from "../parts.js";
import { isOperator, to } from "../state.js";

/** What an action sent never changes, so it is fetched once. @type {ActionDetail | undefined} */
let opened;

/** @param {Action} action */
const needsPerson = ({ state }) => ["waiting", "unreviewed", "overdue"].includes(state);

/** @param {Capture | null | undefined} capture */
function content(capture) {
  if (!capture) return quiet("Its content is not kept.");
  const pairs = [...capture.query, ...capture.headers].map(
    ({ name, value, fingerprint, flag }) =>
      /** @type {[string, Element]} */ ([
        name,
        h(
          "span",
          {},
          h("code", {}, value),
          fingerprint && quiet(` ${fingerprint} `),
          flag && h("strong.toned.bad", {}, flag),
        ),
      ]),
  );
  return [capture.body && h("pre.passage", {}, capture.body), facts(pairs)];
}

/** @type {(action: Action) => Confirmation} */
function decided({ state, agent, what }) {
  if (state === "approved") return `${agent} may now make ${what}, once.`;
  return `${what} by ${agent} is ${state === "done" ? "signed off" : state}.`;
}

/** @param {ActionDetail} action */
function detail(action) {
  const { id, agent, what, state, decided_by } = action;
  /** @type {(decision: string, verb: string, about: string) => () => void} */
  const decide = (decision, verb, about) => () =>
    ask({ title: `${verb} ${what} by ${agent}`, about, fields: [{ ...REASON, optional: true }], verb }, (body) =>
      post("/v1/actions/{id}/{decision}", { id, decision }, body).then(decided),
    );
  const effect = state === "waiting" ? "The call may be made, once." : "It has been made. This signs it off.";
  const orders = !decided_by &&
    state !== "expired" && [
      order("Approve", decide("approve", "Approve", effect), "primary"),
      order("Reject", decide("reject", "Reject", "It costs the agent a level, unless it is at level 1."), "danger"),
    ];
  return card(`${agent}: ${what}`, row(badge(state), orders), content(action.capture));
}

/** @type {Page} */
export async function approvals({ id }) {
  const { actions } = await get("/v1/actions", { all: "true" });
  if (id && opened?.id !== id) opened = await get("/v1/actions/{id}", { id });
  const chosen = id && opened && { ...opened, ...actions.find((action) => action.id === id) };
  const nothing = empty(
    "No enrolled agent has acted",
    "Side-effecting calls and critical answers are listed here, to be approved or reviewed.",
    "thymus agent enroll billing",
  );
  return () => [
    heading("Approvals", "What enrolled agents have done, or ask to do."),
    chosen && detail(chosen),
    card(
      "Actions",
      `${actions.filter(needsPerson).length} waiting for a person`,
      actions.length
        ? pagedTable("actions", actions, (action) => action.id, {
            Action: (action) =>
              isOperator() ? h("a", { href: to("approvals", action.id) }, action.what) : action.what,
            Agent: ({ agent, level }) => [agentLink(agent), quiet(` at level ${level}`)],
            State: ({ state, decided_by }) => [badge(state), decided_by && quiet(` by ${decided_by}`)],
            Asked: ({ at }) => when(at),
            Due: (action) => needsPerson(action) && when(action.due),
          })
        : nothing,
    ),
  ];
}
