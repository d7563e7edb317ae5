// Calls the admin API. Paths are relative to /api/v1/.

const proofKey = "sluice-proof";
const patience = 60_000;

/** The half of the session that is not in the cookie. Only this origin can read it. */
export const proof = {
  get: () => localStorage.getItem(proofKey),
  set: (value) => localStorage.setItem(proofKey, value),
  forget: () => localStorage.removeItem(proofKey),
};

/** A refusal, as the API words it. Its status is 0 if there was no answer. */
export class ApiError extends Error {
  constructor(status, { code, message, details = {} }) {
    super(message);
    this.status = status;
    /** @type {string} as in "PRECONDITION_FAILED" */
    this.code = code;
    /** @type {{field?: string, service?: string, reason?: string, suggestion?: string}} */
    this.details = details;
  }
}

let unauthorized = () => {};

/** Says what to do when the session has ended. */
export function onUnauthorized(handler) {
  unauthorized = handler;
}

/** A template tag that escapes each value: path`routes/${name}`. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | string[] | undefined>} [query] Empty and false values are left out.
 * @property {string | object} [body] An object is sent as JSON.
 * @property {string} [ifMatch] The resourceVersion that was read. An ETag will not do, as a proxy may weaken or remove it.
 * @property {boolean} [create] Refuses to replace an object.
 * @property {boolean} [dryRun]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 */

/**
 * Returns the answer, parsed if it is JSON, and its text. It throws an {@link ApiError}.
 * @param {string} method
 * @param {string} route
 * @param {Options} [options]
 * @returns {Promise<{data: any, text: string}>}
 */
export async function request(method, route, options = {}) {
  const { body, signal } = options;
  const timeout = AbortSignal.timeout(patience);
  let response, text;
  try {
    response = await fetch(urlOf(route, options), {
      method,
      headers: headersOf(options),
      body: typeof body === "object" ? JSON.stringify(body) : body,
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(0, { code: "UNREACHABLE", message: "Sluice does not answer. Check that it runs, and that this browser can reach it." });
  }
  const data = response.headers.get("Content-Type")?.startsWith("application/json") ? JSON.parse(text) : text;
  if (response.ok) return { data, text };
  if (response.status === 401) unauthorized();
  throw new ApiError(response.status, data.error ?? { code: "UNEXPECTED", message: `Something in front of Sluice answered with status ${response.status}.` });
}

/** Returns only the data of a GET. */
export const get = async (route, options) => (await request("GET", route, options)).data;

function urlOf(route, { query, dryRun }) {
  const url = new URL(`api/v1/${route}`, document.baseURI);
  for (const [name, values] of Object.entries({ ...query, dryRun })) {
    for (const value of [values].flat()) if (value) url.searchParams.append(name, value);
  }
  return url;
}

function headersOf({ headers, ifMatch, create }) {
  const all = new Headers(headers);
  if (proof.get()) all.set("Sluice-Proof", proof.get());
  if (ifMatch) all.set("If-Match", ifMatch);
  if (create) all.set("If-None-Match", "*");
  return all;
}
