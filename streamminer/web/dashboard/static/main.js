// Keeping the page in step with its address and with the pipeline.

import { changed, here } from "./address.js";
import { get, Locked, Refusal, save } from "./api.js";
import { drawCharts } from "./charts.js";
import { h, patch } from "./dom.js";
import { plural } from "./format.js";
import { bar, notices, segmentCalled, setTheme, tokenForm } from "./frame.js";
import { cart } from "./pages/cart.js";
import { drift } from "./pages/drift.js";
import { overview } from "./pages/overview.js";
import { rule } from "./pages/rule.js";
import { rules } from "./pages/rules.js";
import { empty } from "./parts.js";

const PAGES = new Map(Object.entries({ overview, rules, rule, drift, cart }));
/** These change between generations too. */
const RESTLESS = [overview, cart];
const POLL_MS = 2_000;
const TYPING_MS = 120;

const main = document.querySelector("main");
const shown = {
  page: here().page,
  subject: null,
  stamp: null,
  status: null,
  segments: [],
  failure: null,
};
let paused = false;
let pending = new AbortController();
let timer;

/** Drop any update that is under way, so that an old answer never replaces a newer one. */
function restart() {
  pending.abort();
  clearTimeout(timer);
  pending = new AbortController();
  return pending.signal;
}

function schedule(delayMs = 0) {
  const signal = restart();
  timer = setTimeout(() => update(signal), delayMs);
}

async function update(signal) {
  let failure = null;
  try {
    await showPage(signal);
  } catch (error) {
    if (signal.aborted) return;
    shown.stamp = null;
    if (error instanceof Locked) return askForToken();
    if (error instanceof Refusal) show(problem("This cannot be shown", error.message));
    else failure = error.message;
    if (failure && shown.subject !== subject())
      show(problem("Not connected", "This page fills in once the server answers."));
  }
  if (signal.aborted) return;
  shown.failure = failure;
  showFrame();
  timer = setTimeout(() => (failure || !(paused || document.hidden)) && schedule(), POLL_MS);
}

async function showPage(signal) {
  const { page, params } = here();
  const ask = (path, values) => get(path, { segment: params.get("segment"), ...values }, signal);
  shown.segments = (await get("v1/segments", {}, signal)).segments;
  const status = (shown.status = await ask("v1/status"));
  const view =
    PAGES.get(page) ?? (() => problem("There is no such page", "Pick one from the bar above."));
  const stamp = JSON.stringify([location.hash, status.generation, status.drift]);
  if (stamp === shown.stamp && !RESTLESS.includes(view)) return;
  const content =
    "generation" in status || view === overview
      ? await view({ params, status, ask })
      : waiting(status);
  signal.throwIfAborted();
  show(content);
  await drawCharts();
  shown.stamp = "generation" in status && stamp;
}

function askForToken() {
  Object.assign(shown, { status: null, segments: [], failure: null });
  show(tokenForm({ refused: "token" in sessionStorage }));
  showFrame();
  main.querySelector("input").focus();
}

const subject = () => `${here().page} ${here().params.get("segment")}`;
const problem = (title, about) => h("section.card", empty(title, about));

function waiting({ state, lag }) {
  if (state === "not started")
    return problem("No receipts yet", "This page fills in once the pipeline has read some.");
  return problem(
    "Catching up",
    `${plural(lag, "message")} to go. Rules appear once the backlog has been mined.`,
  );
}

function show(content) {
  const { page } = here();
  if (page !== shown.page) {
    main.replaceChildren();
    main.focus();
    scrollTo(0, 0);
  }
  Object.assign(shown, { page, subject: subject() });
  patch(main, h("main", content));
  document.title = [main.querySelector("h1")?.textContent, "streamminer"]
    .filter(Boolean)
    .join(" · ");
}

function showFrame() {
  const { page, params } = here();
  const state = shown.failure ? "Offline" : paused ? "Paused" : "Live";
  patch(
    document.getElementById("bar"),
    h("div", bar(page, params.get("segment") ?? "all", shown.segments, state)),
  );
  patch(document.getElementById("notices"), h("div", notices(shown.status, shown.failure)));
}

async function onKey(event) {
  const { key, target } = event;
  if (key === "/" && !target.matches("input, select") && main.querySelector("input")) {
    event.preventDefault();
    main.querySelector("input").focus();
  } else if (key === "Enter" && !event.isComposing && target.matches(".picker input")) {
    // The list may not yet be that of the last letters.
    await update(restart());
    main.querySelector(".picker a")?.click();
  }
}

addEventListener("hashchange", () => schedule());
addEventListener("keydown", onKey);
addEventListener("resize", drawCharts);
addEventListener("visibilitychange", () => paused || schedule());
addEventListener("input", ({ target }) => {
  if (!target.name) return; // The token's field has none, so it never reaches the address.
  const address = changed({ [target.name]: target.value });
  if (target.matches("select")) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
  showFrame();
  schedule(TYPING_MS);
});
addEventListener("change", ({ target }) => {
  const segment = target.id === "segment" && segmentCalled(target.value, shown.segments);
  if (!segment) return;
  target.value = "";
  location.hash = changed({ segment });
});
addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.token = event.target.elements.token.value.trim();
  event.target.reset();
  schedule();
});
addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("a[download]")) {
    event.preventDefault();
    save(target).catch((error) => alert(`The download failed. ${error.message}`));
  } else if (target.id === "live") {
    paused = !paused;
    showFrame();
    if (!paused) schedule();
  } else if (target.id === "theme") {
    setTheme({ toggle: true });
    drawCharts();
  }
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  setTheme();
  drawCharts();
});

setTheme();
showFrame();
schedule();
