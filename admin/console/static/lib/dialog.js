// Modal dialogs. The browser traps the focus, closes them on Escape, and gives the focus back.

import { h, uniqueID } from "./dom.js";
import { button, form } from "./form.js";
import { errorNotice } from "./widgets.js";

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
 * Closing it cannot call back a request that has been sent, so the outcome of that still counts, and is still told.
 * @param {import("./router.js").Page} page
 * @param {{title: string, action: string, danger?: boolean, wide?: boolean, run: () => Promise<unknown>}} options
 * @returns {Promise<boolean>} whether it was done
 */
export function confirm(page, { action, danger, run, ...options }, ...children) {
  let done = false;
  let attempt;
  async function submit() {
    try {
      done = (await run()) !== false;
    } catch (error) {
      if (dialog.open) throw error;
      page.alerts.append(errorNotice(error));
    }
    if (done) dialog.close();
  }
  const buttons = h(
    "div",
    { class: "row end" },
    button("Cancel", { onclick: () => dialog.close() }),
    button(action, { kind: danger ? "danger" : "primary", type: "submit" }),
  );
  const dialog = modal(page, options, form(() => (attempt = submit()), children, buttons));
  return new Promise((resolve) => dialog.addEventListener("close", () => Promise.allSettled([attempt]).then(() => resolve(done))));
}
