// The list beside each view. Its lines are updated in place, and keep their order under the pointer.

import { element, fill } from "./dom.js";

/** Each item has a `key`, the `data` that it shows, and a `build` that makes its contents. */
export function showList(list, items, chosen, choose) {
  const isNewChoice = list.querySelector('[aria-current="true"]')?.dataset.key !== chosen;
  const lines = new Map([...list.children].map((line) => [line.dataset.key, line]));
  const wanted = items.map(({ key, data, build }) => {
    const line = lines.get(key) ?? element("button", { onclick: () => choose(key) });
    line.dataset.key = key;
    line.ariaCurrent = String(key === chosen);
    fill(line, data, build);
    return line;
  });
  const isPointedAt = list.matches(":hover") && matchMedia("(hover: hover)").matches;
  for (const line of lines.values()) if (!wanted.includes(line)) line.remove();
  const order = isPointedAt ? [...new Set([...list.children, ...wanted])] : wanted;
  order.forEach((line, at) => list.children[at] === line || list.insertBefore(line, list.children[at] ?? null));
  const line = isNewChoice && order.find(({ dataset }) => dataset.key === chosen);
  if (line) {
    const least = line.offsetTop + line.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, least), line.offsetTop);
  }
}

export const badge = (words, className = words) => element("span", { className: `badge ${className}` }, words);

/** A line's contents: a title with something at its right, and a detail beneath. */
export const listLine = (title, aside, detail) => [
  element("strong", {}, ...title),
  element("span", { className: "aside" }, aside),
  element("span", { className: "detail" }, detail),
];
