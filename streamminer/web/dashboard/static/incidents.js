// An incident of drift, as any page tells it.

import { nameOf } from "./api.js";
import { h } from "./dom.js";
import { allOf, capital, date, percent, periodName, PERIOD_MS, plural, whole } from "./format.js";
import { meter, ruleAnchor } from "./parts.js";

const VERBS = { strengthened: "Rose", weakened: "Fell", emerged: "Emerged", vanished: "Vanished" };

export const direction = ({ before, after }) =>
  after.confidence > before.confidence ? "rise" : "fall";

/** From the start of the period that showed it until it closed, or else until `now`. */
export function span({ at, period, closed }, now) {
  const end = closed ? new Date(closed.at) : Math.max(new Date(at), new Date(now));
  return [new Date(new Date(at) - PERIOD_MS[period]), new Date(end)];
}

export function change({ antecedent, before, after }) {
  const among = antecedent.length ? `baskets with ${allOf(antecedent.map(nameOf))}` : "all baskets";
  return `From ${percent(before.confidence)} to ${percent(after.confidence)} of ${among}`;
}

const badge = (incident) => h(`span.badge.${direction(incident)}`, VERBS[incident.kind]);

/** A list of incidents in two lines each. */
export function briefList(incidents) {
  const row = (incident) => {
    const { id, before, after, period, at } = incident;
    const note = `${percent(before.confidence)} to ${percent(after.confidence)} · ${periodName(period, at)}`;
    return h(
      "li",
      { "data-key": id },
      h("div", h("p", ruleAnchor(incident)), h("small", note)),
      badge(incident),
    );
  };
  return h("ul.rows", incidents.map(row));
}

/** A list of incidents with their levels before and after. */
export function fullList(incidents) {
  const row = (incident) => {
    const title = h("h3", badge(incident), ruleAnchor(incident));
    const about = h(
      "div",
      title,
      h("p", `${change(incident)}.`),
      h("small", facts(incident)),
      related(incident),
    );
    return h("li", { "data-key": incident.id }, about, levels(incident));
  };
  return h("ul.rows", incidents.map(row));
}

function facts({ period, at, before, after, p_value: p, closed, backfill }) {
  const counts = (level) => `${whole(level.count)} of ${whole(level.antecedent_count)}`;
  return [
    capital(periodName(period, at)),
    `${counts(after)}, against ${counts(before)} before`,
    p < 1e-6 ? "p < 0.000001" : `p = ${p.toPrecision(1)}`,
    closed ? `closed ${date(closed.at)} at ${percent(closed.after.confidence)}` : "still open",
    backfill && "found while catching up",
  ]
    .filter(Boolean)
    .join(" · ");
}

function related({ related: rules }) {
  if (!rules.length) return null;
  const list = h(
    "ul.chips",
    rules.map((rule) => h("li", ruleAnchor(rule))),
  );
  return h("details", h("summary", `${plural(rules.length, "other rule")} moved with it`), list);
}

function levels(incident) {
  const { before, after } = incident;
  const highest = Math.max(before.confidence, after.confidence);
  const level = (label, tone, { confidence }) => [
    h("small", label),
    h(`span.${tone}`, meter(confidence / highest)),
    h("strong", percent(confidence)),
  ];
  return h(
    "div.levels",
    level("Before", "muted", before),
    level("After", direction(incident), after),
  );
}
