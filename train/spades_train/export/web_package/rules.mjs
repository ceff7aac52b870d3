// From rules as a request writes them to all that follows from them, as in Python's `core/rules.py`.
// bot.json declares each option's default and values, so only the deck, the actions and the clashes are written here.

import { SPADES, SUICIDE_BID, range } from "./position.mjs";
import { cardsOf, refuse, refuseOption, shown } from "./reading.mjs";

const SUIT_SIZE = 13;
const CARD_NAMES = [..."CDHS"].flatMap((suit) => [..."23456789TJQKA"].map((rank) => rank + suit));
const JOKERS = ["BJ", "LJ"];
const FACE_NAMES = [...CARD_NAMES, ...JOKERS];
const NOT_IN_THE_DECK = -1;
const FIXED_BIDDING_NEEDS = { nil: true, blind: "never", minimum_contract: 0, zero_bid: false, cap_contract: false };

const isNone = (value) => value === null || (typeof value === "string" && /^\s*(none|null)\s*$/i.test(value));

// One for each kind of option. Each returns the value in one form, however it was written, or refuses it.
const READERS = {
  number(value, { low, high, no_limit, follows }) {
    if (isNone(value) && follows !== null) return null;
    if (isNone(value) && no_limit !== null) return no_limit;
    if (!Number.isInteger(value) || value < low || value > high)
      refuse(`it must be a whole number from ${low} to ${high}`);
    return value;
  },
  flag(value) {
    if (typeof value !== "boolean") refuse("it must be true or false");
    return value;
  },
  choice(value, { words }) {
    const word = typeof value === "string" ? value.trim().toLowerCase() : null;
    if (!words.includes(word)) refuse(`choose from ${words.join(", ")}`);
    return word;
  },
  cards(value, { ordered }) {
    const cards = cardsOf(value);
    return ordered ? cards : FACE_NAMES.filter((face) => cards.includes(face));
  },
};

function readOption(name, value, declared) {
  try {
    return READERS[declared.kind](value, declared);
  } catch (error) {
    return refuseOption(`${name} = ${shown(value)}: ${error.message}`, name, value);
  }
}

// The value in play of every option.
function optionsOf(written, { presets, options: declarations }) {
  if (Array.isArray(written) || !["string", "object"].includes(typeof written))
    refuse(`rules must be a preset's name or an object of options, not ${shown(written)}`);
  const { preset = "standard", version = 1, ...changes } = typeof written === "string" ? { preset: written } : written;
  if (version !== 1) refuse(`the version of the rules must be 1, not ${shown(version)}`);
  const presetName = typeof preset === "string" ? preset.trim().toLowerCase() : "";
  if (!Object.hasOwn(presets, presetName))
    refuse(`unknown preset ${shown(preset)}: choose from ${Object.keys(presets).join(", ")}`);
  for (const [name, value] of Object.entries(changes)) {
    if (!Object.hasOwn(declarations, name)) refuseOption(`unknown option ${shown(name)}`, name, value);
  }

  const options = {};
  for (const [name, declared] of Object.entries(declarations)) {
    const given = [changes[name], presets[presetName][name], declared.default].find((value) => value !== undefined);
    options[name] = readOption(name, given, declared) ?? options[declared.follows];
  }
  return options;
}

// Refuses an option whose value the others rule out.
const clash = (options, name, cause) => refuseOption(cause, name, options[name]);

// The cards that rank above the ace of spades, weakest first.
function promotedCards({ jokers, high_twos, removed }) {
  const strongestFirst = [...(jokers ? JOKERS : []), ...high_twos];
  return strongestFirst.reverse().filter((card) => !removed.includes(card));
}

// [suit, rank, face] by name for each card of one deck, suit by suit and weakest first.
function deckOf(options) {
  const cards = {};
  for (const [face, name] of CARD_NAMES.entries()) {
    const isOrdinary = !options.removed.includes(name) && !options.high_twos.includes(name);
    if (isOrdinary) cards[name] = [Math.floor(face / SUIT_SIZE), face % SUIT_SIZE, face];
  }
  for (const [place, name] of promotedCards(options).entries()) {
    cards[name] = [SPADES, SUIT_SIZE + place, FACE_NAMES.indexOf(name)];
  }
  return cards;
}

function actionsOf(options, tricks) {
  const numbers = range(tricks).map((below) => below + 1);
  const actions = [...CARD_NAMES, "nil", ...numbers.map((number) => `bid-${number}`), "look", "blind-nil"];
  if (options.blind_numbers) actions.push(...numbers.map((number) => `blind-${number}`));
  if (options.jokers) actions.push(...JOKERS);
  if (options.zero_bid) actions.push("bid-0");
  return actions;
}

