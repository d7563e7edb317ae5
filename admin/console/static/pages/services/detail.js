// One TCP service, and one node.

import { get, path, request } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { when } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { go, href } from "../../lib/router.js";
import { canWrite } from "../../lib/session.js";
import { pagedTable } from "../../lib/table.js";
import { badge, card, code, empty, facts, heading, muted, notice, toast } from "../../lib/widgets.js";
import { opener, remove } from "../manifests.js";
import { editService, editTags } from "./forms.js";

const hub = "default-router";
const back = { href: href("services"), label: "TCP services" };

const serviceStates = { ready: ["Ready", "good"], pending: ["Pending", "neutral"], failed: ["Failed", "bad"] };
const nodeStates = { connected: ["Connected", "good"], disconnected: ["Disconnected", "bad"], expected: ["Expected", "neutral"], unknown: ["Unknown", "neutral"] };

export const serviceState = (status) => badge(...serviceStates[status.provisioningStatus]);
export const nodeState = (status) => badge(...nodeStates[status.state]);
export const serviceLink = (name) => h("a", { href: href("services", name) }, name);
export const nodeLink = (name) => (name === hub ? "The hub" : h("a", { href: href("services", "nodes", name) }, name));
export const tags = (list) => list?.length > 0 && h("div", { class: "tags" }, list.map((tag) => badge(tag)));

/** Follows one object. Draw returns the page's buttons and its body. */
function show(page, route, name, consequence, draw) {
  fill(page.root, heading(name, { back }));
  const writing = (label, write) => opener(page, label, () => write().then(refresh));
  function redraw(object) {
    const { actions, body } = draw(object, writing);
    const destroy = async () => (await remove(page, route, object, consequence)) && go(back.href);
    fill(page.root, heading(object.metadata.name, { back, actions: canWrite() && [actions, writing("Delete", destroy)] }), body);
  }
  const refresh = poll(page, (signal) => get(route, { signal }), redraw, 1500);
}

/** @param {import("../../lib/router.js").Page} page */
export function showService(page, name) {
  const listeners = pagedTable([{ title: "Router", cell: nodeLink }]);
  async function retry() {
    await request("POST", path`services/${name}/reconcile`);
    toast(`Provisioning ${name} again`);
  }
  show(page, path`services/${name}`, name, "Its bridge port closes everywhere, and its connections are reset.", (service, writing) => {
    const { metadata, spec, status } = service;
    listeners.show(status.listeners, empty("Nobody listens", "Give the service a tag that a node has."));
    return {
      actions: [status.provisioningStatus === "failed" && writing("Try again", retry), writing("Edit", () => editService(page, service))],
      body: [
        status.provisioningError && notice("bad", status.provisioningError),
        status.waitingFor && notice("info", `Pending: ${status.waitingFor}`),
        card(
          "Summary",
          facts([
            ["State", serviceState(status)],
            ["Bridge port", code(status.bridgePort)],
            status.serviceEndpoint && ["Endpoint", code(status.serviceEndpoint)],
            spec.k8sType && ["Kubernetes Service", `${spec.k8sType}, port ${spec.servicePort}`],
            ["As an upstream", code(`service://${metadata.name}`)],
            ["Tags", tags(metadata.tags) || muted("None")],
          ]),
        ),
        card(
          "Connector",
          facts([["Type", spec.type], ["Resource", code(status.resourceName)], ["Target port", code(spec.targetPort)], ["Dialled from", nodeLink(status.connector.site)]]),
        ),
        card("Listeners", listeners.element),
      ],
    };
  });
}

/** @param {import("../../lib/router.js").Page} page */
export function showNode(page, name) {
  const microservices = pagedTable([{ title: "Name", cell: (m) => m.name }, { title: "Id", cell: (m) => code(m.id) }]);
  const consequence = "Its connections are reset and its certificate is refused. It joins again only once its identity file is deleted.";
  show(page, path`nodes/${name}`, name, consequence, (node, writing) => {
    const { spec, status } = node;
    microservices.show(status.microservices ?? [], empty("No microservices", "A node reports the Compose services that its Docker engine runs."));
    return {
      actions: writing("Edit tags", () => editTags(page, node)),
      body: [
        status.problems?.map((text) => notice("warn", text)),
        card(
          "Summary",
          facts([
            ["State", nodeState(status)],
            status.since && ["Connected", when(status.since)],
            status.address && ["From", code(status.address)],
            status.replica && ["To the replica", status.replica],
            status.joined && ["Joined", when(status.joined)],
            status.version && ["Version", status.version],
            status.routerMode && ["Router", status.routerMode],
            status.upstreamRouters && ["Upstream routers", status.upstreamRouters.map((router) => h("div", {}, nodeLink(router)))],
            [spec.tags ? "Tags, set at the hub" : "Its own tags", tags(status.tags) || muted("None")],
            ["Id", code(status.id)],
          ]),
        ),
        card("Microservices", microservices.element),
      ],
    };
  });
}
