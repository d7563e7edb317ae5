// The pieces that only show something.

import { h } from "./dom.js";

/** @typedef {"neutral" | "good" | "warn" | "bad" | "info"} Tone */

export const brand = () => h("div", { class: "brand" }, h("img", { src: "static/icon.svg", alt: "", width: 26, height: 26 }), "Sluice");

/**
 * The top of a page.
 * @param {string} title
 * @param {{lead?: any, actions?: any, back?: {href: string, label: string}}} [options]
 */
export function heading(title, { lead, actions, back } = {}) {
  return h(
    "header",
    { class: "heading" },
    h("div", {}, back && h("a", { class: "back", href: back.href }, back.label), h("h1", {}, title), lead && h("p", { class: "muted" }, lead)),
    actions && h("div", { class: "row" }, actions),
  );
}

/** @param {string | {title: string, actions?: any}} head */
export function card(head, ...children) {
  const { title, actions } = typeof head === "string" ? { title: head } : head;
  return h(
    "section",
    { class: "card stack", "aria-label": title },
    h("header", {}, h("h2", {}, title), actions && h("div", { class: "row" }, actions)),
    children,
  );
}

/** @param {Tone} [tone] */
export const badge = (text, tone = "neutral") => h("span", { class: `badge ${tone}` }, text);

export const code = (text) => h("code", {}, text);

export const muted = (...children) => h("span", { class: "muted" }, children);

/** Says that there is nothing here, and how to get something. */
export const empty = (title, ...children) => h("div", { class: "empty" }, h("strong", {}, title), h("div", {}, children));

/** @param {Tone} tone */
export const notice = (tone, ...children) => h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, children);

/** Shows an error in the API's own words. */
export const errorNotice = (error) => notice("bad", h("span", { class: "message" }, error.message));

/** @param {([string, any] | false | undefined)[]} pairs of a name and its value */
export const facts = (pairs) =>
  h("dl", { class: "facts" }, pairs.filter(Boolean).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/** Tells for a few seconds of something that has been done. It outlasts the page. */
export function toast(text) {
  const element = h("div", { class: "toast" }, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), 5000);
}
