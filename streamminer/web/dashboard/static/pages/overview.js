// How the feed is doing, with the best rules and the open incidents.

import { link } from "../address.js";
import { h } from "../dom.js";
import { ago, capital, dateTime, duration, rough, whole } from "../format.js";
import { briefList } from "../incidents.js";
import { card, empty, heading, ruleTable, tiles } from "../parts.js";

const RATE_MS = 15_000;
const OUTCOMES = {
  basket: "New baskets",
  repeat: "Retries and replacements",
  line: "Receipt lines",
  void: "Voids",
  late: "Older than the window",
  empty: "With no item that counts",
  waiting: "Ahead of the clock",
  unmined: "Not yet mined",
};
const DRIFT_NOTES = {
  off: "drift is off",
  learning: "not enough history yet",
  watching: "changes beyond chance",
};
let readings = [];

export async function overview({ status, ask }) {
  const rate = ["Feed rate", ...feedRate(status.read)];
  const lag = ["Lag", whole(status.lag), "messages behind the feed"];
  if (!("generation" in status)) {
    const about =
      status.state === "not started"
        ? "No receipts yet. If some have been sent, streamminer doctor says what is wrong."
        : "Catching up. Rules appear once the backlog has been mined.";
    return [heading("Overview", about), tiles(rate, lag), messages(status)];
  }
  const [{ rules, total }, { incidents }] = await Promise.all([
    ask("v1/rules", { where: "lift>1", limit: 11 }),
    ask("v1/drift", { state: "opened", limit: 5 }),
  ]);
  const { drift } = status;
  const watching = drift.state === "watching";
  return [
    heading("Overview", windowSentence(status)),
    tiles(
      rate,
      lag,
      ["Window", whole(status.baskets), windowLength(status)],
      ["Strong rules", whole(status.rules), `each in ${whole(status.min_count)} or more baskets`],
      [
        "Open incidents",
        watching || incidents.length ? whole(drift.open_incidents) : "–",
        DRIFT_NOTES[drift.state],
      ],
    ),
    h(
      "div.columns",
      card(
        "Most interesting rules",
        total > 0 && h("a", { href: link("rules") }, `All ${whole(total)} with a lift above 1`),
        total
          ? ruleTable(rules, ["count", "confidence", "lift"])
          : empty("No rules yet", "No strong rule in the window has a lift above 1."),
      ),
      h(
        "div.stack",
        card(
          "Open incidents",
          h("a", { href: link("drift") }, "All drift"),
          incidents.length
            ? briefList(incidents)
            : h("p.body.muted", watching ? "None at present." : drift.message),
        ),
        messages(status),
      ),
    ),
  ];
}

/** The status has only a total, so the rate comes from this page's own readings of it. */
function feedRate(read) {
  const now = performance.now();
  readings = [
    ...readings.filter((each) => now - each.at < RATE_MS && each.read <= read),
    { at: now, read },
  ];
  const seconds = (now - readings[0].at) / 1_000;
  return seconds < 1
    ? ["–", "measuring"]
    : [rough((read - readings[0].read) / seconds), "messages a second"];
}

function windowSentence({ window_end: end }) {
  return end ? `The window runs up to ${dateTime(end)} (${ago(end)}).` : "The window is empty.";
}

function windowLength({ window_start: start, window_end: end }) {
  return start && end ? `baskets in ${duration(new Date(end) - new Date(start))}` : "baskets";
}

function messages({ read, messages: counts }) {
  const entries = Object.entries(counts).sort((one, other) => other[1] - one[1]);
  const rejected = entries.filter(([outcome]) => outcome.startsWith("rejected:"));
  const row = (label, count, tone) =>
    h("tr", { class: tone }, h("td", label), h("td", whole(count)));
  const rows = [
    entries
      .filter((each) => !rejected.includes(each))
      .map(([outcome, count]) => row(OUTCOMES[outcome] ?? capital(outcome), count)),
    rejected.map(([outcome, count]) =>
      row(outcome.replace("rejected:", "Rejected: ").replaceAll("_", " "), count, "fall"),
    ),
    !rejected.length && row("Rejected", 0),
  ];
  return card("Messages", `${whole(read)} read, in all segments`, h("table", h("tbody", rows)));
}
