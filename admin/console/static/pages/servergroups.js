// Server groups by their clusters, one group with its pods, and the operations on them.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { button } from "../lib/form.js";
import { rate, when } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { href } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import { pageSize, pagedTable, pager, table } from "../lib/table.js";
import { badge, card, code, empty, facts, heading, muted } from "../lib/widgets.js";
import { search, slot, warnings } from "./manifests.js";
import { resize, rollBack, switchGroup } from "./servergroups/actions.js";
import { follow, operationState, titleOf } from "./servergroups/operation.js";

const scopeOf = ({ account, namespace }) => ({ account, namespace });
const podStates = { ready: ["Ready", "good"], "not-ready": ["Not ready", "warn"], terminating: ["Terminating", "neutral"], unknown: ["Unknown", "neutral"] };

const groupState = ({ enabled, superseded, failed }) => [
  enabled ? badge("Enabled", "good") : badge(superseded ? "Superseded" : "Disabled"),
  " ",
  failed && badge("Failed", "bad"),
];
const podCount = ({ spec, status }) => h("span", { class: status.ready < spec.replicas && "short" }, `${status.ready} of ${spec.replicas}`);
const images = ({ status }) => status.images.map((image) => h("div", {}, code(image)));
const detailOf = ({ error, steps }) => error ?? steps.find((step) => step.state === "running")?.text;
const rateOf = ({ status: { rates } }, key) => (rates ? rate(rates[key]) : muted("–"));

/** @param {import("../lib/router.js").Page} page */
export default function (page) {
  const [name] = page.params;
  const query = { account: page.query.get("account"), namespace: page.query.get("namespace") };
  const [notices, showNotices] = slot();
  const operations = operationList(page, (operation) => !name || operation.group === name, query, () => refresh());
  function acting(ask, label, subject, { account, namespace }, target) {
    const key = [ask.name, account, namespace, subject].join("/");
    async function onclick() {
      await operations.started(await ask(page, target));
      document.getElementsByName(key)[0]?.focus(); // the button has been drawn anew behind the dialogs
    }
    return canWrite() && button(label, { name: key, "aria-label": `${label} ${subject}`, onclick });
  }
  const view = name ? groupView(name, acting) : clusterView(page, acting);
  fill(page.root, view.top, notices, view.element, operations.element);

  const load = (signal) =>
    get("servergroups", { query, signal }).catch((error) => {
      if (error.code !== "NOT_SUPPORTED") throw error;
      return { off: true };
    });
  const refresh = poll(page, load, (list) => {
    showNotices(warnings(list));
    if (!list.off) return view.show(list.items);
    const example = 'kubernetes {}\naccount "default" {\n  namespaces = ["default"]\n}';
    fill(view.element, card("Clusters", empty("Rollouts are off", "To switch them on, give the configuration an account:", h("pre", {}, example))));
  });
}

/** Only a rollback of its cluster can give a superseded group pods. */
const groupActions = (acting, group) =>
  !group.status.superseded && [
    acting(switchGroup, group.status.enabled ? "Disable" : "Enable", group.metadata.name, group.spec, group),
    acting(resize, "Resize", group.metadata.name, group.spec, group),
  ];

