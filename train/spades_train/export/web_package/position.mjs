// From a request to all that its seat knows. An impossible position is refused with its cause.

import { cardOf, cardsOf, moveOf, refuse, shown } from "./reading.mjs";

export const SPADES = 3;
const SUIT_NAMES = ["clubs", "diamonds", "hearts", "spades"];
const MAX_SCORE = 1e6;
const NEEDED = ["seat", "dealer", "scores", "bags", "hand", "bids", "plays"];
const OPTIONAL = ["rules", "gave", "received", "hands_left", "tiebreak", "phase", "passes", "tricks", "legal"];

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
const isBlind = (bid) => bid?.startsWith("blind") ?? false;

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
  return Number.isInteger(value) && value >= low && value <= high
    ? value
    : refuse(`${name} must be a whole number from ${low} to ${high}, not ${shown(value)}`);
}

function listOf(name, value, size) {
  return Array.isArray(value) && (size === undefined || value.length === size)
    ? value
    : refuse(`${name} must be a list${size ? ` of ${size}` : ""}, not ${shown(value)}`);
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

function dealt(request, rules) {
  const { options } = rules;
  const { players, teams, hand_limit } = options;
  const table = {
    rules,
    options,
    seat: whole("seat", request.seat, 0, players - 1),
    dealer: whole("dealer", request.dealer, 0, players - 1),
  };
  table.scores = listOf("scores", request.scores, teams).map((score) =>
    whole("each of the scores", score, -MAX_SCORE, MAX_SCORE),
  );
  table.bags = bagsOf(request, options);
  if (!hand_limit && (request.hands_left ?? null) !== null)
    refuse("the hands left count only under a hand_limit, and these rules have none");
  table.handsLeft = hand_limit ? whole("hands_left", request.hands_left, 0, hand_limit) : null;
  if (typeof (request.tiebreak ?? false) !== "boolean") refuse("tiebreak must be true or false");
  const limit = limitReached(table, request.tiebreak);
  const tied = table.scores.filter((score) => score === Math.max(...table.scores)).length > 1;
  if (limit && !tied) refuse(`the game is over at scores ${shown(table.scores)}: ${limit}`);
  table.tiebreak = limit !== null;

  table.leader = (table.dealer + (options.opener === "left" ? 1 : players - 1)) % players;
  table.order = range(players).map((step) => (table.leader + step) % players);
  const mayBidBlind = (seat) =>
    (options.nil || options.blind_numbers) &&
    (options.blind === "always" || (options.blind === "behind" && deficit(table, seat) >= options.blind_deficit));
  const each = (value) => range(players).map(value);
  Object.assign(table, {
    seen: each((seat) => !mayBidBlind(seat)),
    bids: each(() => null),
    passes: each(() => 0),
    tricks: each(() => 0),
  });
  Object.assign(table, { voids: each(() => new Set()), plays: [], trick: [], broken: false });
  [table.hand, table.gave, table.received] = [
    request.hand,
    ...["gave", "received"].map((key) => (key in request ? request[key] : [])),
  ].map(cardsOf);
  return table;
}

// `spades` is how many the seat holds, which only Whiz and Mirror ask.
function openBids(table, seat, spades) {
  const { options, rules } = table;
  if (options.bidding === "whiz" || options.bidding === "mirror") {
    return [...(options.bidding === "whiz" || !spades ? ["nil"] : []), ...(spades ? [`bid-${spades}`] : [])];
  }
  const promised = sum(teamOf(table, seat).map((member) => tricksBid(table.bids[member])));
  const waiting = teamOf(table, seat).filter((member) => member !== seat && table.bids[member] === null).length;
  const nothing = [...(options.nil ? ["nil"] : []), ...(options.zero_bid ? ["bid-0"] : [])];
  const most = rules.tricks - (options.cap_contract ? promised + (nothing.length ? 0 : waiting) : 0);
  const from = (least) =>
    range(most + 1)
      .slice(least)
      .map((tricks) => `bid-${tricks}`);
  if (options.bidding === "suicide") return [...(waiting || promised ? ["nil"] : []), ...(promised ? [] : from(4))];
  const least = waiting ? 0 : options.minimum_contract - promised;
  return least > 0 ? from(least) : [...nothing, ...from(1)];
}

function blindChoices(table, seat) {
  const blind = openBids(table, seat).filter(
    (bid) => bid === "nil" || (table.options.blind_numbers && bid !== "bid-0"),
  );
  return ["look", ...blind.map((bid) => `blind-${bid.replace("bid-", "")}`)];
}

// A seat that could have bid blind, and did not, has looked.
function makeBids(table, bids) {
  const counted = ["whiz", "mirror"].includes(table.options.bidding); // Dealing the hidden cards checks these bids.
  for (;;) {
    const waiting = table.order.filter((seat) => table.bids[seat] === null);
    const seat =
      (table.options.blind_timing === "first" ? waiting.find((one) => !table.seen[one]) : undefined) ?? waiting[0];
    if (seat === undefined) return Object.assign(table, { phase: "play", turn: table.leader });
    Object.assign(table, { phase: table.seen[seat] ? "bid" : "blind", turn: seat });
    if (table.phase === "blind" && !isBlind(bids[seat])) {
      if (seat === table.seat && !table.hand.length) return;
    } else if (bids[seat] === null) return;
    else if (
      counted ? !isBlind(bids[seat]) : (table.seen[seat] ? openBids : blindChoices)(table, seat).includes(bids[seat])
    )
      table.bids[seat] = bids[seat];
    else refuse(`${bids[seat]} is not a legal bid at that point and score`);
    table.seen[seat] = true;
  }
}

function passCards(table) {
  const left = new Map([
    [table.seat, table.gave.length],
    [partnerOf(table, table.seat), table.received.length],
  ]);
  const exchanges = (seat) =>
    !isNil(table.bids[seat]) || isNil(table.bids[partnerOf(table, seat)])
      ? 0
      : table.options[isBlind(table.bids[seat]) ? "blind_nil_pass" : "nil_pass"];
  const givers =
    table.phase !== "play"
      ? []
      : table.order.flatMap((seat) =>
          [seat, partnerOf(table, seat)].flatMap((giver) => Array(exchanges(seat)).fill(giver)),
        );
  for (const giver of givers) {
    if (left.get(giver) === 0) {
      Object.assign(table, { phase: "pass", turn: giver });
      break;
    }
    if (left.has(giver)) left.set(giver, left.get(giver) - 1);
    table.passes[giver] += 1;
  }
  const unused = sum([...left.values()]) || (table.options.players === table.options.teams && table.gave.length);
  if (unused || (table.phase === "pass" && table.turn !== table.seat)) {
    refuse("the cards that you gave and received do not fit the bids: give all of them, and no others");
  }
}

function playCard(table, player, card) {
  const { turn, trick } = table;
  const suit = suitOf(table, card);
  if (player !== null && player !== turn) refuse(`${card} is seat ${turn}'s play, not seat ${shown(player)}'s`);
  if (table.voids[turn].has(suit)) refuse(`a revoke: ${card} comes from a player who had shown no ${SUIT_NAMES[suit]}`);
  // Spades may be led before they are broken only from a hand that has nothing else.
  if (!trick.length && suit === SPADES && table.options.break_spades && !table.broken)
    range(SPADES).forEach((side) => table.voids[turn].add(side));
  if (trick.length && suit !== suitOf(table, trick[0])) table.voids[turn].add(suitOf(table, trick[0]));
  if (!trick.length || beats(table, card, table.best.card)) table.best = { card, seat: turn };
  table.broken ||= suit === SPADES;
  table.plays.push([turn, card]);
  table.turn = (turn + 1) % table.options.players;
  if (trick.push(card) === table.options.players) {
    table.tricks[table.best.seat] += 1;
    Object.assign(table, { trick: [], turn: table.best.seat, leader: table.best.seat });
  }
}

function legalMoves(table) {
  const { hand, phase, seat, trick } = table;
  if (phase === "blind") return blindChoices(table, seat);
  if (phase === "bid") return openBids(table, seat, inSuit(table, hand, SPADES).length);
  const unbroken = table.options.break_spades && !table.broken;
  const allowed =
    phase === "pass"
      ? hand
      : trick.length
        ? inSuit(table, hand, suitOf(table, trick[0]))
        : unbroken
          ? without(hand, inSuit(table, hand, SPADES))
          : hand;
  return allowed.length ? allowed : hand;
}

const cardsLeft = (table, seat) =>
  table.rules.tricks - playedBy(table, seat).length - table.passes[seat] + table.passes[partnerOf(table, seat)];

// Whether the hidden cards can be dealt, given the voids and, for each seat, the spades that it has passed.
function dealExists(table, known, hidden, spadesPassed) {
  const holders = [];
  for (const seat of range(table.options.players)) {
    const room = cardsLeft(table, seat) - known[seat].length;
    const takes = range(4).filter((suit) => !table.voids[seat].has(suit));
    const bid = table.bids[seat];
    if (bid === null || !(table.options.bidding === "mirror" || (table.options.bidding === "whiz" && !isNil(bid))))
      holders.push([room, takes]);
    else {
      const shownSpades = inSuit(table, [...known[seat], ...playedBy(table, seat)], SPADES).length;
      const spades = tricksBid(bid) - spadesPassed[seat] + spadesPassed[partnerOf(table, seat)] - shownSpades;
      if (spades < 0 || spades > room) return false;
      holders.push(
        [spades, takes.filter((suit) => suit === SPADES)],
        [room - spades, takes.filter((suit) => suit !== SPADES)],
      );
    }
  }
  // By Hall's theorem it is enough that no set of suits has more cards than there is room for.
  return range(16).every((suits) => {
    const among = (suit) => (suits >> suit) & 1;
    return (
      hidden.filter((card) => among(suitOf(table, card))).length <=
      sum(holders.map(([room, takes]) => (takes.some(among) ? room : 0)))
    );
  });
}

function checkHiddenCards(table) {
  const { seat, gave, received, hand, options } = table;
  const partner = partnerOf(table, seat);
  const pinned = without(isNil(table.bids[seat]) ? without(gave, received) : gave, playedBy(table, partner));
  const placed = [...hand, ...pinned, ...table.plays.map(([, card]) => card)];
  const deck = Object.keys(table.rules.cards).flatMap((card) => Array(options.decks).fill(card));
  if (without(placed, deck).length || pinned.length > cardsLeft(table, partner))
    refuse("a card that you gave your partner cannot be where you have put it");
  const known = table.passes.map((_, other) => (other === seat ? hand : other === partner ? pinned : []));
  let guesses = [[]];
  for (const [other, passed] of table.passes.entries()) {
    const counts =
      other === seat || other === partner
        ? [inSuit(table, other === seat ? gave : received, SPADES).length]
        : range(passed + 1);
    guesses = guesses.flatMap((guess) => counts.map((count) => [...guess, count]));
  }
  if (!guesses.some((guess) => dealExists(table, known, without(deck, placed), guess))) {
    refuse("no deal of the hidden cards fits what the players' bids and cards have shown");
  }
}

export function positionOf(request, rules) {
  if (typeof request !== "object" || request === null)
    refuse(`a request is a table of keys such as seat and hand, not ${shown(request)}`);
  for (const key of NEEDED) if (!(key in request)) refuse(`'${key}' is missing`);
  for (const key of Object.keys(request))
    if (![...NEEDED, ...OPTIONAL].includes(key)) refuse(`unknown key ${shown(key)}`);
  const table = dealt(request, rules);
  const { players } = table.options;
  const { seat, hand } = table;
  if (listOf("plays", request.plays).length >= players * rules.tricks) refuse("every card has been played");
  const plays = request.plays.map((play) => [listOf("each play", play, 2)[0], cardOf(play[1])]);
  for (const cards of [[...hand, ...plays.map(([, card]) => card)], table.gave, table.received])
    checkCards(table, cards);
  const bids = listOf("bids", request.bids, players).map((bid) => (bid === null ? null : moveOf(bid, rules)));
  for (const bid of bids) if (bid !== null && !/nil|-/.test(bid)) refuse(`${bid} is not a bid`);

  makeBids(table, bids);
  passCards(table);
  if (plays.length && table.phase !== "play")
    refuse("every seat bids, and any cards are passed, before a card is played");
  for (const [player, card] of plays) playCard(table, player, card);
  if (table.turn !== seat) refuse(`it is seat ${table.turn}'s turn, not seat ${seat}'s`);
  if (bids.some((bid, other) => bid !== table.bids[other])) refuse("a seat has bid out of turn");
  for (const card of hand)
    if (table.voids[seat].has(suitOf(table, card)))
      refuse(`a revoke: you hold ${card}, but earlier showed none of its suit`);
  if (table.seen[seat] && hand.length !== cardsLeft(table, seat)) {
    refuse(
      `the hand has ${hand.length} cards, and after ${plays.length} plays it should have ${cardsLeft(table, seat)}`,
    );
  }
  checkHiddenCards(table);

  const legal = legalMoves(table);
  table.legal = rules.actions.filter((name) => legal.includes(name));
  for (const key of ["phase", "passes", "tricks"]) {
    if ((request[key] ?? null) !== null && shown(request[key]) !== shown(table[key]))
      refuse(`${key} is ${shown(table[key])} in this position, not ${shown(request[key])}`);
  }
  const told = listOf("legal", request.legal ?? legal).map((move) => moveOf(move, rules));
  if (!told.every((move) => legal.includes(move)) || !legal.every((move) => told.includes(move))) {
    refuse(`legal is not what the rules give, which is ${table.legal.join(" ")}`);
  }
  return table;
}
