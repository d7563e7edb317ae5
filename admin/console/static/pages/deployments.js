// The list of managed deployments.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { poll } from "../lib/poll.js";
import { href } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import { pagedTable } from "../lib/table.js";
import { card, code, empty, heading } from "../lib/widgets.js";
import { showDeployment, stateBadge } from "./deployments/detail.js";
import { deploy } from "./deployments/forms.js";
import { opener, search, slot, warnings } from "./manifests.js";

const columns = [
  { title: "Name", cell: ({ metadata }) => h("a", { href: href("deployments", metadata.name) }, metadata.name) },
  { title: "Driver", cell: ({ spec }) => `${spec.driver} ${spec.version}` },
  { title: "Environment", cell: ({ spec }) => spec.environment },
  { title: "Overrides", cell: ({ status }) => status.serviceIngressOverrides?.map(({ name }) => name).join(", ") },
  { title: "State", cell: ({ status }) => stateBadge(status) },
];

const noneYet = () =>
  empty(
    "No deployments yet",
    "Sluice builds an Ingress for each external service of a deployment. Store a Cluster, an Environment and a Driver with ",
    code("sluice apply -f FILE"),
    ", and deploy the driver here or by a manifest.",
  );

/** @param {import("../lib/router.js").Page} page */
export default function (page) {
  if (page.params.length > 0) return showDeployment(page, ...page.params);

  let deployments;
  const list = pagedTable(columns);
  const [notices, showNotices] = slot();
  const { box, matches } = search(page, "Search deployments", draw);
  function draw() {
    if (!deployments) return;
    const hosts = ({ deployedServices }) => deployedServices?.flatMap((service) => service.hosts);
    const found = deployments.items.filter(({ metadata, spec, status }) => matches(metadata.name, spec.driver, spec.environment, status.state, hosts(status)));
    showNotices(warnings(deployments));
    list.show(found, deployments.items.length ? empty("No deployment matches", "Search by name, driver, environment, state or host.") : noneYet());
  }
  fill(
    page.root,
    heading("Deployments", {
      lead: "Applications whose Ingresses Sluice builds.",
      actions: canWrite() && opener(page, "Deploy", () => deploy(page), { kind: "primary" }),
    }),
    notices,
    card("All deployments", box, list.element),
  );
  poll(page, (signal) => get("deployments", { signal }), (data) => {
    deployments = data;
    draw();
  });
}
