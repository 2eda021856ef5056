// Signing in, choosing a view, and keeping the page up to date.

import { noteVisit, showActivity } from "./activity.js";
import * as classes from "./classes.js";
import { get } from "./client.js";
import { $, element, fill, say } from "./dom.js";
import { showHealth, showPulse } from "./health.js";
import * as incidents from "./incidents.js";
import * as questions from "./questions.js";

const VIEWS = { questions, classes, incidents }; // each can `load` its data, and `show` it
const POLL_MILLISECONDS = 1000;
const HIDDEN_POLL_MILLISECONDS = 10_000;

let data = null;
let isOutdated = false; // even if the server has not changed
let round = 0;
let timer;

function viewOf(status) {
  if (status.classes) return location.hash === "#classes" ? "classes" : "questions";
  return "incidents" in status ? "incidents" : null;
}

async function load() {
  const status = await get("status");
  await noteVisit(status);
  if (!isOutdated && status.changes === data?.status.changes) return { ...data, status };
  const view = viewOf(status);
  const [history, activity, viewed] = await Promise.all([get("history"), get("activity"), VIEWS[view]?.load(status)]);
  return { status, history, activity, view, viewed };
}

async function refresh() {
  const mine = ++round;
  clearTimeout(timer);
  const [latest, error] = await load().then(
    (loaded) => [loaded],
    (failure) => [null, failure],
  );
  if (mine !== round) return; // a decision or a click has made this answer out of date
  const isLocked = error?.status === 401;
  $("sign-in").hidden = !isLocked;
  $("refused").hidden = !sessionStorage.token;
  $("review").hidden = isLocked || !(latest ?? data);
  showProblem(isLocked ? null : error?.message, latest?.status);
  if (isLocked) return $("token").focus();
  timer = setTimeout(refresh, document.hidden ? HIDDEN_POLL_MILLISECONDS : POLL_MILLISECONDS);
  if (error) return;
  [data, isOutdated] = [latest, false];
  show();
  dispatchEvent(new Event("shown"));
}

function showProblem(cause, status) {
  const full = status?.disk_error;
  const refusing = full && `The server cannot write to its disk (${full}). It refuses rows and labels until it can.`;
  say("problem", cause ? `This page is out of date: ${cause}. Still trying…` : refusing);
  $("review").classList.toggle("stale", Boolean(cause));
  showPulse(status);
}

function show() {
  const { status, history, activity, view, viewed } = data;
  const urgent = status.groups || status.incidents;
  document.title = urgent ? `(${urgent}) novelstream` : "novelstream";
  $("views").hidden = !status.classes;
  for (const link of $("views").children) link.ariaCurrent = String(link.hash === `#${view}`);
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== view;
  $("review").classList.toggle("activity-only", !view);
  fill($("class-names"), status.classes ?? [], () =>
    (status.classes ?? []).map((value) => element("option", { value })),
  );
  showHealth(status, history);
  showActivity(activity, status);
  VIEWS[view]?.show(viewed, status);
}

function reload() {
  isOutdated = true;
  refresh();
}

/** A link may carry the token after `#`, which browsers never send. It leaves the address bar. */
function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.token = token.trim();
    history.replaceState(null, "", location.pathname);
  }
  document.activeElement.blur();
  reload();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim();
  event.target.reset();
  reload();
};
$("range").onchange = show;
addEventListener("resize", () => data && !isOutdated && show());
addEventListener("slow", () => showProblem("the server is not answering"));
addEventListener("outdated", reload);
addEventListener("visibilitychange", refresh);
addEventListener("hashchange", followLink);
followLink();
