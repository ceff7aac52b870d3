// From a request to a move or to advice, in Node or in a browser. bot.d.mts describes all that is public.

import { adviceOn, chooseMove } from "./choice.mjs";
import { modelFor } from "./coverage.mjs";
import { encode } from "./encode.mjs";
import { loadModels } from "./models.mjs";
import { positionOf } from "./position.mjs";
import { seededRandom } from "./random.mjs";
import { isGiven, refuse, shown } from "./reading.mjs";
import { rulesOf } from "./rules.mjs";
import { winChance } from "./win_chance.mjs";

const MOVE_OPTIONS = ["skill", "temperature"];
const LOAD_OPTIONS = [...MOVE_OPTIONS, "seed", "random", "ort", "base"];

function checkOptionNames(options, known) {
  if (typeof options !== "object" || options === null) refuse(`the options must be an object, not ${shown(options)}`);
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) refuse(`unknown option ${shown(name)}: choose from ${known.join(", ")}`);
  }
}

// The skill and the temperature that the options give, or else the `usual` ones.
function styleOf(options, usual) {
  const { skill = usual.skill, temperature = usual.temperature } = options;
  if (!(Number.isFinite(skill) && skill >= 0 && skill <= 1))
    refuse(`skill must be a number from 0 to 1, not ${shown(skill)}`);
  if (!(Number.isFinite(temperature) && temperature >= 0))
    refuse(`temperature must be a number of 0 or more, not ${shown(temperature)}`);
  return { skill, temperature };
}

function randomOf({ seed, random }) {
  if (isGiven(seed) && isGiven(random)) refuse("give a seed or a random function, and not both");
  if (isGiven(random) && typeof random !== "function") refuse(`random must be a function, not ${shown(random)}`);
  if (isGiven(seed)) return seededRandom(seed);
  if (!isGiven(random)) return Math.random;
  return () => {
    const drawn = random();
    if (!(drawn >= 0 && drawn < 1)) refuse(`random must return at least 0 and less than 1, not ${shown(drawn)}`);
    return drawn;
  };
}

function refuseSecondArgument(name, argument) {
  // `requests.map(bot.legal)` passes an index, which is no mistake.
  if (isGiven(argument) && typeof argument !== "number")
    refuse(`${name} takes only a request: put rules and exclude inside it`);
}

// An option that equals the one which it follows is null, so that it goes on following if the caller changes that one.
function editableOptions(options, declarations) {
  const isFollowing = (name) => options[name] === options[declarations[name].follows];
  return Object.fromEntries(Object.keys(options).map((name) => [name, isFollowing(name) ? null : options[name]]));
}

export async function loadBot(options = {}) {
  checkOptionNames(options, LOAD_OPTIONS);
  const usualStyle = styleOf(options, { skill: 1, temperature: 0 });
  const random = randomOf(options);
  const { manifest, scoresOf, release } = await loadModels(options);

  // The rules, with the model that plays them.
  function playedRules(written) {
    const rules = rulesOf(written ?? manifest.default_rules, manifest);
    const model = modelFor(rules, manifest);
    return { ...rules, model, card_conventions: model.card_conventions };
  }

  const position = (request) => positionOf(request, playedRules(request?.rules));

  return {
    async move(request, moveOptions = {}) {
      checkOptionNames(moveOptions, MOVE_OPTIONS);
      const style = styleOf(moveOptions, usualStyle);
      const table = position(request);
      return chooseMove(table, await scoresOf(table), { ...style, random }, manifest);
    },
    async advise(request, secondArgument) {
      refuseSecondArgument("advise", secondArgument);
      const table = position(request);
      const advice = adviceOn(table, await scoresOf(table));
      return { ...advice, winChance: winChance(table, manifest.win_chance) };
    },
    rules(written) {
      const rules = playedRules(written);
      const options = editableOptions(rules.options, manifest.options);
      return { options, deck: Object.keys(rules.cards), tricks: rules.tricks };
    },
    legal(request, secondArgument) {
      refuseSecondArgument("legal", secondArgument);
      return position(request).legal;
    },
    encode: (request) => encode(position(request)),
    dispose: release,
  };
}