function blindNilPenalty({ nil_bonus, blind_nil_bonus, nil_penalty }) {
  if (nil_bonus === 0) return Math.max(blind_nil_bonus, nil_penalty);
  return Math.floor((nil_penalty * blind_nil_bonus) / nil_bonus);
}

function checkTableAndPoints(options, mostPoints) {
  const { players, teams, floor, target, nil_penalty } = options;
  if (players % teams) clash(options, "teams", `teams = ${teams} does not divide players = ${players}`);
  if (floor >= target) clash(options, "target", `floor = ${floor} must be below target = ${target}`);
  if (blindNilPenalty(options) > mostPoints)
    clash(options, "nil_penalty", `nil_penalty = ${nil_penalty} makes a failed blind nil cost over ${mostPoints}`);
}

function checkDeck(options, cardsDealt) {
  const { players, jokers, high_twos, removed } = options;
  if (new Set(high_twos).size < high_twos.length || high_twos.some((card) => card[0] !== "2"))
    clash(options, "high_twos", `high_twos: it must list twos, each once, not ${high_twos.join(" ").slice(0, 60)}`);
  for (const card of removed) {
    if (high_twos.includes(card)) clash(options, "removed", `${card} is in both removed and high_twos`);
    if (JOKERS.includes(card) && !jokers) clash(options, "removed", `removed names ${card}, and jokers = false`);
  }
  if (cardsDealt === 0 || cardsDealt % players) {
    const cards = jokers ? `${cardsDealt} cards, jokers included,` : `${cardsDealt} cards`;
    clash(options, "removed", `${cards} do not deal evenly to ${players} players: change removed`);
  }
}

function checkBidding(options, tricks) {
  const written = (name) => `${name} = ${shown(options[name])}`;
  const teamSize = options.players / options.teams;

  function checkNeeds(name, tricksNeeded, sizeNeeded, teamsFit) {
    const table = `${written("teams")} with ${written("players")}`;
    if (!teamsFit) clash(options, name, `${written(name)} needs teams of ${sizeNeeded}, not ${table}`);
    if (tricksNeeded > tricks)
      clash(options, name, `${written(name)} needs ${tricksNeeded} tricks, and players and removed give ${tricks}`);
  }

  for (const [name, needed] of Object.entries(FIXED_BIDDING_NEEDS)) {
    if (options.bidding !== "free" && options[name] !== needed)
      clash(options, name, `${written("bidding")} clashes with ${written(name)}: it needs ${name} = ${shown(needed)}`);
  }
  if (options.bidding === "suicide") checkNeeds("bidding", SUICIDE_BID, "two", teamSize === 2);
  for (const name of ["nil_pass", "blind_nil_pass"]) {
    if (options[name]) checkNeeds(name, options[name], "two", teamSize === 2);
  }
  if (options.minimum_contract) checkNeeds("minimum_contract", options.minimum_contract, "two or more", teamSize >= 2);
  const canBidNothing = options.nil || options.zero_bid;
  if (options.cap_contract && !canBidNothing && teamSize > tricks)
    clash(options, "cap_contract", "cap_contract leaves no legal bid: a team has more members than there are tricks");
}

// The `options`, `cards` and `actions` of some rules, and how many `tricks` and `promoted` cards they have.
export function rulesOf(written, manifest) {
  const options = optionsOf(written, manifest);
  const cards = deckOf(options);
  const cardsDealt = options.decks * Object.keys(cards).length;
  const tricks = cardsDealt / options.players;
  checkTableAndPoints(options, manifest.options.nil_penalty.high);
  checkDeck(options, cardsDealt);
  checkBidding(options, tricks);
  return { options, cards, actions: actionsOf(options, tricks), tricks, promoted: promotedCards(options).length };
}

// The rules as a graph takes them. Python's `policy/rule_row.py` explains the row.
export function ruleRow({ options, cards, tricks }, manifest) {
  const values = { ...options, tricks, blind_nil_penalty: blindNilPenalty(options) };
  const numbers = manifest.rule_numbers.map((name) => {
    const words = manifest.options[name]?.words;
    return words ? words.indexOf(values[name]) : Number(values[name]);
  });
  const deck = FACE_NAMES.map((name) => {
    if (!(name in cards)) return NOT_IN_THE_DECK;
    const [suit, rank] = cards[name];
    return SUIT_SIZE * suit + rank;
  });
  return Float32Array.from([...numbers, ...deck]);
}
