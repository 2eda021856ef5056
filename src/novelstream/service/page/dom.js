// Everything that comes from the server reaches the page through here, and only ever as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const shown = new WeakMap();

/** Rebuild a node only when its data changes, so that focus and selected text survive updates. */
export function fill(node, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(node) === key) return;
  shown.set(node, key);
  node.replaceChildren(...build());
}

/** Set a node's text, and hide the node if there is none. */
export function say(id, words) {
  $(id).hidden = !words;
  if ($(id).textContent !== (words || "")) $(id).textContent = words || "";
}

/** The class names whose conditions hold. */
export const looks = (conditions) =>
  Object.keys(conditions)
    .filter((name) => conditions[name])
    .join(" ");

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const sentence = (words) => words[0].toUpperCase() + words.slice(1).replace(/\.?$/, ".");
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) =>
  `${count(number)} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

export function clock(seconds) {
  const time = new Date(1000 * seconds);
  const today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], today ? { timeStyle: "medium" } : { dateStyle: "short", timeStyle: "short" });
}

export function text(value) {
  if (value === null || value === undefined) return "–";
  if (Array.isArray(value)) return value.map(text).join(" ");
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number" || Number.isInteger(value)) return String(value);
  return String(Number(Math.abs(value) < 1000 ? value.toPrecision(5) : value.toFixed(2)));
}

const plainly = (label) => String(label).normalize("NFKC").trim().replace(/\s+/g, " ").toLowerCase();

/** The class that was typed, forgiving letter case and spaces; or else the text, as a new one. */
export const typedLabel = (typed, classes) =>
  classes.find((label) => String(label) === typed.trim()) ??
  classes.find((label) => plainly(label) === plainly(typed)) ??
  typed.trim();
