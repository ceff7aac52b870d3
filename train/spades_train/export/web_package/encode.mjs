// The raw observation and mask of a position. Seats and teams count from the mover's.

import { isNil, range, tricksBid } from "./position.mjs";

const CARDS = 52;
const JOKERS = 2;

export function encode(table) {
  const { rules, seat } = table;
  const { players, teams, decks, bag_limit, hand_limit } = table.options;
  const { starts } = rules;
  const observation = new Float32Array(rules.size);
  const faceOf = (card) => rules.cards[card][2];

  // The observation opens with rows of 52 cards. The jokers' columns of those rows come later.
  function add(row, card, value) {
    const face = faceOf(card);
    observation[face < CARDS ? row * CARDS + face : starts.jokers + row * JOKERS + face - CARDS] += value;
  }

  for (const card of table.hand) add(0, card, 1);
  for (const card of table.trick) add(1, card, 1);
  table.plays.forEach(([player, card], place) => {
    const copy = table.plays.slice(0, place).filter(([, earlier]) => earlier === card).length;
    add(2 + copy * players + ((player - seat + players) % players), card, 1);
    add(2 + decks * players + copy, card, (place + 1) / (players * rules.tricks));
  });

  const seats = range(players).map((step) => (seat + step) % players);
  const described = seats.flatMap((other) => {
    const bid = table.bids[other];
    return [
      ...[other === seat, other === table.dealer, other === table.leader, table.seen[other]],
      ...[
        bid !== null,
        isNil(bid),
        bid?.startsWith("blind") ?? false,
        tricksBid(bid) / rules.tricks,
        table.tricks[other] / rules.tricks,
      ],
      ...range(4).map((suit) => table.voids[other].has(suit)),
    ];
  });
  const byTeam = (values, scale) => range(teams).map((step) => values[(seat + step) % teams] / scale);
  observation.set(described, starts.seats);
  observation.set(byTeam(table.scores, 500), starts.scores);
  observation.set(byTeam(table.bags, bag_limit), starts.bags);
  observation.set(
    [...["blind", "bid", "play"].map((phase) => table.phase === phase), table.broken, table.tiebreak],
    starts.status,
  );
  if ("passing" in starts) {
    observation.set([table.phase === "pass", ...seats.map((other) => table.passes[other] / 4)], starts.passing);
    for (const part of ["gave", "received"])
      for (const card of table[part]) observation[starts[part] + faceOf(card)] += 1;
  }
  if (hand_limit) observation[starts.hands_left] = table.handsLeft / hand_limit;
  return { observation, mask: Int8Array.from(rules.actions, (name) => table.legal.includes(name)) };
}
