// One tool or model: how it stands, and what can be done to it.

/** @import { Page } from "../main.js" */
/** @import { Component } from "../schema.js" */

import { get, post } from "../api.js";
import { act, ask, REASON } from "../ask.js";
import { callTable } from "../calls.js";
import { WINDOW } from "../charts.js";
import { ofComponent } from "../confirm.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { pagedTable, pageQuery, served } from "../list.js";
import { standing } from "../map.js";
import { resetBreaker } from "../orders.js";
import { agentLink, badge, card, empty, facts, heading, order, quiet, when } from "../parts.js";
import { to, toTrace } from "../state.js";
import { events } from "./trace.js";

/** @param {Component} component */
function orders({ component: name, state, forced, backup, backups, simulated_failure }) {
  const standsNow = () => ofComponent(name);
  const open = () =>
    ask(
      {
        title: `Open the breaker of ${name}`,
        about: "Every call is refused until it is reset.",
        fields: [REASON],
        verb: "Open",
      },
      (body) => post("/v1/breakers/{name}/{order}", { name, order: "open" }, body).then(standsNow),
    );
  const failOver = () =>
    ask(
      {
        title: `Fail ${name} over`,
        fields: [{ name: "backup", label: "Backup", choices: backups }, REASON],
        verb: "Fail over",
      },
      (body) => post("/v1/breakers/{name}/{order}", { name, order: "failover" }, body).then(standsNow),
    );
  const failBack = () =>
    ask({ title: `Fail ${name} back`, fields: [REASON], verb: "Fail back" }, (body) =>
      post("/v1/breakers/{name}/{order}", { name, order: "failback" }, body).then(standsNow),
    );
  const simulate = () =>
    ask(
      {
        title: `Simulate a failure of ${name}`,
        about: "Every real call to it fails meanwhile.",
        fields: [{ name: "duration", label: "For how long", value: "5m" }],
        verb: "Simulate",
      },
      (body) => post("/v1/components/{name}/simulate-failure", { name }, body).then(standsNow),
    );
  return [
    (state !== "closed" || forced) && order("Reset breaker", () => resetBreaker([name]), "primary"),
    backups.length > 0 && order("Fail over", failOver),
    backup && order("Fail back", failBack),
    state !== "open" && order("Open breaker", open, "danger"),
    simulated_failure
      ? order("Restore", () => act(post("/v1/components/{name}/restore", { name }), standsNow))
      : order("Simulate failure", simulate, "danger"),
  ];
}

/** @type {Page} */
export async function component({ id: name }) {
  const [it, found, failed] = await Promise.all([
    get("/v1/components/{name}", { name }),
    get("/v1/trace", { q: name, changes: "true", limit: "10" }),
    get("/v1/calls", { failed_on: name, ...pageQuery("failed calls") }),
  ]);
  return ({ links, alerts, alert_incidents }) => {
    const incident = alert_incidents[alerts.find(({ component }) => component === name)?.id ?? ""];
    const callers = links.filter((link) => link.component === name);
    const now = facts([
      ["Breaker", badge(...standing(it))],
      ["Cause", it.cause],
      ["Incident", incident && h("a", { href: to("incidents", incident) }, incident)],
      ["Only for", it.only_agent && agentLink(it.only_agent)],
      ["Next probe", it.retry_at && when(it.retry_at)],
      ["Calls go to", it.backup ?? "its own address"],
      ["Backups", it.backups.join(", ") || "none"],
      ["Chaos", it.faults.map(({ fault }) => fault).join("\n")],
    ]);
    const rows = pagedTable(
      "callers",
      callers,
      ({ agent }) => agent,
      {
        Agent: ({ agent }) => agentLink(agent),
        ">Calls": ({ calls }) => count(calls),
        ">Failed": ({ failures }) => count(failures),
      },
      6,
    );
    return [
      heading(
        name,
        it.known
          ? it.locality
            ? `A ${it.locality} model.`
            : "A tool."
          : "Nothing of this name is configured or in use.",
        orders(it),
      ),
      h(
        "div.columns",
        {},
        card("Now", null, now),
        card("Callers", `Last ${WINDOW}`, callers.length ? rows : empty("No calls", "No agent has called it lately.")),
      ),
      card(
        "Failed calls",
        null,
        served("failed calls", failed.total, callTable(failed.calls), quiet("None of the latest calls failed here.")),
      ),
      card("Latest changes", h("a", { href: toTrace(name) }, "All in the trace log"), events(found.events)),
    ];
  };
}
