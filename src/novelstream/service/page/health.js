// The strip across the top: whether rows are arriving, a few counts, and the share that is flagged.

import { drawBars } from "./charts.js";
import { $, clock, count, element, fill, percent, say } from "./dom.js";

const LIVE_SECONDS = 15;
const LONG_STREAM = 30_000; // rows, from which the middle range is the one shown at first

let isRangeChosen = false;

export function showPulse(status) {
  const last = status?.last_received;
  const isLive = Boolean(last) && Date.now() / 1000 - last < LIVE_SECONDS;
  say("pulse", isLive ? "Live" : !status ? "Offline" : last ? `Last row at ${clock(last)}` : "Waiting for rows");
  $("pulse").classList.toggle("live", isLive);
}

export function showHealth(status, history) {
  if (!isRangeChosen) $("range").value = status.rows > LONG_STREAM ? "1000" : "25";
  const figures = [
    ["Rows judged", status.rows],
    ["Known classes", status.classes?.length],
    ["Open alerts", status.groups, true],
    ["Open incidents", status.incidents, true],
  ].filter(([, value]) => value !== undefined);
  fill($("figures"), figures, () =>
    figures.map(([name, value, isUrgent]) => {
      const className = isUrgent && value ? "urgent" : "";
      return element("div", { className }, element("dt", {}, name), element("dd", {}, count(value)));
    }),
  );
  const flags = status.classes ? ["novel", "unknown"] : ["alarm"];
  const shares = (from, to) => flags.map((flag) => ((to[flag] ?? 0) - (from[flag] ?? 0)) / (to.rows - from.rows));
  const told = (parts) => parts.map((share, at) => `${percent(share)} ${flags[at]}`);
  const marks = history[$("range").value];
  const overall = marks.length > 1 ? told(shares(marks[0], marks.at(-1))) : [];
  fill($("flags"), overall, () => overall.map((words, at) => element("span", { className: flags[at] }, words)));
  const bars = marks.slice(1).map((to, place) => {
    const parts = shares(marks[place], to);
    return {
      parts,
      label: clock(to.time),
      title: `${clock(to.time)}, up to row ${count(to.rows - 1)}: ${told(parts).join(", ")}`,
    };
  });
  $("no-rows").hidden = bars.length > 0;
  $("history").toggleAttribute("hidden", !bars.length);
  drawBars($("history"), bars, flags, { least: 0.02, format: percent });
}

$("range").addEventListener("input", () => (isRangeChosen = true));
