// Stepping through a whole game with every hand open.

import { insist } from "./api.js";
import { written } from "./cards.js";
import { $, element, showProblem } from "./dom.js";
import { pause } from "./settings.js";
import { drawAdvice, drawSheet, showFrame, showPanel } from "./view.js";

const VIEWING = "spades-viewing";
const NOT_SAVED = "A game that you watch is not saved, so it is gone if spades play has stopped.";

let viewing = null; // { id, steps, players, step: the one wanted, shown, loading, run }

export const watching = () => viewing !== null;

function namesFor(frame) {
  return {
    seats: frame.seats.map((_, seat) => (viewing.players ? `${seat}: ${viewing.players[seat]}` : `Seat ${seat}`)),
    teams: frame.scores.map((_, team) => `Team ${team}`),
  };
}

function describe(frame, names) {
  if (frame.next) {
    const { advice, next } = frame;
    const none = element("p", "", "No bot has learned these rules, so there are no chances to show.");
    const title = `${names.seats[next.seat]} ${frame.phase === "pass" ? "passes" : "chooses"} ${written(next.action)}`;
    return showPanel(title, ...(advice ? drawAdvice(advice, next.action) : [none]));
  }
  const title = frame.winner !== null ? `${names.teams[frame.winner]} wins` : frame.sheet ? "The hand is over" : "The record ends here";
  showPanel(title, ...(frame.sheet ? drawSheet(frame, names) : []));
}

// One request is out at a time, and the next is for wherever the viewer has got to by then.
async function catchUp(own) {
  while (viewing === own && own.shown !== own.step) {
    const { step, id } = own;
    const frame = await insist(`watch/${id}/${step}`, undefined, () => viewing === own, NOT_SAVED);
    if (viewing !== own || own.shown === own.step) return;
    Object.assign(own, { shown: step, steps: frame.steps });
    const names = namesFor(frame);
    showFrame(frame, names);
    describe(frame, names);
    $("position").max = own.steps - 1;
    $("position").value = own.step;
    $("status").textContent = `Step ${step + 1} of ${own.steps}${frame.complete ? "" : " so far"}`;
    sessionStorage.setItem(VIEWING, JSON.stringify({ id, step, steps: own.steps, players: own.players }));
  }
}

function moveTo(wanted) {
  const own = viewing;
  own.step = Math.max(0, Math.min(wanted, own.steps - 1));
  return (own.loading ??= catchUp(own).finally(() => (own.loading = null)));
}

function setRunning(running) {
  if (viewing) viewing.run = running ? {} : null;
  $("auto").textContent = running ? "Pause" : "Play";
}

export function goTo(wanted) {
  setRunning(false);
  moveTo(wanted).catch(showProblem);
}

export const stepBy = (steps) => goTo((viewing.run ? viewing.shown : viewing.step) + steps);

export async function toggleAuto() {
  if (viewing.run) return goTo(viewing.shown);
  setRunning(true);
  const { run } = viewing;
  try {
    while (viewing?.run === run && viewing.step < viewing.steps - 1) await Promise.all([moveTo(viewing.step + 1), pause(900)]);
  } catch (error) {
    showProblem(error);
  }
  if (viewing?.run === run) setRunning(false);
}

function showControls(shown) {
  document.body.classList.toggle("watching", shown);
  $("controls").hidden = $("advice").hidden = !shown;
  setRunning(false);
}

export function open(offer) {
  viewing = { step: 0, ...offer };
  showControls(true);
  return moveTo(viewing.step);
}

// After a reload, returns to the move that this tab was showing.
export async function resume() {
  const offer = JSON.parse(sessionStorage.getItem(VIEWING));
  try {
    if (offer) await open(offer);
    return Boolean(offer);
  } catch {
    showProblem(new Error("The game that you were watching ended with the server that held it."));
    return false;
  }
}

export function close() {
  viewing = null;
  sessionStorage.removeItem(VIEWING);
  showControls(false);
}
