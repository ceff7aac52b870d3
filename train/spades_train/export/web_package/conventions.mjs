// Of touching cards, which win and lose the same tricks, a card player leads the highest and otherwise plays the lowest.

import { inSuit, rankOf, suitOf } from "./position.mjs";

// The cards of the hand that touch this one, with itself, from the lowest up.
export function touchingCards(table, card) {
  const { hand, options, rules, trick } = table;
  const suit = suitOf(table, card);
  const seen = [...hand, ...table.plays.map(([, played]) => played)];
  const inAnotherHand = (name) => seen.filter((other) => other === name).length < options.decks;
  const winsTheTrick = (name) => trick.length > 0 && name === table.best.card;
  // Two cards touch unless one of these ranks lies between them.
  const breaks = inSuit(table, Object.keys(rules.cards), suit)
    .filter((name) => inAnotherHand(name) || winsTheTrick(name))
    .map((name) => rankOf(table, name));
  const touches = (other) => {
    const ranks = [rankOf(table, card), rankOf(table, other)];
    return other === card || !breaks.some((rank) => rank >= Math.min(...ranks) && rank <= Math.max(...ranks));
  };
  return inSuit(table, hand, suit)
    .filter(touches)
    .sort((first, second) => rankOf(table, first) - rankOf(table, second));
}

export function conventionalCard(table, card) {
  const sequence = touchingCards(table, card);
  return table.trick.length ? sequence[0] : sequence.at(-1);
}
