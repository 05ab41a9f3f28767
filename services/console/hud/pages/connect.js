// How to connect a first agent.

import { WINDOW } from "../charts.js";
import { h } from "../dom.js";
import { card, quiet } from "../parts.js";
import { state } from "../state.js";

/** @type {(title: string, about: string, command: string) => Element} */
const way = (title, about, command) =>
  h("li", {}, h("strong", {}, title), quiet(about), h("pre.passage", { tabindex: 0 }, command));

export function connectAnAgent() {
  const { has_token: needsToken, router_url: router = "" } = state.session ?? {};
  const address = `THYMUS_URL=${location.origin}${needsToken ? " THYMUS_TOKEN=AGENT_TOKEN" : ""}`;
  return card(
    "Connect an agent",
    `None has called in the last ${WINDOW}`,
    h(
      "ol.list",
      {},
      way(
        "Run it under thymus",
        "Its model, HTTPS and MCP calls then pass thymus, with no change to its code.",
        `${address} thymus run -- python3 agent.py`,
      ),
      way(
        "Or point its SDK at the router",
        "That covers its model calls alone.",
        `OPENAI_BASE_URL=${router}v1 OPENAI_API_KEY=${needsToken ? "AGENT_TOKEN" : "none"} python3 agent.py`,
      ),
      way("Or try one task", "It shows up here within a second or two.", `${address} thymus send --prompt 'Hello'`),
    ),
  );
}
