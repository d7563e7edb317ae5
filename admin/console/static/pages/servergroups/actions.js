// Asks before an operation, with the steps that the API plans for it.
// Each function returns the operation that was started, or nothing.

import { request } from "../../lib/api.js";
import { confirm } from "../../lib/dialog.js";
import { h } from "../../lib/dom.js";
import { field } from "../../lib/form.js";
import { muted, notice } from "../../lib/widgets.js";
import { numberOf, slot, warnings } from "../manifests.js";

/** Disables a group that is enabled, and enables any other. */
export function switchGroup(page, { metadata: { name }, spec, status: { enabled } }) {
  const [type, action] = enabled ? ["disable", "Disable"] : ["enable", "Enable"];
  return ask(page, spec, { title: `${action} ${name}?`, action, danger: enabled }, () => ({ type, name }));
}

export function resize(page, { metadata: { name }, spec }) {
  const least = field({ label: "Pods", type: "number", value: spec.replicas });
  const most = field({ label: "At most", type: "number", hint: "Only for a group with an autoscaler." });
  const wish = () => ({ type: "resize", name, replicas: numberOf(least), maxReplicas: numberOf(most) });
  return ask(page, spec, { title: `Resize ${name}?`, action: "Resize" }, wish, h("div", { class: "fields" }, least.element, most.element));
}

export function rollBack(page, groups) {
  const { spec, status } = groups[0];
  const choices = groups.map(({ metadata: { name }, status: { failed } }) => ({ value: name, label: failed ? `${name} (failed)` : name }));
  const to = field({ label: "Return to", choices: [{ value: "", label: "The group that the current one replaced" }, ...choices] });
  const wish = () => ({ type: "rollback", name: status.cluster, to: to.input.value });
  return ask(page, spec, { title: `Roll back ${status.cluster}?`, action: "Roll back", danger: true }, wish, to.element);
}

/** Returns a refusal with the remedy that it has here, where the API's own is for the command line. */
function reworded({ code, message, details }) {
  if (code === "LAST_ENABLED_GROUP") return message.replace("add --force", "tick the box below");
  if (code === "OPERATION_IN_PROGRESS") return message.replace(/follow it with "sluice .*/, "follow or stop it under Operations");
  return (details?.reason ?? message).replace("give --to", "choose");
}

/** It starts nothing but the steps that the user has seen. */
async function ask(page, { account, namespace }, options, wish, controls) {
  const force = field({ label: "Go on, even if a load balancer is left without pods", type: "checkbox" });
  force.element.hidden = true;
  const [plan, showPlan] = slot();
  plan.ariaLive = "polite";
  const send = async (body, dryRun) => (await request("POST", "operations", { body: { ...body, account, namespace, force: force.input.checked }, dryRun })).data;
  let seen, started;
  let latest = 0;

  /** Shows the plan and returns it, unless it is refused or the user has typed on. */
  async function preview(...notes) {
    const turn = ++latest;
    const draft = await send(wish(), true).catch((error) => error);
    if (turn !== latest) return undefined;
    if (draft instanceof Error) {
      seen = undefined;
      if (draft.code === "LAST_ENABLED_GROUP") force.element.hidden = false;
      showPlan(notice("bad", reworded(draft)));
      return undefined;
    }
    const steps = draft.steps.map((step) => step.text);
    const text = JSON.stringify([steps, draft.warnings]);
    showPlan(text !== seen && notes, h("h3", {}, "Steps"), h("ol", { class: "plan" }, steps.map((step) => h("li", {}, step))), warnings(draft));
    seen = text;
    return draft;
  }

  async function run() {
    const [before, wanted] = [seen, wish()];
    const draft = await preview(notice("info", "These steps are new. Look at them, and confirm again."));
    const cancelled = !plan.closest("dialog").open;
    if (cancelled || !draft || seen !== before) return false;
    started = await send(wanted.type === "rollback" ? { ...wanted, to: draft.group } : wanted);
    return true;
  }

  showPlan(muted("Planning…"));
  preview();
  const where = h("p", { class: "muted" }, `Account ${account}, namespace ${namespace}`);
  await confirm(page, { ...options, run }, h("div", { class: "stack", oninput: () => preview() }, where, controls, plan, force.element));
  return started;
}
