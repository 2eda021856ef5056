// The latest events and answers, and what has happened since the last visit.

import { get } from "./client.js";
import { offerUndo, once, undo } from "./decisions.js";
import { $, clock, counted, element, fill, looks, say } from "./dom.js";

const AWAY_SECONDS = 300; // out of sight, after which a tab's return is a new visit
const NEWS = {
  novel_class: (number) => counted(number, "alert"),
  incident: (number) => counted(number, "incident"),
  change: (number) => counted(number, "change"),
  missing_columns: (number) => `${counted(number, "report")} of missing columns`,
  recurring_class: (number) => counted(number, "returning class"),
  group_named: (number) => `${counted(number, "group")} named`,
  group_dismissed: (number) => `${counted(number, "group")} dismissed`,
};
const VISIT = `visit ${location.pathname}`;

let looked = -Infinity; // when this tab was last in sight
let lastVisit = null;

/** Keeps this visit's place in the stream, and sums up the time away if it has just begun. */
export async function noteVisit({ began, rows, last_event }) {
  if (document.hidden) return;
  const time = Date.now() / 1000;
  const last = JSON.parse(localStorage[VISIT] ?? "null");
  if (time - looked > AWAY_SECONDS && last && last.began === began && last.rows <= rows) {
    const kinds = await get(`events/counts?after=${last.last_event}`);
    const news = Object.keys(NEWS)
      .filter((kind) => kinds[kind])
      .map((kind) => NEWS[kind](kinds[kind]));
    const told = [counted(rows - last.rows, "row"), ...(news.length ? news : ["and no alert"])].join(", ");
    say("since-text", `Since your last visit (${clock(last.time)}): ${told}.`);
    $("since").hidden = !news.length && rows === last.rows;
    lastVisit = last;
  }
  looked = time;
  localStorage[VISIT] = JSON.stringify({ began, rows, last_event, time });
}

export function showActivity({ entries, undoable }, { began }) {
  offerUndo(began, undoable);
  $("no-events").hidden = entries.length > 0;
  fill($("events"), [entries, undoable, lastVisit], () => entries.map((entry) => line(entry, undoable)));
}

function line({ kind, text, severity = "info", received, event_id, id, undo: number }, undoable) {
  const lead = {
    incident: `Incident ${id}: `,
    incident_updated: `Incident ${id} goes on: `,
    incident_closed: `Incident ${id} ended: `,
    change: "A change: ",
  }[kind];
  const isNew = lastVisit !== null && event_id > lastVisit.last_event;
  const words = (lead ?? "") + (text || kind.replaceAll("_", " "));
  const isAlert = severity !== "info" && kind !== "incident_closed";
  return element(
    "li",
    { className: looks({ alert: isAlert, new: isNew }) },
    element("span", { title: words }, words),
    undoable.includes(number)
      ? element("button", { className: "link", onclick: once(() => undo(number)) }, "Undo")
      : "",
    element("time", {}, clock(received)),
  );
}

$("since-close").onclick = () => ($("since").hidden = true);
