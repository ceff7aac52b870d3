// From a request to all that its seat knows. An impossible position is refused with its cause.
//
// The hand is replayed from the deal: first the bids, then any passing, then the cards, each checked as it is made.
// The result is a `table`, which holds the `rules`, their `options`, and the state of the hand.

import { cardOf, cardsOf, isGiven, moveOf, refuse, shown } from "./reading.mjs";

export const SPADES = 3;
export const SUITS = [0, 1, 2, SPADES];
export const SIDE_SUITS = [0, 1, 2];
const SUIT_NAMES = ["clubs", "diamonds", "hearts", "spades"];
export const SUICIDE_BID = 4;
const MAX_SCORE = 1e6;
const NEEDED = ["seat", "dealer", "scores", "bags", "hand", "bids", "plays"];
const RESTATED = ["phase", "passes", "tricks", "legal"];
const OPTIONAL = ["rules", "gave", "received", "hands_left", "tiebreak", "exclude", "advise", "game", ...RESTATED];

export const range = (size) => [...Array(size).keys()];
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const suitOf = (table, card) => table.rules.cards[card][0];
export const rankOf = (table, card) => table.rules.cards[card][1];
export const inSuit = (table, cards, suit) => cards.filter((card) => suitOf(table, card) === suit);
export const teamOf = (table, seat) =>
  range(table.options.players).filter((other) => (other - seat) % table.options.teams === 0);
export const isNil = (bid) => bid?.endsWith("nil") ?? false;
export const tricksBid = (bid) => (bid === null || isNil(bid) ? 0 : Number(bid.split("-")[1]));
export const playedBy = (table, seat) => table.plays.filter(([player]) => player === seat).map(([, card]) => card);
const partnerOf = (table, seat) => (seat + table.options.teams) % table.options.players;
export const isBlind = (bid) => bid?.startsWith("blind") ?? false;

// One copy of a card goes for each that is in `fewer`.
export function without(cards, fewer) {
  const left = [...cards];
  for (const card of fewer) if (left.includes(card)) left.splice(left.indexOf(card), 1);
  return left;
}

export function deficit(table, seat) {
  const team = seat % table.options.teams;
  return Math.max(...table.scores.filter((_, other) => other !== team)) - table.scores[team];
}

export function beats(table, card, best) {
  if (suitOf(table, card) !== suitOf(table, best)) return suitOf(table, card) === SPADES;
  return rankOf(table, card) > rankOf(table, best) || (card === best && table.options.twin_winner === "last");
}

function whole(name, value, low, high) {
  if (!Number.isInteger(value) || value < low || value > high)
    refuse(`${name} must be a whole number from ${low} to ${high}, not ${shown(value)}`);
  return value;
}

function listOf(name, value, size) {
  const wanted = size === undefined ? "a list" : `a list of ${size}`;
  if (!Array.isArray(value) || (size !== undefined && value.length !== size))
    refuse(`${name} must be ${wanted}, not ${shown(value)}`);
  return value;
}

function checkCards(table, cards) {
  for (const card of cards) {
    if (!table.rules.cards[card]) refuse(`${card} is not in the deck under these rules`);
    const copies = cards.filter((other) => other === card).length;
    if (copies > table.options.decks)
      refuse(`${card} appears ${copies} times, and the deck holds ${table.options.decks}`);
  }
}

// Where bags cost nothing, a game may have gone on counting them.
function bagsOf(request, { teams, bag_limit, bag_penalty }) {
  const counted = listOf("bags", request.bags, teams).map((bags) => whole("each team's bags", bags, 0, MAX_SCORE));
  if (bag_penalty && Math.max(...counted) >= bag_limit) {
    refuse(
      `bags must be below bag_limit = ${bag_limit}, not ${shown(counted)}: ` +
        "take off those that were paid for, or set bag_limit or bag_penalty in the rules",
    );
  }
  return counted.map((bags) => bags % bag_limit);
}

