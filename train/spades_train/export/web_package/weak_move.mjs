// The weak move that a bot below full skill now and then makes: that of the scripted bot `normal`.
// Every number here is as in Python's `scripted` package, and `npm test` holds the two together.

import { conventionalCard } from "./conventions.mjs";
import {
  SIDE_SUITS,
  SPADES,
  SUITS,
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
import { isShort, shortDeckSafeForNil, shortDeckWorth } from "./short_deck.mjs";

const [SEVEN, JACK, QUEEN, KING, ACE] = [5, 9, 10, 11, 12];
const RULED_OUT = 500; // The bid filter puts an unsound bid twice this far below the rest.

const onNil = (table, seat) => isNil(table.bids[seat]) && table.tricks[seat] === 0;
const partners = (table) => teamOf(table, table.seat).filter((seat) => seat !== table.seat);
const ranksIn = (table, hand, suit) =>
  inSuit(table, hand, suit)
    .map((card) => rankOf(table, card))
    .sort((first, second) => first - second);
const copies = (ranks, rank) => ranks.filter((held) => held === rank).length;

const NO_PARTNER_HAS_BID = -1;

// Promoted cards push the honours up: `ACE` here is the top spade, whatever its face.
function spadeTricks(table) {
  const { hand, options, rules } = table;
  const spades = ranksIn(table, hand, SPADES);
  const honour = (rank) => copies(spades, rank + rules.promoted);
  const addedSpades = Math.max(inSuit(table, Object.keys(rules.cards), SPADES).length - 13, 0) * options.decks;
  const held = spades.length;
  const length = held - addedSpades / options.players; // what it would be in an ordinary deck

  let kingWorth = 0.5;
  if (held >= 3) kingWorth = 1;
  else if (held === 2) kingWorth = 0.85;
  let tricks = honour(ACE) + honour(KING) * kingWorth;
  tricks += honour(QUEEN) * (held >= 3 ? 0.9 : 0.5);
  tricks += honour(JACK) * (held >= 3 ? 0.4 : 0.2);
  if (addedSpades) tricks += honour(JACK - 1) * 0.3;
  return tricks + 0.5 * Math.min(Math.max(length - 3, 0), 1) + 0.6 * Math.max(length - 4, 0);
}

function trumpingTricks({ length }) {
  if (length === 0) return 1;
  return length === 1 ? 0.6 : 0;
}

function sideKingWorth(ranks) {
  if (ranks.length === 1) return 0;
  if (ranks.length > 4) return 0.3;
  return copies(ranks, ACE) ? 0.9 : 0.7;
}

function sideHonourTricks(ranks) {
  const ace = ranks.length <= 6 ? 1 : 0.6;
  const queen = ranks.length >= 2 && ranks.length <= 4 ? 0.25 : 0;
  return copies(ranks, ACE) * ace + copies(ranks, KING) * sideKingWorth(ranks) + copies(ranks, QUEEN) * queen;
}

function expectedTricks(table) {
  if (isShort(table)) return shortDeckWorth(table);
  const spades = inSuit(table, table.hand, SPADES).length;
  const sideSuits = SIDE_SUITS.map((suit) => ranksIn(table, table.hand, suit));
  let tricks = spadeTricks(table);
  if (spades >= 2) tricks += Math.min(sum(sideSuits.map(trumpingTricks)), 0.5 * spades);
  for (const ranks of sideSuits) tricks += sideHonourTricks(ranks);
  return (tricks * 4) / table.options.players;
}

// It grows with how far each suit's three lowest cards are above safe ranks, and with top or long spades.
function nilRisk(table, hand) {
  const { promoted } = table.rules;
  let risk = 0;
  for (const suit of SUITS) {
    const ranks = ranksIn(table, hand, suit);
    const lowest = [...new Set(ranks)].slice(0, 3);
    lowest.forEach((rank, place) => {
      const safeRank = suit === SPADES ? 3 + 2 * place + Math.floor(promoted / 2) : 3 + 3 * place;
      risk += Math.max(rank - safeRank, 0) ** 2 * (suit === SPADES ? 0.011 : 0.008);
    });
    risk -= 0.04 * Math.max(2 - ranks.length, 0);
  }
  const spades = ranksIn(table, hand, SPADES);
  const topSpades = copies(spades, ACE + promoted) + 0.3 * copies(spades, KING + promoted);
  return risk + topSpades + 0.5 * Math.max(spades.length - 3, 0);
}

// The hand without the cards that a nil bidder would pass away.
function afterPassing(table) {
  const danger = (card) => 0.015 * (rankOf(table, card) + (suitOf(table, card) === SPADES ? 4 : 0));
  // In the order of the deck, so that a tie goes the same way as in Python.
  let hand = Object.keys(table.rules.cards).flatMap((card) => table.hand.filter((held) => held === card));
  for (const _ of range(table.options.nil_pass)) {
    const risks = hand.map((card) => nilRisk(table, without(hand, [card])) - danger(card));
    const passed = hand[risks.indexOf(Math.min(...risks))];
    hand = without(hand, [passed]);
  }
  return hand;
}

function safeForNil(table, hand) {
  if (isShort(table)) return shortDeckSafeForNil(table, hand);
  const spades = ranksIn(table, hand, SPADES);
  const sideRanks = SIDE_SUITS.flatMap((suit) => ranksIn(table, hand, suit));
  const highestSafeSpade = SEVEN + Math.floor(table.rules.promoted / 2);
  const lowSpades = spades.length <= 3 && spades.every((rank) => rank <= highestSafeSpade);
  return lowSpades && sideRanks.every((rank) => rank < KING) && copies(sideRanks, QUEEN) <= 1;
}

// A nil counts as 0, and a zero bid as 1.
function lowestPartnerBid(table) {
  const bids = partners(table)
    .map((seat) => table.bids[seat])
    .filter((bid) => bid !== null);
  if (!bids.length) return NO_PARTNER_HAS_BID;
  return Math.min(...bids.map((bid) => (bid === "bid-0" ? 1 : tricksBid(bid))));
}

function bidsNil(table, tricks) {
  const { legal, options } = table;
  const partnerBid = lowestPartnerBid(table);
  if (!legal.includes("nil") || options.nil_bonus === 0) return false;
  if (partnerBid === 0 && !isShort(table)) return false;
  if (options.bidding === "suicide" && tricks < 3.5) return true;
  const longestSideSuit = Math.max(...SIDE_SUITS.map((suit) => inSuit(table, table.hand, suit).length));
  const partnerIsWeak = partnerBid === 1 || partnerBid === 2;
  const isAhead = deficit(table, table.seat) < 0;
  const everyReasonAgainst = !isShort(table) && longestSideSuit <= 4 && partnerIsWeak && isAhead;
  return safeForNil(table, afterPassing(table)) && !everyReasonAgainst;
}

function chooseBid(table) {
  const tricks = expectedTricks(table);
  if (bidsNil(table, tricks)) return "nil";
  const wanted = Math.floor(tricks + 0.25);
  const numbers = table.legal.map(tricksBid).filter((number) => number > 0);
  if (table.legal.includes("bid-0") && (wanted < 1 || !numbers.length)) return "bid-0";
  if (!numbers.length) return "nil";
  const atLeastTheLowest = Math.max(wanted, Math.min(...numbers));
  return `bid-${Math.min(atLeastTheLowest, Math.max(...numbers))}`;
}

function tricksNeeded(table) {
  const counted = (seat) => (table.options.nil_tricks_count || !isNil(table.bids[seat]) ? table.tricks[seat] : 0);
  return sum(teamOf(table, table.seat).map((seat) => tricksBid(table.bids[seat]) - counted(seat)));
}

const orElse = (cards, others) => (cards.length ? cards : others);

function chooseCard(table) {
  const { seat, trick, best, options } = table;
  const lowestFirst = (first, second) =>
    rankOf(table, first) - rankOf(table, second) || suitOf(table, first) - suitOf(table, second);
  const legal = [...table.legal].sort(lowestFirst);
  const sparingSpades = (cards) => orElse(without(cards, inSuit(table, cards, SPADES)), cards);
  const winners = legal.filter((card) => !trick.length || beats(table, card, best.card));

  const wantsNoTrick = onNil(table, seat) || tricksNeeded(table) <= 0;
  if (wantsNoTrick) {
    const losers = without(legal, winners);
    if (losers.length) return orElse(inSuit(table, losers, SPADES), losers).at(-1);
    const playsLast = trick.length === options.players - 1;
    return playsLast ? legal.at(-1) : sparingSpades(legal)[0];
  }
  if (!trick.length) return sparingSpades(legal).at(-1);
  if (partners(table).includes(best.seat)) return sparingSpades(legal)[0];
  return sparingSpades(orElse(winners, legal))[0];
}

// Whether a nil of the seat's own side stands, or the card overtakes a trick that an opposing nil might otherwise win.
function mayGiveAwayANil(table, card) {
  const { seat, trick, best, options } = table;
  if (teamOf(table, seat).some((member) => onNil(table, member))) return true;
  const overtakes = trick.length > 0 && beats(table, card, best.card);
  if (!overtakes) return false;
  const yetToPlay = range(options.players - 1 - trick.length).map((step) => (seat + 1 + step) % options.players);
  return [best.seat, ...yetToPlay].some((other) => onNil(table, other));
}

// Null where a weak move would be senseless: where it may give away a nil, in passing, or on a bid that is ruled out.
export function weakMove(table, scores) {
  if (table.phase === "pass") return null;
  if (table.phase === "play") {
    const card = chooseCard(table);
    if (mayGiveAwayANil(table, card)) return null;
    return table.rules.card_conventions ? conventionalCard(table, card) : card;
  }
  const bid = table.phase === "blind" ? "look" : chooseBid(table);
  const belowTheBest = Math.max(...scores) - scores[table.rules.actions.indexOf(bid)];
  return belowTheBest < RULED_OUT ? bid : null;
}
