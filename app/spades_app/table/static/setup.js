// The dialog that starts a game, resumes one, or opens one to watch.

import { ask, insist } from "./api.js";
import { $, element } from "./dom.js";
import { stepTaken } from "./echoes.js";
import { showFocus } from "./input.js";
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

let options = await insist("options");
let preselected = options.preselected; // The command line's choice, until a game has been started.
const fields = [...$("house").querySelectorAll("input")];

function choiceChanged() {
  // A policy of your own plays only the rules it was trained for.
  const level = options.levels.find(({ name }) => name === $("level").value);
  $("rules").disabled = $("house").disabled = level.rules !== null;
  if (level.rules !== null) $("rules").value = level.rules;
  else if (!$("rules").value) $("rules").value = "standard";
  for (const field of fields) field.value = (level.options ?? options.options[$("rules").value])[field.id];
}

async function offerUnfinished() {
  options = await ask("options").catch(() => options);
  const buttons = options.unfinished
    .filter(({ id }) => id !== play.unfinished())
    .map(({ id, summary }) => Object.assign(element("button", "", `Resume: ${summary}`), { onclick: () => begin(() => resume(id)) }));
  $("unfinished").replaceChildren(...buttons);
}

async function resume(id) {
  watch.close();
  if (!(await play.resume(id))) throw new Error($("problem").textContent);
}

export async function openSetup() {
  await offerUnfinished();
  const { level, rules, pace, results } = settings();
  $("level").value = preselected.level ?? (options.levels.some(({ name }) => name === level) ? level : "normal");
  $("rules").value = preselected.rules ?? rules;
  $("pace").value = pace;
  $("setup-note").textContent = $("problem").hidden ? "" : $("problem").textContent;
  $("cancel").hidden = !play.playing() && !watch.watching();
  const tally = Object.entries(results).map(([name, { wins, losses }]) => `${name}: ${wins} won, ${losses} lost`);
  $("tally").textContent = tally.length ? `Your record. ${tally.join("; ")}.` : "No games finished yet.";
  choiceChanged();
  $("setup").showModal();
}

async function begin(action) {
  const choice = { level: $("level").value, rules: $("rules").value || "standard" };
  remember({ ...choice, pace: Number($("pace").value) || settings().pace });
  preselected = {};
  stepTaken();
  const buttons = $("setup").querySelectorAll("button");
  buttons.forEach((button) => (button.disabled = true));
  $("setup-note").textContent = "Dealing…";
  try {
    await action({ ...choice, options: Object.fromEntries(fields.map(({ id, value }) => [id, Number(value)])) });
    $("setup").close();
    document.activeElement.blur();
    showFocus();
  } catch (error) {
    $("setup-note").textContent = error.message;
  }
  buttons.forEach((button) => (button.disabled = false));
}

function deal() {
  $("confirm").close();
  return begin(async (choice) => {
    await play.start(choice);
    if (watch.watching()) watch.close();
  });
}

async function beginWatching(path, body) {
  const offer = await ask(path, body);
  play.leave();
  await watch.open(offer);
}

const fieldsValid = () => fields.every((field) => field.reportValidity());

$("level").append(...options.levels.map(({ name }) => new Option(name, name)));
$("rules").append(...options.presets.map((name) => new Option(name in ABOUT ? `${name}: ${ABOUT[name]}` : name, name)));
$("level").onchange = () => ($("rules").disabled || options.levels.some(({ name, rules }) => rules && name === $("level").value)) && choiceChanged();
$("rules").onchange = choiceChanged;
$("cancel").onclick = () => $("setup").close();
$("start").onclick = () => fieldsValid() && (play.unfinished() ? $("confirm").showModal() : deal());
$("abandon").onclick = deal;
$("keep").onclick = () => {
  $("confirm").close();
  $("setup").close();
};
$("watch").onclick = () => fieldsValid() && begin((choice) => beginWatching("watch/bots", choice));
$("choose-record").onclick = () => $("record-file").click();
$("record-file").onchange = async ({ target }) => {
  if (target.files.length) await begin(() => beginWatching("watch/record", target.files[0]));
  target.value = "";
};
