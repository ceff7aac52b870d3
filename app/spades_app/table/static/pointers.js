// Playing a card from the hand. A mouse clicks it. A finger or a pen taps it twice, or swipes it up.

import { $ } from "./dom.js";
import { allowRepeat } from "./guard.js";
import { choose, select, selectNothing } from "./offer.js";

const LEAST_SWIPE_PX = 30;
const MOST_DRIFT_PX = 14; // of a tap

let touch = null; // { card, start: the pointerdown event }, while a finger or a pen is on a playable card
let mouseWasLast = true;

const playableCardAt = (event) => event.target.closest("#hand .playable");
const isFaceDown = (card) => card.classList.contains("back");
const play = (card) => choose(isFaceDown(card) ? "look" : card.dataset.move);

function gestureBetween(start, end) {
  const up = start.clientY - end.clientY;
  const across = Math.abs(start.clientX - end.clientX);
  if (Math.hypot(up, across) <= MOST_DRIFT_PX) return "tap";
  return up > Math.max(LEAST_SWIPE_PX, across) ? "swipe up" : "drag";
}

function onPointerDown(event) {
  const card = playableCardAt(event);
  mouseWasLast = event.pointerType === "mouse";
  touch = card && event.isPrimary && !mouseWasLast ? { card, start: event } : null;
}

function onPointerUp(event) {
  if (event.pointerId !== touch?.start.pointerId) return;
  const { card, start } = touch;
  touch = null;
  if (!card.isConnected) return; // The hand has been drawn again since.

  const gesture = gestureBetween(start, event);
  const needsOneTap = isFaceDown(card) || card.classList.contains("selected");
  if (gesture === "swipe up" || (gesture === "tap" && needsOneTap)) {
    play(card);
    return;
  }
  allowRepeat();
  if (gesture === "tap") select(card);
  else selectNothing();
}

function onClick(event) {
  const card = playableCardAt(event);
  const comesFromKey = event.detail === 0; // or from a screen reader
  if (card && (mouseWasLast || comesFromKey)) play(card);
}

// Otherwise the browser follows a tap with a mouse's events, which may move the focus to the next card.
function onTouchEnd(event) {
  if (playableCardAt(event) && event.cancelable) event.preventDefault();
}

addEventListener("pointerdown", onPointerDown);
addEventListener("pointerup", onPointerUp);
addEventListener("pointercancel", () => (touch = null));
$("hand").addEventListener("click", onClick);
$("hand").addEventListener("touchend", onTouchEnd);
