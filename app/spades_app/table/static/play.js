// A game that the person plays: showing each frame in its turn, and sending their moves.

import { ask, insist } from "./api.js";
import { bidText, isCard, spoken, written } from "./cards.js";
import { $, allDialogsClosed, element, showProblem } from "./dom.js";
import { screenChanged } from "./guard.js";
import { namesInPlay } from "./names.js";
import { currentOffer, markAdvised, offerMoves, withdrawOffer } from "./offer.js";
import { drawAdvice, drawSheet, showPanel } from "./panels.js";
import { countResult, pause } from "./settings.js";
import { sound } from "./sound.js";
import { showFrame } from "./view.js";

const STORAGE_KEY = "spades-game";
const PERSON = 0; // their seat, and so also their team
const MOVE_PAUSE_MS = 600;
const TRICK_PAUSE_MS = 1400;
const MOVES_IN_A_HINT = 4;
const STALE_MOVE = 409; // the server's status for a move that was meant for an earlier position
const SAFE = "Your game is safe, and goes on when spades play is back.";
const LOST = "This game could not be saved, so it is gone if spades play has stopped.";

// { id, frame, saved, awaitsSheet }. It is replaced whole, so that whatever was waiting can tell that it has been left.
let game = null;

export const currentId = () => game?.id;
export const isUnfinished = () => game?.frame.winner === null;

function announce(frame, names) {
  if (!frame.last) return;
  const { seat, action, card } = frame.last;
  const passedCard = card ? ` ${spoken(card)}` : "";
  const trick = frame.trick_winner === null ? "" : ` Trick to ${names.seats[frame.trick_winner]}.`;
  $("spoken").textContent = `${names.seats[seat]}: ${spoken(action)}${passedCard}.${trick}`;
  if (frame.trick_winner === PERSON) sound("trick");
  else sound(isCard(action) ? "card" : "bid");
}

function statusOfOthers(frame, names) {
  if (frame.trick_winner === PERSON) return "Trick to you";
  if (frame.trick_winner !== null) return `Trick to ${names.seats[frame.trick_winner]}`;
  if (frame.turn === null || frame.turn === PERSON) return "";
  return `${names.seats[frame.turn]} to ${frame.phase === "blind" ? "bid" : frame.phase}`;
}

function promptFor(frame) {
  if (frame.phase === "pass") {
    const more = frame.passed ? "more " : "";
    return `Pass ${frame.to_pass} ${more}${frame.to_pass === 1 ? "card" : "cards"} to your partner`;
  }
  if (frame.phase !== "play") return "Your bid";
  const leads = frame.trick.length === 0 || frame.trick_winner !== null;
  return leads ? "Your lead" : "Your turn";
}

// Unlike a disabled button, this one keeps the focus between turns.
function setHintEnabled(enabled) {
  $("hint").setAttribute("aria-disabled", !enabled);
}

function startTurn(frame) {
  if (frame.trick_winner !== null) $("trick").classList.add("taken");
  const received = frame.received.length ? `. You received ${frame.received.map(written).join(" ")}` : "";
  $("status").textContent = promptFor(frame) + received;
  setHintEnabled(true);
  offerMoves(frame, (action) => send("move", { action }));
}

function endTurn() {
  withdrawOffer();
  setHintEnabled(false);
  $("advice").hidden = true;
}

function sheetTitle(frame, names) {
  if (frame.winner === null) return `Hand ${frame.hand_number}`;
  if (frame.winner === PERSON) return "You win!";
  return `Game over: ${names.teams[frame.winner].replace("Them", "they")} won`;
}

function openSheet(frame) {
  const names = namesInPlay(frame);
  $("sheet-title").textContent = sheetTitle(frame, names);
  $("next").textContent = frame.winner === null ? "Next hand" : "New game";
  $("download").href = `api/games/${game.id}/record`;
  $("scoring").replaceChildren(...drawSheet(frame, names));
  $("sheet").showModal();
  screenChanged();
  game.awaitsSheet = true;
  if (frame.winner === null) return;

  sound(frame.winner === PERSON ? "win" : "loss");
  // The server offers to resume the game until it is told that the result was seen.
  ask(`games/${game.id}/finish`, {}).catch(showProblem);
}

