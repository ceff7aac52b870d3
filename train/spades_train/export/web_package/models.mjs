// Loading the package's ONNX models into onnxruntime-web, and running them.
//
// bot.json describes the models, and models.bin holds them one after another. A model's inputs and outputs are laid
// out for its `layout`, a set of rules with every card, bid and column that the rules which it plays may need.

import { crc32 } from "./crc32.mjs";
import { encode, observationSize } from "./encode.mjs";
import { loadRuntime, readFile } from "./platform.mjs";
import { refuse, shown } from "./reading.mjs";
import { ruleRow, rulesOf } from "./rules.mjs";

const FORMAT_VERSION = 2;
const ONLY_ERRORS = 3;
const NOT_OFFERED = -1e4; // A graph gives this score to a card that touches an offered one, and less to illegal moves.

let lastCall = Promise.resolve();

// The runtime takes one call at a time, so each waits for the one before, even if that fails.
function inTurn(call) {
  const result = lastCall.then(call);
  lastCall = result.catch(() => {});
  return result;
}

function manifestOf(bytes) {
  let manifest;
  try {
    manifest = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    refuse("bot.json is damaged, or the server sent a page in its place: check base");
  }
  if (manifest?.format_version !== FORMAT_VERSION)
    refuse(`bot.json has format version ${shown(manifest?.format_version)}: load it with the bot.mjs beside it`);
  return manifest;
}

// A function from a model's inputs to its scores, and another that frees the model.
async function openModel(ort, bytes) {
  const session = await ort.InferenceSession.create(bytes, { logSeverityLevel: ONLY_ERRORS });
  const rowOf = (type, numbers) => new ort.Tensor(type, numbers, [1, numbers.length]);

  async function run({ observation, mask }, rules) {
    const inputs = { observation: rowOf("float32", observation), action_mask: rowOf("int8", mask) };
    // A model that plays one set of rules has them inside it.
    if (session.inputNames.includes("rules")) inputs.rules = rowOf("float32", rules);
    const { scores } = await session.run(inputs);
    return scores.data;
  }

  return { run, release: () => session.release() };
}

// bot.json comes first, because its version says which other files there are.
async function readExport(base) {
  const manifest = manifestOf(await readFile("bot.json", base));
  const allBytes = await readFile("models.bin", base);
  if (crc32(allBytes) !== manifest.models_crc32)
    refuse("models.bin is damaged, or is from another export than bot.json");
  return { manifest, allBytes };
}

// Resolves once every model has run, since the first run compiles much of the runtime.
export async function loadModels({ ort: givenRuntime, base }) {
  const [{ manifest, allBytes }, ort] = await Promise.all([readExport(base), givenRuntime ?? loadRuntime(base)]);
  const sessions = new Map();
  for (const model of manifest.models) {
    const layout = rulesOf(model.layout, manifest);
    const session = await inTurn(() => openModel(ort, allBytes.subarray(...model.bytes)));
    const blank = {
      observation: new Float32Array(observationSize(layout)),
      mask: new Int8Array(layout.actions.length),
    };
    await inTurn(() => session.run(blank, ruleRow(layout, manifest)));
    sessions.set(model, { ...session, layout });
  }
  return { manifest, ...callsOn(sessions, manifest) };
}

// This is apart from `loadModels`, so that the calls do not keep the file's bytes in memory.
function callsOn(sessions, manifest) {
  return {
    // A score for each action of the table's rules, which is minus infinity unless the network is offered it.
    scoresOf: (table) =>
      inTurn(async () => {
        const { rules } = table;
        const { run, layout } = sessions.get(rules.model) ?? refuse("this bot has been disposed of: load another");
        const scores = await run(encode(table, layout), ruleRow(rules, manifest));
        const byAction = rules.actions.map((action) => scores[layout.actions.indexOf(action)]);
        if (byAction.some(Number.isNaN)) refuse("the policy gave NaN as the score of a legal move");
        return byAction.map((score) => (score > NOT_OFFERED ? Math.min(score, Number.MAX_VALUE) : -Infinity));
      }),
    release: () =>
      inTurn(async () => {
        for (const session of sessions.values()) await session.release();
        sessions.clear();
      }),
  };
}
