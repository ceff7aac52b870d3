// From the network's scores to a move, in the steps of Python's `bots/neural.py`, and to advice.
//
// `scores` has a number for each action. It is minus infinity for an illegal move, and for a card that the
// network's view does not offer because it touches one that it does. So where the best card is excluded, an allowed
// card that touches it is played in its place, as its *stand-in*.

import { conventionalCard, touchingCards } from "./conventions.mjs";
import { rankOf } from "./position.mjs";
import { draw, softmax } from "./random.mjs";
import { weakMove } from "./weak_move.mjs";

// The first of the items that have the highest value.
function highest(items, valueOf) {
  const values = items.map(valueOf);
  return items[values.indexOf(Math.max(...values))];
}

// A move's *sequence* is the move itself and any legal cards that touch it.
function sequenceOf(table, move) {
  if (table.phase !== "play") return [move];
  const touching = touchingCards(table, move);
  return table.legal.filter((card) => touching.includes(card));
}

const allowedAmong = (table, moves) => moves.filter((move) => table.allowed.includes(move));
const hasStandIn = (table, move) => allowedAmong(table, sequenceOf(table, move)).length > 0;

function standIn(table, move) {
  if (table.allowed.includes(move)) return move;
  const nearness = (card) => -Math.abs(rankOf(table, card) - rankOf(table, move));
  return highest(allowedAmong(table, sequenceOf(table, move)), nearness);
}

function withoutExcluded(table, scores) {
  const mayBeChosen = (move) => table.legal.includes(move) && hasStandIn(table, move);
  return table.rules.actions.map((move, action) => (mayBeChosen(move) ? scores[action] : -Infinity));
}

// `chances` has the chance at evenly spaced skills, and those between are interpolated.
function weakMoveChance(skill, chances) {
  const place = skill * (chances.length - 1);
  const below = chances[Math.floor(place)];
  const above = chances[Math.ceil(place)];
  return below + (above - below) * (place % 1);
}

const followsConventions = (table) => table.phase === "play" && table.rules.card_conventions;

// `habit` is the log-odds of the conventional card against each other of its sequence.
function drawTouchingCard(table, card, { temperature, random }, habit) {
  const conventional = conventionalCard(table, card);
  const sequence = sequenceOf(table, card);
  const logOdds = sequence.map((other) => (other === conventional ? habit : 0));
  return draw(sequence, softmax(logOdds, temperature), random);
}

// The move that is played for the one that was chosen, when nothing is left to chance.
const asPlayed = (table, move) => standIn(table, followsConventions(table) ? conventionalCard(table, move) : move);

// The last argument is bot.json, whose `lapses` are the chances of a weak move.
export function chooseMove(table, allScores, style, { lapses, habit }) {
  const { skill, temperature, random } = style;
  const { actions } = table.rules;
  const scores = withoutExcluded(table, allScores);
  let move = highest(actions, (_, action) => scores[action]);
  if (temperature > 0) move = draw(actions, softmax(scores, temperature), random);
  if (random() < weakMoveChance(skill, lapses)) {
    const weak = weakMove(table, scores);
    if (weak !== null && hasStandIn(table, weak)) move = weak;
  }
  if (temperature > 0 && followsConventions(table)) return standIn(table, drawTouchingCard(table, move, style, habit));
  return asPlayed(table, move);
}

// Every allowed move, with the one that is played at full skill first, and the rest in order of preference.
export function adviceOn(table, allScores) {
  const { actions } = table.rules;
  const scores = withoutExcluded(table, allScores);
  const scoreOf = (move) => scores[actions.indexOf(move)];

  // Touching cards are one choice. It has the best of their scores, and the card that would be played stands for it.
  const rated = table.allowed.map((name) => {
    const favourite = highest(sequenceOf(table, name), scoreOf);
    return { name, score: scoreOf(favourite), isPlayed: name === asPlayed(table, favourite) };
  });
  rated.sort((first, second) => second.score - first.score);
  const choices = rated.filter(({ isPlayed }) => isPlayed);
  const preferences = softmax(choices.map(({ score }) => score));
  const moves = [
    ...choices.map(({ name }, place) => ({ name, preference: preferences[place] })),
    ...rated.filter(({ isPlayed }) => !isPlayed).map(({ name }) => ({ name, preference: 0 })),
  ];
  return { move: moves[0].name, moves };
}
