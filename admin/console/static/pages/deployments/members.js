// Takes a JSON object apart and puts it together, and leaves each value as the text that it is.
// JSON.parse would round a number of more than 15 digits.

const token = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]/g;

/** @returns {Map<string, string>} the JSON of each member, by its key */
export function members(object) {
  const found = new Map();
  let depth = 0;
  let key, start;
  for (const { 0: text, index } of object.matchAll(token)) {
    if (depth === 1) {
      if (text === ":") start = index + 1;
      else if (key === undefined && text.startsWith('"')) key = JSON.parse(text);
      else if (key !== undefined && (text === "," || text === "}")) {
        found.set(key, object.slice(start, index));
        key = undefined;
      }
    }
    if (text === "{" || text === "[") depth++;
    else if (text === "}" || text === "]") depth--;
  }
  return found;
}

/** @param {Iterable<[string, string]>} pairs of a key and its value's JSON */
export const objectOf = (pairs) => `{${[...pairs].map(([key, json]) => `${JSON.stringify(key)}:${json}`).join(",")}}`;
