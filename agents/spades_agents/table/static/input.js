// Offering the legal moves, and taking one by mouse, touch or keys.

import { bidText, spoken } from "./cards.js";
import { $, element } from "./dom.js";

const SWIPE = 30;
let offered = [];
let choose = null;

export function withdraw() {
  offered = [];
  choose = null;
  $("bidding").hidden = true;
}

function select(button) {
  for (const other of offered) other.classList.toggle("selected", other === button);
  button.focus();
}

function offerCard(button, move) {
  let touch = null;
  button.classList.add("playable");
  button.removeAttribute("aria-disabled");
  button.tabIndex = 0;
  button.onpointerdown = (event) => (touch = event.pointerType === "touch" ? event.clientY : null);
  button.onpointerup = (event) => {
    if (touch === null) return;
    if (touch - event.clientY > SWIPE || move === "look" || button.classList.contains("selected")) choose?.(move);
    else select(button);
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

export function offer(frame, chosen) {
  const cards = [...$("hand").querySelectorAll("button")];
  choose = chosen;
  if (frame.phase === "play") {
    offered = cards.filter((card) => frame.legal.includes(card.dataset.move));
    for (const card of cards) {
      if (offered.includes(card)) offerCard(card, card.dataset.move);
      else card.classList.add("dim");
    }
    return;
  }
  if (frame.phase === "blind") for (const card of cards) offerCard(card, "look");
  offered = frame.legal.map(bidButton);
  $("bids").replaceChildren(...offered);
  $("evaluation").textContent = evaluationText(frame);
  $("bidding").hidden = false;
}

export function markAdvised(move) {
  offered.find((button) => button.dataset.move === move)?.classList.add("advised");
}

// Returns whether the key was used. Enter and Space on a focused button are left to the browser.
export function pressKey(key) {
  if (!choose) return false;
  const current = offered.findIndex((button) => button === document.activeElement || button.classList.contains("selected"));
  const bid = key === "n" || key === "0" ? "nil" : `bid-${key}`;
  if (offered.some((button) => button.dataset.move === bid)) choose(bid);
  else if (key === "arrowright") select(offered[(current + 1) % offered.length]);
  else if (key === "arrowleft") select(offered.at(Math.max(current, 0) - 1));
  else if ((key === "enter" || key === " ") && !document.activeElement.matches("button")) {
    if (current >= 0 || offered.length === 1 || offered[0].dataset.move === "look") choose(offered[Math.max(current, 0)].dataset.move);
    else select(offered[0]);
  } else return false;
  return true;
}
