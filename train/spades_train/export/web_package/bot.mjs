// From a request to a move, in Node or in a browser.

import { encode } from "./encode.mjs";
import { weakMove } from "./weak_move.mjs";
import { positionOf } from "./position.mjs";
import { rulesOf } from "./reading.mjs";

async function read(url) {
  if (url.protocol === "file:") return (await import("node:fs/promises")).readFile(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

async function runtime(base) {
  const inNode = base.protocol === "file:";
  const browserBuild = new URL("node_modules/onnxruntime-web/dist/ort.wasm.min.mjs", base).href;
  const ort = await import(inNode ? "onnxruntime-web" : browserBuild);
  ort.env.wasm.numThreads = 1; // One position is too little to share.
  return ort;
}

export async function loadBot({
  skill: usualSkill = 1,
  random = Math.random,
  ort,
  base = new URL(".", import.meta.url),
} = {}) {
  base = new URL(base, import.meta.url);
  const [manifest, weights] = await Promise.all([
    read(new URL("bot.json", base)).then((bytes) => JSON.parse(new TextDecoder().decode(bytes))),
    read(new URL("weights.bin", base)),
  ]);
  ort ??= await runtime(base);
  const sessions = new Map();
  let queue = Promise.resolve();

  // bot.json has the chance at evenly spaced skills, and those between are interpolated.
  function weakMoveChance(skill) {
    if (typeof skill !== "number" || !(skill >= 0 && skill <= 1))
      throw new Error(`skill must be a number from 0 to 1, not ${skill}`);
    const place = skill * (manifest.lapses.length - 1);
    const below = manifest.lapses[Math.floor(place)];
    const above = manifest.lapses[Math.ceil(place)];
    return below + (above - below) * (place % 1);
  }

  async function run(rules, { observation, mask }) {
    if (!sessions.has(rules)) {
      const options = { externalData: [{ path: "weights.bin", data: weights }], logSeverityLevel: 3 };
      sessions.set(rules, await ort.InferenceSession.create(await read(new URL(rules.file, base)), options));
    }
    const inputs = {
      observation: new ort.Tensor("float32", observation, [1, observation.length]),
      action_mask: new ort.Tensor("int8", mask, [1, mask.length]),
    };
    return (await sessions.get(rules).run(inputs)).scores.data;
  }

  const position = (request) => positionOf(request, rulesOf(request?.rules, manifest));
  weakMoveChance(usualSkill);
  return {
    legal: (request) => position(request).legal,
    encode: (request) => encode(position(request)),
    async move(request, { skill = usualSkill } = {}) {
      const table = position(request);
      const chance = weakMoveChance(skill);
      // The runtime takes one call at a time, so each waits for the one before, even if that fails.
      queue = queue.catch(() => {}).then(() => run(table.rules, encode(table)));
      const scores = await queue;
      const best = table.rules.actions[scores.indexOf(Math.max(...scores))];
      if (random() < chance) return weakMove(table, scores) ?? best;
      return best;
    },
  };
}
