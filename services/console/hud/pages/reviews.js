// Paused answers, beside their evidence.

/** @import { Confirmation } from "../ask.js" */
/** @import { Child } from "../dom.js" */
/** @import { Page } from "../main.js" */
/** @import { Review, ReviewDetail } from "../schema.js" */

import { get, post, Refusal } from "../api.js";
import { ask, REASON } from "../ask.js";
import { confirmation } from "../confirm.js";
import { h } from "../dom.js";
import { count, words } from "../format.js";
import { paged } from "../list.js";
import { agentLink, badge, card, empty, facts, heading, order, quiet, row, when } from "../parts.js";
import { isOperator, isPhone, to } from "../state.js";

const PAGE = 10;
const QUOTED_CHARS = 300;
const NEEDS_APPROVAL = "Its agent is at level 1, where each critical answer waits for approval.";

/** @typedef {{ start: number, end: number, note: string }} Stretch */

/** Stretches count bytes of UTF-8, and may overlap. @type {(text: string, stretches: Stretch[], tone: string) => Element} */
function marked(text, stretches, tone) {
  const bytes = new TextEncoder().encode(text);
  const cuts = [...new Set([0, bytes.length, ...stretches.flatMap(({ start, end }) => [start, end])])].sort(
    (one, other) => one - other,
  );
  const pieces = cuts.slice(1).map((to, index) => {
    const from = cuts[index] ?? 0;
    const [piece, notes] = [
      new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(from, to)),
      stretches.filter(({ start, end }) => start <= from && to <= end),
    ];
    return notes.length ? h(`mark.${tone}`, { title: notes.map(({ note }) => note).join("\n") }, piece) : piece;
  });
  return h("p.passage", {}, pieces);
}

/** @param {ReviewDetail} review */
function comparison({ request, findings, tool_calls, edited_answer }) {
  if (!request)
    return empty("Its content is no longer kept", "Answers and evidence are deleted after kafka.content_retention.");
  const doubts = findings.flatMap(({ start, end, message }) =>
    start == null || end == null ? [] : [{ start, end, note: message }],
  );
  const evidence = (request.evidence ?? []).map((text, index) => {
    const relied = findings.flatMap(({ evidence_index, evidence_start: start, evidence_end: end, message }) =>
      evidence_index !== index || start == null || end == null ? [] : [{ start, end, note: message }],
    );
    return marked(text, relied, "info");
  });
  /** @type {(title: string, text?: string | null) => Element[] | false} */
  const part = (title, text) => !!text && [h("h3", {}, title), h("p.passage", {}, text)];
  return [
    part("Question", request.question),
    h(
      "div.columns",
      {},
      h(
        "div.stack",
        {},
        h("h3", {}, "Answer"),
        marked(request.answer, doubts, "bad"),
        part("Tool calls", tool_calls ? JSON.stringify(tool_calls, null, 2) : null),
        part("Released in its place", edited_answer),
      ),
      h("div.stack", {}, h("h3", {}, "Evidence"), evidence.length ? evidence : quiet("It came with none.")),
    ),
    findings.length > 0 && h("h3", {}, "Doubts"),
    h(
      "ul.list",
      {},
      findings.map(({ lens, code, hard, message, quote }) =>
        h(
          "li",
          {},
          row(badge(code, hard ? "bad" : "warn"), quiet(`${lens} lens`)),
          h("p", {}, message),
          quote && quiet(`“${quote}”`),
        ),
      ),
    ),
  ];
}

/** @type {(review: Review) => Confirmation} */
function decided({ subject, verdict, held }) {
  if (held)
    return confirmation(`The answer to ${subject} is ${verdict}.`, "a lockdown holds it back until it is lifted");
  if (verdict === "rejected") return `The answer to ${subject} is rejected.`;
  return `${verdict === "edited" ? "Your" : "The"} answer to ${subject} is released.`;
}

