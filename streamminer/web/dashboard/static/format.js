// Numbers and times as people read them. Times are in the browser's zone.

const LOCALE = "en-US";
const HOUR_MS = 3_600_000;
const UNITS_MS = {
  year: 8_766 * HOUR_MS,
  day: 24 * HOUR_MS,
  hour: HOUR_MS,
  minute: 60_000,
  second: 1_000,
};
export const PERIOD_MS = { week: 168 * HOUR_MS, ...UNITS_MS };

const numbers = (options) => new Intl.NumberFormat(LOCALE, options).format;
const dates = (options) => {
  const { format } = new Intl.DateTimeFormat(LOCALE, options);
  return (time) => format(new Date(time));
};

export const whole = numbers({ maximumFractionDigits: 0 });
export const decimal = numbers({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const rough = numbers({
  maximumSignificantDigits: 2,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
const twoDigits = numbers({ minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
export const date = dates({ dateStyle: "medium" });
export const dateTime = dates({ dateStyle: "medium", timeStyle: "short" });

/** Two significant digits, but never 100% for less than all. */
export function percent(share) {
  if (share > 0.99) return `${Math.floor(1_000 * share) / 10}%`;
  return share ? `${twoDigits(100 * share)}%` : "0%";
}

export function plural(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(ms) {
  const [unit, size] = Object.entries(UNITS_MS).find(([, size]) => ms >= 2 * size) ?? [
    "second",
    1_000,
  ];
  return plural(Math.round(Math.max(0, ms) / size), unit);
}

export function ago(time) {
  return `${duration(Date.now() - new Date(time))} ago`;
}

/** Name a period. A day goes by its noon, which has the same date in the zones around it. */
export function periodName(period, end) {
  const start = new Date(end) - PERIOD_MS[period];
  const day = date(start + 12 * HOUR_MS);
  return { hour: `hour from ${dateTime(start)}`, day, week: `week of ${day}` }[period];
}

export const allOf = (names) => new Intl.ListFormat(LOCALE).format(names);
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const clipped = (text, most) =>
  text.length > most ? `${text.slice(0, most - 1).trimEnd()}…` : text;
