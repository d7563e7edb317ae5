// Writes a host to the store. The server judges the text, and each write names the version that it replaces.

import { get, path, request } from "../../lib/api.js";
import { confirm } from "../../lib/dialog.js";
import { fill, h } from "../../lib/dom.js";
import { button, field, form } from "../../lib/form.js";
import { go, href } from "../../lib/router.js";
import { canWrite } from "../../lib/session.js";
import { card, empty, heading, notice, toast } from "../../lib/widgets.js";

const example = 'location "/" {\n  upstream "10.0.0.1:8080" {}\n}\n';
const typingPause = 500;

/** What was typed and not saved, by host, with the version that it began from. Going to another page so loses nothing. */
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

async function read(name) {
  const { metadata, spec } = await get(path`routes/${name}`, { query: { format: "manifest" } });
  return { name, namespace: metadata.namespace, text: spec.hcl, version: metadata.resourceVersion };
}

/** Sends a manifest, as only that keeps the namespace, and has a refusal name its field. */
function write({ name, namespace, text, version, create }, options) {
  const body = { apiVersion: "sluice/v1", kind: "Route", metadata: { name, namespace }, spec: { hcl: text } };
  return request("POST", "apply", { body, ...(create ? { create } : { ifMatch: version }), ...options });
}

/** @param {string} [stored] is the host to edit. Without it, the editor creates one. */
export async function showEditor(page, stored) {
  const back = stored ? { href: href("hosts", stored), label: stored } : { href: href("hosts"), label: "Hosts" };
  fill(page.root, heading(stored ? `Edit ${stored}` : "New host", { back }));
  if (!canWrite()) return page.root.append(empty("This token may only read", "Log in with the admin token to change a host."));

  const start = drafts.get(stored) ?? (stored ? await read(stored) : { name: "", text: example, create: true });
  let { version, namespace, create } = start;
  let timer, checking;
  const verdict = h("div", { class: "stack" });
  const name = field({ label: "Name", value: start.name, required: true, placeholder: "app.example.com", oninput: edited });
  const text = field({
    label: "Configuration",
    type: "textarea",
    value: start.text,
    rows: 16,
    required: true,
    hint: 'The inside of a host block, in HCL. A secret that reads "(redacted)" keeps its stored value.',
    oninput: edited,
  });

  const current = () => ({ name: name.input.value.trim(), text: text.input.value, namespace, version, create });

  function stopChecking() {
    clearTimeout(timer);
    checking?.abort();
  }
  page.signal.addEventListener("abort", stopChecking);

  function edited() {
    drafts.set(stored, current());
    stopChecking();
    verdict.querySelector(".notice.good")?.remove();
    timer = setTimeout(check, typingPause);
  }

  /** Returns the warnings of a dry run, or nothing after showing why it failed. */
  async function check(draft = current()) {
    stopChecking();
    if (!draft.name) return name.setError("Give the host a name.");
    const { signal } = (checking = new AbortController());
    try {
      const { warnings } = (await write(draft, { dryRun: true, signal })).data;
      text.setError();
      fill(verdict, notice("good", "The configuration is valid."), warnings.map((warning) => notice("warn", warning)));
      return warnings;
    } catch (error) {
      if (!signal.aborted) await showRefusal(error);
    }
  }

  async function showRefusal(error) {
    fill(verdict);
    if (error.code === "PRECONDITION_FAILED" && !stored) name.setError("The store already has a host of this name. Open it to edit it.");
    else if (stored && ["PRECONDITION_FAILED", "NOT_FOUND"].includes(error.code)) await showNewer();
    else if (error.code === "VALIDATION_ERROR") (error.details.field === "metadata.name" ? name : text).setError(error.details.reason);
    else fill(verdict, notice("bad", error.message));
  }

  async function showNewer() {
    let newer;
    try {
      newer = await read(stored);
    } catch (error) {
      if (error.code !== "NOT_FOUND") return fill(verdict, notice("bad", error.message));
    }
    function adopt() {
      create = !newer;
      if (newer) ({ version, namespace } = newer);
      edited();
      fill(verdict);
      text.input.focus();
    }
    const choice = newer
      ? [h("p", {}, "Bring what you want of their version into yours:"), h("pre", {}, newer.text), h("div", {}, button("I have merged it", { onclick: adopt }))]
      : h("div", {}, button("Keep mine as a new host", { onclick: adopt }));
    fill(verdict, notice("bad", h("div", { class: "stack" }, h("strong", {}, `Somebody has ${newer ? "changed" : "deleted"} this host since you opened it. Yours is not saved.`), choice)));
  }

  async function save() {
    const draft = current();
    const warnings = await check(draft);
    if (!warnings) return;
    const question = { title: "Save despite the warnings?", action: "Save anyway", run: async () => {} };
    if (warnings.length && !(await confirm(page, question, warnings.map((warning) => notice("warn", warning))))) return;
    let outcome;
    try {
      outcome = (await write(draft)).data;
    } catch (error) {
      return showRefusal(error);
    }
    const saved = outcome.results[0].name;
    await finish(outcome, `Saved ${saved}`, href("hosts", saved));
  }

  function remove() {
    const run = async () => finish((await request("DELETE", path`routes/${stored}`, { ifMatch: version })).data, `Deleted ${stored}`, href("hosts"));
    confirm(page, { title: `Delete ${stored}?`, action: "Delete", danger: true, run }, h("p", {}, "Every replica stops serving it. This cannot be undone."));
  }

  async function finish(outcome, message, address) {
    await served(outcome.revision);
    toast(message);
    leave(address);
  }

  function leave(address) {
    drafts.delete(stored);
    if (!page.signal.aborted) go(address);
  }

  const buttons = h(
    "div",
    { class: "row" },
    button("Save", { kind: "primary", type: "submit" }),
    button("Cancel", { onclick: () => leave(back.href) }),
    stored && button("Delete", { kind: "quiet", onclick: remove }),
  );
  const resumed = drafts.has(stored) && notice("info", "This is your unsaved draft. Cancel discards it.");
  page.root.append(card("Stored host", resumed, h("div", { class: "editor" }, form(save, !stored && name.element, text.element, verdict, buttons))));
  (stored ? text : name).input.focus();
}

/** Waits a moment for the replica to take up a write, so that the next page shows it. */
async function served(revision) {
  for (let attempt = 0; attempt < 20; attempt++) {
    const replica = await get("replica").catch(() => null);
    if (!replica || replica.revision >= revision) return;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}
