// Buttons, fields and forms.

import { fill, h, uniqueID } from "./dom.js";
import { errorNotice } from "./widgets.js";

/** @param {{kind?: "primary" | "danger" | "quiet"} & Record<string, unknown>} [options] The others are attributes. */
export const button = (label, { kind = "", ...attributes } = {}) => h("button", { type: "button", class: `button ${kind}`, ...attributes }, label);

/** A link that looks like a button. */
export const linkButton = (label, href, kind = "") => h("a", { class: `button ${kind}`, href }, label);

/**
 * A labelled control, with room for the rule that its value breaks. Typing clears that.
 * @param {object} options The others are the control's attributes.
 * @param {string} options.label
 * @param {string} [options.hint]
 * @param {string} [options.value]
 * @param {string} [options.type] An input's type, or "textarea".
 * @param {(string | {value: string, label: string})[]} [options.choices] Makes it a select.
 * @returns {{element: HTMLElement, input: HTMLInputElement, setError: (message?: string) => void}}
 */
export function field({ label, hint, value, type = "text", choices, ...attributes }) {
  const id = uniqueID();
  const error = h("p", { class: "error", id: `${id}-error`, "aria-live": "polite" });
  const common = { id, "aria-describedby": `${id}-error ${id}-hint`, ...attributes };
  const literal = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  let input;
  if (choices) input = h("select", common, choices.map((c) => h("option", { value: c.value ?? c }, c.label ?? c)));
  else if (type === "textarea") input = h("textarea", { ...literal, ...common });
  else input = h("input", { type, ...literal, ...common });
  if (value !== undefined) input.value = value;

  function setError(message = "") {
    error.textContent = message;
    input.ariaInvalid = message ? "true" : null;
  }
  const element = h("div", { class: `field ${type}` }, h("label", { for: id }, label), input, error, h("p", { class: "hint", id: `${id}-hint` }, hint));
  // In the capturing phase, so that the control's own listener can set an error anew.
  element.addEventListener("input", () => setError(), { capture: true });
  return { element, input, setError };
}

/**
 * A form that is sent once at a time, and shows above its last child what submit throws.
 * @param {(event: SubmitEvent) => Promise<void> | void} submit
 */
export function form(submit, ...children) {
  const failure = h("div", { class: "failure" });
  const element = h("form", { class: "stack", onsubmit }, children.slice(0, -1), failure, children.at(-1));
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(failure);
    try {
      await submit(event);
    } catch (error) {
      fill(failure, errorNotice(error));
      failure.scrollIntoView({ block: "nearest" });
    } finally {
      element.ariaBusy = null;
    }
  }
  return element;
}

/** A box that calls search with its text as the user types. The key "/" leads to it. */
export function searchBox(page, label, search) {
  const input = h("input", {
    type: "search",
    name: "search",
    class: "search",
    value: page.query.get("search"),
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "/",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: () => search(input.value.trim()),
  });
  function onkeydown(event) {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select, dialog")) return;
    event.preventDefault();
    input.focus();
  }
  document.addEventListener("keydown", onkeydown, { signal: page.signal });
  return input;
}
