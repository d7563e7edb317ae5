// The three dialogs that write a deployment. Each leads to a review.

import { get } from "../../lib/api.js";
import { confirm, modal } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { button } from "../../lib/form.js";
import { go, href } from "../../lib/router.js";
import { code, empty, notice, toast } from "../../lib/widgets.js";
import { Draft, blame, otherKeys, valuesOf } from "./draft.js";
import { Fields } from "./fields.js";
import { creation, read, update } from "./requests.js";
import { review, shownValue } from "./review.js";

const action = "Review & apply";
const drawer = (...children) => h("div", { class: "drawer stack" }, children);
const services = (fields) => [h("h3", {}, "Networking"), fields.defaults(), h("h3", {}, "Services"), fields.names(), fields.overrides()];

/** The highest comes first. */
const versionsOf = (drivers, name) =>
  drivers.filter((d) => d.metadata.name === name).map((d) => d.spec.version).sort((a, b) => b.localeCompare(a, "en", { numeric: true }));

/** Returns the outcome of a dry run, or nothing if a field now shows why it was refused, or the user has cancelled meanwhile. */
async function tryOut(fields, write) {
  try {
    const outcome = await write.send({ dryRun: true });
    return fields.element.closest("dialog").open ? outcome : undefined;
  } catch (error) {
    const { path, reason } = blame(error.details);
    if (!fields.refuse(path, reason)) throw error;
    return undefined;
  }
}

export async function deploy(page) {
  const [{ items: drivers }, { items: environments }] = await Promise.all([get("drivers"), get("environments")]);
  if (drivers.length === 0 || environments.length === 0) return explainMissing(page, drivers.length ? "Environment" : "Driver");

  const draft = new Draft();
  const chooseNewest = (driver) => draft.set("version", versionsOf(drivers, driver)[0]);
  draft.set("name", "");
  draft.set("driver", drivers[0].metadata.name);
  chooseNewest(draft.get("driver"));
  draft.set("environment", environments[0].metadata.name);
  const fields = new Fields(draft, drivers, (f) => [
    h(
      "div",
      { class: "fields pairs" },
      f.text("name", { label: "Name" }),
      f.choice("environment", "Environment", environments.map((e) => e.metadata.name)),
      f.choice("driver", "Driver", [...new Set(drivers.map((d) => d.metadata.name))], chooseNewest),
      f.choice("version", "Version", versionsOf(drivers, draft.get("driver"))),
    ),
    services(f),
  ]);
  async function run() {
    const write = creation(draft);
    const outcome = await tryOut(fields, write);
    return outcome !== undefined && review(page, { changes: write.changes, outcome, isNew: true, apply: write.send });
  }
  if (await confirm(page, { title: "Deploy", action, run }, drawer(fields.element))) {
    toast(`Deployed ${draft.get("name")}`);
    go(href("deployments", draft.get("name")));
  }
}

function explainMissing(page, kind) {
  const dialog = modal(
    page,
    { title: "Deploy" },
    empty(`There is no ${kind} yet`, "A deployment is a Driver's version in an Environment of a Cluster. Store those first, with ", code("sluice apply -f FILE"), "."),
    h("div", { class: "row end" }, button("Close", { onclick: () => dialog.close() })),
  );
}

export const editSettings = (page, name) => change(page, name, { title: "Edit configuration", frame: drawer, layout: services });

export const upgrade = (page, name) =>
  change(page, name, {
    title: `Upgrade ${name}`,
    frame: (fields) => h("div", { class: "upgrade" }, fields),
    layout: (fields, versions) => [fields.choice("version", "Driver version", versions), fields.overrides()],
  });

/** Only what the user has changed is written, onto the deployment as it is at the review, and only if it then stays so. */
async function change(page, name, { title, frame, layout }) {
  const [opened, { items: drivers }] = await Promise.all([read(name), get("drivers")]);
  const draft = new Draft(valuesOf(opened));
  const fields = new Fields(draft, drivers, (f) => layout(f, versionsOf(drivers, draft.get("driver"))));

  async function run() {
    const [stored, { items: current }] = await Promise.all([read(name), get("drivers")]);
    drivers.splice(0, Infinity, ...current); // another user's version may be a new one
    const lost = draft.rebase(valuesOf(stored));
    fields.draw();
    for (const { path, to } of lost) {
      fields.refuse(path, `Someone else has changed this meanwhile, and this is their value. Yours was: ${shownValue(path, to)}`);
    }
    if (lost.length > 0) throw new Error("Someone else has changed the same settings meanwhile. The form now has their values.");
    if (draft.changes().length === 0) throw new Error("There is nothing to apply: the form has what is stored.");

    const write = update(stored, draft);
    const outcome = await tryOut(fields, write);
    let overtaken = false;
    async function apply() {
      await write.send().catch((error) => {
        overtaken = error.code === "PRECONDITION_FAILED";
        if (!overtaken) throw error;
      });
    }
    const done = outcome !== undefined && (await review(page, { changes: write.changes, outcome, apply }, notesOn(stored, opened)));
    return done && overtaken ? run() : done;
  }
  if (await confirm(page, { title, action, run }, frame(fields.element))) toast(`Updated ${name}`);
}

function notesOn(stored, opened) {
  const kept = otherKeys(stored.spec.config);
  return [
    stored.metadata.resourceVersion !== opened.metadata.resourceVersion &&
      notice("info", "Someone else has changed this deployment meanwhile. Their change is kept, and yours is not applied yet."),
    kept.length > 0 && h("p", { class: "muted" }, `Kept as stored: ${kept.join(", ")}`),
  ];
}