// Why the game ends as soon as one team leads, or null if it does not.
function limitReached({ options, scores, handsLeft }, tiebreak) {
  const remedy = (option) => `If it goes on, set its ${option} in the rules, to null if it has none`;
  if (Math.max(...scores) >= options.target)
    return `a team has reached target = ${options.target}. ${remedy("target")}`;
  if (Math.min(...scores) <= options.floor) return `a team has fallen to floor = ${options.floor}. ${remedy("floor")}`;
  if (handsLeft === 0) return `no hands are left of hand_limit = ${options.hand_limit}, and one team leads`;
  return tiebreak ? "a tiebreak ends as soon as one team leads" : null;
}

// Reads how the game stood when the hand was dealt, and refuses one that is over.
function readStanding(table, request) {
  const { teams, hand_limit } = table.options;
  table.scores = listOf("scores", request.scores, teams).map((score) =>
    whole("each of the scores", score, -MAX_SCORE, MAX_SCORE),
  );
  table.bags = bagsOf(request, table.options);
  if (!hand_limit && isGiven(request.hands_left))
    refuse("the hands left count only under a hand_limit, and these rules have none");
  table.handsLeft = hand_limit ? whole("hands_left", request.hands_left, 0, hand_limit) : null;
  if (isGiven(request.tiebreak) && typeof request.tiebreak !== "boolean") refuse("tiebreak must be true or false");
  const limit = limitReached(table, request.tiebreak);
  const tied = table.scores.filter((score) => score === Math.max(...table.scores)).length > 1;
  if (limit && !tied) refuse(`the game is over at scores ${shown(table.scores)}: ${limit}`);
  table.tiebreak = limit !== null;
}

function mayBidBlind(table, seat) {
  const { nil, blind_numbers, blind, blind_deficit } = table.options;
  if (!nil && !blind_numbers) return false;
  return blind === "always" || (blind === "behind" && deficit(table, seat) >= blind_deficit);
}

// The table before the first bid.
function dealt(request, rules) {
  const { options } = rules;
  const { players } = options;
  const table = {
    rules,
    options,
    seat: whole("seat", request.seat, 0, players - 1),
    dealer: whole("dealer", request.dealer, 0, players - 1),
    plays: [],
    trick: [],
    broken: false,
  };
  readStanding(table, request);

  const seats = range(players);
  table.leader = (table.dealer + (options.opener === "left" ? 1 : players - 1)) % players;
  table.order = seats.map((step) => (table.leader + step) % players);
  table.seen = seats.map((seat) => !mayBidBlind(table, seat)); // whether it has seen its cards
  table.bids = seats.map(() => null);
  table.passes = seats.map(() => 0);
  table.tricks = seats.map(() => 0);
  table.voids = seats.map(() => new Set());
  table.hand = cardsOf(request.hand);
  table.gave = isGiven(request.gave) ? cardsOf(request.gave) : [];
  table.received = isGiven(request.received) ? cardsOf(request.received) : [];
  return table;
}

const bidsCountSpades = ({ options }) => options.bidding === "whiz" || options.bidding === "mirror";

function bidsBetween(least, most) {
  const numbers = range(most + 1).slice(least);
  return numbers.map((tricks) => `bid-${tricks}`);
}

// The bids that are open to a seat that has seen its cards. Only Whiz and Mirror ask how many `spades` it holds.
function openBids(table, seat, spades) {
  const { options, rules } = table;
  if (bidsCountSpades(table)) {
    if (!spades) return ["nil"];
    return options.bidding === "whiz" ? ["nil", `bid-${spades}`] : [`bid-${spades}`];
  }
  const team = teamOf(table, seat);
  const promised = sum(team.map((member) => tricksBid(table.bids[member])));
  const partnersToBid = team.filter((member) => member !== seat && table.bids[member] === null).length;
  if (options.bidding === "suicide") {
    if (promised) return ["nil"];
    const numbers = bidsBetween(SUICIDE_BID, rules.tricks);
    return partnersToBid ? ["nil", ...numbers] : numbers;
  }

  const bidsOfNothing = [];
  if (options.nil) bidsOfNothing.push("nil");
  if (options.zero_bid) bidsOfNothing.push("bid-0");
  const roomForPartners = bidsOfNothing.length ? 0 : partnersToBid;
  const most = options.cap_contract ? rules.tricks - promised - roomForPartners : rules.tricks;
  const least = partnersToBid ? 0 : options.minimum_contract - promised;
  return least > 0 ? bidsBetween(least, most) : [...bidsOfNothing, ...bidsBetween(1, most)];
}

