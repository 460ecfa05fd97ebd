// Rules by support and confidence, coloured by lift.

import { ruleLink } from "../address.js";
import { chart, plain } from "../charts.js";
import { clipped, decimal, percent, plural, rough } from "../format.js";
import { ruleText } from "../parts.js";

export function ruleTooltip(rule) {
  const measures = `${plural(rule.count, "basket")} · ${percent(rule.confidence)} confidence · lift ${decimal(rule.lift)}`;
  return `<b>${plain(clipped(ruleText(rule), 110))}</b><br>${measures}`;
}

/** Round values that cover a logarithmic scale. */
function steps(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const factors = high / low > 100 ? [1] : high / low > 10 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const all = Array.from({ length: 16 }, (_, power) =>
    factors.map((factor) => factor * 10 ** (power - 8)),
  ).flat();
  const inside = all.filter((step) => step >= low && step <= high);
  return inside.length > 1 ? inside : [low, high];
}

export function scatter(found) {
  const rules = found.toSorted((one, other) => one.lift - other.lift); // The highest are on top.
  const [supports, lifts] = ["support", "lift"].map((measure) =>
    rules.map((rule) => rule[measure]),
  );
  const label =
    "Scatter plot of the rules’ support and confidence. The table has the same figures.";
  return chart("scatter", label, 540, (colors) => ({
    data: [
      {
        x: supports,
        y: rules.map((rule) => rule.confidence),
        text: rules.map(ruleTooltip),
        customdata: rules.map(ruleLink),
        hoverinfo: "text",
        mode: "markers",
        marker: {
          size: 8,
          opacity: 0.85,
          line: { color: colors.card, width: 0.5 },
          color: lifts.map(Math.log),
          colorscale: [
            [0, colors.faint],
            [0.55, colors.accent],
            [1, colors.peak],
          ],
          colorbar: {
            title: { text: "Lift" },
            thickness: 8,
            len: 0.6,
            outlinewidth: 0,
            tickvals: steps(lifts).map(Math.log),
            ticktext: steps(lifts).map(rough),
          },
        },
      },
    ],
    layout: {
      margin: { t: 24 },
      xaxis: {
        title: { text: "Support" },
        type: "log",
        tickvals: steps(supports),
        ticktext: steps(supports).map((share) => `${rough(100 * share)}%`),
      },
      yaxis: { title: { text: "Confidence" }, tickformat: ".0%" },
    },
  }));
}
