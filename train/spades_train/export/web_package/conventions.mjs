// Of touching cards, which win and lose the same tricks, a card player leads the highest and otherwise plays the lowest.

import { inSuit, rankOf, suitOf } from "./position.mjs";

// The cards of the hand that touch this one, with itself, from the lowest up.
export function touchingCards(table, card) {
  const { hand, options, rules, trick } = table;
  const suit = suitOf(table, card);
  const seen = [...hand, ...table.plays.map(([, played]) => played)];
  const inAnotherHand = (one) => seen.filter((other) => other === one).length < options.decks;
  const winsTheTrick = (one) => trick.length > 0 && one === table.best.card;
  const breaks = inSuit(table, Object.keys(rules.cards), suit)
    .filter((one) => inAnotherHand(one) || winsTheTrick(one))
    .map((one) => rankOf(table, one));
  const touches = (other) => {
    const ranks = [rankOf(table, card), rankOf(table, other)];
    return other === card || !breaks.some((rank) => rank >= Math.min(...ranks) && rank <= Math.max(...ranks));
  };
  return inSuit(table, hand, suit)
    .filter(touches)
    .sort((one, other) => rankOf(table, one) - rankOf(table, other));
}

export function conventionalCard(table, card) {
  const sequence = touchingCards(table, card);
  return table.trick.length ? sequence[0] : sequence.at(-1);
}
