// Incidents, the newest first: when each was open, and the level before and after.

import { ruleLink } from "../address.js";
import { chart, plain } from "../charts.js";
import { h } from "../dom.js";
import { clipped } from "../format.js";
import { change, direction, fullList, span } from "../incidents.js";
import { card, empty, heading, offsetIn, pager, ruleText, tabs } from "../parts.js";

const STATES = { "": "All", opened: "Open", closed: "Closed" };
const ROWS = 12;

export async function drift({ params, status, ask }) {
  const [state, offset] = [params.get("state") ?? "", offsetIn(params)];
  const { incidents, total } = await ask("v1/drift", { state, offset, limit: ROWS });
  const key = [
    h("span.key.rise", "Rose"),
    h("span.key.fall", "Fell"),
    h("span.key", "Faint once closed"),
  ];
  return [
    heading(
      "Drift",
      "Changes that neither chance nor the usual rhythm of the week explains, one for each cause.",
    ),
    h("div.toolbar", tabs("state", state, STATES)),
    incidents.length > 0 && card("Timeline", key, timeline(incidents, status.window_end)),
    total
      ? card("Before and after", null, fullList(incidents), pager(offset, ROWS, total))
      : h("section.card", nothing(status.drift, state)),
  ];
}

function nothing({ state, message }, filter) {
  const watched = filter ? `No ${STATES[filter].toLowerCase()} incidents` : "No incidents";
  return empty(
    { off: "Drift is off", learning: "Still learning", watching: watched }[state],
    message,
  );
}

function timeline(incidents, now) {
  const rows = incidents.map((_, row) => row);
  const spans = incidents.map((incident) => span(incident, now));
  const tooltip = (incident) =>
    `<b>${plain(clipped(ruleText(incident), 110))}</b><br>${plain(clipped(change(incident), 110))}`;
  const label = "Timeline of the incidents that are listed below.";
  return chart("timeline", label, 64 + 26 * incidents.length, (colors, width) => ({
    data: [
      {
        type: "bar",
        orientation: "h",
        y: rows,
        base: spans.map(([start]) => start),
        x: spans.map(([start, end]) => end - start),
        width: 0.5,
        marker: {
          color: incidents.map((incident) => colors[direction(incident)]),
          opacity: incidents.map(({ closed }) => (closed ? 0.4 : 1)),
          line: { width: 0 },
          cornerradius: 3,
        },
        hovertext: incidents.map(tooltip),
        hoverinfo: "text",
        customdata: incidents.map(ruleLink),
      },
    ],
    layout: {
      margin: { t: 0, l: 24, b: 44 },
      xaxis: { type: "date", nticks: Math.floor(width / 110) },
      yaxis: {
        range: [incidents.length - 0.4, -0.6],
        fixedrange: true,
        showgrid: false,
        tickvals: rows,
        ticktext: incidents.map((incident) =>
          plain(clipped(ruleText(incident), Math.floor(width / 22))),
        ),
        tickfont: { color: colors.text },
      },
    },
  }));
}
