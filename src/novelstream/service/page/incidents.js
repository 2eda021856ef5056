// A monitor's open and past incidents, each with a plot of every metric of its source.

import { lineChart } from "./charts.js";
import { get, look } from "./client.js";
import { change, decide, once } from "./decisions.js";
import { $, count, counted, element, fill, percent, say, text } from "./dom.js";
import { badge, listLine, showList } from "./list.js";

let wanted = null; // an id, as text
let shown = null;

export async function load() {
  const { incidents } = await get("incidents");
  const chosen = incidents.find(({ id }) => String(id) === wanted) ?? incidents[0];
  return { incidents, incident: chosen && (await look(`incidents/${chosen.id}`)).found };
}

const moment = (time, row) => (time === null ? `row ${count(row)}` : text(time).replace(/(?<=\d)T(?=\d)/, " "));
const titleOf = ({ id, source }) => `Incident ${id}${source ? ` on ${source}` : ""}`;

export function show({ incidents, incident }) {
  shown = incident;
  wanted = incident ? String(incident.id) : null;
  showList($("incident-list"), incidents.map(listed), wanted, (key) => {
    wanted = key;
    change();
  });
  $("no-incidents").hidden = Boolean(incident);
  $("incident").hidden = !incident;
  if (!incident) return;
  const { is_open, start, end, first_row, last_row, alarms, peak, findings, metrics, columns } = incident;
  const until = is_open ? ", and still open" : ` to ${moment(end, last_row)}`;
  say("incident-title", titleOf(incident));
  say(
    "incident-facts",
    `From ${moment(start, first_row)}${until}. ${counted(alarms, "alarm")}, peak score ${peak.toFixed(1)}.`,
  );
  $("accept").hidden = !is_open;
  const remarks = findings.filter((phrase) => !/^\d+ more$/.test(phrase)); // here they are all listed
  const phrases = new Set([...incident.reasons.map((reason) => reason.text), ...remarks]);
  fill($("findings"), [...phrases], () => [...phrases].map((phrase) => element("li", {}, phrase)));
  $("no-readings").hidden = metrics.length > 0;
  const blamed = metrics.filter(({ name }) => columns.includes(name));
  const others = metrics.filter(({ name }) => !columns.includes(name));
  for (const [id, some] of Object.entries({ blamed, others })) {
    $(id).parentNode.hidden = !some.length;
    fill($(id), [some, is_open, incident.reasons], () => some.map((metric) => plot(metric, incident)));
  }
}

function listed(incident) {
  const { id, is_open, severity, start, first_row, findings } = incident;
  const title = [titleOf(incident), is_open ? badge("open", "alert") : ""];
  const detail = element("span", {}, element("b", {}, findings[0] ?? ""), `From ${moment(start, first_row)}`);
  return { key: String(id), data: incident, build: () => listLine(title, badge(severity), detail) };
}

function plot({ name, is_rate, rows, seconds, values }, { reasons, first_row, last_row, is_open }) {
  const reason = reasons.find(({ column }) => column === name);
  const isTimed = seconds?.every((second) => second !== null);
  const xs = isTimed ? seconds : rows;
  const during = xs.filter((_, at) => rows[at] >= first_row && (is_open || rows[at] <= last_row));
  const heights = [...values, reason?.usual ?? null].filter((value) => value !== null);
  const range = heights.length ? [Math.min(...heights), Math.max(...heights)] : [null, null];
  const options = { band: during.length ? [during[0], during.at(-1)] : null, level: reason?.usual };
  const place = (x) => (isTimed ? new Date(1000 * x).toISOString().slice(0, 16).replace("T", " ") : `row ${count(x)}`);
  const ends = (className, pair) => element("div", { className }, ...pair.map((end) => element("span", {}, end)));
  const blame = reason ? element("span", { className: "quiet" }, `${percent(reason.strength)} of the blame`) : "";
  return element(
    "figure",
    {},
    element("figcaption", {}, element("strong", {}, `${is_rate ? "rate of " : ""}${name}`), blame),
    ends("heights", range.toReversed().map(text)),
    lineChart(xs, values, range, options),
    ends("times", [xs[0], xs.at(-1)].map(place)),
  );
}

$("accept").onclick = once(() => decide("accept", { incident: shown.id }));
