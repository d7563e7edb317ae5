// Tables. On a phone, each row becomes a block with its cells' titles.

import { fill, h } from "./dom.js";
import { button } from "./form.js";
import { count } from "./format.js";

export const pageSize = 50;

/**
 * @template T
 * @typedef {{title: string, cell: (row: T) => import("./dom.js").Child, numeric?: boolean}} Column
 */

/**
 * Draws all the rows.
 * @template T
 * @param {(Column<T> | false)[]} columns
 * @param {T[]} rows
 */
export function table(columns, rows) {
  const shown = columns.filter(Boolean);
  const align = (column) => column.numeric && "numeric";
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, shown.map((c) => h("th", { scope: "col", class: align(c) }, c.title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, shown.map((c) => h("td", { class: align(c), "data-title": c.title }, h("div", {}, c.cell(row))))))),
  );
}

/** Steps through total rows, by calling move with an offset. It is nothing if they fit one page. */
export function pager(offset, total, move, size = pageSize) {
  const end = Math.min(offset + size, total);
  return (
    total > size &&
    h(
      "nav",
      { class: "pager", "aria-label": "Pages" },
      h("span", { class: "muted" }, `${count(offset + 1)}–${count(end)} of ${count(total)}`),
      button("Previous", { disabled: offset === 0, onclick: () => move(Math.max(0, offset - size)) }),
      button("Next", { disabled: end === total, onclick: () => move(end) }),
    )
  );
}

/**
 * A table that draws one page of its rows, and stays on that page when show gives it new ones.
 * @template T
 * @param {(Column<T> | false)[]} columns
 * @returns {{element: HTMLElement, show: (rows: T[], whenEmpty?: Node) => void}}
 */
export function pagedTable(columns, size = pageSize) {
  const element = h("div");
  let offset = 0;
  function show(rows, whenEmpty) {
    if (offset >= rows.length) offset = 0;
    const move = (to) => {
      offset = to;
      show(rows);
    };
    fill(element, rows.length ? [table(columns, rows.slice(offset, offset + size)), pager(offset, rows.length, move, size)] : whenEmpty);
  }
  return { element, show };
}
