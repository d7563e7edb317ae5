// The dialogs that write a TCP service, and a node's tags.

import { confirm } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { field } from "../../lib/form.js";
import { toast } from "../../lib/widgets.js";
import { explainOvertaken, numberOf, putManifest, warnings } from "../manifests.js";

const resources = {
  microservice: "A Compose project and service on a node, as in orders/checkout.",
  agent: "A node's name. Its loopback is dialled.",
  k8s: "A name or an address in the hub's cluster.",
  external: "A name or an address that the hub can reach.",
};

const tagsField = (list, hint) => field({ label: "Tags", type: "textarea", rows: 3, value: list?.join("\n"), hint: `One on each line. ${hint}` });
const linesOf = ({ input }) => input.value.split("\n").map((line) => line.trim()).filter(Boolean);

/**
 * Stores a manifest, which is a new one unless it has a resourceVersion. Its warnings stay above the page.
 * @param {import("../../lib/router.js").Page} page
 * @param {object} manifest
 * @param {Record<string, ReturnType<typeof field>>} fields by the API's names for them
 * @returns {Promise<boolean>} false if one of them shows why it was refused
 */
async function save(page, manifest, fields) {
  const { name, resourceVersion } = manifest.metadata;
  for (const other of Object.values(fields)) other.setError();
  try {
    const outcome = await putManifest(manifest, { create: !resourceVersion });
    toast(`Saved ${name}`);
    page.alerts.querySelector(".saved")?.remove();
    if (outcome.warnings.length > 0) page.alerts.append(h("div", { class: "saved stack" }, warnings(outcome)));
    return true;
  } catch (error) {
    const refused = fields[error.details.field] ?? explainOvertaken(error);
    refused.setError(error.details.reason);
    refused.element.closest("details")?.setAttribute("open", "");
    refused.input.focus();
    return false;
  }
}

/** Without a service, it makes one. */
export function editService(page, service) {
  const { metadata = {}, spec = {}, status = {} } = service ?? {};
  const fixed = service !== undefined;
  const name = field({ label: "Name", value: metadata.name, disabled: fixed });
  const type = field({ label: "Type", choices: Object.keys(resources), value: spec.type, disabled: fixed, onchange: explainResource });
  const resource = field({ label: "Resource", value: status.resourceName });
  const targetPort = field({ label: "Target port", type: "number", value: spec.targetPort });
  const tags = tagsField(metadata.tags, "A node that shares one listens for the service.");
  const bridge = field({ label: "Default bridge", value: spec.defaultBridge, placeholder: "default-router", disabled: fixed });
  const k8sType = field({ label: "Kubernetes Service", choices: [{ value: "", label: "None" }, "ClusterIP", "NodePort", "LoadBalancer"], value: spec.k8sType });
  const servicePort = field({ label: "Service port", type: "number", value: spec.k8sType && spec.servicePort });
  function explainResource() {
    resource.element.querySelector(".hint").textContent = resources[type.input.value];
  }
  explainResource();

  const written = () => ({
    kind: "Service",
    metadata: { ...metadata, name: name.input.value, tags: linesOf(tags) },
    spec: {
      ...spec,
      type: type.input.value,
      // The stored id stands for one node's resource, where its name may fit several.
      resource: resource.input.value === status.resourceName ? spec.resource : resource.input.value,
      targetPort: numberOf(targetPort),
      defaultBridge: bridge.input.value,
      k8sType: k8sType.input.value,
      servicePort: numberOf(servicePort),
    },
  });
  const fields = {
    "metadata.name": name,
    "metadata.tags": tags,
    "spec.type": type,
    "spec.resource": resource,
    "spec.targetPort": targetPort,
    "spec.defaultBridge": bridge,
    "spec.k8sType": k8sType,
    "spec.servicePort": servicePort,
  };
  const pair = (...both) => h("div", { class: "fields" }, both.map(({ element }) => element));
  return confirm(
    page,
    { title: fixed ? `Edit ${metadata.name}` : "New service", action: "Save", run: () => save(page, written(), fields) },
    pair(name, type),
    resource.element,
    targetPort.element,
    tags.element,
    h("details", { open: Boolean(spec.k8sType) }, h("summary", {}, "Kubernetes and bridge"), h("div", { class: "stack folded" }, pair(k8sType, servicePort), bridge.element)),
    h("p", { class: "muted" }, fixed ? "Connections are reset if it then leads elsewhere." : "Its bridge port will have no authentication of its own."),
  );
}

export function editTags(page, { metadata, spec, status }) {
  const tags = tagsField(status.tags, "The node listens for each service that shares one, or with “all” for every service.");
  const atHub = field({ label: "Set the tags here, in place of the node's own", type: "checkbox", checked: true, onchange: () => (tags.input.disabled = !atHub.input.checked) });
  const run = () => save(page, { kind: "Node", metadata, spec: { ...spec, tags: atHub.input.checked ? linesOf(tags) : null } }, { "spec.tags": tags });
  return confirm(page, { title: `Tags of ${metadata.name}`, action: "Save", run }, tags.element, atHub.element);
}
