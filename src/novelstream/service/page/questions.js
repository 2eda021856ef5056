// The ranked questions. The list reorders as the stream moves, but the one being read stays put.

import { drawMap } from "./charts.js";
import { download, get, look } from "./client.js";
import { addMovements, addShortcuts, change, complain, decide, glance, once } from "./decisions.js";
import { $, count, counted, element, fill, say, sentence, text, typedLabel } from "./dom.js";
import { badge, listLine, showList } from "./list.js";
import { showReasons, showRows } from "./tables.js";

const LISTED = 100;
const PREVIEWED = 20; // groups at the top of the list, whose first reason is fetched for it
const PREVIEW = 200; // characters
const MAP_MILLISECONDS = 4000; // the map costs the server most, and a jumpy one is hard to read
const DIGITS = [..."1234567890"];

let wanted = null; // the key of the question to show; null for the best
let passed = []; // keys that the analyst has moved past, which are not the next to be shown
let shown = { key: null, questions: [] };
let map = { time: -Infinity, event: null, points: [] };
const previews = new Map(); // by group

const groupKey = (id) => `groups/${id}/review`;
const keyOf = ({ group, example_rows }) => (group < 0 ? `requests/${example_rows[0]}` : groupKey(group));
const titleOf = ({ group, example_rows }) => (group < 0 ? `Row ${count(example_rows[0])}` : `Group ${group}`);

export async function load(status, choice = wanted) {
  const { questions } = await get(`questions?limit=${LISTED}&examples=1`);
  const keys = questions.map(keyOf);
  const key = choice ?? keys.find((each) => !passed.includes(each)) ?? keys[0] ?? null;
  const { found, gone } = key ? await look(key) : {};
  const question = questions[keys.indexOf(key)] ?? (key === shown.key ? shown.question : undefined);
  const wentUnseen = !question || !(found || key === shown.key);
  if (wentUnseen) return choice ? load(status, null) : { questions, key: null };
  const isMapOld = Date.now() - map.time > MAP_MILLISECONDS || map.event !== status.last_event;
  if (question.is_alert && isMapOld) map = { ...(await get("map")), time: Date.now(), event: status.last_event };
  await Promise.all(questions.slice(0, PREVIEWED).map(loadPreview));
  return { questions, key, question, detail: found ?? shown.detail, gone };
}

async function loadPreview({ group }) {
  if (group < 0 || previews.has(group)) return;
  const { found } = await look(`groups/${group}`);
  previews.set(group, found?.reasons[0]?.text);
}

export function show(latest, status) {
  if (latest.key !== shown.key) {
    $("label").value = "";
    if ($("question").contains(document.activeElement)) document.activeElement.blur();
    glance();
  }
  shown = { ...latest, status };
  const { questions, key, question, detail, gone } = shown;
  wanted = key;
  showList($("question-list"), questions.map(listed), key, open);
  say("question-count", status.questions > LISTED ? `the best ${LISTED} of ${count(status.questions)}` : "best first");
  $("no-questions").hidden = Boolean(question);
  $("question").hidden = !question;
  if (!question) return;
  const isRow = question.group < 0;
  $("question").className = `card ${isRow ? "of-row" : "of-group"}`;
  say("question-title", titleOf(question));
  say("why", isRow ? detail.why : question.why);
  $("why").parentNode.className = detail.within >= 0 ? "notice" : "";
  $("gone").hidden = !gone;
  say("gone-text", gone && sentence(gone));
  // The text box stays as it is, or whatever is still being typed would act as hotkeys.
  if (isRow) showRow(detail);
  else showGroup(detail);
  for (const button of $("answer").querySelectorAll("button")) button.disabled = Boolean(gone);
  showIntent();
}

function listed(question) {
  const { group, size, why, is_alert, examples } = question;
  const { columns } = shown.status;
  const worded = Object.keys(columns).find((name) => ["text", "log"].includes(columns[name]));
  const words = worded && examples[0]?.[worded];
  const sample = words ? text(words).slice(0, PREVIEW) : previews.get(group);
  const title = [titleOf(question), is_alert ? badge("alert") : ""];
  const detail = element("span", {}, sample ? element("b", {}, sample) : "", why);
  const build = () => listLine(title, group < 0 ? "" : counted(size, "row"), detail);
  return { key: keyOf(question), data: [size, why, sample], build };
}

const usualRows = ({ nearest_class, usual }) => ({ title: `Class ${nearest_class}, to compare`, values: usual });

