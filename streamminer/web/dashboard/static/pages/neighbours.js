// An item in the middle, and around it those that it shares a two-item rule with.

import { changed } from "../address.js";
import { nameOf } from "../api.js";
import { chart, plain } from "../charts.js";
import { h } from "../dom.js";
import { clipped, plural } from "../format.js";
import { card, empty, itemPicker, ruleTable } from "../parts.js";
import { ruleTooltip } from "./scatter.js";

const centredOn = (item) => changed({ item, q: null });
const endsOf = (rule) => [rule.antecedent[0], rule.consequent[0]];

export async function neighbours({ params, ask }) {
  const [{ item, neighbours: around, total, rules }, { items }] = await Promise.all([
    ask("dashboard/neighbours", { item: params.get("item") }),
    ask("dashboard/items", { q: params.get("q") }),
  ]);
  const own = rules.filter((rule) => endsOf(rule).includes(item));
  const count = `${around.length < total ? `The best ${around.length} of ` : ""}${plural(total, "neighbour")}`;
  const legend = h(
    "footer",
    "An arrow is a rule, and thicker for a higher lift. Faint lines are rules between neighbours.",
  );
  const content = total
    ? [graph(item, around, rules), legend]
    : empty("No neighbours", "Neighbours share a strong two-item rule with a lift above 1.");
  return h(
    "div.columns.aside",
    card("Item", null, h("div.body", itemPicker("Find an item", params, items, centredOn))),
    h(
      "div.stack",
      card(item === null ? "Neighbours" : nameOf(item), count, content),
      total > 0 && h("section.card", ruleTable(own, ["count", "confidence", "lift"])),
    ),
  );
}

function graph(centre, around, rules) {
  // By name, so that neighbours keep their places from one generation to the next.
  const ring = around.toSorted().map((item, at) => {
    const angle = (2 * Math.PI * (at + 0.5)) / around.length + (around.length % 2) * 0.3;
    return [item, { x: Math.sin(angle), y: Math.cos(angle) }];
  });
  const places = new Map([[centre, { x: 0, y: 0 }], ...ring]);
  const highest = Math.max(...rules.map((rule) => rule.lift));
  const label = `Graph of the neighbours of ${nameOf(centre)}. The table below has its rules.`;
  return chart("graph", label, 440, (colors, width) => {
    const [spokes, rims] = [true, false].map((own) =>
      rules.filter((rule) => endsOf(rule).includes(centre) === own),
    );
    const reach = width < 500 ? 2.6 : 2.1;
    return {
      data: [
        ...rims.map((rule) => edge(rule, places, { color: colors.line, width: 1 })),
        ...spokes.map((rule) =>
          arrow(rule, places, {
            color: colors.faint,
            width: 1 + (3 * Math.log(rule.lift)) / Math.log(highest),
          }),
        ),
        nodes(places, centre, spokes, colors, Math.floor((width * (1 - 1 / reach)) / 18)),
      ],
      layout: {
        dragmode: false,
        xaxis: { visible: false, range: [-reach, reach] },
        yaxis: { visible: false, range: [-1.15, 1.15] },
      },
    };
  });
}

function edge(rule, places, line) {
  const ends = endsOf(rule).map((item) => places.get(item));
  return {
    x: ends.map(({ x }) => x),
    y: ends.map(({ y }) => y),
    mode: "lines",
    line,
    hoverinfo: "skip",
  };
}

function arrow(rule, places, line) {
  const marker = {
    symbol: "arrow",
    angleref: "previous",
    size: [0, 12],
    standoff: 14,
    color: line.color,
    opacity: 1,
    line: { width: 0 },
  };
  return { ...edge(rule, places, line), mode: "lines+markers", marker };
}

function nodes(places, centre, spokes, colors, letters) {
  const each = (value) => [...places].map(([item, place]) => value(item, place));
  const rulesOf = (item) => spokes.filter((rule) => endsOf(rule).includes(item));
  return {
    x: each((_, { x }) => x),
    y: each((_, { y }) => y),
    text: each((item) => (item === centre ? "" : ` ${plain(clipped(nameOf(item), letters))} `)),
    textposition: each((_, { x }) => (x < 0 ? "middle left" : "middle right")),
    textfont: { color: colors.text, size: 11.5 },
    hovertext: each((item) =>
      item === centre ? plain(nameOf(item)) : rulesOf(item).map(ruleTooltip).join("<br>"),
    ),
    hoverinfo: "text",
    customdata: each(centredOn),
    mode: "markers+text",
    cliponaxis: false,
    marker: {
      size: each((item) => (item === centre ? 26 : 14)),
      color: each((item) => (item === centre ? colors.text : colors.accent)),
      opacity: 1,
      line: { color: colors.card, width: 2 },
    },
  };
}
