// Numbers and times, as people read them.

import { h } from "./dom.js";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const small = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const relative = new Intl.RelativeTimeFormat("en");

export const count = (n) => whole.format(n);

/** As in "1 host" and "2,000 hosts". */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Has at most three digits, as in "0.25" and "12.3K". */
export const amount = (n) => (n < 1 ? small : short).format(n);

export const rate = (perSecond) => `${amount(perSecond)}/s`;

export const millis = (ms) => (ms < 1000 ? `${amount(ms)} ms` : `${amount(ms / 1000)} s`);

const units = [["year", 365 * 86400], ["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

function fromNow(timestamp) {
  const seconds = (Date.parse(timestamp) - Date.now()) / 1000;
  const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= 2 * length) ?? [];
  return unit ? relative.format(Math.round(seconds / length), unit) : "just now";
}

/** As in "3 hours ago" and "in 20 days", with the exact time as its tooltip. */
export const when = (timestamp) => h("time", { datetime: timestamp, title: new Date(timestamp).toLocaleString() }, fromNow(timestamp));

/** Brings each {@link when} up to date, as a page redraws only when its data changes. */
export function updateTimes() {
  for (const time of document.querySelectorAll("time[datetime]")) {
    const text = fromNow(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}