/** The digest makes sure that the answer on the screen is the one decided. @param {ReviewDetail} review */
function decisions({ id, subject, agent, digest, request, tool_calls }) {
  const answer = request?.answer ?? "";
  const quote = h("p.passage", {}, answer.slice(0, QUOTED_CHARS), answer.length > QUOTED_CHARS && "…");
  /** @type {(decision: string, verb: string, effect: string) => () => void} */
  const decide = (decision, verb, effect) => () => {
    const isEdit = decision === "edit";
    const edit = isEdit ? [{ name: "answer", label: "Answer", long: true, value: answer }] : [];
    const question = {
      title: `${verb} the answer to ${subject} of ${agent}`,
      about: [h("p", {}, effect), !isEdit && answer && quote],
      fields: [...edit, { ...REASON, optional: true }],
      verb,
    };
    ask(question, (body) => post("/v1/reviews/{id}/{decision}", { id, decision }, { ...body, digest }).then(decided));
  };
  const calls = tool_calls ? " A line such as name({…}) stays a tool call, and one that you delete is not made." : "";
  return row(
    order("Approve", decide("approve", "Approve", "It is released as it is."), "primary", !!request),
    order("Edit", decide("edit", "Edit", `Your text is released in its place.${calls}`), "", !!request),
    order("Reject", decide("reject", "Reject", "Its agent gets no answer."), "danger"),
  );
}

/** @param {Review} review */
const summary = (review) =>
  facts([
    ["Agent", agentLink(review.agent)],
    ["Paused", review.needs_approval && NEEDS_APPROVAL],
    ["Doubt", `${count(review.score)} of 1`],
    ["Expires", !review.decided_at && review.expires_at && when(review.expires_at)],
    [
      "Decided",
      review.decided_at && [
        badge(review.verdict),
        ` ${review.expired ? "by its expiry" : `by ${review.reviewer}`}, `,
        when(review.decided_at),
      ],
    ],
    ["Reason", review.reason],
    ["Held", review.held && "A lockdown holds it back until it is lifted."],
  ]);

/** @type {Page} */
export async function reviews({ id }) {
  const all = (await get("/v1/reviews", { all: "true" })).reviews;
  const [waiting, past] = [
    all.filter((review) => !review.decided_at),
    all.filter((review) => review.decided_at).reverse(),
  ];
  const chosen = id ? all.find((review) => review.id === id) : undefined;
  if (id && !chosen) throw new Refusal("There is no such review.", 404);
  const next = waiting.find((review) => review !== chosen);
  // The address names what is shown, so that no other review can take its place unread.
  if (next && location.hash === to("reviews") && !isPhone()) location.replace(to("reviews", next.id));
  const detail = chosen && isOperator() ? await get("/v1/reviews/{id}", { id: chosen.id }) : undefined;
  /** @param {Review} review */
  const item = (review) =>
    h(
      "a.pick",
      { key: review.id, href: to("reviews", review.id), "aria-current": review === chosen && "true" },
      h("div.row.spread", {}, h("strong", {}, review.subject), badge(review.verdict)),
      quiet(`${review.agent} · `, when(review.opened_at)),
    );
  const nothing = () =>
    empty(
      next ? "Pick an answer to review" : "No answer is waiting",
      "The answer to a critical task pauses here if the verifier doubts it.",
      next ? undefined : "thymus send --critical --prompt 'When do we open?' --evidence 'We open at 9.'",
    );
  return () => {
    const body =
      chosen &&
      (detail
        ? comparison(detail)
        : [
            facts([["Doubts", chosen.reasons.map(words).join("\n")]]),
            empty("Only an operator sees the answer", "It may hold a user's content."),
          ]);
    const onward = next && h("a", { href: to("reviews", next.id) }, "Next waiting");
    const orders = detail && (detail.decided_at ? onward : decisions(detail));
    const main = chosen
      ? h("div.chosen", {}, card(chosen.subject, orders, summary(detail ?? chosen), body))
      : h("section.card", {}, nothing());
    /** @type {(name: string, rows: Review[]) => Child} */
    const list = (name, rows) => paged(name, rows, (page) => h("div", {}, page.map(item)), { size: PAGE });
    const lists = h(
      "div.stack",
      {},
      card("Waiting", count(waiting.length), waiting.length ? list("waiting reviews", waiting) : quiet("None.")),
      past.length > 0 && card("Decided", null, list("decided reviews", past)),
    );
    return [
      heading("Reviews", "Answers that the verifier doubted. Each is withheld until a person decides."),
      all.length ? h("div.narrow-wide", {}, lists, main) : main,
    ];
  };
}
