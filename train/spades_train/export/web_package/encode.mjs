// The raw observation and mask of a position, as Python's `views/raw.py` writes them.
// Seats and teams count from the mover's.

import { SUITS, isBlind, isNil, range, tricksBid } from "./position.mjs";

const CARDS = 52;
const JOKERS = 2;
const SCORE_SCALE = 500;
const MAX_PASS = 4;
const HAND_ROW = 0;
const TRICK_ROW = 1;
const PLAYED_ROWS = 2; // one for each deck and seat, and then one for each deck with the order of play
const SEAT_SIZE = 13;
const STATUS_SIZE = 5;

const hasPassing = (options) => options.nil_pass + options.blind_nil_pass > 0;

// The column at which each part starts, and the `size` of the whole. A part that the rules lack is empty.
function startsOf({ options }) {
  const { players, teams, decks, jokers } = options;
  const rows = PLAYED_ROWS + decks * (players + 1);
  const faces = jokers ? CARDS + JOKERS : CARDS;
  const sizes = {
    cards: rows * CARDS,
    seats: players * SEAT_SIZE,
    scores: teams,
    bags: teams,
    status: STATUS_SIZE,
    jokers: jokers ? rows * JOKERS : 0,
    passing: hasPassing(options) ? 1 + players : 0,
    gave: hasPassing(options) ? faces : 0,
    received: hasPassing(options) ? faces : 0,
    hands_left: options.hand_limit ? 1 : 0,
  };
  const starts = { size: 0 };
  for (const [part, size] of Object.entries(sizes)) {
    starts[part] = starts.size;
    starts.size += size;
  }
  return starts;
}

export const observationSize = (rules) => startsOf(rules).size;

const faceOf = (table, card) => table.rules.cards[card][2];

// The observation opens with rows of 52 cards. The jokers' columns of those rows come later.
function writeCards(table, starts, observation) {
  const { rules, seat } = table;
  const { players, decks } = table.options;

  function add(row, card, value) {
    const face = faceOf(table, card);
    const index = face < CARDS ? row * CARDS + face : starts.jokers + row * JOKERS + face - CARDS;
    observation[index] += value;
  }

  for (const card of table.hand) add(HAND_ROW, card, 1);
  for (const card of table.trick) add(TRICK_ROW, card, 1);
  table.plays.forEach(([player, card], place) => {
    const copy = table.plays.slice(0, place).filter(([, earlier]) => earlier === card).length;
    const stepsFromMover = (player - seat + players) % players;
    add(PLAYED_ROWS + copy * players + stepsFromMover, card, 1);
    add(PLAYED_ROWS + decks * players + copy, card, (place + 1) / (players * rules.tricks));
  });
}

function seatFields(table, seat) {
  const bid = table.bids[seat];
  return [
    seat === table.seat,
    seat === table.dealer,
    seat === table.leader,
    table.seen[seat],
    bid !== null,
    isNil(bid),
    isBlind(bid),
    tricksBid(bid) / table.rules.tricks,
    table.tricks[seat] / table.rules.tricks,
    ...SUITS.map((suit) => table.voids[seat].has(suit)),
  ];
}

// `layout` is rules that have every column and action of the table's own. Those that only it has are left at 0.
export function encode(table, layout = table.rules) {
  const { seat, phase } = table;
  const { players, teams, bag_limit, hand_limit } = table.options;
  const starts = startsOf(layout);
  const seats = range(players).map((step) => (seat + step) % players);
  const byTeam = (values, scale) => range(teams).map((step) => values[(seat + step) % teams] / scale);
  const allSeatFields = seats.flatMap((other) => seatFields(table, other));

  const observation = new Float32Array(starts.size);
  writeCards(table, starts, observation);
  observation.set(allSeatFields, starts.seats);
  observation.set(byTeam(table.scores, SCORE_SCALE), starts.scores);
  observation.set(byTeam(table.bags, bag_limit), starts.bags);
  observation.set([phase === "blind", phase === "bid", phase === "play", table.broken, table.tiebreak], starts.status);
  if (hasPassing(table.options)) {
    observation.set([phase === "pass", ...seats.map((other) => table.passes[other] / MAX_PASS)], starts.passing);
    for (const card of table.gave) observation[starts.gave + faceOf(table, card)] += 1;
    for (const card of table.received) observation[starts.received + faceOf(table, card)] += 1;
  }
  if (hand_limit) observation[starts.hands_left] = table.handsLeft / hand_limit;
  return { observation, mask: Int8Array.from(layout.actions, (name) => table.legal.includes(name)) };
}
