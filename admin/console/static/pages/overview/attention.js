// Works out what an operator should look at.

import { h } from "../../lib/dom.js";
import { count, when } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { stateOf } from "../certificates/state.js";
import { healthOf } from "../hosts/health.js";

/** @typedef {{tone: "bad" | "warn", kind: string, subject: any, reason: any}} Concern */

const link = (text, ...address) => h("a", { href: href(...address) }, text);

/** @returns {Concern[]} the gravest first */
export function concerns({ status, unhealthy, certificates }) {
  const all = [...ofProcess(status), ...ofHosts(unhealthy), ...ofCertificates(certificates), ...ofRoutes(status)];
  return all.sort((a, b) => (b.tone === "bad") - (a.tone === "bad"));
}

function* ofProcess({ ready, store, sources, replicas, warnings = [] }) {
  if (!ready) yield { tone: "bad", kind: "Not ready", subject: "This replica", reason: "It is starting or stopping." };
  if (store.error) yield { tone: "bad", kind: "Store", subject: store.url, reason: store.error };
  for (const { name, synced, degraded } of sources) {
    if (degraded) yield { tone: "warn", kind: "Source", subject: name, reason: "It is degraded, so its routes may be out of date." };
    else if (!synced) yield { tone: "warn", kind: "Source", subject: name, reason: "It has not sent its routes yet." };
  }
  for (const { id, error } of replicas) {
    if (error) yield { tone: "warn", kind: "Replica", subject: id, reason: error };
  }
  for (const reason of warnings) yield { tone: "warn", kind: "Warning", subject: "This replica", reason };
}

function* ofRoutes({ sources, conflicts }) {
  for (const { origin, message } of sources.flatMap((source) => source.problems)) {
    yield { tone: "warn", kind: "Problem", subject: origin, reason: message };
  }
  for (const { name, winner, loser } of conflicts) {
    yield { tone: "warn", kind: "Conflict", subject: link(name, "hosts", name), reason: `Served from ${winner.origin}, and not from ${loser.origin}.` };
  }
}

function* ofHosts({ items, total }) {
  for (const host of items) {
    const { tone, reason } = healthOf(host);
    yield { tone, kind: "Unhealthy", subject: link(host.name, "hosts", host.name), reason };
  }
  if (total > items.length) {
    yield { tone: "bad", kind: "Unhealthy", subject: link(`${count(total - items.length)} more hosts`, "hosts", { unhealthy: true }), reason: "The page of hosts lists them all." };
  }
}

function* ofCertificates(certificates) {
  for (const c of certificates) {
    const { tone, label } = stateOf(c);
    if (tone !== "bad" && tone !== "warn") continue;
    const reason = c.error ?? [label === "Expired" ? "It expired " : "It expires ", when(c.notAfter), "."];
    const subject = h("a", { href: href("certificates", { search: c.name }), "aria-label": `${c.name}: certificate` }, c.name);
    yield { tone, kind: "Certificate", subject, reason };
  }
}
