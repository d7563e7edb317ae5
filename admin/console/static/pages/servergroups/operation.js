// Follows one operation, step by step.

import { get, path, request } from "../../lib/api.js";
import { confirm, modal } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { button } from "../../lib/form.js";
import { when } from "../../lib/format.js";
import { poll } from "../../lib/poll.js";
import { canWrite } from "../../lib/session.js";
import { badge, code, muted, notice } from "../../lib/widgets.js";
import { slot, warnings } from "../manifests.js";

const states = {
  pending: ["Pending", "neutral"],
  running: ["Running", "info"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  skipped: ["Skipped", "neutral"],
  "rolled-back": ["Rolled back", "warn"],
};

export const operationState = ({ state }) => badge(...states[state]);

export const titleOf = ({ type, name }) => `${type[0].toUpperCase()}${type.slice(1).replaceAll("-", " ")} ${name}`;

const isOver = ({ state }) => state !== "pending" && state !== "running";

const step = (s) => h("li", {}, operationState(s), h("div", {}, s.text, s.waitingFor && !isOver(s) && h("div", { class: "muted" }, `Waiting for ${s.waitingFor}`)));

/** Shows an operation until the user closes the dialog, which leaves it running. */
export function follow(page, operation) {
  const watch = new AbortController();
  const alerts = h("div", { class: "stack" });
  const [progress, showProgress] = slot();
  progress.ariaLive = "polite";
  const stop = canWrite() && button("Stop…", { onclick: () => askToStop(page, operation) });
  const close = button("Close", { autofocus: true, onclick: () => dialog.close() });
  const dialog = modal(page, { title: titleOf(operation) }, alerts, progress, h("div", { class: "row end" }, stop, close));

  function draw(now) {
    showProgress(
      h("div", { class: "row outcome" }, operationState(now), muted(code(now.id), ", started ", when(now.created))),
      now.error && notice("bad", now.error),
      warnings(now),
      h("ol", { class: "steps" }, now.steps.map(step)),
      !isOver(now) && muted(now.cancelled ? "It is being stopped." : "It goes on if you close this."),
    );
    if (stop) stop.hidden = isOver(now) || Boolean(now.cancelled);
    if (isOver(now)) watch.abort();
  }
  draw(operation);
  poll({ alerts, signal: AbortSignal.any([page.signal, watch.signal]) }, (signal) => get(path`operations/${operation.id}`, { signal }), draw, 500);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(watch.abort())));
}

function askToStop(page, operation) {
  const run = () => request("POST", path`operations/${operation.id}/cancel`);
  const consequence = "A deploy or a rollback is undone if it still can be, and pods that a resize has drained serve again. What an enable or a disable has switched stays so.";
  return confirm(page, { title: "Stop this operation?", action: "Stop it", danger: true, run }, h("p", {}, consequence));
}
