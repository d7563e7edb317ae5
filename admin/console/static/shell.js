// The frame around the pages, and which page an address leads to.

import { fill, h } from "./lib/dom.js";
import { button } from "./lib/form.js";
import { updateTimes } from "./lib/format.js";
import { follow, href } from "./lib/router.js";
import { canWrite, hasLoggedIn, logOut } from "./lib/session.js";
import { badge, brand, empty, errorNotice, heading } from "./lib/widgets.js";

/** The default export of each module draws a {@link import("./lib/router.js").Page}. It may be async. */
const sections = [
  { path: "", title: "Overview", load: () => import("./pages/overview.js") },
  { path: "hosts", title: "Hosts", load: () => import("./pages/hosts.js") },
  { path: "certificates", title: "Certificates", load: () => import("./pages/certificates.js") },
  { path: "deployments", title: "Deployments", load: () => import("./pages/deployments.js") },
  { path: "services", title: "TCP services", load: () => import("./pages/services.js") },
  { path: "servergroups", title: "Server groups", load: () => import("./pages/servergroups.js") },
];

export function showShell() {
  const main = h("main", { tabindex: -1 });
  const links = sections.map(({ path, title }) => h("a", { href: href(path) }, title));
  fill(
    document.body,
    h("button", { class: "skip", type: "button", onclick: () => main.focus() }, "Skip to content"),
    h("header", { class: "sidebar" }, brand(), h("nav", { "aria-label": "Sections" }, links), account()),
    main,
    h("div", { id: "toasts", role: "status" }),
  );

  setInterval(updateTimes, 1000);

  let first = true;
  follow(async (path, place) => {
    const section = sections.find((s) => s.path === path);
    links.forEach((link, i) => (link.ariaCurrent = sections[i] === section ? "page" : null));
    document.title = [...place.params.slice(0, 1), section?.title ?? "Not found", "Sluice"].join(" · ");
    // Each page has a root of its own, so one that answers late cannot draw over the next.
    const page = { ...place, root: h("div", { class: "page" }), alerts: h("div", { class: "alerts" }) };
    main.replaceChildren(page.alerts, page.root);
    if (!first) main.focus({ preventScroll: true });
    first = false;
    scrollTo(0, 0);
    try {
      await (section ? (await section.load()).default : notFound)(page);
    } catch (error) {
      fill(page.alerts, errorNotice(error));
    }
  });
}

function notFound(page) {
  fill(page.root, heading("Not found"), empty("There is no such page", h("a", { href: href("") }, "Go to the overview")));
}

function account() {
  return h(
    "div",
    { class: "account" },
    !canWrite() && badge("Read-only"),
    hasLoggedIn() && button("Log out", { kind: "quiet", onclick: () => logOut().finally(() => location.reload()) }),
  );
}
