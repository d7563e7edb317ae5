// Asks what would serve a URL. It only reads, so the read-only token has it too.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { button, field, form } from "../../lib/form.js";
import { href } from "../../lib/router.js";
import { table } from "../../lib/table.js";
import { card, code, facts, notice } from "../../lib/widgets.js";
import { flow } from "./flow.js";

export function explainCard(page, value) {
  const url = field({ label: "URL", value, required: true, inputmode: "url", placeholder: "https://example.com/path" });
  const method = field({ label: "Method", value: "GET" });
  const headers = field({ label: "Headers", type: "textarea", rows: 2, placeholder: "Name: value", hint: "One on each line." });
  const answer = h("div", { class: "stack", "aria-live": "polite" });

  async function submit() {
    fill(answer);
    const header = headers.input.value.split("\n").map((line) => line.trim());
    const query = { url: url.input.value.trim(), method: method.input.value.trim(), header };
    fill(answer, explanation(await get("explain", { query, signal: page.signal })));
  }
  const question = form(
    submit,
    h("div", { class: "ask" }, url.element, button("Explain", { type: "submit" })),
    h("details", {}, h("summary", {}, "Method and headers"), h("div", { class: "fields" }, method.element, headers.element)),
    answer,
  );
  question.role = "search";
  return card("Explain this URL", question);
}

function explanation({ outcome, status, path, host, location, captures = {}, losers }) {
  return [
    notice(status >= 400 ? "warn" : "info", outcome),
    facts([
      host && ["Host", h("a", { href: href("hosts", host.name) }, host.name)],
      path && ["Path", code(path)],
      ...Object.entries(captures).map(([name, text]) => [`Capture ${name}`, code(text)]),
    ]),
    location && flow(host, [location]),
    losers.length > 0 && h("h3", {}, "Passed over"),
    losers.length > 0 &&
      table(
        [
          { title: "Candidate", cell: (loser) => [`${loser.kind} `, code(loser.name)] },
          { title: "From", cell: (loser) => loser.origin },
          { title: "Why", cell: (loser) => loser.reason },
        ],
        losers,
      ),
  ];
}
