// Stepping through a whole game with every hand open.

import { ask } from "./api.js";
import { written } from "./cards.js";
import { $, showProblem } from "./dom.js";
import { pause } from "./settings.js";
import { showAdvice, showFrame } from "./view.js";

let viewing = null; // { id, steps, players, step, run }

export const watching = () => viewing !== null;

function namesFor(frame) {
  return {
    seats: frame.seats.map((_, seat) => (viewing.players ? `${seat}: ${viewing.players[seat]}` : `Seat ${seat}`)),
    teams: frame.scores.map((_, team) => `Team ${team}`),
  };
}

function describe(frame, names) {
  if (frame.next) {
    const note = frame.advice
      ? "Chances are for this seat's team, from play-outs on what the seat can know."
      : "No policy exists for these rules, so there are no probabilities.";
    return showAdvice(`${names.seats[frame.next.seat]} chooses ${written(frame.next.action)}`, frame.advice?.moves ?? [], frame.next.action, note);
  }
  const points = frame.sheet?.map(({ points }, team) => `${names.teams[team]}: ${points}`).join(", ");
  const title = frame.winner !== null ? `${names.teams[frame.winner]} wins` : frame.sheet ? "The hand is over" : "The record ends here";
  showAdvice(title, [], null, points);
}

export async function goTo(wanted) {
  const asking = viewing;
  const step = (viewing.step = Math.max(0, Math.min(wanted, viewing.steps - 1)));
  $("position").value = step;
  const frame = await ask(`watch/${viewing.id}/${step}`).catch(showProblem);
  if (!frame || viewing !== asking || viewing.step !== step) return;
  const names = namesFor(frame);
  showFrame(frame, names);
  describe(frame, names);
  $("status").textContent = `Step ${step + 1} of ${viewing.steps}`;
}

export const stepBy = (steps) => goTo(viewing.step + steps);

export async function toggleAuto() {
  const run = (viewing.run = viewing.run ? null : {});
  $("auto").setAttribute("aria-pressed", Boolean(run));
  while (run && viewing?.run === run) {
    if (viewing.step === viewing.steps - 1) return toggleAuto();
    await Promise.all([stepBy(1), pause(900)]);
  }
}

function showControls(shown) {
  document.body.classList.toggle("watching", shown);
  $("controls").hidden = $("advice").hidden = !shown;
  $("auto").setAttribute("aria-pressed", false);
}

export function open(offer) {
  viewing = { ...offer, step: 0, run: null };
  $("position").max = offer.steps - 1;
  showControls(true);
  return goTo(0);
}

export function close() {
  viewing = null;
  showControls(false);
}
