// Who is using the console. The token is sent once, and kept nowhere.

import { get, onUnauthorized, proof, request } from "./api.js";

let writable = false;

/** Is false for the read-only token, which must be shown no form and no button that writes. */
export const canWrite = () => writable;

/** Is false where the admin listener has no token. */
export const hasLoggedIn = () => proof.get() !== null;

/** Throws unless the API lets this browser in. */
export async function resume() {
  writable = (await get("session")).canWrite;
}

export async function logIn(token) {
  // A field's value is bytes, and the server compares them with UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  const { data } = await request("POST", "session", { headers: { Authorization: `Bearer ${bytes}` } });
  proof.set(data.proof);
  await resume().catch((error) => {
    throw error.status === 401 ? new Error("The token is right, but the session's cookie did not come back. Allow cookies for this address.") : error;
  });
}

/** Ends the session even if the server cannot be reached, as the cookie is nothing without the proof. */
export async function logOut() {
  onUnauthorized(() => {}); // a poll that is refused meanwhile must not reload the page, and so cut off this request
  proof.forget();
  await request("DELETE", "session");
}
