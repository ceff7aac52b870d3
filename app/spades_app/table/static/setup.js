// The dialog that starts a game, resumes one, or opens one to watch.

import { ask, insist } from "./api.js";
import { $, element } from "./dom.js";
import { showFocus } from "./input.js";
import * as play from "./play.js";
import { remember, settings } from "./settings.js";
import { showHelp } from "./view.js";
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
const fields = options.form.map(addField);

function addField({ name, label, min, max }) {
  const input = Object.assign(document.createElement("input"), { id: name, type: "number", min, max, required: true });
  $("house").appendChild(document.createElement("label")).append(`${label} `, input);
  return input;
}

// A number that was typed stays.
function rulesChanged() {
  const rules = options.rules.find(({ name }) => name === $("rules").value);
  for (const field of fields) if (!field.dataset.typed) field.value = rules.options[field.id];
  $("partner").disabled = !rules.partners;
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
  const { level, partner, rules, pace, results } = settings();
  const known = (name, all) => (all.some((one) => one.name === name) ? name : null);
  $("level").value = preselected.level ?? known(level, options.levels) ?? "normal";
  $("partner").value = known(partner, options.levels) ?? "";
  $("rules").value = preselected.rules ?? known(rules, options.rules) ?? "standard";
  $("pace").value = pace;
  $("setup-note").textContent = $("problem").hidden ? "" : $("problem").textContent;
  $("cancel").hidden = !play.playing() && !watch.watching();
  const tally = Object.entries(results).map(([name, { wins, losses }]) => `${name}: ${wins} won, ${losses} lost`);
  $("tally").textContent = tally.length ? `Your record. ${tally.join("; ")}.` : "No games finished yet.";
  rulesChanged();
  $("setup").showModal();
}

async function begin(action) {
  const choice = { level: $("level").value, partner: $("partner").value, rules: $("rules").value };
  remember({ ...choice, pace: Number($("pace").value) || settings().pace });
  preselected = {};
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

for (const id of ["level", "partner"]) $(id).append(...options.levels.map(({ name, title }) => new Option(title, name)));
$("rules").append(...options.rules.map(({ name, title }) => new Option(name in ABOUT ? `${name}: ${ABOUT[name]}` : title, name)));
showHelp(options.help);
$("house").oninput = ({ target }) => (target.dataset.typed = target.value);
$("rules").onchange = rulesChanged;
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
