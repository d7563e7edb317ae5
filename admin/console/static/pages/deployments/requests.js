// How the forms read and write a deployment.

import { path, request } from "../../lib/api.js";
import { putManifest } from "../manifests.js";
import { blame, configWith } from "./draft.js";
import { members, objectOf } from "./members.js";

/** Returns a deployment, with its config also as the JSON that the API sent. */
export async function read(name, signal) {
  const { data, text } = await request("GET", path`deployments/${name}`, { signal });
  return { ...data, configJSON: members(members(text).get("spec")).get("config") };
}

/**
 * @typedef {object} Write What a draft was at one moment, so that what is applied is what was reviewed.
 * @property {import("./draft.js").Change[]} changes
 * @property {(options?: {dryRun: boolean}) => Promise<object>} send returns the outcome
 */

/**
 * Goes over the deployment that {@link read} returned, unless that has changed since.
 * @returns {Write}
 */
export function update({ metadata, configJSON }, draft) {
  const changes = draft.changes();
  const body = objectOf([["version", JSON.stringify(draft.get("version"))], ["config", configWith(configJSON, changes)]]);
  const route = path`deployments/${metadata.name}/version`;
  return { changes, send: async (options) => (await request("PUT", route, { body, ifMatch: metadata.resourceVersion, ...options })).data };
}

/** @returns {Write} */
export function creation(draft) {
  const changes = draft.changes();
  const manifest = manifestOf(draft, draft.get("name") ?? "", changes);
  return { changes, send: (options) => putManifest(manifest, { create: true, ...options }) };
}

function manifestOf(draft, name, changes) {
  const spec = { driver: draft.get("driver"), version: draft.get("version"), environment: draft.get("environment") };
  return { kind: "Deployment", metadata: { name }, spec: { ...spec, config: JSON.parse(configWith("{}", changes)) } };
}

/**
 * Returns the rule that one value breaks, if it breaks one. The API names only the first
 * fault of a request, so the value gets a dry run of its own, as a deployment with nothing else.
 */
export async function brokenRule(draft, path) {
  const to = draft.get(path);
  try {
    await (path === "name" ? creation(draft).send({ dryRun: true }) : putManifest(manifestOf(draft, "dry-run", [{ path, to }]), { dryRun: true }));
  } catch (error) {
    const fault = blame(error.details);
    if (fault.path === path) return fault.reason;
  }
  return undefined; // any other fault shows at the review
}
