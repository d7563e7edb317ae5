// The lists of TCP services and of nodes.

import { get } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { plural, when } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { canWrite } from "../lib/session.js";
import { pagedTable } from "../lib/table.js";
import { badge, card, code, empty, heading, muted } from "../lib/widgets.js";
import { opener, search, slot, warnings } from "./manifests.js";
import { nodeLink, nodeState, serviceLink, serviceState, showNode, showService, tags } from "./services/detail.js";
import { editService } from "./services/forms.js";

const serviceColumns = [
  { title: "Name", cell: ({ metadata }) => serviceLink(metadata.name) },
  { title: "Leads to", cell: ({ spec, status }) => [code(`${status.resourceName}:${spec.targetPort}`), muted(` ${spec.type}`)] },
  { title: "Bridge port", cell: ({ status }) => code(status.bridgePort) },
  { title: "Tags", cell: ({ metadata }) => tags(metadata.tags) },
  { title: "State", cell: ({ status }) => serviceState(status) },
];

const nodeColumns = [
  { title: "Name", cell: ({ metadata }) => nodeLink(metadata.name) },
  { title: "Router", cell: ({ status }) => status.routerMode },
  { title: "Tags", cell: ({ status }) => tags(status.tags) },
  { title: "Connected", cell: ({ status }) => status.since && when(status.since) },
  { title: "State", cell: ({ status }) => [nodeState(status), " ", status.problems && badge(plural(status.problems.length, "problem"), "warn")] },
];

const noServices = () => empty("No services yet", "A service makes one TCP port reachable from other machines. It takes a Sluice with a ", code("hub"), " block.");
const noNodes = () => empty("No nodes yet", "A machine joins with a ", code("node"), " block that has the hub's address and its join token.");
const noMatch = (noun) => empty(`No ${noun} matches`, "Search by name, tag or state.");

/** @param {import("../lib/router.js").Page} page */
export default function (page) {
  // A service may be named "nodes", so only the second segment tells.
  if (page.params.length > 1) return showNode(page, page.params[1]);
  if (page.params.length > 0) return showService(page, page.params[0]);

  let services, nodes;
  const [serviceList, nodeList] = [pagedTable(serviceColumns), pagedTable(nodeColumns)];
  const [notices, showNotices] = slot();
  const { box, matches } = search(page, "Search services and nodes", draw);
  function draw() {
    if (!services) return;
    showNotices(warnings({ warnings: [...new Set([services, nodes].flatMap((list) => list.warnings ?? []))] }));
    serviceList.show(
      services.items.filter(({ metadata, status }) => matches(metadata.name, metadata.tags, status.resourceName, `${status.bridgePort}`, status.provisioningStatus)),
      services.items.length ? noMatch("service") : noServices(),
    );
    nodeList.show(
      nodes.items.filter(({ metadata, status }) => matches(metadata.name, status.tags, status.state)),
      nodes.items.length ? noMatch("node") : noNodes(),
    );
  }
  fill(
    page.root,
    heading("TCP services", {
      lead: "Ports that are carried between the hub and its nodes.",
      actions: canWrite() && opener(page, "New service", () => editService(page).then(refresh), { kind: "primary" }),
    }),
    notices,
    box,
    card("Services", serviceList.element),
    card("Nodes", nodeList.element),
  );
  const refresh = poll(page, (signal) => Promise.all([get("services", { signal }), get("nodes", { signal })]), (lists) => {
    [services, nodes] = lists;
    draw();
  });
}
