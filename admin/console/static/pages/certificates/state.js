// How a certificate stands.

const day = 86_400_000;

/**
 * A valid one is expiring in its last 21 days, or in the last quarter of a short
 * life. An automatic one should have been renewed before either.
 * @returns {{label: string, tone: import("../../lib/widgets.js").Tone, urgency: number}}
 */
export function stateOf({ state, notBefore, notAfter }) {
  if (state === "expired") return { label: "Expired", tone: "bad", urgency: 4 };
  if (state === "failing") return { label: "Failing", tone: "bad", urgency: 3 };
  if (state === "pending") return { label: "Pending", tone: "neutral", urgency: 1 };
  const end = Date.parse(notAfter);
  if (end - Date.now() < Math.min(21 * day, (end - Date.parse(notBefore)) / 4)) return { label: "Expiring", tone: "warn", urgency: 2 };
  return { label: "Valid", tone: "good", urgency: 0 };
}
