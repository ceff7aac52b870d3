// The chance that the mover's team wins the game, as the hand was dealt. Python's `core/chance.py` has the formula.

import { softmax } from "./random.mjs";

const TRICK_POINTS = 10;

// `fit` has the formula's fitted numbers.
export function winChance(table, fit) {
  const { options, scores, bags, handsLeft } = table;
  const { teams } = options;
  const share = (TRICK_POINTS * table.rules.tricks) / teams;
  const costOfABag = (fit.bag_cost * options.bag_penalty) / options.bag_limit;
  const netScores = scores.map((score, team) => score - bags[team] * costOfABag);

  const handsToTarget = Math.max(options.target - Math.max(...netScores), 0) / (fit.pace * share);
  const handsToCome = Math.min(handsToTarget, handsLeft ?? Infinity);
  const nilStake = options.nil ? (options.nil_bonus + options.nil_penalty) / 2 : 0;
  const noiseOfAHand = Math.hypot(fit.noise * share, fit.nil_noise * nilStake);
  const noiseToCome = noiseOfAHand * Math.sqrt(handsToCome + fit.last_hands);

  const [opener] = table.order;
  const leads = netScores.map((score, team) => (team === opener % teams ? score + fit.opener_edge * share : score));
  return softmax(leads, noiseToCome)[table.seat % teams];
}
