// The fields that the Deploy form, the settings and the Upgrade dialog are made of.

import { fill, h } from "../../lib/dom.js";
import { button, field } from "../../lib/form.js";
import { muted, notice } from "../../lib/widgets.js";
import { isPublished, namePath, overridePath } from "./draft.js";
import { brokenRule } from "./requests.js";

const typingPause = 300;

export class Fields {
  element = h("div", { class: "stack" });
  #draft;
  #drivers;
  #layout;
  #shown = new Map();
  /** Each is of one value, and shows for as long as the field has that. */
  #errors = new Map();

  /**
   * @param {import("./draft.js").Draft} draft
   * @param {object[]} drivers
   * @param {(fields: Fields) => import("../../lib/dom.js").Child} layout
   */
  constructor(draft, drivers, layout) {
    this.#draft = draft;
    this.#drivers = drivers;
    this.#layout = layout;
    this.draw();
  }

  draw() {
    this.#shown.clear();
    fill(this.element, this.#layout(this));
    for (const path of this.#shown.keys()) this.#showError(path);
  }

  /** Puts a message beside a field and leads the user there. It returns false if there is no such field. */
  refuse(path, message) {
    this.#errors.set(path, { value: this.#draft.get(path), message });
    this.#showError(path);
    this.#shown.get(path)?.input.focus();
    return this.#shown.has(path);
  }

  #showError(path) {
    const error = this.#errors.get(path);
    this.#shown.get(path)?.setError(error && error.value === this.#draft.get(path) ? error.message : "");
  }

  #field(path, options) {
    const made = field({ name: path, ...options });
    this.#shown.set(path, made);
    return made;
  }

  /** A field that asks the API about its value whenever the user pauses. */
  text(path, options) {
    let timer;
    const check = async (value) => {
      const message = await brokenRule(this.#draft, path);
      if (value !== this.#draft.get(path)) return;
      this.#errors.set(path, { value, message });
      this.#showError(path);
    };
    const oninput = ({ target }) => {
      this.#draft.set(path, target.value);
      clearTimeout(timer);
      if (target.value) timer = setTimeout(check, typingPause, target.value);
    };
    return this.#field(path, { value: this.#draft.get(path), oninput, ...options }).element;
  }

  /** A choice may bring other services, and what was typed for the former ones goes with their fields. */
  choice(path, label, choices, chosen = () => {}) {
    const onchange = ({ target }) => {
      const before = [...this.#shown.keys()];
      this.#draft.set(path, target.value);
      chosen(target.value);
      this.draw();
      for (const other of before) if (!this.#shown.has(other) && this.#draft.get(other)) this.#draft.revert(other);
      this.draw();
    };
    return this.#field(path, { label, choices, value: this.#draft.get(path), onchange }).element;
  }

  #services() {
    const isChosen = ({ metadata, spec }) => metadata.name === this.#draft.get("driver") && spec.version === this.#draft.get("version");
    return this.#drivers.find(isChosen)?.spec.services ?? [];
  }

  #addresses(pathOf) {
    return [
      this.text(pathOf("ingress_class"), { label: "Ingress class", placeholder: "inherited" }),
      this.text(pathOf("fqdn_suffix"), { label: "FQDN suffix", placeholder: "inherited" }),
    ];
  }

  defaults() {
    return group("Defaults for all services", "An empty field takes the environment's value, or else the cluster's.", h("div", { class: "fields" }, this.#addresses((key) => key)));
  }

  names() {
    const fields = this.#services().map(({ name }) => this.text(namePath(name), { label: name, placeholder: name }));
    return fields.length > 0 && group("Service name overrides", "Renames a Kubernetes Service, and the host that starts with it.", h("div", { class: "fields" }, fields));
  }

  overrides() {
    const published = this.#services().filter(isPublished).map(({ name }) => name);
    const stranded = this.#draft.overridden().filter((name) => !published.includes(name));
    return group(
      "Service ingress overrides",
      published.length ? "Publishes one service apart from the others. No allow list applies to it then." : "This version has no external http or https service.",
      stranded.map((name) => this.#stranded(name)),
      published.map((name) => this.#override(name)),
    );
  }

  #override(service) {
    const tlsPath = overridePath(service, "tls");
    const tls = this.#field(tlsPath, {
      label: "TLS hosts",
      type: "checkbox",
      checked: this.#draft.get(tlsPath) === true,
      onchange: ({ target }) => this.#draft.setTLS(service, target.checked),
    });
    return h(
      "fieldset",
      { class: "override" },
      h("legend", {}, service),
      h("div", { class: "fields" }, this.#addresses((key) => overridePath(service, key))),
      h("div", { class: "row apart" }, tls.element, this.#draft.get(tlsPath) === false && muted("Stored as off, which is an override too"), this.#clear(service)),
    );
  }

  #stranded(service) {
    return h(
      "fieldset",
      { class: "override" },
      h("legend", {}, service),
      notice("warn", `Version ${this.#draft.get("version")} has no Ingress for this service, so its override must go.`),
      h("div", { class: "row end" }, this.#clear(service)),
    );
  }

  #clear(service) {
    const onclick = () => {
      this.#draft.clear(service);
      this.draw();
      // A row without fields has gone, and its button with it.
      if (!this.element.contains(document.activeElement)) this.element.querySelector("select, input")?.focus();
    };
    return button("Clear", { name: `clear.${service}`, "aria-label": `Clear ${service}`, onclick });
  }
}

const group = (title, hint, ...children) =>
  h("div", { class: "stack", role: "group", "aria-label": title }, h("div", {}, h("h4", {}, title), h("p", { class: "muted" }, hint)), children);
