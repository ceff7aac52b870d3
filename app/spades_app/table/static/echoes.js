// A second click or Enter that follows the first too closely was not meant for what has just appeared.

import { settings } from "./settings.js";

const ECHO = 500; // milliseconds
const SAME_SPOT = 12; // pixels

let click = { timeStamp: -Infinity };
let pressed = -Infinity;
let keyboard = false;

export const usingKeyboard = () => keyboard;

// Called when a key or a button has made the game move on.
export const stepTaken = () => (pressed = keyboard ? performance.now() : -Infinity);

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onClick(event) {
  if (event.detail === 0) return; // It came from a key.
  const near = Math.hypot(event.clientX - click.clientX, event.clientY - click.clientY) < SAME_SPOT;
  const repeated = event.detail > 1 || (near && event.timeStamp - click.timeStamp < ECHO && event.target !== click.target);
  // A quick player may well play two cards from one spot, so only a true double click counts there.
  const binding = event.target.closest("#bids, #confirm, #sheet, #hand.passing, #hand.blind") || (event.detail > 1 && event.target.closest("#hand"));
  if (repeated && binding && event.target !== click.target) swallow(event);
  else click = { timeStamp: event.timeStamp, clientX: event.clientX, clientY: event.clientY, target: event.target };
}

function onKey(event) {
  keyboard = true;
  if (event.key.startsWith("Arrow") || event.key === "Tab" || /^\d$/.test(event.key)) pressed = -Infinity;
  const confirms = event.key === "Enter" || event.key === " ";
  // After a card, the pace decides how soon the next choice can come.
  const echo = event.target.closest("#hand:not(.passing), #sheet") ? ECHO * Math.min(settings().pace, 1) : ECHO;
  if (event.repeat ? confirms || event.key.length === 1 : confirms && performance.now() - pressed < echo) swallow(event);
}

addEventListener("click", onClick, true);
addEventListener("keydown", onKey, true);
addEventListener("pointerdown", () => (keyboard = false), true);
