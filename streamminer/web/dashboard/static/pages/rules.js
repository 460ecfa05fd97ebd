// The strong rules, as a table, a scatter plot or a graph. The server searches, sorts and pages.

import { changed, query } from "../address.js";
import { h } from "../dom.js";
import { plural, whole } from "../format.js";
import { empty, heading, offsetIn, pager, ruleTable, searchBox, tabs } from "../parts.js";
import { neighbours } from "./neighbours.js";
import { scatter } from "./scatter.js";

const VIEWS = { "": "Table", scatter: "Scatter", graph: "Neighbours" };
const MEASURES = ["count", "support", "confidence", "lift"];
const ROWS = 50;
const POINTS = 2_000;

export async function rules(context) {
  const { params, status } = context;
  const view = params.get("view") ?? "";
  const about = `${plural(status.rules, "strong rule")}, each in at least ${whole(status.min_count)} of the window’s ${plural(status.baskets, "basket")}.`;
  const [tools, content] =
    view === "graph" ? [null, await neighbours(context)] : await listing(view, context);
  return [heading("Rules", about), h("div.toolbar", tabs("view", view, VIEWS), tools), content];
}

async function listing(view, { params, ask }) {
  const [q, sort, unfolded] = [params.get("q"), params.get("sort") ?? "", params.has("all")];
  const filters = { q, sort_by: sort, where: !unfolded && "lift>1" };
  const range = view ? { limit: POINTS } : { limit: ROWS, offset: offsetIn(params) };
  const [{ rules: found, total }, weak] = await Promise.all([
    ask("v1/rules", { ...filters, ...range }),
    ask("v1/rules", { q, where: "lift<=1", limit: "0" }),
  ]);
  const csv = `v1/rules${query({ segment: params.get("segment"), q, sort_by: sort, format: "csv" })}`;
  const tools = [
    searchBox("Search items", params),
    h("a.button", { href: csv, download: "rules.csv" }, "Download CSV"),
  ];
  const fold = weak.total > 0 && foldNote(weak.total, unfolded);
  const plotted = `${found.length < total ? `The first ${whole(found.length)} of ` : ""}${plural(total, "rule")}. `;
  const body = view
    ? [
        scatter(found),
        h("footer", h("p", plotted, fold), h("p", "Drag to zoom, and double-click to zoom out.")),
      ]
    : [ruleTable(found, MEASURES, sort), pager(range.offset, ROWS, total, fold)];
  return [tools, h("section.card", total ? body : [nothing(q), fold && h("footer", h("p", fold))])];
}

function foldNote(count, unfolded) {
  const state = `${count === 1 ? "is" : "are"} ${unfolded ? "included" : "folded away"}`;
  const toggle = h(
    "a",
    { href: changed({ all: !unfolded && "1" }), "data-key": "fold" },
    unfolded ? "Fold away" : "Show",
  );
  return [`${plural(count, "rule")} with a lift of 1 or less ${state}. `, toggle];
}

function nothing(q) {
  if (q) return empty("No rule matches", `No rule here has an item that matches “${q}”.`);
  return empty(
    "No rules to show",
    "More baskets, or a lower min_support or min_confidence, would give some.",
  );
}