function blindChoices(table, seat) {
  const mayBeBlind = (bid) => bid === "nil" || (table.options.blind_numbers && bid !== "bid-0");
  const bids = openBids(table, seat).filter(mayBeBlind);
  return ["look", ...bids.map((bid) => `blind-${bid.replace("bid-", "")}`)];
}

// The seat that bids or looks next, or undefined once all have bid.
function nextBidder(table) {
  const waiting = table.order.filter((seat) => table.bids[seat] === null);
  if (table.options.blind_timing === "first") return waiting.find((seat) => !table.seen[seat]) ?? waiting[0];
  return waiting[0];
}

function isLegalBid(table, seat, bid) {
  if (bidsCountSpades(table)) return !isBlind(bid); // `checkHiddenCards` checks the number.
  const choices = table.seen[seat] ? openBids(table, seat) : blindChoices(table, seat);
  return choices.includes(bid);
}

// Makes the bids in turn, up to the first that is missing. A seat that could have bid blind, and did not, has looked.
function makeBids(table, bids) {
  for (let seat = nextBidder(table); seat !== undefined; seat = nextBidder(table)) {
    const bid = bids[seat];
    table.turn = seat;
    table.phase = table.seen[seat] ? "bid" : "blind";
    if (table.phase === "blind" && !isBlind(bid)) {
      const isYetToLook = seat === table.seat && !table.hand.length;
      if (isYetToLook) return;
    } else {
      if (bid === null) return;
      if (!isLegalBid(table, seat, bid)) refuse(`${bid} is not a legal bid at that point and score`);
      table.bids[seat] = bid;
    }
    table.seen[seat] = true;
  }
  table.phase = "play";
  table.turn = table.leader;
}

// The seat that passes each card, in order: a lone nil bidder first, and then its partner.
function givers(table) {
  const turns = [];
  for (const seat of table.order) {
    const partner = partnerOf(table, seat);
    if (!isNil(table.bids[seat]) || isNil(table.bids[partner])) continue;
    const cards = isBlind(table.bids[seat]) ? table.options.blind_nil_pass : table.options.nil_pass;
    turns.push(...Array(cards).fill(seat), ...Array(cards).fill(partner));
  }
  return turns;
}

// Passes cards until those that the request lists run out. Other teams' exchanges are taken as made.
function passCards(table) {
  const listed = new Map([
    [table.seat, table.gave.length],
    [partnerOf(table, table.seat), table.received.length],
  ]);
  if (table.phase === "play") {
    for (const giver of givers(table)) {
      if (listed.get(giver) === 0) {
        table.phase = "pass";
        table.turn = giver;
        break;
      }
      if (listed.has(giver)) listed.set(giver, listed.get(giver) - 1);
      table.passes[giver] += 1;
    }
  }
  const playsAlone = table.options.players === table.options.teams;
  const tooMany = sum([...listed.values()]) > 0 || (playsAlone && table.gave.length > 0);
  const tooFew = table.phase === "pass" && table.turn !== table.seat;
  if (tooMany || tooFew)
    refuse("the cards that you gave and received do not fit the bids: give all of them, and no others");
}

function playCard(table, player, card) {
  const { turn, trick } = table;
  const suit = suitOf(table, card);
  if (player !== null && player !== turn) refuse(`${card} is seat ${turn}'s play, not seat ${shown(player)}'s`);
  if (table.voids[turn].has(suit)) refuse(`a revoke: ${card} comes from a player who had shown no ${SUIT_NAMES[suit]}`);
  // Spades may be led before they are broken only from a hand that has nothing else.
  if (!trick.length && suit === SPADES && table.options.break_spades && !table.broken)
    SIDE_SUITS.forEach((side) => table.voids[turn].add(side));
  if (trick.length && suit !== suitOf(table, trick[0])) table.voids[turn].add(suitOf(table, trick[0]));
  if (!trick.length || beats(table, card, table.best.card)) table.best = { card, seat: turn };
  table.broken ||= suit === SPADES;
  table.plays.push([turn, card]);
  table.turn = (turn + 1) % table.options.players;
  trick.push(card);
  if (trick.length === table.options.players) {
    table.tricks[table.best.seat] += 1;
    table.trick = [];
    table.leader = table.best.seat;
    table.turn = table.leader;
  }
}

