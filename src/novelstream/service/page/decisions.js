// Sending the analyst's decisions, undoing them, and keeping stray keys from becoming more of them.

import { post, reload } from "./client.js";
import { $, sentence } from "./dom.js";

const GLANCE_MILLISECONDS = 500; // for which a new question is on screen before a key answers it
const PAUSE_MILLISECONDS = 1200; // without a key, after which stray typing is taken to be over
const TOAST_MILLISECONDS = 10_000;

let isSending = false;
let isChanging = false; // what is on screen is about to be replaced
let hasStrayed = false; // a key was pressed meanwhile
let resting = null; // a timer, until which hotkeys are off
let told = null; // the outcome of a decision, to be said when its effect shows
let fading;
let stream; // when it began, which tells its answers from those to an earlier one at this address
let undoable = [];
const [shortcuts, movements] = [[], []];
const comebacks = new Map(); // by answer: how to show its question again

/** This tab's answers that can be undone, oldest first. They outlast a reload. */
const own = () => JSON.parse(sessionStorage[`answers ${stream}`] ?? "[]").filter((each) => undoable.includes(each));
const areKeysOff = () => isSending || isChanging || resting !== null;
const showKeys = () => document.body.classList.toggle("keys-off", areKeysOff());

function rest(milliseconds) {
  clearTimeout(resting);
  resting = setTimeout(() => {
    resting = null;
    showKeys();
  }, milliseconds);
  showKeys();
}

/** Load the page afresh, and take no decision until the result has been seen. */
export function change() {
  isChanging = true;
  showKeys();
  reload();
}

/** The page has shown something else, perhaps by itself. */
export const glance = () => resting === null && rest(GLANCE_MILLISECONDS);

/** Send one decision. `then` gets the reply, and `back` runs if the decision is undone. */
export async function decide(verb, body, { then, back } = {}) {
  if (isSending || isChanging) return;
  isSending = true;
  showKeys();
  try {
    const reply = await post(verb, body);
    if (reply.undo) {
      sessionStorage[`answers ${stream}`] = JSON.stringify([...own(), reply.undo]);
      comebacks.set(reply.undo, back);
    }
    then?.(reply);
    told = [reply.text, Boolean(reply.undo)];
  } catch (error) {
    const outcome = error.isRefusal ? "Nothing was changed." : "The activity list will show if it arrived.";
    toast(`${sentence(error.message)} ${outcome}`, false, "failed");
  }
  isSending = false;
  change();
}

export const offerUndo = (began, numbers) => ([stream, undoable] = [began, numbers]);
export const undo = (number) => decide("undo", { number }, { then: comebacks.get(number) });
const undoOwn = () => (own().length ? undo(own().at(-1)) : toast("There is no answer from this tab to undo."));

export const complain = (error) => toast(sentence(error.message), false, "failed");

function toast(said, canUndo = false, mood = "") {
  Object.assign($("toast"), { hidden: false, className: `toast ${mood}` });
  $("toast-text").textContent = said;
  $("undo").hidden = !canUndo;
  clearTimeout(fading);
  fading = setTimeout(() => ($("toast").hidden = true), TOAST_MILLISECONDS);
}

/** A click handler that ignores the second half of a double click, which may fall on something new. */
export const once = (act) => (event) => event.detail < 2 && act();

/** `find` gives the action of a key, if it has one just now. */
export const addShortcuts = (find) => shortcuts.push(find);

/** The same for keys that decide nothing, and so need no pause. */
export const addMovements = (find) => movements.push(find);

addShortcuts((key) => key === "u" && undoOwn);
$("undo").onclick = once(undoOwn);

addEventListener("shown", () => {
  if (!isChanging) return;
  isChanging = false;
  rest(hasStrayed ? PAUSE_MILLISECONDS : GLANCE_MILLISECONDS);
  if (told) toast(...told);
  [hasStrayed, told] = [false, null];
});

addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key?.toLowerCase();
  if (key === "escape") return target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || !(key === "enter" || key?.length === 1)) return;
  const isForControl = target.matches(key === "enter" ? "input, select, button, a" : "input, select");
  const usable = areKeysOff() || event.repeat ? movements : [...movements, ...shortcuts];
  const act = !isForControl && !isSending && usable.map((find) => find(key)).find(Boolean);
  if (act) {
    event.preventDefault();
    return act();
  }
  hasStrayed ||= isSending || isChanging;
  if (!isForControl) rest(PAUSE_MILLISECONDS); // a word typed into nowhere must not spell commands
});
