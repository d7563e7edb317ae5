// What is wrong with a host, in short.

import { badge } from "../../lib/widgets.js";

/**
 * @param {object} host as GET hosts has it
 * @returns {{tone: import("../../lib/widgets.js").Tone, label: string, reason?: string}}
 */
export function healthOf(host) {
  if (host.fault) return { tone: "bad", label: "Broken", reason: host.fault };
  const faulty = host.locations.find((location) => location.fault);
  if (faulty) return { tone: "bad", label: "Broken location", reason: `Location ${faulty.name}: ${faulty.fault}` };

  const upstreams = upstreamsOf(host.locations);
  const down = addresses(upstreams.filter((upstream) => !upstream.healthy));
  const total = addresses(upstreams).length;
  const label = total ? `${total - down.length} of ${total} up` : "No upstreams";
  const dead = host.locations.find((location) => location.backends.length && !upstreamsOf([location]).some((upstream) => upstream.healthy));
  if (dead) return { tone: "bad", label, reason: `Location ${dead.name} has no healthy upstream.` };
  if (down.length) return { tone: "warn", label, reason: `Down: ${down.slice(0, 3).join(", ")}${down.length > 3 ? ", …" : ""}` };
  const hollow = host.locations.find((location) => location.backends.some((backend) => !backend.upstreams.length));
  if (hollow) return { tone: "warn", label, reason: `A group of location ${hollow.name} has no upstream.` };
  return total ? { tone: "good", label } : { tone: "neutral", label: "Answers itself" };
}

export function healthBadge(host) {
  const { label, tone } = healthOf(host);
  return badge(label, tone);
}

const upstreamsOf = (locations) => locations.flatMap((location) => location.backends).flatMap((backend) => backend.upstreams);
const addresses = (upstreams) => [...new Set(upstreams.map((upstream) => upstream.address))];
