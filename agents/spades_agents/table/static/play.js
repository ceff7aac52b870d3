// A game that the person plays: showing each frame in its turn, and sending their moves.

import { ask } from "./api.js";
import { isCard, spoken, written } from "./cards.js";
import { $, showProblem } from "./dom.js";
import { markAdvised, offer, withdraw } from "./input.js";
import { countResult, pause } from "./settings.js";
import { sound } from "./sound.js";
import { fillSheet, showAdvice, showFrame } from "./view.js";

const GAME = "spades-game";
const COMPASS = {
  3: ["West", "East"],
  4: ["West", "North", "East"],
  5: ["West", "Northwest", "Northeast", "East"],
  6: ["Southwest", "Northwest", "North", "Northeast", "Southeast"],
};

const initials = (name) => name[0] + (name[5] ?? "").toUpperCase();

let game = null; // { id, frame }; replaced whole, so that an old game's animation can tell it has been left

function namesFor(frame) {
  const points = ["You", ...COMPASS[frame.seats.length]];
  const members = frame.scores.map((_, team) => points.filter((_, seat) => frame.seats[seat].team === team));
  const partner = (name) => (members[0].length === 2 ? "Partner" : `Partner ${initials(name)}`);
  return {
    seats: points.map((name, seat) => (seat > 0 && members[0].includes(name) ? partner(name) : name)),
    teams: members.map((names, team) => {
      if (names.length === 1) return names[0];
      return team === 0 ? "Us" : members.length === 2 ? "Them" : names.map(initials).join(" + ");
    }),
  };
}

function announce(frame, names) {
  if (!frame.last) return;
  const { seat, action } = frame.last;
  const taken = frame.trick_winner === null ? "" : ` Trick to ${names.seats[frame.trick_winner]}.`;
  $("spoken").textContent = `${names.seats[seat]}: ${spoken(action)}.${taken}`;
  sound(frame.trick_winner === 0 ? "trick" : isCard(action) ? "card" : "bid");
}

function openSheet(frame, names) {
  const over = frame.winner !== null;
  const won = frame.winner === 0;
  $("sheet-title").textContent = over ? (won ? "You win!" : `Game over: ${names.teams[frame.winner].replace("Them", "they")} won`) : `Hand ${frame.hand_number}`;
  $("next").textContent = over ? "New game" : "Next hand";
  $("download").href = `api/games/${game.id}/record`;
  fillSheet(frame, names);
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  $("sheet").showModal();
  if (over) {
    countResult(game.id, frame.level, won);
    sound(won ? "win" : "loss");
  }
}

async function showFrames(frames) {
  const showing = game;
  for (const frame of frames) {
    const names = namesFor(frame);
    game.frame = frame;
    showFrame(frame, names);
    announce(frame, names);
    const waiting = frame.turn > 0 ? `${names.seats[frame.turn]} to ${frame.phase === "play" ? "play" : "bid"}` : "";
    $("status").textContent = frame.trick_winner === null ? waiting : `Trick to ${names.seats[frame.trick_winner].replace("You", "you")}`;
    if (frame.trick_winner !== null) await pause(1400);
    else if (frame.turn !== 0) await pause(600);
    if (game !== showing) return;
  }
  const { frame } = game;
  if (frame.turn === null) return openSheet(frame, namesFor(frame));
  if (frame.trick_winner !== null) $("trick").classList.add("taken");
  $("status").textContent = frame.phase !== "play" ? "Your bid" : frame.trick.length % frame.seats.length ? "Your turn" : "Your lead";
  $("hint").disabled = false;
  offer(frame, (action) => send("move", { action }));
}

function stopOffering() {
  withdraw();
  $("hint").disabled = $("advice").hidden = true;
}

async function send(what, body) {
  const sending = game;
  stopOffering();
  try {
    const { frames } = await ask(`games/${game.id}/${what}`, { ...body, version: game.frame.version });
    if (game === sending) await showFrames(frames);
  } catch (error) {
    showProblem(error);
    if (!(await resume())) $("open-setup").click();
  }
}

export function leave() {
  game = null;
  stopOffering();
}

function sit({ id, frames }) {
  leave();
  game = { id };
  sessionStorage.setItem(GAME, id);
  showFrames(frames);
}

export const playing = () => game !== null;
export const start = async (choice) => sit(await ask("games", choice));

// Returns to this tab's game, if the server still holds it.
export async function resume() {
  const id = sessionStorage.getItem(GAME);
  const found = id && (await ask(`games/${id}`).catch(() => null));
  if (found) sit(found);
  else leave();
  return Boolean(found);
}

export async function hint() {
  const { frame, id } = game;
  const { best, moves } = await ask(`games/${id}/hint`);
  if (game?.frame !== frame || $("hint").disabled) return;
  showAdvice(`Advice: ${written(best)}`, moves.slice(0, 4), best);
  markAdvised(best);
}

// However the sheet is closed, the game goes on.
export function sheetClosed() {
  if (game.frame.winner === null) send("deal", {});
  else $("open-setup").click();
}
