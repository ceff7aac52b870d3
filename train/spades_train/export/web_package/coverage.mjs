// Which of the package's models plays some rules. Python's `policy/coverage.py` explains a policy's `covers`.

import { SPADES } from "./position.mjs";
import { refuse, refuseOption, shown } from "./reading.mjs";

const TABLE_OPTIONS = ["players", "teams", "decks"];

const areEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);
const isBetween = (number, [least, most]) => least <= number && number <= most;
const agreeOn = (names, first, second) => names.every((name) => areEqual(first[name], second[name]));

// The first option that the model's policy does not support, with the values that it does, or null if there is none.
function gapIn(model, rules, declarations) {
  const wantedValues = { ...rules.options, tricks: rules.tricks };
  for (const [name, wanted] of Object.entries(wantedValues)) {
    // An option that follows another is covered by how far it is above that one.
    const followed = declarations[name]?.follows;
    const relative = (values) => (followed ? values[name] - values[followed] : values[name]);
    const asWritten = (value) => (followed ? value + wantedValues[followed] : value);

    const value = relative(wantedValues);
    const trainedValue = relative(model.trained_for);
    const covered = model.covers[name] ?? { among: [trainedValue] };
    if (covered === "any" || areEqual(value, trainedValue)) continue;
    if (Array.isArray(covered)) {
      const [least, most] = covered.map(asWritten);
      if (!isBetween(value, covered)) return { name, wanted, allowed: `from ${least} to ${most}` };
    } else if (!covered.among.some((choice) => areEqual(choice, value))) {
      return { name, wanted, allowed: covered.among.map(asWritten).map(shown).join(" or ") };
    }
  }
  return null;
}

function hasRoomFor({ room }, rules) {
  if (room === null) return true; // It plays only the rules that it was trained for.
  const spades = Object.values(rules.cards).filter(([suit]) => suit === SPADES);
  const hasAnOutput = (action) => room.actions.includes(action);
  return (
    isBetween(rules.tricks, room.tricks) && isBetween(spades.length, room.spades) && rules.actions.every(hasAnOutput)
  );
}

// A model that was exported for just these rules, or else the first that supports them.
export function modelFor(rules, { models, options: declarations }) {
  const { options } = rules;
  const atThisTable = models.filter((model) => agreeOn(TABLE_OPTIONS, model.trained_for, options));
  if (!atThisTable.length) {
    const table = `players = ${options.players}, teams = ${options.teams} and decks = ${options.decks}`;
    refuse(`no policy was exported for ${table}: add such rules to the export with --rules`);
  }
  const areTheseRules = (named) => agreeOn(Object.keys(options), named, options);
  const covering = atThisTable.filter((model) => gapIn(model, rules, declarations) === null);
  const model =
    covering.find(({ exported_for }) => exported_for.some(areTheseRules)) ??
    covering.find((candidate) => hasRoomFor(candidate, rules));
  if (model) return model;

  const refusal = "the policy was trained for other rules";
  if (covering.length) refuse(`${refusal}: its network has no place for the cards and bids of these`);
  const { name, wanted, allowed } = gapIn(atThisTable[0], rules, declarations);
  return refuseOption(`${refusal}: its ${name} is ${allowed}, not ${shown(wanted)}`, name, wanted, { allowed });
}
