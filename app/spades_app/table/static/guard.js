// Every press of a key, a mouse button, a finger or a pen passes through here first. Two kinds are ignored, because
// they cannot have been meant for what is now on the screen:
//
// - An echo repeats the last press too soon, as the second half of a double tap does.
// - A stale press was made before the screen last changed. It has waited in the browser's queue, or was held down.
//
// A busy device handles a press long after it was made, so a press is always judged by its own `timeStamp`.

import { settings } from "./settings.js";

const ECHO_MS = 500;
const SAME_SPOT_PX = { touch: 30, pen: 20, mouse: 12 };
const ACTING_KEYS = ["Enter", " ", "Escape"];
const MEANT_TO_BE_REPEATED = "input, select, [data-repeats]";
const NEVER_CHANGES = "nav, [data-repeats]";

let lastPress = null; // { event, echoMs: how long a repeat of it is an echo, echoesUntil: when that ends }
let pointerPress = null; // the last pointerdown event, until the click that ends it
let screenChangedAt = 0;
let ignoredSpan = { from: 0, until: 0 }; // from the last ignored press until the next one that counted
let keyboardWasLast = false;

export const usingKeyboard = () => keyboardWasLast;

// Call this when something comes up that a press would act on.
export function screenChanged() {
  screenChangedAt = performance.now();
}

// Call this when a press only chose among moves, so that the next may follow at once.
export function allowRepeat() {
  lastPress = null;
}

// Shortens the time for echoes at a pace quicker than any on the menu, where the next turn may come within it.
export function cardPlayed() {
  if (!lastPress) return;
  const echoMs = ECHO_MS * Math.min(2 * settings().pace, 1);
  lastPress.echoesUntil -= lastPress.echoMs - echoMs;
  lastPress.echoMs = echoMs;
}

// The time for echoes starts when the page gets round to a press, since nothing that it brings up is seen before then.
function listenForEchoes(event) {
  lastPress.echoesUntil = Math.max(event.timeStamp, performance.now()) + lastPress.echoMs;
}

const isKey = (event) => event.type.startsWith("key");
const keyOf = (event) => (event.key === " " ? "Enter" : event.key);

// Any other key moves the focus or belongs to the browser, as Ctrl and + do.
function actsOnThePage(keyEvent) {
  const isShortcut = keyEvent.ctrlKey || keyEvent.metaKey || keyEvent.altKey;
  const isCharacter = keyEvent.key?.length === 1;
  return ACTING_KEYS.includes(keyEvent.key) || (isCharacter && !isShortcut);
}

function isSamePress(press, earlier) {
  if (press.type !== earlier.type) return false;
  if (isKey(press)) return keyOf(press) === keyOf(earlier);
  const distance = Math.hypot(press.clientX - earlier.clientX, press.clientY - earlier.clientY);
  return distance < (SAME_SPOT_PX[press.pointerType] ?? SAME_SPOT_PX.mouse);
}

function isEcho(press) {
  const isOnSameTarget = press.target === lastPress?.event.target;
  if (isOnSameTarget && press.target.closest(MEANT_TO_BE_REPEATED)) return false;
  if (press.repeat) return true; // The key is being held down.
  return lastPress !== null && press.timeStamp < lastPress.echoesUntil && isSamePress(press, lastPress.event);
}

function isStale(event) {
  const isAimedAtWhatStays = !isKey(event) && event.target.closest(NEVER_CHANGES);
  return event.timeStamp < screenChangedAt && !isAimedAtWhatStays;
}

const isPartOfIgnoredPress = ({ timeStamp }) => ignoredSpan.from <= timeStamp && timeStamp < ignoredSpan.until;

function ignore(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onPress(press) {
  keyboardWasLast = isKey(press);
  if (!isKey(press)) pointerPress = press;
  const isGuarded = !isKey(press) || actsOnThePage(press);
  if (isGuarded && (isEcho(press) || isStale(press))) {
    if (!press.repeat) ignoredSpan = { from: press.timeStamp, until: Infinity };
    ignore(press);
    return;
  }
  ignoredSpan.until = Math.min(ignoredSpan.until, press.timeStamp);
  lastPress = { event: press, echoMs: ECHO_MS };
  listenForEchoes(press);
}

function onRelease(event) {
  if (isPartOfIgnoredPress(event)) ignore(event);
  else if (lastPress) listenForEchoes(event);
}

// The mouse events of a tap come after it, and land on whatever is under the finger by then.
function onMouseEvent(event) {
  const comesFromPointer = event.isTrusted && event.detail > 0; // and not from a key or a screen reader
  if (!comesFromPointer) return;
  const beganTooEarly = pointerPress !== null && isStale(pointerPress);
  if (beganTooEarly || isPartOfIgnoredPress(event) || isStale(event)) ignore(event);
  if (event.type === "click") pointerPress = null;
}

// Touch events are left alone, because the browser zooms by them.
const FIRST = { capture: true };
for (const type of ["pointerdown", "keydown"]) addEventListener(type, onPress, FIRST);
for (const type of ["pointerup", "keyup"]) addEventListener(type, onRelease, FIRST);
for (const type of ["mousedown", "mouseup", "click"]) addEventListener(type, onMouseEvent, FIRST);