function legalMoves(table) {
  const { hand, phase, seat, trick } = table;
  if (phase === "blind") return blindChoices(table, seat);
  if (phase === "bid") return openBids(table, seat, inSuit(table, hand, SPADES).length);
  if (phase === "pass") return hand;
  let allowed = hand;
  if (trick.length) allowed = inSuit(table, hand, suitOf(table, trick[0]));
  else if (table.options.break_spades && !table.broken) allowed = without(hand, inSuit(table, hand, SPADES));
  return allowed.length ? allowed : hand;
}

const cardsLeft = (table, seat) =>
  table.rules.tricks - playedBy(table, seat).length - table.passes[seat] + table.passes[partnerOf(table, seat)];

function bidShowsSpades(table, seat) {
  const bid = table.bids[seat];
  if (bid === null) return false;
  return table.options.bidding === "mirror" || (table.options.bidding === "whiz" && !isNil(bid));
}

// Whether the hidden cards can be dealt, given the voids and, for each seat, the spades that it has passed.
function dealExists(table, known, hidden, spadesPassed) {
  const spaces = []; // Each takes `room` cards, of certain `suits`.
  for (const seat of range(table.options.players)) {
    const room = cardsLeft(table, seat) - known[seat].length;
    const suits = SUITS.filter((suit) => !table.voids[seat].has(suit));
    if (!bidShowsSpades(table, seat)) {
      spaces.push({ room, suits });
      continue;
    }
    const afterPassing = tricksBid(table.bids[seat]) - spadesPassed[seat] + spadesPassed[partnerOf(table, seat)];
    const spades = afterPassing - inSuit(table, [...known[seat], ...playedBy(table, seat)], SPADES).length;
    if (spades < 0 || spades > room) return false;
    spaces.push({ room: spades, suits: suits.filter((suit) => suit === SPADES) });
    spaces.push({ room: room - spades, suits: suits.filter((suit) => suit !== SPADES) });
  }
  // By Hall's theorem it is enough that no set of suits has more cards than there is room for. A set is a bit mask.
  return range(2 ** SUITS.length).every((set) => {
    const inSet = (suit) => (set >> suit) & 1;
    const cards = hidden.filter((card) => inSet(suitOf(table, card)));
    const usable = spaces.filter(({ suits }) => suits.some(inSet));
    return cards.length <= sum(usable.map(({ room }) => room));
  });
}

// Every possible list of how many spades each seat has passed. Only the seat's own team's counts are known.
function guessesOfSpadesPassed(table) {
  let guesses = [[]];
  for (const [other, passed] of table.passes.entries()) {
    let counts = range(passed + 1);
    if (other === table.seat) counts = [inSuit(table, table.gave, SPADES).length];
    else if (other === partnerOf(table, table.seat)) counts = [inSuit(table, table.received, SPADES).length];
    guesses = guesses.flatMap((guess) => counts.map((count) => [...guess, count]));
  }
  return guesses;
}

function checkHiddenCards(table) {
  const { seat, gave, received, hand, options } = table;
  const partner = partnerOf(table, seat);
  // A nil bidder gives first, and may get the same cards back.
  const givenForGood = isNil(table.bids[seat]) ? without(gave, received) : gave;
  const withPartner = without(givenForGood, playedBy(table, partner));
  const placed = [...hand, ...withPartner, ...table.plays.map(([, card]) => card)];
  const deck = Object.keys(table.rules.cards).flatMap((card) => Array(options.decks).fill(card));
  if (without(placed, deck).length || withPartner.length > cardsLeft(table, partner))
    refuse("a card that you gave your partner cannot be where you have put it");

  const known = range(options.players).map(() => []);
  known[partner] = withPartner;
  known[seat] = hand; // A seat that plays alone is its own partner, so this comes second.
  const hidden = without(deck, placed);
  if (!guessesOfSpadesPassed(table).some((guess) => dealExists(table, known, hidden, guess)))
    refuse("no deal of the hidden cards fits what the players' bids and cards have shown");
}

