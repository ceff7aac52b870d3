// The dialog that starts a game, resumes one, or opens one to watch.

import { ask, insist } from "./api.js";
import { $, clipped, showProblem } from "./dom.js";
import { screenChanged } from "./guard.js";
import { addField, checkFields, fieldValues, fillFields } from "./house_rules.js";
import { focusMovesIfFree } from "./offer.js";
import { showHelp } from "./panels.js";
import * as play from "./play.js";
import { remember, settings } from "./settings.js";
import * as watch from "./watch.js";

const ABOUT = {
  standard: "two pairs",
  classic: "two pairs, blind bids always open",
  solo: "four alone",
  three: "three alone",
  five: "five alone",
  six: "six alone",
  "six-pairs": "three pairs",
  "six-trios": "two trios",
  jokers: "two jokers are the top trumps",
  "joker-deuce": "jokers, high twos, a minimum of four",
  whiz: "bid your spades, or nil",
  mirror: "bid your spades",
  suicide: "one partner must bid nil",
};

const menu = await insist("options").catch((error) => {
  showProblem(error);
  throw error;
});
let preselected = menu.preselected; // the command line's choice, until a game has been started

const isGameOnTable = () => play.currentId() !== undefined || watch.watching();
const findByName = (entries, name) => entries.find((entry) => entry.name === name);

// Help is for the game on the table. While there is none, it is for the rules that are selected here.
function showSelectedRules() {
  const rules = findByName(menu.rules, $("rules").value);
  fillFields(rules);
  $("partner").disabled = !rules.partners;
  if (!isGameOnTable()) showHelp(menu.help[rules.name]);
}

function selectUsualChoices() {
  const { level, partner, rules, pace } = settings();
  $("level").value = preselected.level ?? findByName(menu.levels, level)?.name ?? "normal";
  $("partner").value = findByName(menu.levels, partner)?.name ?? "";
  $("rules").value = preselected.rules ?? findByName(menu.rules, rules)?.name ?? "standard";
  $("pace").value = pace;
  showSelectedRules();
}

function resumeButton({ id, summary }) {
  const button = clipped("button", "", `Resume: ${summary}`);
  button.onclick = () => begin(() => resume(id));
  return button;
}

async function offerUnfinished() {
  const { unfinished } = await ask("options").catch(() => menu);
  const otherGames = unfinished.filter(({ id }) => id !== play.currentId());
  $("unfinished").replaceChildren(...otherGames.map(resumeButton));
}

function tallyText() {
  const results = Object.entries(settings().results);
  if (results.length === 0) return "No games finished yet.";
  const lines = results.map(([level, { wins, losses }]) => `${level}: ${wins} won, ${losses} lost`);
  return `Your record. ${lines.join("; ")}.`;
}

export async function openSetup() {
  await offerUnfinished();
  selectUsualChoices();
  $("setup-note").textContent = $("problem").hidden ? "" : $("problem").textContent;
  $("cancel").hidden = !isGameOnTable();
  $("tally").textContent = tallyText();
  $("setup").showModal();
  screenChanged();
}

function setBusy(isBusy) {
  for (const button of $("setup").querySelectorAll("button")) button.disabled = isBusy;
}

// Calls `openGame` with what is chosen in the dialog, which closes if that succeeds and says why if it does not.
async function begin(openGame) {
  const choice = { level: $("level").value, partner: $("partner").value, rules: $("rules").value };
  remember({ ...choice, pace: Number($("pace").value) || settings().pace });
  preselected = {};
  setBusy(true);
  $("setup-note").textContent = "Dealing…";
  try {
    await openGame({ ...choice, options: fieldValues() });
    $("setup").close();
    document.activeElement.blur(); // Closing gives the focus back to New game.
    focusMovesIfFree();
  } catch (error) {
    $("setup-note").textContent = error.message;
  }
  setBusy(false);
}

async function resume(id) {
  if (!(await play.resume(id))) throw new Error($("problem").textContent);
  if (watch.watching()) watch.close();
}

async function startPlaying(choice) {
  await play.start(choice);
  if (watch.watching()) watch.close();
}

async function startWatching(route, body) {
  const game = await ask(route, body);
  play.leave();
  await watch.open(game);
  if (game.passed_over) showProblem(new Error(game.passed_over));
}

function onDeal() {
  if (!checkFields()) return;
  if (play.isUnfinished()) $("confirm").showModal();
  else begin(startPlaying);
}

function onAbandon() {
  $("confirm").close();
  begin(startPlaying);
}

function onKeepPlaying() {
  $("confirm").close();
  $("setup").close();
}

function onWatchBots() {
  if (checkFields()) begin((choice) => startWatching("watch/bots", choice));
}

async function onRecordChosen({ target: input }) {
  const [file] = input.files;
  if (file) await begin(() => startWatching("watch/record", file));
  input.value = ""; // so that the same file can be chosen again
}

const levelOption = ({ name, title }) => new Option(title, name);
const rulesOption = ({ name, title }) => new Option(name in ABOUT ? `${name}: ${ABOUT[name]}` : title, name);

$("level").append(...menu.levels.map(levelOption));
$("partner").append(...menu.levels.map(levelOption));
$("rules").append(...menu.rules.map(rulesOption));
menu.form.forEach(addField);

$("rules").onchange = showSelectedRules;
$("start").onclick = onDeal;
$("abandon").onclick = onAbandon;
$("keep").onclick = onKeepPlaying;
$("watch").onclick = onWatchBots;
$("choose-record").onclick = () => $("record-file").click();
$("record-file").onchange = onRecordChosen;
$("cancel").onclick = () => $("setup").close();
