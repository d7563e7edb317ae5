// What a user has made of a deployment so far. Nothing here draws or sends.
//
// Each value that a form can show has a path: "name", "driver", "version", "environment",
// "ingress_class", "fqdn_suffix", "service_names.SERVICE" or "services.SERVICE.KEY".

import { members, objectOf } from "./members.js";

/** @typedef {string | boolean | undefined} Value Undefined inherits. */
/** @typedef {{path: string, from: Value, to: Value}} Change */

const settings = ["ingress_class", "fqdn_suffix"];
const overrideKeys = [...settings, "tls"];

export const namePath = (service) => `service_names.${service}`;
export const overridePath = (service, key) => `services.${service}.${key}`;

/** Reports whether a driver's service, or a deployed one, is of those that get an Ingress. */
export const isPublished = ({ scope, kind }) => scope === "external" && (kind === "http" || kind === "https");

/** Returns the keys of a config that no form shows. */
export const otherKeys = (config) => Object.keys(config).filter((key) => ![...settings, "service_names", "services"].includes(key));

/** @returns {Map<string, Value>} */
export function valuesOf({ metadata, spec: { driver, version, environment, config } }) {
  const pairs = [
    ...Object.entries({ name: metadata.name, driver, version, environment }),
    ...settings.map((key) => [key, config[key]]),
    ...Object.entries(config.service_names ?? {}).map(([service, name]) => [namePath(service), name]),
    ...(config.services ?? []).flatMap((row) => overrideKeys.map((key) => [overridePath(row.name, key), row[key]])),
  ];
  return new Map(pairs.filter(([, value]) => value !== undefined));
}

/** @returns {Change[]} */
function difference(before, after) {
  const paths = new Set([...before.keys(), ...after.keys()]);
  return [...paths].map((path) => ({ path, from: before.get(path), to: after.get(path) })).filter(({ from, to }) => from !== to);
}

export class Draft {
  #stored;
  #values;

  /** @param {Map<string, Value>} [stored] */
  constructor(stored = new Map()) {
    this.#stored = stored;
    this.#values = new Map(stored);
  }

  get(path) {
    return this.#values.get(path);
  }

  set(path, value) {
    this.#values.set(path, value === "" ? undefined : value);
    // A stored "tls: false" is an override. It lasts until its row is edited to have no address.
    const [group, service] = path.split(".");
    if (group === "services" && !overrideKeys.some((key) => this.get(overridePath(service, key)))) this.clear(service);
  }

  /** Gives a path its stored value back. */
  revert(path) {
    this.#values.set(path, this.#stored.get(path));
  }

  /** Switching TLS off keeps a stored "false". */
  setTLS(service, on) {
    const path = overridePath(service, "tls");
    const off = this.#stored.get(path) === false ? false : undefined;
    this.set(path, on || off);
  }

  clear(service) {
    for (const key of overrideKeys) this.#values.delete(overridePath(service, key));
  }

  /** Names the services that have an override. */
  overridden() {
    const paths = [...this.#values].filter(([path, value]) => path.startsWith("services.") && value !== undefined);
    return [...new Set(paths.map(([path]) => path.split(".")[1]))];
  }

  changes() {
    return difference(this.#stored, this.#values);
  }

  /**
   * Takes in what others have stored meanwhile. Where the user has chosen
   * something else for the same path, theirs wins.
   * @returns {Change[]} what the user has lost by that
   */
  rebase(stored) {
    const theirs = difference(this.#stored, stored);
    const lost = this.changes().filter((mine) => theirs.some(({ path, to }) => path === mine.path && to !== mine.to));
    for (const { path, to } of theirs) this.#values.set(path, to);
    this.#stored = stored;
    return lost;
  }
}

/**
 * Returns the JSON of a config with those changes, and with everything else as it was.
 * @param {string} json
 * @param {Change[]} changes
 */
export function configWith(json, changes) {
  const config = members(json);
  const names = new Map(Object.entries(JSON.parse(config.get("service_names") ?? "{}")));
  const rows = new Map(JSON.parse(config.get("services") ?? "[]").map((row) => [row.name, row]));
  const put = (map, key, value) => (value === undefined ? map.delete(key) : map.set(key, value));
  for (const { path, to } of changes) {
    const [group, service, key] = path.split(".");
    if (group === "services") rows.set(service, { name: service, ...rows.get(service), [key]: to });
    else if (group === "service_names") put(names, service, to);
    else if (settings.includes(group)) put(config, group, JSON.stringify(to));
  }
  put(config, "service_names", names.size ? JSON.stringify(Object.fromEntries(names)) : undefined);
  // The API drops a row that has only a name. Without the list, it would warn of an oversight.
  config.set("services", JSON.stringify([...rows.values()]));
  return objectOf(config);
}

/** Returns the path that a refusal of the API is about, and its reason. The path may be one that no form has. */
export function blame({ field = "", service, reason }) {
  if (field === "metadata.name") return { path: "name", reason };
  const path = field.replace(/^spec\.(config\.)?/, "").replace(/^services\[\d+\]/, () => `services.${service}`);
  return { path, reason: reason?.replace(`service '${service}': `, "") };
}
