// Rows of the stream, and the reasons that set them apart.

import { count, element, fill, looks, percent, say, text } from "./dom.js";

const FOR_PEOPLE = ["id", "time", "context", "address", "text", "log", "sequence"];
const FEW_COLUMNS = 9;
const MOST_COLUMNS = 1000;
const PROSE = 60; // characters, from which a value needs room to wrap

const headings = (names) => element("tr", {}, ...names.map((name) => element("th", { scope: "col" }, name)));
const valueOf = (record, name) => text(Object.hasOwn(record, name) ? record[name] : null);

/**
 * Fills the section `id`. Each of `parts` has a `title`, `values` and perhaps `rows`. Rows of prose
 * are laid out as cards, with the parts side by side.
 */
export function showRows(id, parts, kinds, telling = []) {
  const [table, toggle] = ["table", "input"].map((tag) => document.querySelector(`#${id} ${tag}`));
  toggle.onchange = () => showRows(id, parts, kinds, telling);
  const records = parts.flatMap((part) => part.values);
  const all = [...new Set(records.flatMap(Object.keys))];
  const isLong = (value) => value.length > PROSE || value.includes("\n");
  const long = all.filter((name) => records.some((record) => isLong(valueOf(record, name))));
  const isProse = long.length > 0 || (all.length === 1 && kinds[all[0]] === "text");
  const forPeople = all.filter((name) => FOR_PEOPLE.includes(kinds[name]) || long.includes(name));
  const first = [...new Set([...forPeople, ...telling.filter((name) => all.includes(name))])];
  const few = all.length <= FEW_COLUMNS ? all.length : Math.max(first.length, isProse ? 1 : FEW_COLUMNS);
  const names = [...new Set([...first, ...all])].slice(0, toggle.checked ? MOST_COLUMNS : few);
  toggle.parentNode.hidden = few === all.length;
  const most = all.length > MOST_COLUMNS ? `${count(MOST_COLUMNS)} of` : "All";
  say(`${id}-more`, `${most} ${count(all.length)} columns`);
  table.className = `rows ${isProse ? "prose" : ""}`;

  const line = (record, row) => {
    const cells = names.map((name) => {
      const value = valueOf(record, name);
      const isDrawn = value.includes("\n") && kinds[name] !== "text"; // its lines may have to align
      const className = looks({ telling: telling.includes(name), long: isLong(value), drawn: isDrawn });
      const label = element("span", { className: "name" }, name);
      return element("td", { className }, label, element("div", {}, value));
    });
    return element("tr", {}, element("th", { scope: "row" }, row === undefined ? "" : count(row)), ...cells);
  };
  fill(table.createTHead(), names, () => [headings([parts[0].rows ? "Row" : "", ...names])]);
  const filled = parts.filter((part) => part.values.length);
  while (table.tBodies.length > filled.length) table.lastChild.remove();
  filled.forEach((part, place) => {
    const body = table.tBodies[place] ?? table.createTBody();
    body.className = part.rows ? "" : "known-rows";
    const title = element("th", { colSpan: names.length + 1, scope: "rowgroup" }, element("span", {}, part.title));
    fill(body, [part, names, telling], () => [
      element("tr", { className: "part", hidden: !part.title }, title),
      ...part.values.map((record, at) => line(record, part.rows?.[at])),
    ]);
  });
}

export function showReasons(table, reasons, subject, nearest) {
  fill(table, [reasons, subject, nearest], () => [
    headings(["Column", subject, `Class ${nearest}`, "Contrast"]),
    ...reasons.map(({ column, value, usual, strength, text: phrase }) => {
      const cells = [
        ...[value, usual].map((each) => [each].flat().map(text).join(", ")),
        element("meter", { value: strength }, percent(strength)),
      ];
      const name = element("th", { scope: "row" }, column);
      return element("tr", { title: phrase }, name, ...cells.map((cell) => element("td", {}, cell)));
    }),
  ]);
}
