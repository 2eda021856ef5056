// Bars, lines and the map, as SVG.

import { shape, sum } from "./dom.js";

const LEAST_BARS = 20; // so that the first few are not slabs
const LABEL_PIXELS = 130; // between the labels under bars

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** The least of 1, 2, 4, 6, 8 and 10 times a power of ten that is at least `value`. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step >= value / unit - 1e-9);
}

/** Stacks each bar's `parts`, in the classes `kinds`. A bar also has a `label` and a `title`. */
export function drawBars(svg, bars, kinds, { least, format }) {
  const { width, height } = svg.getBoundingClientRect();
  if (!width) return;
  const top = roundUp(Math.max(least, ...bars.map((bar) => sum(bar.parts))));
  const [left, bottom] = [14 + 7 * Math.max(format(top).length, format(top / 2).length), height - 20];
  const y = (value) => bottom - ((bottom - 6) * value) / top;
  const step = (width - left) / Math.max(bars.length, LEAST_BARS);
  const words = (x, at, anchor, said) => shape("text", { x, y: at, "text-anchor": anchor }, said);
  const grid = [0, top / 2, top].flatMap((value) => [
    shape("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
    words(left - 6, y(value) + 4, "end", format(value)),
  ]);
  const stacks = bars.map(({ parts, title }, place) => {
    const slot = { x: left + place * step, width: 0.8 * step };
    const blocks = parts.map((value, part) => {
      const stacked = y(sum(parts.slice(0, part + 1)));
      return shape("rect", { ...slot, y: stacked, height: bottom - y(value), class: kinds[part] });
    });
    const whole = shape("rect", { ...slot, y: y(top), height: bottom - y(top), class: "slot" });
    return shape("g", {}, shape("title", {}, title), whole, ...blocks);
  });
  const every = Math.ceil(LABEL_PIXELS / step);
  const labels = bars.flatMap(({ label }, place) => {
    const x = left + place * step;
    const isIdle = place % every || x > width - 0.7 * LABEL_PIXELS || label === bars[place - every]?.label;
    return isIdle ? [] : [words(x, height - 4, "start", label)];
  });
  svg.replaceChildren(...grid, ...stacks, ...labels);
}

/** A line that stretches to its box and breaks at nulls. `band` shades a range of x. */
export function lineChart(xs, ys, [low, high], { band, level = null } = {}) {
  const x = (value) => (100 * (value - xs[0])) / (xs.at(-1) - xs[0] || 1);
  const y = (value) => 96 - (92 * (value - low)) / (high - low || 1);
  const steps = ys.map((value, at) =>
    value === null ? "" : `${(ys[at - 1] ?? null) === null ? "M" : "L"}${x(xs[at])},${y(value)}h0`,
  );
  const svg = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", class: "line-chart" });
  if (band) {
    const width = Math.max(x(band[1]) - x(band[0]), 1);
    svg.append(shape("rect", { x: Math.min(x(band[0]), 99), width, height: 100 }));
  }
  if (level !== null) svg.append(shape("line", { x2: 100, y1: y(level), y2: y(level) }));
  svg.append(shape("path", { d: steps.join("") }));
  return svg;
}

export function drawMap(svg, points, open, chosen, choose) {
  const { width, height } = svg.getBoundingClientRect();
  const scale = (axis, size) => {
    // Far points are drawn in towards the crowd, which would otherwise shrink to a dot.
    const values = points.map((point) => point[axis]);
    const centre = median(values);
    const spread = 2 * median(values.map((value) => Math.abs(value - centre))) || 1;
    const place = (value) => Math.asinh((value - centre) / spread);
    const [low, high] = [place(Math.min(...values)), place(Math.max(...values))];
    return (point) => 20 + ((size - 32) * (place(point[axis]) - low)) / (high - low || 1);
  };
  const [x, y] = [scale("x", width), scale("y", height)];
  const layers = { known: [], unknown: [], other: [], novel: [] };
  for (const point of points) {
    const grouped = open.includes(point.group);
    const kind =
      point.group === chosen ? "novel" : grouped ? "other" : point.status === "unknown" ? "unknown" : "known";
    const told = grouped ? `group ${point.group}` : `${point.status}, most like ${point.label}`;
    const radius = { known: 2, novel: 4 }[kind] ?? 3;
    const title = shape("title", {}, `Row ${point.row}: ${told}`);
    const dot = shape("circle", { cx: x(point), cy: y(point), r: radius, class: kind }, title);
    if (grouped) dot.onclick = () => choose(point.group);
    layers[kind].push(dot);
  }
  const known = Map.groupBy(
    points.filter(({ status }) => status === "known"),
    ({ label }) => label,
  );
  const places = []; // of the names so far: a smaller class goes without, rather than overlap one
  const names = [...known]
    .sort(([, a], [, b]) => b.length - a.length)
    .flatMap(([label, members]) => {
      const name = String(label).replace(/(?<=^.{17}).{2,}/su, "…");
      const reach = 4 * name.length + 4;
      const across = Math.min(Math.max(median(members.map(x)), reach), width - reach);
      const down = Math.max(median(members.map(y)) - 7, 11);
      const overlaps = (other) =>
        Math.abs(other.across - across) < other.reach + reach && Math.abs(other.down - down) < 14;
      if (places.some(overlaps)) return [];
      places.push({ across, down, reach });
      return [shape("text", { x: across, y: down, class: "class-name" }, name)];
    });
  svg.replaceChildren(...layers.known, ...layers.unknown, ...layers.other, ...names, ...layers.novel);
}
