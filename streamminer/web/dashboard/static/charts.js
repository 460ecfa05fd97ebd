// Drawing with Plotly, which is fetched when a page first has a chart.

import { h } from "./dom.js";

const CONFIG = { displayModeBar: false, showTips: false, responsive: true };
const drawn = new Set();
let loading;

/** Plotly reads tags in labels and tooltips, so every user's text passes through here. */
export function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/**
 * Make the place for a chart. `figure` takes the theme's colours and the width, and gives Plotly's
 * data and layout. A point's `customdata` is the address that a click on it opens.
 */
export function chart(key, label, height, figure) {
  const attributes = {
    "data-key": key,
    role: "img",
    "aria-label": label,
    style: { height: `${height}px` },
  };
  return Object.assign(h("div.chart", attributes), { figure: { height, figure } });
}

/** Bring the page's charts up to date, and free those that have left it. */
export async function drawCharts() {
  for (const element of drawn) {
    if (!element.isConnected && drawn.delete(element)) Plotly.purge(element);
  }
  if (!document.querySelector(".chart")) return;
  await (loading ??= load());
  await Promise.all([...document.querySelectorAll(".chart")].map(draw));
}

function load() {
  return new Promise((resolve, reject) => {
    const script = document.head.appendChild(h("script", { src: "dashboard/plotly.min.js" }));
    script.onload = resolve;
    script.onerror = () => {
      loading = null;
      script.remove();
      reject(new Error("The chart library could not be loaded."));
    };
  });
}

async function draw(element) {
  const colors = themeColors();
  const { height, figure } = element.figure;
  const { data, layout } = figure(colors, element.clientWidth);
  element.style.height = `${height}px`;
  // An unchanged uirevision keeps the user's zoom.
  await Plotly.react(
    element,
    data,
    { template: template(colors), uirevision: location.hash, height, ...layout },
    CONFIG,
  );
  if (drawn.has(element)) return;
  drawn.add(element);
  element.on(
    "plotly_click",
    ({ points: [point] }) => point.customdata && location.assign(point.customdata),
  );
}

function themeColors() {
  const probe = document.body.appendChild(h("span"));
  const colors = ["card", "line", "text", "muted", "accent", "faint", "peak", "rise", "fall"].map(
    (name) => {
      probe.style.color = `var(--${name})`;
      return [name, getComputedStyle(probe).color];
    },
  );
  probe.remove();
  return Object.fromEntries(colors);
}

function template({ card, line, text, muted }) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: muted };
  const axis = {
    gridcolor: line,
    zeroline: false,
    automargin: true,
    tickangle: 0,
    ticklabelstandoff: 8,
    title: { standoff: 12, font },
  };
  const layout = {
    font,
    paper_bgcolor: card,
    plot_bgcolor: card,
    margin: { l: 12, r: 12, t: 12, b: 12 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: {
      bgcolor: card,
      bordercolor: muted,
      align: "left",
      font: { ...font, color: text },
    },
    // On a touch screen, a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: axis,
    yaxis: axis,
  };
  return { layout };
}
