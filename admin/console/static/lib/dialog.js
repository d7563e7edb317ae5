// Modal dialogs. The browser traps the focus, closes them on Escape, and gives the focus back.

import { h, uniqueID } from "./dom.js";
import { button, form } from "./form.js";

/**
 * Opens a dialog, which ends with the page. Its close() ends it, and it then sends "close".
 * @param {import("./router.js").Page} page
 * @param {{title: string, wide?: boolean}} options
 * @returns {HTMLDialogElement}
 */
export function modal(page, { title, wide }, ...children) {
  const id = uniqueID();
  const dialog = h("dialog", { class: wide && "wide", "aria-labelledby": id }, h("div", { class: "stack" }, h("h2", { id }, title), children));
  if (page.signal.aborted) return dialog;
  const close = () => dialog.close();
  page.signal.addEventListener("abort", close);
  dialog.addEventListener("close", () => {
    page.signal.removeEventListener("abort", close);
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before doing something. The dialog stays open, with the error, if run throws, and also if it returns false.
 * @param {import("./router.js").Page} page
 * @param {{title: string, action: string, danger?: boolean, wide?: boolean, run: () => Promise<unknown>}} options
 * @returns {Promise<boolean>} whether it was done
 */
export function confirm(page, { action, danger, run, ...options }, ...children) {
  let done = false;
  async function submit() {
    done = (await run()) !== false;
    if (done) dialog.close();
  }
  const buttons = h(
    "div",
    { class: "row end" },
    button("Cancel", { onclick: () => dialog.close() }),
    button(action, { kind: danger ? "danger" : "primary", type: "submit" }),
  );
  const dialog = modal(page, options, form(submit, children, buttons));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(done)));
}
