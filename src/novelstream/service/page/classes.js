// The known classes: how many rows each has had, what they look like, and renaming or removing them.

import { drawBars, lineChart } from "./charts.js";
import { get, look } from "./client.js";
import { change, decide, once } from "./decisions.js";
import { $, count, counted, percent, say, sentence, sum, typedLabel } from "./dom.js";
import { listLine, showList } from "./list.js";
import { showRows } from "./tables.js";

let wanted = null; // a label, as text
let shown = { key: null };
let examples = { key: null };

export async function load() {
  const { edges, classes } = await get(`classes?recent=${$("class-range").value}`);
  classes.sort((a, b) => sum(b.counts) - sum(a.counts));
  const isKnown = (key) => classes.some(({ label }) => String(label) === key);
  const key = wanted !== null && (isKnown(wanted) || wanted === shown.key) ? wanted : String(classes[0].label);
  const { found, gone } = await look(`classes/examples?${new URLSearchParams({ label: key })}`);
  if (found && examples.key !== key) examples = { key, values: found.examples }; // they hold still to be read
  return { edges, classes, key, gone };
}

export function show(latest, status) {
  if (latest.key !== shown.key) $("new-name").value = "";
  shown = { ...latest, status };
  const { edges, classes, key, gone } = shown;
  wanted = key;
  const items = classes.map(({ label, counts }) => {
    const shares = counts.map((rows, at) => rows / (edges[at + 1] - edges[at]));
    const course = () => lineChart(edges.slice(1), shares, [0, Math.max(...shares)]);
    const build = () => listLine([String(label)], counted(sum(counts), "row"), course());
    return { key: String(label), data: counts, build };
  });
  showList($("class-list"), items, key, open);
  say("class-title", `Class ${key}`);
  say("class-gone", gone && `${sentence(gone)} Someone else has renamed or removed it.`);
  $("rename").disabled = $("forget").disabled = Boolean(gone);
  showIntent();
  showRows("class-examples", [{ title: "", values: examples.values }], status.columns);
  if (gone) return;
  const { counts } = classes.find(({ label }) => String(label) === key);
  const rows = edges.at(-1) - edges[0];
  say(
    "class-facts",
    `${counted(sum(counts), "row")} recognised on arrival, ${percent(sum(counts) / (rows || 1))} of ${count(rows)}`,
  );
  say("class-stretch", rows ? `Its rows in each stretch of ${count(edges[1] - edges[0])}` : "No rows yet");
  const bars = counts.map((value, at) => ({
    parts: [value],
    label: `row ${count(edges[at])}`,
    title: `${count(value)} of the rows ${count(edges[at])} to ${count(edges[at + 1] - 1)}`,
  }));
  drawBars($("class-course"), bars, ["recognised"], { least: 2, format: count });
}

function open(key) {
  wanted = key;
  examples = { ...examples, key: null };
  change();
}

const others = () => shown.status.classes.filter((label) => String(label) !== shown.key);
const typed = () => typedLabel($("new-name").value, others());
const showIntent = () => say("rename", others().includes(typed()) ? `Merge into ${typed()}` : "Rename");

function alter(verb, body, next) {
  const { key } = shown;
  decide(verb, body, { then: () => (wanted = next), back: () => (wanted = key) });
}

$("new-name").oninput = showIntent;
$("class-range").onchange = change;
$("class-form").onsubmit = (event) => {
  event.preventDefault();
  alter("rename", { old: shown.key, new: typed() }, String(typed()));
};
$("forget").onclick = once(() => {
  const warning = `Remove the class ${shown.key}? Its labels go, and if its rows come again they are a new class.`;
  if (confirm(warning)) alter("forget", { label: shown.key }, null);
});
