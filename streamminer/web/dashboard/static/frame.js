// What surrounds every page: the bar, and notices about the pipeline's state.

import { link } from "./address.js";
import { h } from "./dom.js";
import { ago, plural, whole } from "./format.js";

const FAR_BEHIND = 50_000;
const LONGEST_MENU = 30;
const SECTIONS = { overview: "Overview", rules: "Rules", drift: "Drift", cart: "Try a cart" };

export function bar(page, segment, segments, state) {
  const current = page === "rule" ? "rules" : page;
  const section = ([name, label]) =>
    h("a", { href: link(name), "aria-current": name === current && "page" }, label);
  const action = state === "Paused" ? "Resume updates" : "Pause updates";
  return [
    h(
      "a.brand",
      { href: link("overview"), "aria-label": "streamminer" },
      h("img", { src: "dashboard/static/icon.svg", alt: "", width: 24 }),
      h("span", "streamminer"),
    ),
    h("nav", { "aria-label": "Sections" }, Object.entries(SECTIONS).map(section)),
    h(
      "div.controls",
      segmentPicker(segment, segments),
      h("button", { id: "live", "data-key": "live", "data-state": state, title: action }, state),
      h("button", { id: "theme", "data-key": "theme", title: "Switch between light and dark" }),
    ),
  ];
}

const label = (name) =>
  name === "all" ? "All segments" : name.replace(/%(25|61|7B|7D)/g, decodeURIComponent);
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;

/** A menu for a few segments, and a box that narrows the list as it is typed in for many. */
function segmentPicker(segment, segments) {
  const names = [...new Set(["all", ...segments.toSorted(inOrder), segment])];
  if (names.length > LONGEST_MENU) {
    const box = { id: "segment", list: "segments", "aria-label": "Segment", autocomplete: "off" };
    const options = names.map((name) => h("option", { value: label(name) }));
    return [
      h("input", { ...box, placeholder: label(segment) }),
      h("datalist", { id: "segments" }, options),
    ];
  }
  const option = (name) =>
    h("option", { value: name, selected: name === segment && "" }, label(name));
  return (
    names.length > 1 && h("select", { name: "segment", "aria-label": "Segment" }, names.map(option))
  );
}

/** Find the segment that has this name, or else the only one that has it as a part. */
export function segmentCalled(typed, segments) {
  const text = typed.trim();
  const near = segments.filter((name) => label(name).toLowerCase().includes(text.toLowerCase()));
  return near.length === 1 ? near[0] : near.find((name) => [name, label(name)].includes(text));
}

export function tokenForm({ refused }) {
  const field = { id: "token", type: "password", required: "", pattern: " *[!-~]+ *" };
  return h(
    "form.card.empty",
    h("h2", refused ? "That is not the token" : "This server needs its token"),
    h("p", "Give the value of api_token. It is kept until this tab is closed."),
    h("p", h("input", { ...field, "aria-label": "API token" }), " ", h("button", "Open")),
  );
}

const STALE = {
  "no ingest": ["Ingest is not running.", "New receipts wait in Kafka until it is."],
  "held back": ["Ingest is held back.", "New receipts wait in Kafka for the miner, or for room."],
  "waiting for the clock": [
    "Baskets are waiting.",
    "A till's clock is ahead, or a partition is slow. streamminer doctor says which.",
  ],
  "feed quiet": [
    "No basket has entered for a minute.",
    "If messages still come, streamminer doctor says why they do not count.",
  ],
};

/** Say why what is shown may be out of date or incomplete. */
export function notices(status, failure) {
  const notice = (title, about) => h("p", h("strong", title), " ", about);
  if (failure)
    return [notice("Disconnected.", `${failure} What is shown may be out of date. Trying again.`)];
  return [
    status?.state === "miner silent" &&
      notice(
        "The miner is silent.",
        `It last wrote ${ago(status.written_at)}, and these are its last rules.`,
      ),
    status?.state === "running" &&
      status.lag > FAR_BEHIND &&
      notice("Catching up.", `The window has yet to see ${plural(status.lag, "message")}.`),
    status?.raised_from &&
      notice(
        "Rarer rules are left out.",
        `A count of ${whole(status.raised_from)} gives too many, so these are exact for ${whole(status.min_count)}.`,
      ),
    status?.state === "running" && STALE[status.stale] && notice(...STALE[status.stale]),
    status?.gaps > 0 &&
      !status.lost &&
      notice("The feed has a gap.", "The window lacks receipts that could not be read."),
    status?.lost > 0 &&
      notice(
        "Messages were lost.",
        `Kafka deleted up to ${plural(status.lost, "message")} before they were read.`,
      ),
  ].filter(Boolean);
}

/** Follow the system's theme until the user picks one, which is then remembered. */
export function setTheme({ toggle = false } = {}) {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (toggle) localStorage.theme = (localStorage.theme ?? system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = localStorage.theme ?? system;
}
