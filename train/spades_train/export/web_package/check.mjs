// Checks the bot against vectors.json, which Python wrote: npm test
//
// Each vector has a `request`, the numbers of its raw `observation` that are not 0, its `legal` moves, the `best` of them
// (more than one in a near tie), and in `lapse` its weak move, or null where there is none.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { loadBot } from "./bot.mjs";

const vectors = JSON.parse(await readFile(new URL("vectors.json", import.meta.url)));
const bot = await loadBot();

for (const [number, { request, observation, legal, best, lapse }] of vectors.entries()) {
  const about = (what) => `vector ${number}: ${what}`;
  bot.encode(request).observation.forEach((value, index) => {
    assert.ok(
      Math.abs(value - (observation[index] ?? 0)) < 1e-5 * (1 + Math.abs(value)),
      about(`number ${index} of the observation`),
    );
  });
  assert.deepEqual(bot.legal(request), legal, about("the legal moves"));
  assert.ok(best.includes(await bot.move(request)), about("the move"));
  assert.ok((lapse ? [lapse] : best).includes(await bot.move(request, { skill: 0 })), about("the move at skill 0"));
  await assert.rejects(
    bot.move({ ...request, hand: [...request.hand, "AS", "AS", "AS"] }),
    /AS/,
    about("a card three times"),
  );
}
console.log(`${vectors.length} vectors agree`);
