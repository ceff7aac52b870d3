// A game that the person plays: showing each frame in its turn, and sending their moves.

import { ask, insist } from "./api.js";
import { bidText, isCard, spoken, written } from "./cards.js";
import { $, element, showProblem } from "./dom.js";
import { markAdvised, offer, withdraw } from "./input.js";
import { countResult, pause } from "./settings.js";
import { sound } from "./sound.js";
import { drawAdvice, drawSheet, showFrame, showPanel } from "./view.js";

const GAME = "spades-game";
const SAFE = "Your game is safe, and goes on when spades play is back.";
const LOST = "This game could not be saved, so it is gone if spades play has stopped.";
const COMPASS = {
  3: ["West", "East"],
  4: ["West", "North", "East"],
  5: ["SW", "NW", "NE", "SE"],
  6: ["SW", "NW", "North", "NE", "SE"],
};

const initials = (name) => name.replace(/[a-z]/g, "");

let game = null; // { id, frame, saved }; replaced whole, so that an old game's animation can tell it has been left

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
  const { seat, action, card } = frame.last;
  const taken = frame.trick_winner === null ? "" : ` Trick to ${names.seats[frame.trick_winner]}.`;
  $("spoken").textContent = `${names.seats[seat]}: ${spoken(action)}${card ? ` ${spoken(card)}` : ""}.${taken}`;
  sound(frame.trick_winner === 0 ? "trick" : isCard(action) ? "card" : "bid");
}

function openSheet(frame, names) {
  const over = frame.winner !== null;
  const won = frame.winner === 0;
  $("sheet-title").textContent = over ? (won ? "You win!" : `Game over: ${names.teams[frame.winner].replace("Them", "they")} won`) : `Hand ${frame.hand_number}`;
  $("next").textContent = over ? "New game" : "Next hand";
  $("download").href = `api/games/${game.id}/record`;
  $("scoring").replaceChildren(...drawSheet(frame, names));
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
    const waiting = frame.turn > 0 ? `${names.seats[frame.turn]} to ${frame.phase.replace("blind", "bid")}` : "";
    $("status").textContent = frame.trick_winner === null ? waiting : `Trick to ${names.seats[frame.trick_winner].replace("You", "you")}`;
    if (frame.trick_winner !== null) await pause(1400);
    else if (frame.turn !== 0) await pause(600);
    if (game !== showing) return;
  }
  const { frame } = game;
  if (frame.turn === null) return openSheet(frame, namesFor(frame));
  if (frame.trick_winner !== null) $("trick").classList.add("taken");
  const prompts = { pass: `Pass ${frame.to_pass} ${frame.passed ? "more " : ""}card${frame.to_pass > 1 ? "s" : ""} to your partner`, play: frame.trick.length % frame.seats.length ? "Your turn" : "Your lead" };
  const gifts = frame.received.length ? `. You received ${frame.received.map(written).join(" ")}` : "";
  $("status").textContent = (prompts[frame.phase] ?? "Your bid") + gifts;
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
    const answer = await insist(`games/${game.id}/${what}`, { ...body, version: game.frame.version }, () => game === sending, game.saved ? SAFE : LOST);
    if (game === sending) await showAnswer(answer);
  } catch (error) {
    if (game !== sending) return;
    if (error.status !== 409) showProblem(error);
    if (!(await resume())) $("open-setup").click();
  }
}

function showAnswer({ frames, saved }) {
  if (!saved && game.saved !== false) showProblem(new Error("This game cannot be saved, so it will be lost if the server stops."));
  game.saved = saved;
  return showFrames(frames);
}

export function leave() {
  game = null;
  stopOffering();
}

function sit(answer) {
  leave();
  game = { id: answer.id };
  sessionStorage.setItem(GAME, answer.id);
  showAnswer(answer);
}

export const playing = () => game !== null;
export const unfinished = () => (game?.frame.winner === null ? game.id : undefined);
export const start = async (choice) => sit(await ask("games", choice));

// Returns to a game, by default this tab's. If it cannot, it says why.
export async function resume(id = sessionStorage.getItem(GAME)) {
  try {
    if (id) sit(await insist(`games/${id}`));
    return Boolean(id);
  } catch (error) {
    leave();
    sessionStorage.removeItem(GAME);
    showProblem(new Error(`Your game could not be resumed: ${error.message}.`));
    return false;
  }
}

export async function hint() {
  const { frame, id } = game;
  const advice = await ask(`games/${id}/hint`);
  if (game?.frame !== frame || $("hint").disabled) return;
  const { best, moves, reason, summary } = advice;
  const others = moves.filter(({ name, as_good }) => as_good && name !== best).map(({ name }) => written(name));
  const note = [others.length && `About as good: ${others.join(", ")}.`, summary].filter(Boolean).join(" ");
  const verb = { play: "Play ", pass: "Pass " }[frame.phase] ?? "Bid ";
  const title = best === "look" ? "Look at your cards" : verb + (isCard(best) ? written(best) : bidText(best));
  showPanel(title, element("p", "reason", reason), ...drawAdvice(advice, best, 4), element("p", "", note));
  markAdvised(best);
}

// However the sheet is closed, the game goes on.
export function sheetClosed() {
  if (game.frame.winner === null) send("deal", {});
  else $("open-setup").click();
}
