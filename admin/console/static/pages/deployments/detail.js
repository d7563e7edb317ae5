// One deployment, on two tabs.

import { path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { poll } from "../../lib/poll.js";
import { go, href } from "../../lib/router.js";
import { canWrite } from "../../lib/session.js";
import { table } from "../../lib/table.js";
import { badge, card, code, empty, facts, heading, muted, notice } from "../../lib/widgets.js";
import { opener, remove, slot, warnings } from "../manifests.js";
import { isPublished, otherKeys } from "./draft.js";
import { editSettings, upgrade } from "./forms.js";
import { members } from "./members.js";
import { read } from "./requests.js";

const states = { ready: ["Ready", "good"], pending: ["Pending", "neutral"], failing: ["Failing", "bad"] };

export const stateBadge = ({ state }) => badge(...states[state]);

/** @param {import("../../lib/router.js").Page} page */
export function showDeployment(page, name, tab) {
  let shown;
  const onSettings = tab === "settings";
  const [notices, showNotices] = slot();
  const [body, showBody] = slot();
  const writing = (label, write, options) => canWrite() && opener(page, label, () => write(page, name).then(refresh), options);
  async function destroy() {
    const consequence = "Its Ingresses, Services and other built objects are deleted from Kubernetes.";
    if (await remove(page, path`deployments/${name}`, shown ?? (await read(name)), consequence)) go(href("deployments"));
  }
  const edit = writing("Update Settings", editSettings, { kind: "primary" });
  fill(
    page.root,
    heading(name, { back: { href: href("deployments"), label: "Deployments" }, actions: [writing("Upgrade", upgrade), writing("Delete", destroy)] }),
    notices,
    h(
      "nav",
      { class: "tabs", "aria-label": "Deployment" },
      h("a", { href: href("deployments", name), "aria-label": `Overview of ${name}`, "aria-current": !onSettings && "page" }, "Overview"),
      h("a", { href: href("deployments", name, "settings"), "aria-current": onSettings && "page" }, "Settings"),
    ),
    body,
  );
  function draw(deployment) {
    shown = deployment;
    showNotices(deployment.status.problems?.map((text) => notice("bad", text)), warnings(deployment.status));
    showBody(onSettings ? [networking(deployment.status, edit), configuration(deployment)] : overview(deployment));
  }
  const refresh = poll(page, (signal) => read(name, signal), draw, 1500);
}

function overview({ spec, status }) {
  const services = status.deployedServices ?? [];
  const values = Object.entries(status.values ?? {});
  const columns = [
    { title: "Service", cell: (s) => [s.driverServiceName, s.name !== s.driverServiceName && muted(` as ${s.name}`)] },
    { title: "Scope", cell: (s) => s.scope },
    { title: "Port", cell: (s) => `${s.port} ${s.kind}` },
    { title: "Ingress", cell: (s) => s.ingressName },
    { title: "Hosts", cell: (s) => s.hosts.map((host) => h("div", {}, code(host))) },
  ];
  return [
    card(
      "Summary",
      facts([
        ["State", stateBadge(status)],
        ["Driver", spec.driver],
        ["Version", spec.version],
        ["Environment", spec.environment],
        ["Namespace", status.namespace],
        ["Id", code(status.id)],
      ]),
    ),
    card("Services", services.length ? table(columns, services) : empty("No services", "This version of the driver declares none.")),
    values.length > 0 && card("Values", table([{ title: "Key", cell: ([key]) => code(key) }, { title: "Value", cell: ([, value]) => text(value) }], values)),
  ];
}

const text = (value) => h("code", { class: "message" }, value);

const marked = (value, overridden) =>
  value ? h("div", { class: "row marked" }, code(value), overridden ? badge("Overridden", "info") : badge("Inherited")) : muted("None");

function networking(status, edit) {
  const external = status.deployedServices?.filter(({ scope }) => scope === "external") ?? [];
  const columns = [
    { title: "Service", cell: (s) => s.driverServiceName },
    { title: "Ingress class", cell: (s) => (isPublished(s) ? marked(s.ingressClass, s.ingressClassOverridden) : muted(`No Ingress for ${s.kind}`)) },
    { title: "Host", cell: (s) => isPublished(s) && marked(s.humanReadableFqdn, s.fqdnSuffixOverridden) },
    { title: "TLS hosts", cell: (s) => isPublished(s) && (s.tls ? "On" : muted("Off")) },
  ];
  return card(
    { title: "Networking", actions: edit },
    external.length ? table(columns, external) : empty("No external service", "Sluice builds no Ingress for an internal one."),
  );
}

function configuration({ spec: { config }, configJSON }) {
  const stored = members(configJSON);
  const keys = ["ingress_class", "fqdn_suffix", "service_names", ...otherKeys(config)].filter((key) => stored.has(key));
  const columns = [{ title: "Setting", cell: code }, { title: "Value", cell: (key) => h("div", { class: "clipped" }, text(readable(stored.get(key)))) }];
  return card(
    "Other settings",
    keys.length ? table(columns, keys) : h("p", { class: "muted" }, "All are inherited from the environment and the cluster."),
  );
}

/** Undoes the escapes that the API puts on markup, and leaves the numbers alone. */
const readable = (json) => json.replace(/\\(?:u00(26|3c|3e)|.)/g, (escape, hex) => (hex ? String.fromCharCode(parseInt(hex, 16)) : escape));
