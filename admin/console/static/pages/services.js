import { fill } from "../lib/dom.js";
import { heading } from "../lib/widgets.js";

/** @param {import("../lib/router.js").Page} page */
export default function (page) {
  fill(page.root, heading("TCP services"));
}
