// Says what an order has led to, from the state that it produced.

/** @import { Confirmation } from "./ask.js" */
/** @import { AgentRecord, Override, Stopped } from "./schema.js" */

import { get } from "./api.js";
import { clock, plural } from "./format.js";
import { sentence } from "./problems.js";

export const LEVELS = ["0: not enrolled", "1: waits for approval", "2: notifies", "3: is reviewed", "4: is monitored"];

/** With any caveat, it is a warning. @type {(text: string, ...caveats: (string | false | null | undefined)[]) => Confirmation} */
export function confirmation(text, ...caveats) {
  const told = caveats.flatMap((caveat) => (caveat ? [sentence(caveat)] : []));
  return told.length ? { warning: [text, ...told].join(" ").trim() } : text;
}

/** How a component stands after an order. @type {(name: string) => Promise<Confirmation>} */
export async function ofComponent(name) {
  const it = await get("/v1/components/{name}", { name }).catch(() => undefined);
  if (!it) return { warning: `The order was taken, but how ${name} stands now could not be read.` };
  if (!it.available) return confirmation(`Calls to ${name} do not pass:`, it.cause);
  const where = it.backup ? `its backup ${it.backup}` : "its own address";
  return confirmation(`Calls to ${name} pass, and go to ${where}.`, it.cause);
}

/** @type {(override: Override) => Confirmation} */
export function ofOverride({ state, outcome, what, until, task, notice }) {
  const done = `You ${what}.`;
  if (state === "waiting")
    return confirmation("Nothing has changed yet.", `no router holds ${task} now, so the order waits for it`);
  if (state === "in_force") return confirmation(`${done} That holds until ${clock(until)}.`, notice);
  if (state === "ended" || state === "expired") return "The override is no longer in force.";
  if (state === "not_applied") return confirmation("", outcome);
  return task ? `The task ${task} has ${outcome === "failed" ? "" : "been "}${outcome}.` : confirmation(done, outcome);
}

/** A level counts only once the agent's calls reach real tools. @param {AgentRecord} agent */
export const autonomy = ({ mode, level }) =>
  mode === "sandboxed" && level ? `none in the sandbox; level ${level} once it is live` : (LEVELS[level ?? 0] ?? "");

/** @type {(agent: AgentRecord) => Confirmation} */
export function ofAgent(agent) {
  const { name, mode, version, notice } = agent;
  const where = mode === "sandboxed" ? "is sandboxed, so its calls go to mocks" : "calls the real tools";
  const who = version ? `Version ${version} of ${name}` : name;
  return confirmation(`${who} ${where}. Autonomy: ${autonomy(agent)}.`, notice);
}

/** @type {(answer: Stopped) => Confirmation} */
export const ofStopped = ({ stopped }) =>
  stopped.length ? `The faults of ${plural(stopped.length, "experiment")} have ended.` : "No experiment was running.";
