// Offering the legal moves, and taking one by mouse, touch or keys.

import { bidText, spoken } from "./cards.js";
import { $, element } from "./dom.js";
import { allowRepeat, cardPlayed, usingKeyboard } from "./guard.js";

const SWIPE = 30; // pixels upwards
const TAP = 14; // the most that a finger drifts
let offered = [];
let choose = null;
let frame = null;
let typed = ""; // the first digit of a bid

export function withdraw() {
  offered = [];
  choose = null;
  typed = "";
  $("bidding").hidden = true;
}

// The selected move is the one with the focus, whether Tab, an arrow or a tap put it there.
const select = (button) => (button ?? $(frame.phase === "bid" ? "bids" : "hand")).focus();
addEventListener("focusin", ({ target }) => offered.forEach((button) => button.classList.toggle("selected", button === target)));

function offerCard(button, move) {
  let touch = null;
  button.classList.add("playable");
  button.removeAttribute("aria-disabled");
  button.tabIndex = 0;
  button.onpointerdown = (event) => (touch = event.pointerType === "touch" ? event : null);
  button.onpointerup = (event) => {
    if (touch === null) return;
    const [up, across] = [touch.clientY - event.clientY, Math.abs(touch.clientX - event.clientX)];
    const tapped = Math.hypot(up, across) <= TAP;
    if (up > Math.max(SWIPE, across) || (tapped && (move === "look" || button.classList.contains("selected")))) return choose?.(move);
    allowRepeat();
    select(tapped ? button : null);
  };
  button.ontouchend = (event) => {
    if (event.cancelable) event.preventDefault(); // so that no click follows a tap
  };
  button.onclick = (event) => (touch === null || event.detail === 0) && choose?.(move);
}

function bidButton(move) {
  const button = element("button", move.endsWith("nil") ? "nil" : "", move === "look" ? "Look at my cards" : bidText(move));
  button.dataset.move = move;
  if (move !== "look") button.setAttribute("aria-label", spoken(move));
  button.onclick = () => choose?.(move);
  return button;
}

function evaluationText({ evaluation }) {
  if (!evaluation) return "You may bid blind, before you see your cards.";
  return `Your hand is worth about ${evaluation.tricks.toFixed(1)} tricks${evaluation.safe_nil ? ", and is safe for nil" : ""}.`;
}

const find = (move) => offered.find((button) => button.dataset.move === move);

export function offer(shown, chosen) {
  const cards = [...$("hand").querySelectorAll("button")];
  frame = shown;
  choose = (move) => {
    if (frame.phase === "play") cardPlayed();
    chosen(move);
  };
  if (frame.phase === "play" || frame.phase === "pass") {
    offered = cards.filter((card) => frame.legal.includes(card.dataset.move));
    for (const card of cards) {
      if (offered.includes(card)) offerCard(card, card.dataset.move);
      else card.classList.add("dim");
    }
  } else {
    if (frame.phase === "blind") for (const card of cards) offerCard(card, "look");
    offered = frame.legal.map(bidButton);
    $("bids").replaceChildren(...offered);
    $("evaluation").textContent = evaluationText(frame);
    $("bidding").hidden = false;
  }
  showFocus();
}

// At a bid the focus rests on the panel, so that Enter alone bids nothing.
export function showFocus() {
  if (choose && usingKeyboard() && !document.querySelector("dialog[open]")) select(frame.phase === "bid" ? null : offered[0]);
}

export function markAdvised(move) {
  find(move)?.classList.add("advised");
}

// A digit that may be the first of two waits for the second, or for Enter.
function typeDigit(digit) {
  const number = typed + digit;
  const button = number === "0" ? (find("bid-0") ?? find("nil")) : find(`bid-${number}`);
  typed = !typed && digit !== "0" && (digit === "1" || 10 * digit <= frame.rules.tricks) ? digit : "";
  if (button && !typed) return choose(button.dataset.move);
  allowRepeat();
  select(button);
  const waiting = `Type the second digit${button ? `, or press Enter to bid ${digit}` : ""}.`;
  $("evaluation").textContent = typed ? waiting : `You cannot bid ${number} now.`;
}

// Returns whether the key was used. Enter and Space on a focused button are left to the browser.
export function pressKey(key) {
  if (!choose) return false;
  const current = offered.indexOf(document.activeElement);
  if (frame.phase === "bid" && /^\d$/.test(key)) typeDigit(key);
  else if (key === "n" && find("nil")) choose("nil");
  else if (["arrowright", "arrowleft", "escape", "backspace"].includes(key)) {
    typed = "";
    select({ arrowright: offered[(current + 1) % offered.length], arrowleft: offered.at(Math.max(current, 0) - 1) }[key]);
  } else if ((key === "enter" || key === " ") && !document.activeElement.matches("button")) {
    if (frame.phase === "blind") choose("look");
    else showFocus();
  } else return false;
  return true;
}
