// The pieces that several pages share.

import { changed, ruleLink } from "./address.js";
import { nameOf } from "./api.js";
import { h } from "./dom.js";
import { decimal, percent, whole } from "./format.js";

export const heading = (title, about) => h("header", h("h1", title), h("p", about));
export const empty = (title, about) => h("div.empty", h("h2", title), h("p", about));

export function card(title, aside, ...content) {
  return h("section.card", h("header", h("h2", title), h("small", aside)), content);
}

/** A row of figures, each a label, a value and a note. */
export function tiles(...figures) {
  const tile = ([label, value, note]) =>
    h("div", h("dt", label), h("dd", h("strong", value), h("small", note)));
  return h("dl.tiles", figures.map(tile));
}

export function meter(share) {
  return h("span.meter", h("span", { style: { width: `${100 * share}%` } }));
}

/** Links that set a parameter, given as `{ value: label }`. */
export function tabs(name, chosen, labels) {
  const tab = ([value, label]) =>
    h("a", { href: changed({ [name]: value }), "aria-current": value === chosen && "true" }, label);
  return h("nav.tabs", { "aria-label": name }, Object.entries(labels).map(tab));
}

/** A box that sets the parameter `q` as it is typed in. */
export function searchBox(label, params) {
  const value = params.get("q");
  return h("input", {
    type: "search",
    name: "q",
    value,
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    maxlength: 200,
  });
}

/** A search box over some items, each a link. Enter follows the first. */
export function itemPicker(label, params, items, hrefOf) {
  const chip = (item) =>
    h("li", { "data-key": item }, h("a", { href: hrefOf(item) }, nameOf(item)));
  const found = items.length ? h("ul.chips", items.map(chip)) : h("p.muted", "No item matches.");
  return h("div.stack.picker", { "data-key": "picker" }, searchBox(label, params), found);
}

export function pager(offset, size, total, note) {
  const step = (label, to) => {
    // An end stays focusable, so that reaching it does not lose the keyboard's place.
    const state =
      to > -size && to < total ? { href: changed({ offset: Math.max(0, to) }) } : { tabindex: -1 };
    return h("a.button", state, label);
  };
  const range =
    offset < total &&
    `${whole(offset + 1)}–${whole(Math.min(offset + size, total))} of ${whole(total)}. `;
  const last = Math.floor(Math.max(0, total - 1) / size) * size;
  const steps = [step("Previous", Math.min(offset - size, last)), step("Next", offset + size)];
  return h(
    "footer",
    h("p", range, note),
    (total > size || offset > 0) && h("nav", { "aria-label": "Pages" }, steps),
  );
}

export const offsetIn = (params) => Math.max(0, parseInt(params.get("offset"), 10) || 0);

const sideText = (items) => items.map(nameOf).join(" + ");

export function ruleText({ antecedent, consequent }) {
  return [antecedent, consequent]
    .filter((side) => side.length)
    .map(sideText)
    .join(" ⇒ ");
}

export function ruleName({ antecedent, consequent }) {
  return [
    antecedent.length > 0 && [sideText(antecedent), " ", h("span.arrow", "⇒"), " "],
    sideText(consequent),
  ];
}

export const ruleAnchor = (rule) => h("a.rule", { href: ruleLink(rule) }, ruleName(rule));

/** The columns of a table of rules, by measure. A narrow screen drops the wide ones. */
const COLUMNS = {
  count: { label: "Baskets", text: whole, wide: true },
  support: { label: "Support", text: percent, wide: true },
  confidence: { label: "Confidence", text: (share) => [percent(share), meter(share)] },
  lift: { label: "Lift", text: decimal },
};

/** A table of rules. With `sort`, a measure or "" for the default order, its headings are links. */
export function ruleTable(rules, measures, sort = null) {
  const kind = (measure) => ({ class: COLUMNS[measure]?.wide && "wide" });
  const header = (measure, label = COLUMNS[measure].label) => {
    const sorted = measure && measure === sort && "descending";
    const content =
      sort === null ? label : h("a", { href: changed({ sort: sorted ? null : measure }) }, label);
    return h("th", { scope: "col", "aria-sort": sorted, ...kind(measure) }, content);
  };
  const row = (rule) => {
    const cells = measures.map((measure) =>
      h("td", kind(measure), COLUMNS[measure].text(rule[measure])),
    );
    return h("tr", { "data-key": ruleLink(rule) }, h("td", ruleAnchor(rule)), cells);
  };
  const first = header("", sort === "" ? "Rule, the most interesting first" : "Rule");
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        first,
        measures.map((each) => header(each)),
      ),
    ),
    h("tbody", rules.map(row)),
  );
}
