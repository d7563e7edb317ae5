// The first page: traffic, what needs attention, sources and replicas.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, when } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { pagedTable, table } from "../lib/table.js";
import { badge, card, empty, heading, muted } from "../lib/widgets.js";
import { concerns } from "./overview/attention.js";
import { trafficCharts } from "./traffic/charts.js";

const concernsShown = 8;
const unhealthyShown = 20;

const concernColumns = [
  { title: "What", cell: (concern) => badge(concern.kind, concern.tone) },
  { title: "Where", cell: (concern) => concern.subject },
  { title: "Why", cell: (concern) => concern.reason },
];

const sourceColumns = [
  { title: "Source", cell: (source) => source.name },
  { title: "State", cell: (source) => (source.degraded ? badge("Degraded", "warn") : source.synced ? badge("Synced", "good") : badge("Waiting")) },
  { title: "Hosts", numeric: true, cell: (source) => count(source.hosts) },
  { title: "Problems", numeric: true, cell: (source) => count(source.problems.length) },
];

const replicaColumns = [
  { title: "Replica", cell: (replica) => [replica.id, replica.self && muted(" (this one)")] },
  { title: "State", cell: (replica) => (replica.error ? badge("Silent", "bad") : replica.ready ? badge("Ready", "good") : badge("Not ready", "warn")) },
  { title: "Version", cell: (replica) => replica.version },
  { title: "Started", cell: (replica) => when(replica.started) },
  { title: "Revision", numeric: true, cell: (replica) => count(replica.revision) },
];

/** @param {import("../lib/router.js").Page} page */
export default function (page) {
  const charts = trafficCharts(page);
  const attention = pagedTable(concernColumns, concernsShown);
  const [sources, replicas] = [h("div"), h("div")];
  fill(
    page.root,
    heading("Overview", { lead: "The charts show the traffic of this replica.", actions: charts.control }),
    charts.element,
    card("Needs attention", attention.element),
    h("div", { class: "columns unequal" }, card("Sources", sources), card("Replicas", replicas)),
  );

  const known = {};
  function learn(part) {
    const { status, unhealthy, certificates } = Object.assign(known, part);
    // Until all have answered, it cannot be said that nothing is wrong.
    if (status && unhealthy) {
      const allWell = certificates && empty("Nothing needs attention", "Skipped Ingresses, conflicts, unhealthy upstreams and failing certificates would be listed here.");
      attention.show(concerns({ status, unhealthy, certificates: certificates ?? [] }), allWell);
    }
  }

  function drawStatus(status) {
    fill(sources, table(sourceColumns, status.sources));
    fill(replicas, table(replicaColumns, status.replicas));
    learn({ status });
  }
  poll(page, (signal) => get("status", { signal }), drawStatus);
  poll(page, (signal) => get("hosts", { query: { unhealthy: true, limit: unhealthyShown }, signal }), (unhealthy) => learn({ unhealthy }));
  poll(page, (signal) => get("certificates", { signal }), ({ items }) => learn({ certificates: items }), 30_000);
}
