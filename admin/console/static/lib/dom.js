// Builds elements. A string is always a text node, and nothing here parses markup.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child False, null and undefined draw nothing. */

/**
 * Returns an element. An attribute that is a function listens, as in `onclick`;
 * one that is true is set empty, and one that is false, null or undefined is left out.
 * @param {string} tag
 * @param {Record<string, unknown>} [attributes]
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return complete(document.createElement(tag), attributes, children);
}

/** Is {@link h} for SVG. */
export function svg(tag, attributes = {}, ...children) {
  return complete(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function complete(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flatten(children));
  return element;
}

const isPresent = (value) => value !== false && value !== null && value !== undefined;
const flatten = (children) => children.flat(Infinity).filter(isPresent);

/**
 * Replaces an element's children. The keyboard's focus stays where it was, or moves to that control's successor,
 * or to its neighbour if that is disabled.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const twins = () => [...parent.querySelectorAll(focused.localName)].filter((other) => identity(other) === identity(focused));
  const position = parent.contains(focused) ? twins().indexOf(focused) : -1;
  parent.replaceChildren(...flatten(children));
  if (position < 0) return;
  const successor = focused.isConnected ? focused : twins()[position];
  (successor?.disabled ? successor.parentElement.querySelector(":enabled") : successor)?.focus({ preventScroll: true });
}

const identity = (element) => element.getAttribute("href") ?? element.getAttribute("name") ?? element.ariaLabel ?? element.textContent;

let lastID = 0;

/** Returns an id that no other element has. */
export const uniqueID = () => `id-${++lastID}`;