function clusterView(page, acting) {
  let groups;
  let offset = 0;
  const [element, showClusters] = slot();
  const { box, matches } = search(page, "Search clusters", () => draw(0));
  const columns = [
    { title: "Group", cell: ({ metadata, spec }) => h("a", { href: href("servergroups", metadata.name, scopeOf(spec)) }, metadata.name) },
    { title: "State", cell: ({ status }) => groupState(status) },
    { title: "Image", cell: images },
    { title: "Ready", cell: podCount, numeric: true },
    { title: "Requests", cell: (group) => rateOf(group, "requestsPerSecond"), numeric: true },
    { title: "Errors", cell: (group) => rateOf(group, "errorsPerSecond"), numeric: true },
    canWrite() && { title: "Actions", cell: (group) => h("div", { class: "actions" }, groupActions(acting, group)), numeric: true },
  ];
  function cluster(members) {
    const { spec, status } = members[0];
    const where = muted(`Account ${spec.account}, namespace ${spec.namespace}`);
    return card(
      { title: status.cluster, actions: [where, members.length > 1 && acting(rollBack, "Roll back", status.cluster, spec, members)] },
      h("div", { class: "groups" }, table(columns, members)),
    );
  }
  function draw(from) {
    if (!groups) return;
    const clusters = Map.groupBy(groups, ({ spec, status }) => `${spec.account}/${spec.namespace}/${status.cluster}`);
    const found = [...clusters.values()].filter((members) => members.some(({ metadata, spec, status }) => matches(metadata.name, spec.namespace, status.images)));
    offset = from < found.length ? from : 0;
    const nothing = groups.length
      ? empty("No cluster matches", "Search by name, namespace or image.")
      : empty("No server groups yet", "Deploy the first with ", code("sluice rollout deploy -f FILE"), ".");
    showClusters(found.slice(offset, offset + pageSize).map((members) => cluster(members.toReversed())), pager(offset, found.length, draw), !found.length && card("Clusters", nothing));
  }
  return {
    top: [heading("Server groups", { lead: "The versions of each application, and which of them get traffic." }), box],
    element,
    show(items) {
      groups = items;
      draw(offset);
    },
  };
}

function groupView(name, acting) {
  const [element, showGroup] = slot();
  const pods = pagedTable([
    { title: "Pod", cell: (pod) => pod.name },
    { title: "State", cell: (pod) => [badge(...podStates[pod.state]), pod.reason && muted(` ${pod.reason}`)] },
    { title: "Address", cell: (pod) => pod.address && code(pod.address) },
    { title: "Node", cell: (pod) => pod.node },
  ]);
  function show(groups) {
    const group = groups.find(({ metadata }) => metadata.name === name);
    if (!group) return showGroup(card("Summary", empty("There is no such group", "It may have been destroyed.")));
    const { spec, status } = group;
    pods.show(status.instances, empty("No pods", spec.replicas ? "Kubernetes has not made them yet." : "The group has the size 0."));
    showGroup(
      card(
        { title: "Summary", actions: groupActions(acting, group) },
        facts([
          ["State", groupState(status)],
          ["Ready", podCount(group)],
          ["Requests", rateOf(group, "requestsPerSecond")],
          ["Errors", rateOf(group, "errorsPerSecond")],
          ["Created", when(status.created)],
          ["Account", spec.account],
          ["Namespace", spec.namespace],
          ["Strategy", spec.strategy ?? "none"],
          ["Load balancers", spec.loadBalancers?.join(", ") || muted("None")],
          ["Image", images(group)],
        ]),
      ),
      card("Pods", pods.element),
    );
  }
  return { top: heading(name, { back: { href: href("servergroups"), label: "Server groups" } }), element, show };
}

/** Lists the operations that are wanted, and calls changed when one has come further. */
function operationList(page, isWanted, query, changed) {
  // By its title alone, this would have the name of the button that starts such an operation.
  const opening = (o) => h("button", { type: "button", class: "link", name: o.id, "aria-label": `${titleOf(o)}: operation ${o.id}`, onclick: () => follow(page, o) }, titleOf(o));
  const columns = [
    { title: "Operation", cell: opening },
    { title: "Namespace", cell: (o) => o.namespace },
    { title: "Started", cell: (o) => when(o.created) },
    { title: "State", cell: operationState },
    { title: "Detail", cell: (o) => detailOf(o) && muted(detailOf(o)) },
  ];
  const list = pagedTable(columns, 10);
  const element = card("Operations", list.element);
  element.hidden = true;
  let last;
  function draw({ items }) {
    const wanted = items.filter(isWanted).reverse();
    element.hidden = wanted.length === 0;
    list.show(wanted);
    const states = wanted.map((o) => o.state).join();
    if (last !== undefined && last !== states) changed();
    last = states;
  }
  const refresh = poll(page, (signal) => get("operations", { query, signal }), draw, 2000);
  async function started(operation) {
    if (!operation) return;
    await follow(page, operation);
    refresh();
  }
  return { element, started };
}
