// One tool or model: how it stands, and what can be done to it.

/** @import { Page } from "../main.js" */
/** @import { Component } from "../schema.js" */

import { get, post } from "../api.js";
import { act, ask, REASON } from "../ask.js";
import { WINDOW } from "../charts.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { standing } from "../map.js";
import { resetBreaker } from "../orders.js";
import { badge, card, empty, facts, heading, order, table, when } from "../parts.js";
import { events } from "./trace.js";

/** @param {Component} component */
function orders({ component: name, state, forced, backup, backups, simulated_failure }) {
  const open = () =>
    ask(
      {
        title: `Open the breaker of ${name}`,
        about: "Every call is refused until it is reset.",
        fields: [REASON],
        verb: "Open",
        done: "The breaker is open.",
      },
      (body) => post("/v1/breakers/{name}/{order}", { name, order: "open" }, body),
    );
  const failOver = () =>
    ask(
      {
        title: `Fail ${name} over`,
        fields: [{ name: "backup", label: "Backup", choices: backups }, REASON],
        verb: "Fail over",
        done: "Calls go to the backup.",
      },
      (body) => post("/v1/breakers/{name}/{order}", { name, order: "failover" }, body),
    );
  const failBack = () =>
    ask(
      { title: `Fail ${name} back`, fields: [REASON], verb: "Fail back", done: "Calls go to its own address." },
      (body) => post("/v1/breakers/{name}/{order}", { name, order: "failback" }, body),
    );
  const simulate = () =>
    ask(
      {
        title: `Simulate a failure of ${name}`,
        about: "Every real call to it fails meanwhile.",
        fields: [{ name: "duration", label: "For how long", value: "5m" }],
        verb: "Simulate",
        done: "Its calls fail now.",
      },
      (body) => post("/v1/components/{name}/simulate-failure", { name }, body),
    );
  return [
    (state !== "closed" || forced) && order("Reset breaker", () => resetBreaker([name]), "primary"),
    backups.length > 0 && order("Fail over", failOver),
    backup && order("Fail back", failBack),
    state !== "open" && order("Open breaker", open, "danger"),
    simulated_failure
      ? order("Restore", () => act(post("/v1/components/{name}/restore", { name }), "The simulation is over."))
      : order("Simulate failure", simulate, "danger"),
  ];
}

/** @type {Page} */
export async function component({ id: name }) {
  const [it, found] = await Promise.all([
    get("/v1/components/{name}", { name }),
    get("/v1/trace", { q: name, limit: "20" }),
  ]);
  return ({ links }) => {
    const callers = links.filter((link) => link.component === name);
    const now = facts([
      ["Breaker", badge(...standing(it))],
      ["Cause", it.cause],
      ["Only for", it.only_agent],
      ["Next probe", it.retry_at && when(it.retry_at)],
      ["Calls go to", it.backup ?? "its own address"],
      ["Backups", it.backups.join(", ") || "none"],
      ["Chaos", it.faults.map(({ fault }) => fault).join("\n")],
    ]);
    const rows = table(callers, ({ agent }) => agent, {
      Agent: ({ agent }) => agent,
      ">Calls": ({ calls }) => count(calls),
      ">Failed": ({ failures }) => count(failures),
    });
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
      card("Latest events", null, events(found.events)),
    ];
  };
}
