// Addresses are of the form #/section/param/param?query, so the server has one page to serve.

/**
 * @typedef {object} Page
 * @property {HTMLElement} root Where the page draws.
 * @property {HTMLElement} alerts Above it, for what could not be loaded.
 * @property {string[]} params The segments after the section's.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Ends when the user leaves the page.
 */

/** Returns the address of a page, as in href("hosts", name). A last argument that is an object is the query. */
export function href(...segments) {
  const query = typeof segments.at(-1) === "object" ? queryText(segments.pop()) : "";
  return `#/${segments.map(encodeURIComponent).join("/")}${query}`;
}

function queryText(query) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text && `?${text}`;
}

/** Goes to an address. If it is the present one, its page is drawn anew. */
export function go(address) {
  if (address === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = address;
}

/** Keeps a page's state in its address, without drawing it anew. */
export function remember(query) {
  history.replaceState(null, "", (location.hash.split("?")[0] || "#/") + queryText(query));
}

/** Calls show with the section and the place, now and whenever the address changes. */
export function follow(show) {
  let visit;
  function arrive() {
    visit?.abort();
    visit = new AbortController();
    const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
    const [section, ...params] = path.split("/").map(decode);
    show(section, { params: params.filter(Boolean), query: new URLSearchParams(query), signal: visit.signal });
  }
  addEventListener("hashchange", arrive);
  arrive();
}

function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment; // typed by hand, with a stray percent sign
  }
}
