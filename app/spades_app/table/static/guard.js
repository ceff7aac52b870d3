// Every press of a key, a button or a finger passes through here first.
// One that repeats the last too soon is an echo: it was not meant for what the first brought up, and does nothing.

import { settings } from "./settings.js";

const ECHO = 500; // milliseconds
const SAME_SPOT = { touch: 30, pen: 20, mouse: 12 }; // pixels
const AFTERMATH = 150; // A tap's mouse events come after the finger has lifted.
const MOVES_FOCUS = /^(Arrow|Tab|Shift|Control|Alt|Meta|Page|Home|End)/;
const REPEATS = "input, select, [data-repeats]";

let last = { until: 0 }; // { key } or { x, y }, with its target
let swallowUntil = 0;
let keyboard = false;

export const usingKeyboard = () => keyboard;

// The press only chose among moves, so the next may follow at once.
export const allowRepeat = () => (last.lasts = last.until = 0);

// A whole trick passes between two cards, and a pace that is set by hand may make that shorter than an echo.
export const cardPlayed = () => (last.until = performance.now() + (last.lasts = ECHO * Math.min(2 * settings().pace, 1)));

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onPress(event) {
  keyboard = event.type === "keydown";
  const press = keyboard ? { key: event.key.replace(/^ $/, "Enter") } : { x: event.clientX, y: event.clientY };
  const near = Math.hypot(press.x - last.x, press.y - last.y) < (SAME_SPOT[event.pointerType] ?? SAME_SPOT.mouse);
  const again = event.repeat || ((keyboard ? press.key === last.key : near) && performance.now() < last.until);
  const harmless = MOVES_FOCUS.test(press.key) || (event.target === last.target && event.target.closest(REPEATS));
  swallowUntil = again && !harmless ? Infinity : 0;
  if (swallowUntil) swallow(event);
  else last = { ...press, target: event.target, lasts: ECHO, until: performance.now() + ECHO };
}

function onRest(event) {
  if (!event.isTrusted) return;
  const released = /^(pointerup|pointercancel|keyup)$/.test(event.type);
  if (performance.now() < swallowUntil) {
    if (event.cancelable) swallow(event);
    if (released) swallowUntil = performance.now() + AFTERMATH;
  } else if (released) last.until = performance.now() + last.lasts;
}

for (const type of ["pointerdown", "keydown"]) addEventListener(type, onPress, true);
for (const type of ["pointerup", "pointercancel", "keyup", "touchend", "mousedown", "mouseup", "click"]) addEventListener(type, onRest, true);
