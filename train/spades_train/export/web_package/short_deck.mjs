// How `normal` judges a hand on a deck of fewer than ten tricks. This repeats Python's `scripted/short_deck.py`, with
// its arithmetic in the same order, so that the two round alike.

import { SPADES, inSuit, range, rankOf, suitOf, without } from "./position.mjs";

const FULL_DECK_TRICKS = 10;
const SPADE_WINS = 0.7;
const SIDE_CARD_WINS = 0.4;
const SPADE_SPOILS_NIL = 0.55;
const SIDE_CARD_SPOILS_NIL = 0.4;
const SAFE_NIL_CHANCE = 0.6;

export const isShort = (table) => table.rules.tricks < FULL_DECK_TRICKS;

// It is 1 for any exponent below 1.
const power = (base, exponent) => range(Math.max(exponent, 0)).reduce((product) => product * base, 1);

const chanceOfNone = (table, cards) => power(1 - 1 / (table.options.players - 1), cards);

// The chance that a side suit is led, and that no opponent trumps it after so many rounds of it.
function chanceOfRound(table, others, suit, roundsBefore) {
  const { players, teams } = table.options;
  const deck = Object.keys(table.rules.cards);
  const isLed = 1 - power(1 - inSuit(table, deck, suit).length / deck.length, table.rules.tricks);
  const cardsLeft = inSuit(table, others, suit).length - roundsBefore * (players - 1);
  const seatTrumps = chanceOfNone(table, cardsLeft) * (1 - chanceOfNone(table, inSuit(table, others, SPADES).length));
  return isLed * power(1 - seatTrumps, players - players / teams);
}

// Each card of the hand, from the lowest club up, with what stands over it and under it in its suit.
function standings(table, hand) {
  const deck = Object.keys(table.rules.cards);
  const pack = range(table.options.decks).flatMap(() => deck);
  const others = without(pack, hand);
  const inOrder = deck.flatMap((card) => hand.filter((held) => held === card));
  return inOrder.map((card, place) => {
    const suit = suitOf(table, card);
    const rank = rankOf(table, card);
    return {
      suit,
      cardsOver: inSuit(table, others, suit).filter((other) => rankOf(table, other) >= rank).length,
      heldOver: inSuit(table, inOrder.slice(place + 1), suit).length,
      heldUnder: inSuit(table, hand, suit).filter((held) => rankOf(table, held) < rank).length,
      chanceAfter: (rounds) => chanceOfRound(table, others, suit, rounds),
    };
  });
}

export function shortDeckWorth(table) {
  let tricks = 0;
  for (const { suit, cardsOver, heldOver, heldUnder, chanceAfter } of standings(table, table.hand)) {
    if (suit === SPADES) tricks += power(SPADE_WINS, cardsOver - heldUnder);
    else tricks += chanceAfter(cardsOver + heldOver) * power(SIDE_CARD_WINS, cardsOver - heldUnder);
  }
  return tricks;
}

export function shortDeckSafeForNil(table, hand) {
  let chance = 1;
  for (const { suit, cardsOver, heldOver, heldUnder, chanceAfter } of standings(table, hand)) {
    if (suit === SPADES) chance *= 1 - power(SPADE_SPOILS_NIL, cardsOver - heldOver);
    else chance *= 1 - chanceAfter(heldUnder) * power(SIDE_CARD_SPOILS_NIL, cardsOver);
  }
  return chance > SAFE_NIL_CHANCE;
}
