// The settings page and the table. You are seat 0, and one bot plays the other three.

import { loadBot } from "spades-bot";
import { botInWorker } from "./bot_in_worker.js";
import { Game } from "./game.js";

const [YOU, PARTNER] = [0, 2];
const NAMES = ["You", "West", "Partner", "East"];

const element = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const withText = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

function rulesFrom(settings) {
  return {
    target: settings.target.valueAsNumber,
    nil_bonus: settings.nil_bonus.valueAsNumber,
    bag_penalty: settings.bag_penalty.valueAsNumber,
    bidding: settings.bidding.value,
    blind: settings.blind.checked ? "always" : "never",
    preset: settings.jokers.checked ? "jokers" : "standard",
  };
}

function show(game) {
  const written = (plays) => plays.map(([seat, card]) => `${NAMES[seat]} ${card}`).join(", ") || "none";
  const seats = NAMES.map((name, seat) => `${name}: ${game.bids[seat] ?? "to bid"}, won ${game.tricks[seat]}`);
  element("scores").textContent = `Us ${game.scores[0]}, them ${game.scores[1]}. Bags: ${game.bags.join(" and ")}.`;
  element("seats").replaceChildren(...seats.map((line) => withText("li", line)));
  element("trick").textContent = `Last trick: ${written(game.lastTrick)}. This trick: ${written(game.trick)}.`;
  element("hand").textContent = `Your cards: ${game.cardsSeenBy(YOU).join(" ") || "none to see"}`;
  element("table").hidden = false;
}

// Shows a hint and a button for each legal move, and waits for a click.
async function yourMove(bot, request) {
  const legal = await bot.legal(request);
  const { move, moves, winChance } = await bot.advise(request);
  const preferences = moves.slice(0, 3).map(({ name, preference }) => `${name} ${percent(preference)}`);
  element("hint").textContent =
    `Hint: ${move}. The bot's preferences: ${preferences.join(", ")}. ` +
    `Before this hand, your chance of winning was ${percent(winChance)}.`;

  const chosen = await new Promise((resolve) => {
    const buttons = legal.map((name) => Object.assign(withText("button", name), { onclick: () => resolve(name) }));
    element("moves").replaceChildren(...buttons);
  });
  element("moves").replaceChildren();
  element("hint").replaceChildren();
  return chosen;
}

// Your partner plays at full skill, and never bids blind.
function botsMove(bot, request, opponentsSkill) {
  if (request.seat === PARTNER) return bot.move({ ...request, exclude: ["blind-nil"] });
  return bot.move(request, { skill: opponentsSkill, temperature: 0.3 });
}

// Plays one game, and returns its result in words.
async function play(bot, settings) {
  const rules = rulesFrom(settings);
  const game = new Game(rules, await bot.rules(rules)); // This refuses rules that the bot cannot play.
  element("status").textContent = "";
  while (game.winner === null) {
    show(game);
    const request = game.request();
    const choosing = game.turn === YOU ? yourMove(bot, request) : botsMove(bot, request, settings.skill.valueAsNumber);
    game.make(await choosing);
  }
  show(game);
  return game.winner === YOU ? "You won." : "You lost.";
}

element("settings").onsubmit = async (event) => {
  event.preventDefault();
  const form = event.target;
  form.hidden = true;
  element("status").textContent = "Loading the bot…";
  let bot;
  try {
    bot = form.elements.worker.checked ? botInWorker() : await loadBot();
    element("status").textContent = await play(bot, form.elements);
  } catch (error) {
    element("status").textContent = `Cannot play: ${error.message}`;
  }
  await bot?.dispose();
  form.hidden = false;
};
