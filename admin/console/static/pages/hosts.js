// The section of hosts: #/hosts, #/hosts?new, #/hosts/NAME and #/hosts/NAME/edit.

import { showHost } from "./hosts/detail.js";
import { showEditor } from "./hosts/editor.js";
import { showList } from "./hosts/list.js";

/** @param {import("../lib/router.js").Page} page */
export default function (page) {
  const [name, view] = page.params;
  if (view === "edit" || page.query.has("new")) return showEditor(page, name);
  return name ? showHost(page, name) : showList(page);
}
