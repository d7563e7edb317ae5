// What is shown before the API lets the user in.

import { fill, h } from "./lib/dom.js";
import { button, field, form } from "./lib/form.js";
import { logIn } from "./lib/session.js";
import { brand, errorNotice } from "./lib/widgets.js";

function show(title, ...children) {
  document.title = `${title} · Sluice`;
  fill(document.body, h("main", { class: "gate" }, h("div", { class: "card stack" }, brand(), h("h1", {}, title), children)));
}

/** @param {() => void} enter is called once the login has succeeded. */
export function showLogin(enter) {
  const token = field({
    label: "Token",
    name: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
    hint: "The token of the admin block, or its read_token to look without changing anything.",
  });
  async function submit() {
    try {
      await logIn(token.input.value.trim());
      enter();
    } catch (error) {
      if (error.status !== 401) throw error;
      token.setError("Sluice does not know this token.");
      token.input.select();
    }
  }
  show("Log in", form(submit, token.element, button("Log in", { kind: "primary", type: "submit" })));
  token.input.focus();
}

export function showRefusal(error) {
  show("The console cannot open", errorNotice(error), button("Try again", { onclick: () => location.reload() }));
}
