// Draws the way of a request through a host: source → location → blocks → upstreams.

import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { badge, code, muted, notice } from "../../lib/widgets.js";

const maxUpstreams = 12;

export function flow(host, locations) {
  const titles = ["Source", "Location", "Blocks", host.source === "kubernetes" ? "Pods" : "Upstreams"];
  const step = (i, ...children) => h("div", { class: "step", role: "group", "aria-label": titles[i] }, children);
  const lane = (location) =>
    h(
      "li",
      {},
      step(0, h("strong", {}, host.source), muted(location.origin || host.origin)),
      step(1, code(location.name), location.allowHTTP && muted("also over plain HTTP"), location.unlogged && muted("not logged")),
      step(2, blocks(location.blocks)),
      step(3, destinations(location)),
    );
  return h(
    "div",
    { class: "flow" },
    h("div", { class: "titles", "aria-hidden": "true" }, titles.map((title) => h("span", {}, title))),
    h("ol", {}, locations.map(lane)),
  );
}

function blocks(all) {
  const item = (block) => h("li", {}, badge(block.name, "info"), block.inherited && muted(" of the host"));
  return all.length ? h("ol", {}, all.map(item)) : muted("none");
}

function destinations({ fault, backends, errorPages }) {
  if (fault) return notice("bad", fault);
  const weights = backends.filter((b) => !b.backup).reduce((sum, b) => sum + b.weight, 0);
  const share = (b) => (b.backup ? "backup" : `${Math.round((100 * b.weight) / (weights || 1))}%${b.steered ? ", and by rule" : ""}`);
  return [
    backends.length ? backends.map((b) => backend(b, backends.length > 1 && `${b.group || b.id} · ${share(b)}`)) : muted("Sluice answers itself"),
    errorPages && backend(errorPages.backend, `pages for ${errorPages.statuses.join(", ")}`),
  ];
}

function backend({ upstreams }, title) {
  const downFirst = upstreams.toSorted((a, b) => a.healthy - b.healthy);
  const hidden = downFirst.slice(maxUpstreams);
  const item = ({ address, healthy, inFlight }) =>
    h("li", {}, badge(healthy ? "up" : "down", healthy ? "good" : "bad"), code(address), inFlight > 0 && muted(`${count(inFlight)} in flight`));
  return h(
    "div",
    { class: "backend" },
    title && h("strong", {}, title),
    upstreams.length ? h("ul", {}, downFirst.slice(0, maxUpstreams).map(item)) : badge("none is ready", "bad"),
    hidden.length > 0 && muted(`and ${count(hidden.length)} more, ${count(hidden.filter((u) => u.healthy).length)} of them up`),
  );
}
