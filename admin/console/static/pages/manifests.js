// What the pages of deployments, TCP services and server groups share.

import { request } from "../lib/api.js";
import { confirm } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { button, searchBox } from "../lib/form.js";
import { remember } from "../lib/router.js";
import { errorNotice, notice, toast } from "../lib/widgets.js";

/** Draws the warnings of a list, a status or a write. */
export const warnings = ({ warnings = [] }) => warnings.map((text) => notice("warn", text));

/** Returns what a field of the type number holds, or nothing if it is empty. */
export const numberOf = ({ input }) => (input.value === "" ? undefined : input.valueAsNumber);

/** Stores one manifest, and returns the outcome. */
export async function putManifest(manifest, options) {
  try {
    return (await request("POST", "apply", { body: { apiVersion: "sluice/v1", ...manifest }, ...options })).data;
  } catch (error) {
    error.message = error.message.replace(/^document 1 \(line 1\): /, ""); // the user has seen no document
    if (options?.create && error.code === "PRECONDITION_FAILED") Object.assign(error, { code: "NAME_TAKEN", details: { ...error.details, field: "metadata.name" } });
    throw error;
  }
}

/** Words a refusal of If-Match for someone who has not sent that by hand. */
export function explainOvertaken(error) {
  if (error.code === "PRECONDITION_FAILED") error.message = "Someone else has changed this meanwhile, so nothing was done. Cancel, and look at their change first.";
  throw error;
}

/** A button whose dialog must load something first. It opens one at a time, and says why it cannot. */
export function opener(page, label, open, options) {
  const element = button(label, { onclick, ...options });
  let failure;
  async function onclick() {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    failure?.remove();
    try {
      await open();
    } catch (error) {
      page.alerts.append((failure = errorNotice(error)));
    }
    element.ariaBusy = null;
  }
  return element;
}

/**
 * Asks, with the warnings of a dry run, and deletes the object as it was shown.
 * @returns {Promise<boolean>} whether it was deleted
 */
export async function remove(page, route, { metadata }, consequence) {
  const { data } = await request("DELETE", route, { dryRun: true });
  const run = () => request("DELETE", route, { ifMatch: metadata.resourceVersion }).catch(explainOvertaken);
  const done = await confirm(page, { title: `Delete ${metadata.name}?`, action: "Delete", danger: true, run }, h("p", {}, consequence), warnings(data));
  if (done) toast(`Deleted ${metadata.name}`);
  return done;
}

/**
 * A search box that keeps its text in the address, and calls redraw.
 * @returns {{box: HTMLElement, matches: (...texts: any[]) => boolean}}
 */
export function search(page, label, redraw) {
  let wanted = page.query.get("search") ?? "";
  const input = searchBox(page, label, (text) => {
    wanted = text;
    remember({ ...Object.fromEntries(page.query), search: text });
    redraw();
  });
  return { box: h("div", { class: "row" }, input), matches: (...texts) => texts.flat().some((text) => text?.toLowerCase().includes(wanted.toLowerCase())) };
}

/** Returns a place in a page, and the function that draws there. */
export function slot() {
  const element = h("div", { class: "stack" });
  return [element, (...children) => fill(element, children)];
}
