// One rule: what it says, and how it has stood over time. With no antecedent, one item.

import { link } from "../address.js";
import { nameOf } from "../api.js";
import { chart } from "../charts.js";
import { h } from "../dom.js";
import { allOf, capital, decimal, percent, periodName, plural, whole } from "../format.js";
import { direction, fullList, span } from "../incidents.js";
import { card, empty, ruleName, tabs, tiles } from "../parts.js";

const PERIODS = { hour: "Hours", day: "Days", week: "Weeks" };

const keyOf = ({ antecedent, consequent }) =>
  JSON.stringify([antecedent.toSorted(), consequent.toSorted()]);

export async function rule({ params, status, ask }) {
  const sides = {
    antecedent: params.getAll("antecedent"),
    consequent: params.getAll("consequent"),
  };
  const [{ rule: counted, strong, period, trend }, drift] = await Promise.all([
    ask("dashboard/rule", { ...sides, period: params.get("period") }),
    ask("v1/drift", { with_item: sides.consequent[0], limit: 1_000 }),
  ]);
  const incidents = drift.incidents.filter((each) =>
    [each, ...each.related].some((moved) => keyOf(moved) === keyOf(sides)),
  );
  const points = trend.filter((point) => point.confidence !== null);
  const measure = sides.antecedent.length ? "Confidence" : "Share of baskets";
  const legend = `The band is the 95% interval${incidents.length ? ", and shaded periods are incidents" : ""}. Busy hours are sampled.`;
  const history = points.length
    ? [plot(measure, points, period, incidents, status.window_end), h("footer", legend)]
    : empty(
        "No history",
        status.drift.state === "off"
          ? status.drift.message
          : "The stored history has no such basket.",
      );
  return [
    h("header", h("h1", ruleName(sides)), h("p.lead", sentence(sides, counted, status))),
    counted && sides.antecedent.length > 0 && figures(counted, strong),
    card(`${measure} over time`, tabs("period", period, PERIODS), history),
    incidents.length > 0 &&
      card("Incidents", h("a", { href: link("drift") }, "All drift"), fullList(incidents)),
  ];
}

function sentence({ antecedent, consequent }, counted, status) {
  const names = (items) => allOf(items.map(nameOf));
  if (!counted) {
    const most =
      antecedent.length + consequent.length > 1 ? `Fewer than ${whole(status.min_count)}` : "None";
    return `${most} of the window’s ${plural(status.baskets, "basket")} hold ${names([...antecedent, ...consequent])}.`;
  }
  const { count, antecedent_count: trials, consequent_count: sold, baskets, confidence } = counted;
  if (!antecedent.length)
    return `${whole(count)} of the window’s ${plural(baskets, "basket")} hold ${names(consequent)}, which is ${percent(confidence)}.`;
  return `Of the ${plural(trials, "basket")} with ${names(antecedent)}, ${percent(confidence)} also hold ${names(consequent)}, against ${percent(sold / baskets)} of all baskets.`;
}

function figures({ count, antecedent_count: trials, baskets, support, confidence, lift }, strong) {
  return tiles(
    ["Confidence", percent(confidence), `${whole(count)} of ${plural(trials, "basket")}`],
    [
      "Lift",
      decimal(lift),
      lift > 1 ? "times as likely as by chance" : "no more likely than by chance",
    ],
    ["Support", percent(support), `of ${plural(baskets, "basket")} in the window`],
    ["Strong", strong ? "Yes" : "No", strong ? "meets the thresholds" : "misses the thresholds"],
  );
}

function plot(measure, points, period, incidents, now) {
  const x = points.map(({ start, end }) => new Date((Date.parse(start) + Date.parse(end)) / 2));
  const series = (field) => ({
    x,
    y: points.map((point) => point[field]),
    mode: "lines",
    hoverinfo: "skip",
    line: { width: 0 },
  });
  const tooltip = (point) =>
    `<b>${capital(periodName(period, point.end))}</b><br>${percent(point.confidence)} ` +
    `(${percent(point.confidence_low)} to ${percent(point.confidence_high)}) · ${whole(point.count)} of ${whole(point.antecedent_count)}`;
  const label = `${measure} by ${period}, from ${percent(points[0].confidence)} at first to ${percent(points.at(-1).confidence)} at last.`;
  // An incident can outlast the history that showed it.
  const shown = incidents.filter((each) => span(each, now)[1] > new Date(points[0].start));
  return chart("trend", label, 320, (colors) => {
    const shade = (incident) => {
      const [x0, x1] = span(incident, now);
      return {
        type: "rect",
        x0,
        x1,
        yref: "paper",
        y0: 0,
        y1: 1,
        fillcolor: colors[direction(incident)],
        opacity: 0.13,
        line: { width: 0 },
        layer: "below",
      };
    };
    const line = {
      mode: points.length > 100 ? "lines" : "lines+markers",
      line: { color: colors.accent, width: 2 },
      marker: { size: 5 },
      cliponaxis: false,
    };
    return {
      data: [
        series("confidence_low"),
        {
          ...series("confidence_high"),
          fill: "tonexty",
          fillcolor: colors.accent.replace("rgb", "rgba").replace(")", ", 0.15)"),
        },
        { ...series("confidence"), ...line, text: points.map(tooltip), hoverinfo: "text" },
      ],
      layout: {
        hoverdistance: -1,
        shapes: shown.map(shade),
        xaxis: { type: "date", showgrid: false },
        yaxis: { tickformat: ".1~%", rangemode: "tozero", fixedrange: true },
      },
    };
  });
}
