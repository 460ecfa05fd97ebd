// A cart to fill, and what the API would recommend for it.

import { changed, ruleLink } from "../address.js";
import { nameOf } from "../api.js";
import { h } from "../dom.js";
import { allOf, decimal, percent, plural } from "../format.js";
import { card, empty, heading, itemPicker } from "../parts.js";

const holding = (items) => changed({ item: items, q: null });

export async function cart({ params, ask }) {
  const chosen = [...new Set(params.getAll("item"))];
  const [{ items }, { recommendations }] = await Promise.all([
    ask("dashboard/items", { q: params.get("q"), item: chosen }),
    ask("v1/recommendations", { item: chosen, limit: 8 }),
  ]);
  const adding = (item) => holding([...chosen, item]);
  const chip = (item) => {
    const href = holding(chosen.filter((each) => each !== item));
    return h(
      "li",
      { "data-key": item },
      h("a", { href, "aria-label": `Remove ${nameOf(item)}` }, `${nameOf(item)}\u2002×`),
    );
  };
  const row = (each) => {
    const add = h("a.button", { href: adding(each.item), "aria-label": `Add ${each.name}` }, "Add");
    return h(
      "li",
      { "data-key": each.item },
      h("div", h("h3", each.name), h("p.muted", reason(each))),
      add,
    );
  };
  const contents = chosen.length
    ? h("ul.chips.chosen", chosen.map(chip))
    : h("p.muted", "The cart is empty.");
  const offers = recommendations.length
    ? h("ol.rows", recommendations.map(row))
    : empty("Nothing to recommend", "No other item is on offer.");
  return [
    heading("Try a cart", "Pick some items, and see what a shopper would be offered, and why."),
    h(
      "div.columns.aside",
      card(
        "Cart",
        chosen.length > 0 && h("a", { href: holding([]) }, "Clear"),
        h("div.body", contents, itemPicker("Add an item", params, items, adding)),
      ),
      card("Recommendations", "The best first", offers),
    ),
  ];
}

function reason({ item, because }) {
  if (!because) return "A best seller.";
  const { antecedent, confidence, count, lift } = because;
  const sentence = `In ${percent(confidence)} of baskets with ${allOf(antecedent.map(nameOf))}`;
  return [
    `${sentence} · `,
    h(
      "a",
      { href: ruleLink({ antecedent, consequent: [item] }) },
      `${plural(count, "basket")}, lift ${decimal(lift)}`,
    ),
  ];
}