function showGroup(group) {
  const { id, size, remembered, first_row, last_row, since, nearest_class } = group;
  const span = `from row ${count(first_row)} to ${count(last_row)}${since ? `, since ${text(since)}` : ""}`;
  say("facts", `${counted(size, "row")} ${span}`);
  say("download", remembered < size ? `Download the ${count(remembered)} rows still kept` : "Download rows");
  say("merge", `It is ${nearest_class}`);
  $("label").placeholder = "A new or known class: press L";
  showReasons($("reasons"), group.reasons, "This group", nearest_class);
  const parts = Object.entries(group.contrasts).map(([title, part]) => ({
    title: sentence(title).slice(0, -1),
    ...part,
  }));
  showRows("examples", [...parts, usualRows(group)], shown.status.columns, group.columns);
  $("map").parentNode.hidden = !map.points.some((point) => point.group === id);
  const alerts = shown.questions.filter((each) => each.is_alert).map((each) => each.group);
  drawMap($("map"), map.points, alerts, id, (other) => open(groupKey(other)));
}

function showRow(request) {
  const { row, values, reasons, columns, label, neighbours } = request.explanation;
  const near = [...Map.groupBy(neighbours, (each) => each.label)].map(([name, some]) => `${some.length} ${name}`);
  say("facts", near.length ? `Nearest labels: ${near.join(", ")}` : "");
  say("within", request.within < 0 ? "" : `Look at group ${request.within} first`);
  $("label").placeholder = "Another label: press L";
  $("map").parentNode.hidden = true;
  fill($("choices"), [request.nearest_class, shown.status.classes], () => [
    choiceButton("Enter", request.nearest_class, "Best guess: "),
    ...[...classKeys()].map(([key, name]) => choiceButton(key, name)),
  ]);
  showReasons($("reasons"), reasons, "This row", label);
  const parts = [{ title: "This row", rows: [row], values: [values] }, usualRows(request)];
  showRows("examples", parts, shown.status.columns, columns);
}

/** A class that is a digit has that key. The first of the others get the keys that are left. */
function classKeys() {
  const { classes } = shown.status;
  const others = classes.filter((label) => !DIGITS.includes(String(label)));
  const pairs = DIGITS.map((key) => [key, classes.find((label) => String(label) === key) ?? others.shift()]);
  return new Map(pairs.filter(([, label]) => label !== undefined));
}

function choiceButton(key, label, prefix = "") {
  const properties = {
    type: "button",
    className: prefix ? "guess" : "",
    title: label,
    onclick: once(() => give(label)),
  };
  return element("button", properties, element("kbd", {}, key), key === String(label) ? "" : ` ${prefix}${label}`);
}

const typed = () => typedLabel($("label").value, shown.status.classes);

function showIntent() {
  const isKnown = shown.status.classes.includes(typed());
  say(
    "give",
    isKnown
      ? `Use the class ${typed()}`
      : typed()
        ? "Make a new class"
        : shown.question.group < 0
          ? "Label it"
          : "Name it",
  );
}

function open(key) {
  wanted = key;
  document.activeElement.blur(); // or Enter would press the line again
  change();
}

function answer(verb, body, next = () => null) {
  const { key, questions, gone } = shown;
  if (gone) return;
  const then = (reply) => {
    passed = questions.map(keyOf).slice(0, Math.max(place(), 0));
    wanted = next(reply);
  };
  decide(verb, body, { then, back: () => (wanted = key) });
}

const place = () => shown.questions.map(keyOf).indexOf(wanted);
const skip = () => answer("skip", { rows: shown.question.example_rows });

function give(label) {
  const { group, example_rows } = shown.question;
  if (group < 0) answer("teach", { rows: example_rows, labels: [label], asked: true });
  else answer("name", { group, label });
}

async function save() {
  const { group } = shown.question;
  const href = URL.createObjectURL(await download(`groups/${group}/rows.csv`));
  element("a", { href, download: `group-${group}.csv` }).click();
  URL.revokeObjectURL(href);
}

$("label").oninput = showIntent;
$("answer").onsubmit = (event) => {
  event.preventDefault();
  give(typed());
};
$("merge").onclick = once(() => give(shown.detail.nearest_class));
$("dismiss").onclick = once(() => answer("dismiss", { group: shown.question.group }));
$("split").onclick = once(() => answer("split", { group: shown.question.group }, ({ parts }) => groupKey(parts[0])));
$("skip").onclick = once(skip);
$("within").onclick = () => open(groupKey(shown.detail.within));
$("next").onclick = () => open(null);
$("download").onclick = () => save().catch(complain);

addMovements((key) => {
  const neighbour = $("question").checkVisibility() && shown.questions[place() + { j: 1, k: -1 }[key]];
  return neighbour && (() => open(keyOf(neighbour)));
});

addShortcuts((key) => {
  if (!$("question").checkVisibility() || shown.gone) return;
  if (key === "l") return () => $("label").focus();
  if (shown.question.group >= 0) return;
  const label = key === "enter" ? shown.detail.nearest_class : classKeys().get(key);
  return key === "s" ? skip : label !== undefined && (() => give(label));
});
