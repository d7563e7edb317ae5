// All hosts. The server searches and pages them, so their number does not matter here.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { field, linkButton, searchBox } from "../../lib/form.js";
import { millis, plural, rate } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { href, remember } from "../../lib/router.js";
import { canWrite } from "../../lib/session.js";
import { pageSize, pager, table } from "../../lib/table.js";
import { card, code, empty, heading, muted } from "../../lib/widgets.js";
import { getStats } from "../traffic/charts.js";
import { explainCard } from "./explain.js";
import { healthBadge } from "./health.js";

const typingPause = 150;

export function showList(page) {
  const query = { search: page.query.get("search"), unhealthy: page.query.has("unhealthy"), offset: Math.max(0, parseInt(page.query.get("offset")) || 0) };
  const results = h("div");
  const tally = h("span", { class: "muted", role: "status" });
  let timer;

  function change(part, delay = 0) {
    Object.assign(query, { offset: 0 }, part);
    clearTimeout(timer);
    timer = setTimeout(() => {
      remember(query);
      refresh();
    }, delay);
  }
  page.signal.addEventListener("abort", () => clearTimeout(timer));

  async function load(signal) {
    const asked = { ...query };
    const [hosts, stats] = await Promise.all([get("hosts", { query: { ...asked, limit: pageSize }, signal }), getStats("stats", { signal })]);
    const busy = stats.hosts ?? [];
    return { asked, total: hosts.total, rows: hosts.items.map((host) => ({ ...host, rates: busy.find((rates) => rates.host === host.name) })) };
  }

  function draw({ asked, total, rows }) {
    tally.textContent = plural(total, "host");
    if (rows.length) fill(results, table(columns, rows), pager(asked.offset, total, (offset) => change({ offset })));
    else if (total) change({}); // the page has gone, with its hosts
    else fill(results, nothingFor(asked));
  }

  const refresh = poll(page, load, draw);
  const unhealthy = field({ label: "Only unhealthy", type: "checkbox", checked: query.unhealthy, onchange: (event) => change({ unhealthy: event.target.checked }) });
  fill(
    page.root,
    heading("Hosts", { actions: canWrite() && linkButton("New host", href("hosts", { new: true }), "primary") }),
    explainCard(page),
    card({ title: "Served hosts", actions: tally }, h("div", { class: "row filters" }, searchBox(page, "Search hosts", (search) => change({ search }, typingPause)), unhealthy.element), results),
  );
}

const ofRates = (title, text) => ({ title, numeric: true, cell: ({ rates }) => (rates ? text(rates) : muted("–")) });

const columns = [
  {
    title: "Host",
    cell: ({ name, aliases }) => [h("a", { href: href("hosts", name) }, name), aliases && muted(` +${aliases.length}`)],
  },
  { title: "From", cell: (host) => (host.source === "store" ? "store" : host.origin || host.source) },
  { title: "TLS", cell: (host) => (host.tls === "none" ? muted("none") : host.tls) },
  { title: "Health", cell: healthBadge },
  ofRates("Requests", (rates) => rate(rates.requestsPerSecond)),
  ofRates("5xx", (rates) => rate(rates.serverErrorsPerSecond)),
  ofRates("p99", (rates) => millis(rates.p99Millis)),
];

function nothingFor({ search, unhealthy }) {
  if (search) return empty("No host matches", "A search looks at names, sources, origins, paths and the addresses of upstreams.");
  if (unhealthy) return empty("Every host is healthy");
  return empty("No hosts yet", "Hosts come from the configuration file, from Ingresses, from Docker's labels, and from the store: add one with ", canWrite() && "New host or ", code("sluice apply"), ".");
}
