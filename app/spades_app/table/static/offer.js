// The legal moves that are on offer to the person. pointers.js and keys.js choose among them.

import { bidText, spoken } from "./cards.js";
import { $, element, openDialog } from "./dom.js";
import { cardPlayed, screenChanged, usingKeyboard } from "./guard.js";

let offer = null; // { frame, buttons: one for each move, onChoice, firstDigit: that of a bid which is being typed }

export const currentOffer = () => offer;
export const buttonFor = (move) => offer?.buttons.find((button) => button.dataset.move === move);

export function choose(move) {
  if (!offer) return;
  if (offer.frame.phase === "play") cardPlayed();
  offer.onChoice(move);
}

export function withdrawOffer() {
  offer = null;
  $("bidding").hidden = true;
}

function makePlayable(card) {
  card.classList.add("playable");
  card.removeAttribute("aria-disabled");
  card.tabIndex = 0;
}

const cardsInHand = () => [...$("hand").querySelectorAll("button")];

function offerCards(frame) {
  const legalCards = cardsInHand().filter((card) => frame.legal.includes(card.dataset.move));
  for (const card of cardsInHand()) {
    if (legalCards.includes(card)) makePlayable(card);
    else card.classList.add("dim");
  }
  return legalCards;
}

function bidButton(move) {
  const button = element("button", "", move === "look" ? "Look at my cards" : bidText(move));
  button.classList.toggle("nil", move.endsWith("nil"));
  button.dataset.move = move;
  if (move !== "look") button.ariaLabel = spoken(move);
  button.onclick = () => choose(move);
  return button;
}

function evaluationText({ evaluation }) {
  if (!evaluation) return "You may bid blind, before you see your cards.";
  const nil = evaluation.safe_nil ? ", and is safe for nil" : "";
  return `Your hand is worth about ${evaluation.tricks.toFixed(1)} tricks${nil}.`;
}

function offerBids(frame) {
  if (frame.phase === "blind") cardsInHand().forEach(makePlayable); // Pressing one turns them over.
  const buttons = frame.legal.map(bidButton);
  $("bids").replaceChildren(...buttons);
  $("evaluation").textContent = evaluationText(frame);
  $("bidding").hidden = false;
  return buttons;
}

// Offers the frame's legal moves, and calls `onChoice` with the name of the one that is chosen.
export function offerMoves(frame, onChoice) {
  const isCardWanted = frame.phase === "play" || frame.phase === "pass";
  const buttons = isCardWanted ? offerCards(frame) : offerBids(frame);
  offer = { frame, buttons, onChoice, firstDigit: "" };
  screenChanged();
  focusMovesIfFree();
}

export function markAdvised(move) {
  buttonFor(move)?.classList.add("advised");
}

// The selected move is the one with the focus, whether Tab, an arrow or a tap put it there.
export const select = (button) => button.focus();
export const selectNothing = () => $($("bidding").hidden ? "hand" : "bids").focus();

addEventListener("focusin", ({ target }) => {
  for (const button of offer?.buttons ?? []) button.classList.toggle("selected", button === target);
});

// At a bid the focus rests on the panel, so that Enter alone bids nothing.
export function focusMoves() {
  if (offer.frame.phase === "bid") selectNothing();
  else select(offer.buttons[0]);
}

// The focus is never taken from where the person has put it, since their next Enter is meant for that.
export function focusMovesIfFree() {
  const focused = document.activeElement;
  const isFree = !openDialog() && (focused === document.body || $("table").contains(focused));
  if (offer && isFree && usingKeyboard()) focusMoves();
}
