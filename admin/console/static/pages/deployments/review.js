// Shows what a write would do, and asks for it.

import { confirm } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { table } from "../../lib/table.js";
import { badge, code, muted } from "../../lib/widgets.js";
import { warnings } from "../manifests.js";

const labels = {
  name: "Name",
  driver: "Driver",
  version: "Version",
  environment: "Environment",
  ingress_class: "Ingress class",
  fqdn_suffix: "FQDN suffix",
  tls: "TLS hosts",
};

function labelOf(path) {
  const [group, service, key] = path.split(".");
  return service ? `${service}: ${labels[key] ?? "Name"}` : labels[group];
}

/** @param {import("./draft.js").Value} value */
export function shownValue(path, value) {
  if (typeof value === "boolean") return value ? "on" : "off";
  return value ?? (path.endsWith(".tls") ? "not set" : "inherited");
}

/**
 * @param {import("../../lib/router.js").Page} page
 * @param {object} options
 * @param {import("./draft.js").Change[]} options.changes
 * @param {object} options.outcome of the dry run
 * @param {boolean} [options.isNew]
 * @param {() => Promise<void>} options.apply
 * @returns {Promise<boolean>} whether apply ended well
 */
export function review(page, { changes, outcome, isNew, apply }, ...notes) {
  const cell = (path, value) => (typeof value === "string" ? code : muted)(shownValue(path, value));
  const columns = [
    { title: "Setting", cell: ({ path }) => labelOf(path) },
    !isNew && { title: "Before", cell: ({ path, from }) => cell(path, from) },
    { title: isNew ? "Value" : "After", cell: ({ path, to }) => cell(path, to) },
  ];
  const options = { title: "Review the changes", action: "Apply", wide: true, run: apply };
  // The focus starts at the top, so that a long difference is read from there and a second Enter applies nothing.
  const top = h("div", { class: "review", tabindex: -1, autofocus: true }, table(columns, changes));
  return confirm(page, options, top, notes, warnings(outcome), objects(outcome.objects ?? []));
}

const verdicts = { created: ["Created", "good"], configured: ["Changed", "info"], deleted: ["Deleted", "bad"] };

function objects(previews) {
  const changed = previews.filter(({ result }) => result !== "unchanged");
  const rest = previews.length - changed.length;
  return [
    h("h3", {}, "In Kubernetes"),
    changed.map(({ kind, namespace, name, result, diff }) =>
      h("details", { class: "object", open: result === "configured" }, h("summary", {}, `${kind} ${namespace}/${name} `, badge(...verdicts[result])), lines(diff)),
    ),
    (rest > 0 || changed.length === 0) && h("p", { class: "muted" }, `${plural(rest, "object")} left untouched.`),
  ];
}

const context = 2;

/** Draws a unified difference, and leaves out what is far from any change. */
function lines(diff) {
  const all = diff.slice(diff.indexOf("\n@@") + 1).split("\n").slice(1, -1);
  const isNear = (i) => all.slice(Math.max(0, i - context), i + context + 1).some((line) => !line.startsWith(" "));
  const draw = (line, i) => {
    if (isNear(i)) return h({ "+": "ins", "-": "del" }[line[0]] ?? "span", {}, line);
    return i > 0 && isNear(i - 1) && muted(" …");
  };
  return h("pre", { class: "diff" }, all.map(draw));
}
