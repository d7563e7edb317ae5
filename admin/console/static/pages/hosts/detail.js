// One host: its traffic, and its way to the upstreams.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { linkButton } from "../../lib/form.js";
import { count } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { href } from "../../lib/router.js";
import { canWrite } from "../../lib/session.js";
import { card, empty, facts, heading, muted, notice } from "../../lib/widgets.js";
import { trafficCharts } from "../traffic/charts.js";
import { explainCard } from "./explain.js";
import { flow } from "./flow.js";
import { healthBadge } from "./health.js";

const maxLocations = 200;

/** An origin of the store is "stored host NAME", perhaps with ":LINE". An IPv6 address ends like that too. */
const storedName = (origin, served) => (served.includes(":") ? served : origin.replace(/^stored host |:\d+$/g, ""));

export function showHost(page, name) {
  const actions = h("div", { class: "row" });
  const summary = h("div", { class: "page" });
  const traffic = h("div", { class: "page" });
  const routing = h("div", { class: "page" });
  fill(page.root, heading(name, { back: { href: href("hosts"), label: "Hosts" }, actions }), summary, traffic, routing);
  let charts;

  async function load(signal) {
    const [hosts, status] = await Promise.all([get("hosts", { query: { name }, signal }), get("status", { signal })]);
    const names = hosts.items.flatMap((host) => [host.name, ...(host.aliases ?? [])]);
    return { hosts: hosts.items, conflicts: status.conflicts.filter((conflict) => names.includes(conflict.name)) };
  }

  // Several hosts can have one name, if they listen apart.
  function draw({ hosts, conflicts }) {
    const [host] = hosts;
    if (!host) {
      fill(summary, h("div", { class: "card" }, empty("This host is not served", "It may have been removed, or skipped: the ", h("a", { href: href("") }, "overview"), " lists what was skipped.")));
      for (const part of [actions, traffic, routing]) fill(part);
      return;
    }
    if (!charts) page.root.append(explainCard(page, exampleURL(host)));
    charts ??= trafficCharts(page, host.name);
    if (!traffic.firstChild) fill(traffic, charts.element);
    const stored = [...hosts, ...conflicts.map((conflict) => conflict.loser)].find((claim) => claim.source === "store");
    fill(actions, charts.control, stored && canWrite() && linkButton("Edit", href("hosts", storedName(stored.origin, host.name), "edit"), "primary"));
    fill(summary, conflicts.map(conflictNotice), hosts.map(about));
    fill(routing, hosts.map((one) => routingCard(one, hosts.length > 1 && one.listen ? `Routing on ${one.listen.join(", ")}` : "Routing")));
  }
  poll(page, load, draw);
}

const conflictNotice = ({ name, winner, loser }) => notice("warn", `${name} is also claimed by ${loser.origin}, which loses to ${winner.origin}.`);

function routingCard(host, title) {
  const hidden = host.locations.length - maxLocations;
  return card(title, flow(host, host.locations.slice(0, maxLocations)), hidden > 0 && muted(`And ${count(hidden)} more locations. Explain a URL to see its own.`));
}

function about(host) {
  const tls = ["none", "passthrough"].includes(host.tls) ? host.tls : h("a", { href: href("certificates", { search: host.name }) }, host.tls);
  return h(
    "div",
    { class: "card stack" },
    host.fault && notice("bad", host.fault),
    facts([
      ["Health", healthBadge(host)],
      ["From", host.origin || host.source],
      ["Protocol", host.tcp ? "TCP" : "HTTP"],
      ["TLS", tls],
      host.aliases && ["Aliases", host.aliases.join(", ")],
      host.listen && ["Listens on", host.listen.join(", ")],
    ]),
  );
}

const exampleURL = ({ name, tls }) => (name.includes("*") || name.includes(":") ? "" : `${tls === "none" ? "http" : "https"}://${name}/`);
