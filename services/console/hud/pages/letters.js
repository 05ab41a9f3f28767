// Dead letters, and their replay.

/** @import { Page } from "../main.js" */
/** @import { DeadLetter } from "../schema.js" */

import { get, post } from "../api.js";
import { ask, REASON } from "../ask.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { badge, card, empty, facts, heading, order, quiet, row, table, when } from "../parts.js";
import { isOperator, to } from "../state.js";

const MOST_SHOWN = 200;

/** A record never changes, so it is fetched once. @type {DeadLetter | undefined} */
let opened;

/** @type {(letter: DeadLetter, text: string) => Element} */
function detail({ id, topic, partition, offset, reason, bytes, is_cut, experiment, replayed_by }, text) {
  /** @param {boolean} isEdit */
  const replay = (isEdit) => () => {
    const question = {
      title: `Replay ${id}`,
      about: `It is published to ${topic}${replayed_by ? " once more" : ""}.`,
      fields: [...(isEdit ? [{ name: "value", label: "Message, as JSON", long: true, value: text }] : []), REASON],
      verb: "Replay",
      done: "It was published.",
    };
    ask(question, async ({ value, reason }) =>
      post("/v1/dead-letters/{id}/replay", { id }, { reason, again: !!replayed_by, value: value && JSON.parse(value) }),
    );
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
  const all = (await get("/v1/dead-letters")).dead_letters;
  if (id && opened?.id !== id) opened = await get("/v1/dead-letters/{id}", { id });
  const chosen = id && opened && { ...opened, ...all.find((letter) => letter.id === id) };
  return () => {
    const rows = table(all.slice(0, MOST_SHOWN), (letter) => letter.id, {
      Letter: (letter) =>
        isOperator()
          ? h("a.nowrap", { href: to("dead-letters", letter.id), onclick: () => scrollTo(0, 0) }, letter.id)
          : letter.id,
      When: ({ at }) => when(at),
      From: ({ topic }) => h("code", {}, topic),
      Why: ({ code, reason }) => [badge(code, "bad"), " ", quiet(reason)],
      ">": ({ experiment, replayed_by }) => [
        experiment && badge("chaos"),
        " ",
        replayed_by && badge("replayed", "good"),
      ],
    });
    return [
      heading(
        "Dead letters",
        "Records that could not be read. Each is kept with its reason, and can be corrected and replayed.",
      ),
      chosen && detail(chosen, typeof chosen.value === "string" ? chosen.value : JSON.stringify(chosen.value, null, 2)),
      card(
        "Latest",
        all.length > MOST_SHOWN && `The newest ${MOST_SHOWN}`,
        all.length
          ? rows
          : empty(
              "No record has been set aside",
              "A bad record comes here, and never holds up those behind it.",
              "thymus chaos noise --topic thymus.test.tasks --count 10",
            ),
      ),
    ];
  };
}