// However the person closes the sheet, the game goes on.
export function sheetClosed() {
  if (!game?.awaitsSheet) return;
  game.awaitsSheet = false;
  if (isUnfinished()) send("deal", {});
  else $("open-setup").click();
}

async function showFrames(frames) {
  const shownGame = game;
  for (const frame of frames) {
    const names = namesInPlay(frame);
    game.frame = frame;
    showFrame(frame, names);
    announce(frame, names);
    $("status").textContent = statusOfOthers(frame, names);
    if (frame.trick_winner !== null) await pause(TRICK_PAUSE_MS);
    else if (frame.turn !== PERSON) await pause(MOVE_PAUSE_MS);
    if (game !== shownGame) return;
  }
  if (game.frame.turn === PERSON) {
    startTurn(game.frame);
    return;
  }
  await allDialogsClosed(); // The sheet does not push aside what the person is reading.
  if (game === shownGame) openSheet(game.frame);
}

// A result counts as soon as the server gives it, whether or not the person stays to see the last trick.
function countIfOver({ id, frames }) {
  const { winner, level } = frames.at(-1);
  if (winner !== null) countResult(id, level, winner === PERSON);
}

function showAnswer({ frames, saved }) {
  const hasJustFailedToSave = !saved && game.saved;
  if (hasJustFailedToSave) showProblem(new Error("This game cannot be saved, so it will be lost if the server stops."));
  game.saved = saved;
  return showFrames(frames);
}

async function send(route, body) {
  const sentGame = game;
  const isStillPlayed = () => game === sentGame;
  const request = { ...body, version: game.frame.version };
  endTurn();
  try {
    const answer = await insist(`games/${game.id}/${route}`, request, isStillPlayed, game.saved ? SAFE : LOST);
    countIfOver(answer);
    if (isStillPlayed()) await showAnswer(answer);
  } catch (error) {
    if (!isStillPlayed()) return;
    if (error.status !== STALE_MOVE) showProblem(error);
    if (!(await resume())) $("open-setup").click();
  }
}

export function leave() {
  game = null;
  endTurn();
  $("sheet").close();
}

function sitDown(answer) {
  leave();
  game = { id: answer.id, saved: true, awaitsSheet: false };
  sessionStorage.setItem(STORAGE_KEY, answer.id);
  countIfOver(answer);
  showAnswer(answer);
}

export async function start(choice) {
  sitDown(await ask("games", choice));
}

// Goes back to a game, by default this tab's, and returns whether it could.
// If it could not, it says why, and any other game stays on the table.
export async function resume(id = sessionStorage.getItem(STORAGE_KEY)) {
  if (!id) return false;
  try {
    sitDown(await insist(`games/${id}`));
    return true;
  } catch (error) {
    if (id === currentId()) leave();
    if (id === sessionStorage.getItem(STORAGE_KEY)) sessionStorage.removeItem(STORAGE_KEY);
    showProblem(new Error(`Your game could not be resumed: ${error.message}`));
    return false;
  }
}

function hintTitle(move, phase) {
  if (move === "look") return "Look at your cards";
  if (!isCard(move)) return `Bid ${bidText(move)}`;
  return `${phase === "pass" ? "Pass" : "Play"} ${written(move)}`;
}

function hintNote({ best, moves, summary }) {
  const asGood = moves.filter((move) => move.as_good && move.name !== best).map((move) => written(move.name));
  return asGood.length ? `About as good: ${asGood.join(", ")}. ${summary}` : summary;
}

export async function hint() {
  const offer = currentOffer();
  if (!offer) return;
  const advice = await ask(`games/${game.id}/hint`);
  if (currentOffer() !== offer) return;
  showPanel(
    hintTitle(advice.best, offer.frame.phase),
    element("p", "reason", advice.reason),
    ...drawAdvice(advice, advice.best, MOVES_IN_A_HINT),
    element("p", "", hintNote(advice)),
  );
  markAdvised(advice.best);
  screenChanged(); // The table has moved to make room.
}
