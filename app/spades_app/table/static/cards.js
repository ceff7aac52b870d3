// Drawing cards, and naming moves for the eye and for the ear.

import { element } from "./dom.js";

const SUITS = { C: "clubs", D: "diamonds", H: "hearts", S: "spades" };
const SYMBOLS = { C: "♣", D: "♦", H: "♥", S: "♠" };
const FACES = { T: "10", J: "jack", Q: "queen", K: "king", A: "ace" };
const JOKERS = { BJ: "big joker", LJ: "little joker" };
const SVG = "http://www.w3.org/2000/svg";

export const isCard = (move) => move.length === 2;
export const spoken = (move) => JOKERS[move] ?? (isCard(move) ? `${FACES[move[0]] ?? move[0]} of ${SUITS[move[1]]}` : move.replace("-", " "));
export const written = (move) => JOKERS[move] ?? (isCard(move) ? move[0].replace("T", "10") + SYMBOLS[move[1]] : move.replace("-", " "));
export const bidText = (bid) => bid.replace("bid-", "").replace("-", " ");

// Black and red suits alternate, so that neighbours are easy to tell apart. Jokers and high twos are spades.
export const arranged = (cards, promoted) =>
  [..."DCHS"].flatMap((suit) => cards.filter((card) => (promoted.includes(card) ? "S" : card[1]) === suit));

function pip(suit, size) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", size);
  svg.appendChild(document.createElementNS(SVG, "use")).setAttribute("href", `#${suit}`);
  return svg;
}

// A card's face, or its back for null. One that is `promoted` to a trump wears a spade.
export function drawCard(card, promoted, tag = "div") {
  const trump = promoted.includes(card);
  const drawn = element(tag, card === null ? "card back" : "DH".includes(card[1]) || card === "BJ" ? "card red" : "card");
  if (card !== null) {
    const rank = card in JOKERS ? card : card[0].replace("T", "10");
    drawn.append(element("span", "rank", rank), pip(card[1], "small"), pip(card[1], "large"));
    if (trump) drawn.append(pip("S", "badge"));
    drawn.classList.toggle("trump", trump);
    drawn.dataset.move = card;
  }
  if (tag === "div") drawn.setAttribute("role", "img");
  drawn.setAttribute("aria-label", card === null ? "face-down card" : spoken(card) + (trump ? ", trump" : ""));
  return drawn;
}
