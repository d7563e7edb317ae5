// Each name's certificate, the most urgent first.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { searchBox } from "../lib/form.js";
import { plural, when } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { href, remember } from "../lib/router.js";
import { pagedTable } from "../lib/table.js";
import { badge, card, code, empty, heading, muted } from "../lib/widgets.js";
import { stateOf } from "./certificates/state.js";

const columns = [
  { title: "Name", cell: (c) => h("a", { href: href("hosts", c.name) }, c.name) },
  { title: "State", cell: (c) => [badge(c.label, c.tone), c.error && h("p", { class: "reason" }, c.error)] },
  { title: "Kind", cell: (c) => (c.kind === "certificate" ? "provided" : c.kind) },
  { title: "Issuer", cell: (c) => c.issuer && h("span", { title: c.serial && `Serial ${c.serial}` }, c.issuer) },
  { title: "Expires", cell: (c) => c.notAfter && when(c.notAfter) },
  { title: "Next order", cell: (c) => c.nextAttempt && [when(c.nextAttempt), c.failures && h("p", {}, muted(`after ${plural(c.failures, "failure")}`))] },
];

/** @param {import("../lib/router.js").Page} page */
export default function (page) {
  const list = pagedTable(columns);
  const tally = h("span", { class: "muted", role: "status" });
  let all;

  function show() {
    if (!all) return;
    const words = box.value.toLowerCase().split(/\s+/);
    const found = all.filter((c) => words.every((word) => c.text.includes(word)));
    tally.textContent = plural(found.length, "certificate");
    const none = all.length
      ? empty("No certificate matches", "A search looks at names, states and issuers.")
      : empty("No certificates yet", "A host gets one from its ", code("certificate"), " block, from an Ingress's TLS Secret, or automatically once the configuration has a ", code("lets_encrypt"), " block.");
    list.show(found, none);
  }

  function draw({ items }) {
    all = items.map((c) => ({ ...c, ...stateOf(c) })).sort((a, b) => b.urgency - a.urgency);
    for (const c of all) c.text = [c.name, c.label, c.issuer].join(" ").toLowerCase();
    show();
  }

  const box = searchBox(page, "Search certificates", (search) => {
    remember({ search });
    show();
  });
  fill(page.root, heading("Certificates"), card({ title: "By urgency", actions: tally }, h("div", { class: "row" }, box), list.element));
  poll(page, (signal) => get("certificates", { signal }), draw, 15_000);
}
