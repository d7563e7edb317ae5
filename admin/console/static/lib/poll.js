// Keeps a page up to date for as long as it is shown.

import { errorNotice } from "./widgets.js";

/**
 * Loads now and at intervals, and draws whenever the data differs from the last.
 * A failure is shown above the page, which keeps what it had. It rests while the
 * tab is hidden, and ends with the page.
 * @template T
 * @param {import("./router.js").Page} page
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {(data: T) => void} draw
 * @param {number} [every] in milliseconds
 * @returns {() => Promise<void>} loads at once, in place of any load that is under way
 */
export function poll(page, load, draw, every = 3000) {
  let timer, attempt, drawn, alert;

  async function refresh() {
    stop();
    if (page.signal.aborted) return;
    const { signal } = (attempt = new AbortController());
    try {
      const data = await load(signal);
      if (signal.aborted) return;
      const text = JSON.stringify(data);
      if (text !== drawn) draw(data);
      drawn = text;
      report(null);
    } catch (error) {
      if (signal.aborted) return;
      report(errorNotice(error));
    }
    if (!signal.aborted) timer = setTimeout(refreshIfVisible, every);
  }

  function stop() {
    clearTimeout(timer);
    attempt?.abort();
  }

  function refreshIfVisible() {
    if (!document.hidden) refresh();
  }

  // Several polls of a page fail alike when the server is down, and say so once.
  function report(notice) {
    if (alert?.isEqualNode(notice)) return;
    alert?.remove();
    alert = [...page.alerts.children].some((other) => other.isEqualNode(notice)) ? null : notice;
    if (alert) page.alerts.append(alert);
  }

  document.addEventListener("visibilitychange", refreshIfVisible, { signal: page.signal });
  page.signal.addEventListener("abort", stop);
  refresh();
  return refresh;
}
