// A line chart of a series of rates.

import { fill, h, svg } from "../../lib/dom.js";

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {string} key The field of a point that it draws.
 * @property {import("../../lib/widgets.js").Tone} tone
 */

/**
 * The legend gives the window's values, or those under the pointer.
 * @param {{title: string, lines: Line[], format: (value: number) => string, needsRequests?: boolean}} options
 *   With needsRequests, a point without any has no value, as opposed to zero.
 */
export function chart({ title, lines, format, needsRequests }) {
  const moment = h("span", { class: "muted" });
  const legend = h("div", { class: "legend" });
  const scale = h("span", { class: "scale" });
  const span = h("span");
  const drawing = svg("g");
  const cursor = svg("line", { class: "cursor", y1: 0, y2: 100, visibility: "hidden" });
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true", onpointermove: point, onpointerleave: point },
    svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
    drawing,
    cursor,
  );
  const element = h(
    "section",
    { class: "card chart", "aria-label": title },
    h("header", {}, h("h2", {}, title), moment),
    legend,
    scale,
    plot,
    h("div", { class: "axis" }, span, "now"),
  );

  let series, pointed; // pointed is from 0 to 1, or undefined
  const valueOf = (rates, line) => (needsRequests && rates.requestsPerSecond === 0 ? null : rates[line.key]);

  function point(event) {
    const box = plot.getBoundingClientRect();
    pointed = event.type === "pointerleave" ? undefined : Math.min(1, Math.max(0, (event.clientX - box.x) / box.width));
    if (series) describe();
  }

  function describe() {
    const last = series.points.length - 1;
    const i = Math.round(pointed * last);
    const rates = series.points[i] ?? series.total;
    const isPoint = rates !== series.total;
    moment.textContent = isPoint ? new Date(Date.parse(series.start) + i * series.stepSeconds * 1000).toLocaleTimeString() : "";
    cursor.setAttribute("visibility", isPoint ? "visible" : "hidden");
    if (isPoint) cursor.setAttribute("transform", `translate(${(100 * i) / last})`);
    const text = (value) => (value === null ? "–" : format(value));
    fill(legend, lines.map((line) => h("div", { class: line.tone }, h("strong", {}, text(valueOf(rates, line))), h("span", {}, line.label))));
  }

  function show(next) {
    series = next;
    const values = lines.map((line) => series.points.map((rates) => valueOf(rates, line)));
    const top = roundUp(Math.max(...values.flat()) || 1);
    scale.textContent = format(top);
    span.textContent = `${Math.round((series.points.length * series.stepSeconds) / 60)} min ago`;
    // The first line matters most, so it is drawn last.
    fill(drawing, lines.map((line, i) => trace(values[i], top, line.tone, i === 0 && !needsRequests)).reverse());
    describe();
  }
  return { element, show };
}

/** Returns the next round number, so that the scale seldom changes. */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 1.5, 2, 3, 4, 6, 8, 10].find((step) => step * magnitude >= value * 0.999);
}

/** Leaves a gap for each null. A point between two gaps is a dot. */
function trace(values, top, tone, filled) {
  const at = (value, i) => `${((100 * i) / (values.length - 1)).toFixed(2)} ${(100 - (100 * value) / top).toFixed(2)}`;
  const d = values.map((value, i) => (value === null ? "" : (values[i - 1] ?? null) === null ? `M${at(value, i)}h0` : `L${at(value, i)}`)).join("");
  return svg("g", { class: tone }, filled && svg("path", { class: "area", d: `${d}V100H0Z` }), svg("path", { class: "line", d }));
}
