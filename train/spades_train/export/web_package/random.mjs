// Random numbers that repeat for a seed, and draws from them.

import { sum } from "./position.mjs";
import { refuse, shown } from "./reading.mjs";

// Numbers from 0 to just below 1, by the SplitMix64 generator.
export function seededRandom(seed) {
  if (!Number.isSafeInteger(seed) || seed < 0) refuse(`seed must be a whole number of 0 or more, not ${shown(seed)}`);
  const wrapped = (number) => BigInt.asUintN(64, number);
  let state = BigInt(seed);
  return () => {
    state = wrapped(state + 0x9e3779b97f4a7c15n);
    let mixed = wrapped((state ^ (state >> 30n)) * 0xbf58476d1ce4e5b9n);
    mixed = wrapped((mixed ^ (mixed >> 27n)) * 0x94d049bb133111ebn);
    mixed ^= mixed >> 31n;
    return Number(mixed >> 11n) / 2 ** 53;
  };
}

// The chances that these log-odds give at a temperature above 0.
export function softmax(logOdds, temperature = 1) {
  const best = Math.max(...logOdds);
  const odds = logOdds.map((each) => Math.exp((each - best) / temperature));
  const total = sum(odds);
  return odds.map((each) => each / total);
}

// One of the items, each of which is drawn with its chance.
export function draw(items, chances, random) {
  let left = random();
  for (const [index, chance] of chances.entries()) {
    left -= chance;
    if (left < 0) return items[index];
  }
  return items[chances.indexOf(Math.max(...chances))]; // Rounding left the chances a little short of 1.
}
