// The lockdowns and alerts that stand, above every page.

/** @import { Child } from "./dom.js" */
/** @import { AmberAlert, Overview } from "./schema.js" */

import { h } from "./dom.js";
import { countdown, plural, secondsTo } from "./format.js";
import { when } from "./parts.js";
import { isPhone, state, to } from "./state.js";

const MOST_BANNERS = 3;

/** @type {(kind: string, key: string, label: string, text: Child, ...more: Child[]) => Element} */
const banner = (kind, key, label, text, ...more) =>
  h(`div.banner.${kind}`, { key }, h("strong.label", {}, label), h("p", {}, text), more);
/** What ticks is not read out again each second. @param {Child} text */
const ticking = (text) => h("span.nowrap", { "aria-hidden": "true" }, text);

/** It leads to its component, or else to its incident. @type {(alert: AmberAlert, overview: Overview) => Element} */
function amber({ id, component, cause, retry_at, experiment }, { components, alert_incidents }) {
  const isComponent = components.some((known) => known.component === component);
  const incident = /^incident:(.*)/.exec(component)?.[1];
  const probe = retry_at && secondsTo(retry_at) > 0 && ticking(`next probe in ${countdown(retry_at)}`);
  return banner(
    "amber",
    id,
    "Amber",
    [h("strong", {}, `${incident ?? component}: `), cause, experiment && ` (chaos: ${experiment})`],
    probe,
    h(
      "a",
      { href: isComponent ? to("components", component) : to("incidents", incident ?? alert_incidents[id]) },
      "Respond",
    ),
  );
}

/** @param {Overview | undefined} overview */
export function banners(overview) {
  const [lockdowns, alerts] = [overview?.lockdowns ?? [], overview?.alerts.toReversed() ?? []];
  const isCutOff = !state.isLive || overview?.hears_kafka === false;
  // On a phone, several banners would fill the first screen.
  const mostLockdowns = isPhone() ? 1 : MOST_BANNERS;
  const mostAlerts = isPhone() ? Number(!lockdowns.length && !isCutOff) : MOST_BANNERS;
  const hidden = Math.max(0, lockdowns.length - mostLockdowns) + Math.max(0, alerts.length - mostAlerts);
  return [
    overview &&
      !state.isLive &&
      banner(
        "offline",
        "live",
        "Not live",
        "The console does not answer. This is the last that it said, and the page keeps trying.",
        ticking(when(overview.at)),
      ),
    overview?.hears_kafka === false &&
      banner(
        "offline",
        "kafka",
        "No Kafka",
        "The console hears nothing from Kafka, so what it shows may be out of date.",
      ),
    lockdowns
      .slice(0, mostLockdowns)
      .map(({ scope, since, summary }) =>
        banner(
          "lockdown",
          scope,
          "Lockdown",
          [
            h(
              "strong",
              {},
              scope === "fleet" ? "The whole fleet is stopped. " : `${scope.slice("agent:".length)} is quarantined. `,
            ),
            summary,
          ],
          since && ticking(when(since)),
          h("a", { href: to("decoys") }, "Investigate"),
        ),
      ),
    overview && alerts.slice(0, mostAlerts).map((alert) => amber(alert, overview)),
    hidden > 0 && h("a", { href: to("incidents") }, `and ${plural(hidden, "more alert")}`),
  ];
}
