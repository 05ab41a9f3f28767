// Starts faults on Kafka's wire, and shows the verdict on an application.

/** @import { DeliveryReport } from "../schema.js" */

import { post } from "../api.js";
import { act } from "../ask.js";
import { h, submitted } from "../dom.js";
import { count, plural } from "../format.js";
import { pagedTable } from "../list.js";
import { badge, card, row } from "../parts.js";
import { isOperator, to } from "../state.js";

const FAULTS = [
  "duplicate",
  "corrupt",
  "unknown-schema",
  "leader-election",
  "broker-error",
  "latency",
  "throttle",
  "lost-ack",
  "lost-commit",
  "rebalance",
  "disconnect",
];

const onsubmit = submitted((form) => {
  const text = (/** @type {string} */ name) => form[name]?.trim() || undefined;
  const [fault, topic, group, amount, output] = ["fault", "topic", "group", "amount", "output"].map(text);
  const kafka = {
    fault,
    topic,
    group,
    duration: `${text("seconds")}s`,
    [fault === "throttle" ? "records_per_second" : "percent"]: amount && Number(amount),
  };
  const verify = output && { input: topic, output, field: text("field") };
  // A lag step is a throttle that also measures the group.
  const lag = { group, duration: kafka.duration, records_per_second: amount && Number(amount) };
  const step = fault === "throttle" && group && !topic ? { lag } : { kafka };
  const started = post("/v1/experiments", {}, { name: fault, verify, steps: [step] });
  return act(started.then(({ id }) => location.assign(to("chaos", id))));
});

/** @type {(label: string, attributes: Record<string, unknown>) => Element} */
const field = (label, attributes) => h("label.field", {}, label, h("input", { autocomplete: "off", ...attributes }));

export const kafkaFaults = () =>
  card(
    "Kafka faults",
    "For the clients of the injector's proxy",
    h(
      "form.stack",
      { onsubmit },
      h(
        "div.fields",
        {},
        h(
          "label.field",
          {},
          "Fault",
          h(
            "select",
            { name: "fault" },
            FAULTS.map((name) => h("option", {}, name)),
          ),
        ),
        field("Topic", { name: "topic", placeholder: "Any" }),
        field("Group", { name: "group", placeholder: "Any" }),
        field("Percent, or a throttle's records a second", { name: "amount", type: "number", min: 0, step: "any" }),
        field("Seconds", { name: "seconds", type: "number", min: 1, value: 30, required: true }),
      ),
      h(
        "div.fields",
        {},
        field("Output, for a verdict", { name: "output", placeholder: "No verdict" }),
        field("The field that links the two", { name: "field", value: "id" }),
        row(h("button.primary", { type: "submit", disabled: !isOperator() }, "Inject")),
      ),
    ),
  );

/** @param {DeliveryReport} delivery */
export const deliverySummary = ({ records, lost, doubled, reordered }) =>
  `Of ${plural(records, "record")}, ${count(lost)} lost, ${count(doubled)} doubled, ${count(reordered)} reordered`;

/** @param {DeliveryReport} delivery */
export const findings = ({ findings }) =>
  findings.length > 0 &&
  pagedTable("findings", findings, ({ what, partition, offset }) => `${what} ${partition} ${offset}`, {
    Record: ({ id }) => h("code", {}, id ?? "(not shown)"),
    Was: ({ what }) => badge(what, "bad"),
    ">Partition": ({ partition }) => String(partition),
    ">Offset": ({ offset }) => String(offset),
    "In step": ({ steps }) => steps.join(", "),
  });
