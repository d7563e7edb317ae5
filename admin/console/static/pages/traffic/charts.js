// The live charts of requests, errors and latency.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { millis, rate } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { notice } from "../../lib/widgets.js";
import { chart } from "./chart.js";

const windows = { "1m": "Last minute", "5m": "Last 5 minutes" };
let chosen = "1m"; // it holds from page to page

/** Returns the reason as {off} if the metrics are off, which is a choice and no failure. */
export function getStats(route, options) {
  return get(route, options).catch((error) => {
    if (error.code !== "BAD_REQUEST") throw error;
    return { off: error.message };
  });
}

/** Returns the charts of one host or of all, and the control that chooses their window. */
export function trafficCharts(page, host) {
  const charts = [
    chart({ title: "Requests", format: rate, lines: [{ label: "all", key: "requestsPerSecond", tone: "info" }] }),
    chart({
      title: "Errors",
      format: rate,
      lines: [
        { label: "5xx", key: "serverErrorsPerSecond", tone: "bad" },
        { label: "4xx", key: "clientErrorsPerSecond", tone: "warn" },
      ],
    }),
    chart({
      title: "Latency",
      format: millis,
      needsRequests: true,
      lines: [
        { label: "p50", key: "p50Millis", tone: "info" },
        { label: "p90", key: "p90Millis", tone: "neutral" },
        { label: "p99", key: "p99Millis", tone: "warn" },
      ],
    }),
  ];
  const grid = h("div", { class: "charts" }, charts.map((c) => c.element));
  const element = h("div", {}, grid);

  function draw(series) {
    if (series.off) return fill(element, notice("neutral", `There are no charts: ${series.off}.`));
    if (!grid.parentNode) fill(element, grid);
    for (const c of charts) c.show(series);
  }
  const refresh = poll(page, (signal) => getStats("stats/series", { query: { window: chosen, host }, signal }), draw, 1000);

  function onchange() {
    chosen = control.value;
    refresh();
  }
  const options = Object.entries(windows).map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  const control = h("select", { class: "compact", "aria-label": "Window of the charts", onchange }, options);
  return { element, control };
}
