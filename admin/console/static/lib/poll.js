// Keeps a page up to date for as long as it is shown.

import { errorNotice } from "./widgets.js";

const usualPause = 3000;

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
export function poll(page, load, draw, every = usualPause) {
  let timer, attempt, drawn, alert;

  async function refresh() {
    stop();
    if (page.signal.aborted) return;
    const { signal } = (attempt = new AbortController());
    let pause = every;
    try {
      const data = await load(signal);
      await released(signal);
      if (signal.aborted) return;
      const text = JSON.stringify(data);
      if (text !== drawn) draw(data);
      drawn = text;
      report(null);
    } catch (error) {
      if (signal.aborted) return;
      report(errorNotice(error));
      pause = Math.min(every, usualPause); // so that the alert does not outlast its cause
    }
    if (!signal.aborted) timer = setTimeout(refreshIfVisible, pause);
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

/** Waits while a control is held down. If that were drawn anew between the press and the release, there would be no click. */
async function released(signal) {
  while (!signal.aborted && document.querySelector("a:active, button:active")) await new Promise((resolve) => setTimeout(resolve, 50));
}
