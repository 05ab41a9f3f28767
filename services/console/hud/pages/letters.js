// Dead letters, and their replay.

/** @import { Page } from "../main.js" */
/** @import { DeadLetter } from "../schema.js" */

import { get, post } from "../api.js";
import { ask, REASON } from "../ask.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { pageQuery, served } from "../list.js";
import { badge, card, empty, facts, heading, order, quiet, row, table, when } from "../parts.js";
import { isOperator, to } from "../state.js";

/** A record never changes, so it is fetched once. @type {DeadLetter | undefined} */
let opened;

/** @param {DeadLetter} letter */
function detail({ id, topic, partition, offset, reason, bytes, is_cut, experiment, replayed_by, text }) {
  /** @param {boolean} isEdit */
  const replay = (isEdit) => () => {
    const question = {
      title: `Replay ${id}`,
      about: `It is published to ${topic}${replayed_by ? " once more" : ""}. A task whose id was rejected gets a new one.`,
      fields: [...(isEdit ? [{ name: "text", label: "Message, as JSON", code: true, value: text }] : []), REASON],
      verb: "Replay",
    };
    ask(question, async (body) => {
      const { topic, new_task_id } = await post(
        "/v1/dead-letters/{id}/replay",
        { id },
        { ...body, again: !!replayed_by },
      );
      return `It is readable, and was published to ${topic}${new_task_id ? ` as the task ${new_task_id}` : ""}.`;
    });
  };
  const about = facts([
    ["From", `${topic}, partition ${partition}, offset ${offset}`],
    ["Reason", reason],
    ["Size", `${count(bytes)} bytes${is_cut ? ", cut short" : ""}`],
    ["Made by", experiment],
    ["Replayed by", replayed_by],
  ]);
  return card(
    `Dead letter ${id}`,
    row(order("Correct and replay", replay(true), "primary"), order("Replay as it is", replay(false), "", !is_cut)),
    about,
    h("pre.passage", {}, text),
  );
}

/** @type {Page} */
export async function letters({ id }) {
  const { dead_letters: page, total } = await get("/v1/dead-letters", pageQuery("dead letters"));
  if (id && opened?.id !== id) opened = await get("/v1/dead-letters/{id}", { id });
  const listed = id ? (await get("/v1/dead-letters", { q: id })).dead_letters : [];
  const chosen = id && opened && { ...opened, ...listed.find((letter) => letter.id === id) };
  return () => {
    const rows = table(page, (letter) => letter.id, {
      Letter: (letter) =>
        isOperator() ? h("a.nowrap", { href: to("dead-letters", letter.id) }, letter.id) : letter.id,
      When: ({ at }) => when(at),
      From: ({ topic }) => h("code", {}, topic),
      Why: ({ code, reason }) => [badge(code, "bad"), " ", quiet(reason)],
      ">": ({ experiment, replayed_by }) => [
        experiment && badge("chaos"),
        " ",
        replayed_by && badge("replayed", "good"),
      ],
    });
    const nothing = empty(
      "No record has been set aside",
      "A bad record comes here, and never holds up those behind it.",
      "thymus chaos noise --topic thymus.test.tasks --count 10",
    );
    return [
      heading(
        "Dead letters",
        "Records that could not be read. Each is kept with its reason, and can be corrected and replayed.",
      ),
      chosen && detail(chosen),
      card("Latest", "Those of chaos come last", served("dead letters", total, rows, nothing)),
    ];
  };
}
