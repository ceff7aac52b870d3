// What a weaker level plays when it has a lapse: the move of the scripted bot `normal`.

import { conventionalCard } from "./conventions.mjs";
import {
  SPADES,
  beats,
  deficit,
  inSuit,
  isNil,
  range,
  rankOf,
  suitOf,
  sum,
  teamOf,
  tricksBid,
  without,
} from "./position.mjs";

const [SEVEN, JACK, QUEEN, KING, ACE] = [5, 9, 10, 11, 12];
const RULED_OUT = 500; // The guard puts an unsound bid twice this far below the rest.

const onNil = (table, seat) => isNil(table.bids[seat]) && table.tricks[seat] === 0;
const partners = (table) => teamOf(table, table.seat).filter((seat) => seat !== table.seat);
const ranksIn = (table, hand, suit) =>
  inSuit(table, hand, suit)
    .map((card) => rankOf(table, card))
    .sort((one, other) => one - other);
const copies = (ranks, rank) => ranks.filter((one) => one === rank).length;

function worth(table) {
  const { hand, options, rules } = table;
  const spades = ranksIn(table, hand, SPADES);
  const honour = (rank) => copies(spades, rank + rules.promoted);
  const added = Math.max(inSuit(table, Object.keys(rules.cards), SPADES).length - 13, 0) * options.decks;
  const [held, long] = [spades.length, spades.length - added / options.players];
  let tricks = honour(ACE) + honour(KING) * (held >= 3 ? 1 : held === 2 ? 0.85 : 0.5);
  tricks += honour(QUEEN) * (held >= 3 ? 0.9 : 0.5);
  tricks += honour(JACK) * (held >= 3 ? 0.4 : 0.2);
  if (long < held) tricks += honour(JACK - 1) * 0.3;
  tricks = tricks + 0.5 * Math.min(Math.max(long - 3, 0), 1) + 0.6 * Math.max(long - 4, 0);
  const sides = range(SPADES).map((suit) => ranksIn(table, hand, suit));
  if (held >= 2)
    tricks += Math.min(sum(sides.map(({ length }) => (length === 0 ? 1 : length === 1 ? 0.6 : 0))), 0.5 * held);
  for (const ranks of sides) {
    const king = ranks.length === 1 ? 0 : ranks.length > 4 ? 0.3 : copies(ranks, ACE) ? 0.9 : 0.7;
    const queen = ranks.length >= 2 && ranks.length <= 4 ? 0.25 : 0;
    tricks +=
      copies(ranks, ACE) * (ranks.length <= 6 ? 1 : 0.6) + copies(ranks, KING) * king + copies(ranks, QUEEN) * queen;
  }
  return (tricks * 4) / options.players;
}

function nilRisk(table, hand) {
  const { promoted } = table.rules;
  let risk = 0;
  for (const suit of range(4)) {
    const ranks = ranksIn(table, hand, suit);
    [...new Set(ranks)].slice(0, 3).forEach((rank, place) => {
      const excess = rank - (suit === SPADES ? 3 + 2 * place + (promoted >> 1) : 3 + 3 * place);
      risk += Math.max(excess, 0) ** 2 * (suit === SPADES ? 0.011 : 0.008);
    });
    risk -= 0.04 * Math.max(2 - ranks.length, 0);
  }
  const spades = ranksIn(table, hand, SPADES);
  return (
    risk +
    (copies(spades, ACE + promoted) + 0.3 * copies(spades, KING + promoted)) +
    0.5 * Math.max(spades.length - 3, 0)
  );
}

function afterPassing(table) {
  let hand = Object.keys(table.rules.cards).flatMap((card) => table.hand.filter((held) => held === card));
  for (const _ of range(table.options.nil_pass)) {
    const risks = hand.map(
      (card) =>
        nilRisk(table, without(hand, [card])) -
        0.015 * (rankOf(table, card) + (suitOf(table, card) === SPADES ? 4 : 0)),
    );
    hand = without(hand, [hand[risks.indexOf(Math.min(...risks))]]);
  }
  return hand;
}

function safeForNil(table, hand) {
  const [spades, sides] = [ranksIn(table, hand, SPADES), range(SPADES).flatMap((suit) => ranksIn(table, hand, suit))];
  const lowSpades = spades.length <= 3 && spades.every((rank) => rank <= SEVEN + (table.rules.promoted >> 1));
  return lowSpades && sides.every((rank) => rank < KING) && copies(sides, QUEEN) <= 1;
}

function bid(table) {
  const { legal, options } = table;
  const made = partners(table)
    .map((seat) => table.bids[seat])
    .filter((one) => one !== null);
  const partner = made.length ? Math.min(...made.map((one) => (one === "bid-0" ? 1 : tricksBid(one)))) : -1;
  const [tricks, behind] = [worth(table), deficit(table, table.seat)];
  const longest = Math.max(...range(SPADES).map((suit) => inSuit(table, table.hand, suit).length));
  const everyReasonAgainst = longest <= 4 && partner > 0 && partner <= 2 && behind < 0;
  const wanted =
    (safeForNil(table, afterPassing(table)) && !everyReasonAgainst) || (options.bidding === "suicide" && tricks < 3.5);
  if (wanted && legal.includes("nil") && options.nil_bonus > 0 && partner !== 0) return "nil";
  const numbers = legal.map(tricksBid).filter(Boolean);
  if (legal.includes("bid-0") && (tricks + 0.25 < 1 || !numbers.length)) return "bid-0";
  return numbers.length
    ? `bid-${Math.min(Math.max(Math.floor(tricks + 0.25), Math.min(...numbers)), Math.max(...numbers))}`
    : "nil";
}

function card(table) {
  const { seat, trick, best, options } = table;
  const legal = [...table.legal].sort(
    (one, other) => rankOf(table, one) - rankOf(table, other) || suitOf(table, one) - suitOf(table, other),
  );
  const or = (cards, others) => (cards.length ? cards : others);
  const sideCards = (cards) => or(without(cards, inSuit(table, cards, SPADES)), cards);
  const winners = legal.filter((one) => !trick.length || beats(table, one, best.card));
  const counted = (member) => (options.nil_tricks_count || !isNil(table.bids[member]) ? table.tricks[member] : 0);
  const need = sum(teamOf(table, seat).map((member) => tricksBid(table.bids[member]) - counted(member)));
  if (onNil(table, seat) || need <= 0) {
    const losers = without(legal, winners);
    if (losers.length) return or(inSuit(table, losers, SPADES), losers).at(-1);
    return trick.length === options.players - 1 ? legal.at(-1) : sideCards(legal)[0];
  }
  if (!trick.length) return sideCards(legal).at(-1);
  return sideCards(partners(table).includes(best.seat) ? legal : or(winners, legal))[0];
}

// Null where a lapse would be senseless: while a partner's nil stands, in passing, or on a bid that is ruled out.
export function lapse(table, scores) {
  if (table.phase === "play") {
    if (partners(table).some((seat) => onNil(table, seat))) return null;
    return table.rules.card_conventions ? conventionalCard(table, card(table)) : card(table);
  }
  if (table.phase === "pass") return null;
  const move = table.phase === "blind" ? "look" : bid(table);
  return Math.max(...scores) - scores[table.rules.actions.indexOf(move)] < RULED_OUT ? move : null;
}
