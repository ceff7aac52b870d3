// Stepping through a whole game with every hand open.

import { ask, insist } from "./api.js";
import { written } from "./cards.js";
import { $, clipped, element, showProblem } from "./dom.js";
import { namesInReplay } from "./names.js";
import { drawAdvice, drawSheet, showPanel } from "./panels.js";
import { pause } from "./settings.js";
import { showFrame } from "./view.js";

const STORAGE_KEY = "spades-viewing";
const STEP_PAUSE_MS = 900;
const NOT_SAVED = "A game that you watch is not saved, so it is gone if spades play has stopped.";
const NO_POLICY = "Neither hard nor this seat has a policy for these rules, so there are no chances to show.";

// The game that is being watched. It is replaced whole, so that whatever was waiting can tell that it has been left.
//   id, steps, players: as the server gave them
//   file: for a game from an upload, { id, games, number }
//   step: the one that is wanted. shownStep is the one on the screen, and loading is the promise to catch up
//   autoplay: a token while it plays by itself, which is new each time that it starts
let viewing = null;

export const watching = () => viewing !== null;

function showNextMove({ next, advice, phase }, names) {
  const mover = clipped("span", "mover", names.seats[next.seat]);
  const verb = phase === "pass" ? "passes" : "chooses";
  const title = element("span", "", mover, ` ${verb} ${written(next.action)}`);
  if (advice) showPanel(title, ...drawAdvice(advice, next.action));
  else showPanel(title, element("p", "", NO_POLICY));
}

function showEndOfHand(frame, names) {
  const title = frame.winner === null ? "The hand is over" : `${names.teams[frame.winner]} wins`;
  showPanel(title, ...drawSheet(frame, names));
}

function showStep(step, frame) {
  viewing.shownStep = step;
  viewing.steps = frame.steps;
  const { id, steps, players, file } = viewing;
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ id, steps, players, file, step }));

  const names = namesInReplay(frame, players);
  showFrame(frame, names);
  if (frame.next) showNextMove(frame, names);
  else if (frame.sheet) showEndOfHand(frame, names);
  else showPanel("The record ends here");
  $("position").max = steps - 1;
  $("position").value = viewing.step;
  $("status").textContent = `Step ${step + 1} of ${steps}${frame.complete ? "" : " so far"}`;
}

// One request is out at a time, and the next is for wherever the viewer has got to by then.
async function catchUp(watched) {
  const isStillWatched = () => viewing === watched;
  const isBehind = () => isStillWatched() && watched.shownStep !== watched.step;
  while (isBehind()) {
    const { id, step } = watched;
    const frame = await insist(`watch/${id}/${step}`, undefined, isStillWatched, NOT_SAVED);
    if (isBehind()) showStep(step, frame);
  }
}

function moveTo(step) {
  const watched = viewing;
  watched.step = Math.max(0, Math.min(step, watched.steps - 1));
  watched.loading ??= catchUp(watched).finally(() => (watched.loading = null));
  return watched.loading;
}

function setAutoplay(isOn) {
  if (viewing) viewing.autoplay = isOn ? Symbol() : null;
  $("auto").textContent = isOn ? "Pause" : "Play";
}

export function goTo(step) {
  setAutoplay(false);
  moveTo(step).catch(showProblem);
}

// While it plays by itself, the step that is wanted runs ahead of the one that the viewer sees.
export function stepBy(steps) {
  goTo((viewing.autoplay ? viewing.shownStep : viewing.step) + steps);
}

export async function toggleAuto() {
  if (viewing.autoplay) {
    goTo(viewing.shownStep);
    return;
  }
  setAutoplay(true);
  const { autoplay } = viewing;
  const isStillOn = () => viewing?.autoplay === autoplay;
  try {
    while (isStillOn() && viewing.step < viewing.steps - 1) {
      await Promise.all([moveTo(viewing.step + 1), pause(STEP_PAUSE_MS)]);
    }
  } catch (error) {
    showProblem(error);
  }
  if (isStillOn()) setAutoplay(false);
}

function showControls(shown) {
  document.body.classList.toggle("watching", shown);
  $("controls").hidden = !shown;
  $("advice").hidden = !shown;
  setAutoplay(false);
}

function listGamesOfFile({ games, number } = { games: 1, number: 1 }) {
  const choices = Array.from({ length: games }, (_, index) => new Option(`Game ${index + 1} of ${games}`, index + 1));
  $("game-number").replaceChildren(...choices);
  $("game-number").value = number;
  $("game-number").hidden = games === 1;
}

// `game` is the server's answer to a request to watch, and may have the `step` to start at.
export function open(game) {
  viewing = { step: 0, ...game };
  $("download-watched").href = `api/watch/${game.id}/record`;
  listGamesOfFile(game.file);
  showControls(true);
  return moveTo(viewing.step);
}

export async function openGameOfFile(number) {
  const fileId = viewing.file.id;
  const isStillWanted = () => viewing?.file?.id === fileId && Number($("game-number").value) === number;
  try {
    const game = await ask(`watch/record/${fileId}`, { number });
    if (isStillWanted()) await open(game);
  } catch (error) {
    showProblem(error);
    if (isStillWanted()) $("game-number").value = viewing.file.number;
  }
}

// After a reload, goes back to the move that this tab was showing. Returns whether it could.
export async function resume() {
  const game = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  if (!game) return false;
  try {
    await open(game);
    return true;
  } catch (error) {
    showProblem(new Error(`The game that you were watching cannot be shown: ${error.message}`));
    return false;
  }
}

export function close() {
  viewing = null;
  sessionStorage.removeItem(STORAGE_KEY);
  showControls(false);
}
