// What the privacy check has found, by rule and by agent.

/** @import { Page } from "../main.js" */

import { privacyAction } from "../calls.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { pagedTable } from "../list.js";
import { agentLink, card, empty, heading } from "../parts.js";

/** @type {Page} */
export async function privacy() {
  return ({ findings }) => [
    heading("Privacy", "What routers and gateways have found in calls, and what they did. No value is ever shown."),
    card(
      "Findings",
      "The last 10 minutes",
      findings.length
        ? pagedTable(
            "findings",
            findings,
            ({ agent, service, rule, action }) => [agent, service, rule, action].join(" "),
            {
              Rule: ({ rule }) => h("code", {}, rule),
              Agent: ({ agent }) => agentLink(agent),
              In: ({ service }) => (service === "gateway" ? "Tool calls" : "Model calls"),
              Action: ({ action }) => privacyAction(action),
              ">Calls": ({ calls }) => count(calls),
            },
          )
        : empty(
            "Nothing has been found",
            "A policy with the action report counts findings, and changes no call.",
            "thymus route tasks.jsonl",
          ),
    ),
  ];
}