function checkKeys(request) {
  if (typeof request !== "object" || request === null)
    refuse(`a request is an object with keys such as seat and hand, not ${shown(request)}`);
  for (const key of NEEDED) {
    if (!(key in request)) refuse(`'${key}' is missing`);
  }
  for (const key of Object.keys(request)) {
    if (!NEEDED.includes(key) && !OPTIONAL.includes(key)) refuse(`unknown key ${shown(key)}`);
  }
  if (isGiven(request.advise) && typeof request.advise !== "boolean") refuse("advise must be true or false");
}

// [seat, card] for each play.
function readPlays(table, request) {
  const allCards = table.options.players * table.rules.tricks;
  if (listOf("plays", request.plays).length >= allCards) refuse("every card has been played");
  return request.plays.map((play) => {
    const [player, card] = listOf("each play", play, 2);
    return [player, cardOf(card)];
  });
}

function readBids(table, request) {
  const written = listOf("bids", request.bids, table.options.players);
  const bids = written.map((bid) => (bid === null ? null : moveOf(bid, table.rules)));
  for (const bid of bids) {
    if (bid !== null && !/nil|-/.test(bid)) refuse(`${bid} is not a bid`);
  }
  return bids;
}

function checkOwnHand(table) {
  const { seat, hand, plays } = table;
  for (const card of hand) {
    if (table.voids[seat].has(suitOf(table, card)))
      refuse(`a revoke: you hold ${card}, but earlier showed none of its suit`);
  }
  const size = cardsLeft(table, seat);
  if (table.seen[seat] && hand.length !== size)
    refuse(`the hand has ${hand.length} cards, and after ${plays.length} plays it should have ${size}`);
}

// Some keys of a request follow from the rest. Any that it gives must agree.
function checkRestatedKeys(table, request) {
  for (const key of ["phase", "passes", "tricks"]) {
    if (isGiven(request[key]) && shown(request[key]) !== shown(table[key]))
      refuse(`${key} is ${shown(table[key])} in this position, not ${shown(request[key])}`);
  }
  const { legal, rules } = table;
  const stated = listOf("legal", request.legal ?? legal).map((move) => moveOf(move, rules));
  if (!stated.every((move) => legal.includes(move)) || !legal.every((move) => stated.includes(move)))
    refuse(`legal is not what the rules give, which is ${legal.join(" ")}`);
}

// An excluded move need not be legal now, so that a game can send one list with all of its requests.
function allowedMoves({ legal, rules }, request) {
  const excluded = listOf("exclude", request.exclude ?? []).map((move) => moveOf(move, rules, "exclude: "));
  const allowed = legal.filter((move) => !excluded.includes(move));
  if (!allowed.length) refuse(`exclude leaves no legal move: the rules give ${legal.join(" ")}`);
  return allowed;
}

// The table of a request, with its `legal` moves, and those of them that are `allowed` as an answer.
export function positionOf(request, rules) {
  checkKeys(request);
  const table = dealt(request, rules);
  const plays = readPlays(table, request);
  checkCards(table, [...table.hand, ...plays.map(([, card]) => card)]);
  checkCards(table, table.gave);
  checkCards(table, table.received);
  const bids = readBids(table, request);

  makeBids(table, bids);
  passCards(table);
  if (plays.length && table.phase !== "play")
    refuse("every seat bids, and any cards are passed, before a card is played");
  for (const [player, card] of plays) playCard(table, player, card);

  if (table.turn !== table.seat) refuse(`it is seat ${table.turn}'s turn, not seat ${table.seat}'s`);
  if (bids.some((bid, seat) => bid !== table.bids[seat])) refuse("a seat has bid out of turn");
  checkOwnHand(table);
  checkHiddenCards(table);

  const legal = legalMoves(table);
  table.legal = rules.actions.filter((name) => legal.includes(name));
  checkRestatedKeys(table, request);
  table.allowed = allowedMoves(table, request);
  return table;
}
