// The menu, the set-up dialog and the keyboard.

import { ask } from "./api.js";
import { $, showProblem } from "./dom.js";
import { pressKey } from "./input.js";
import * as play from "./play.js";
import { remember, settings } from "./settings.js";
import * as watch from "./watch.js";

const TABLES = {
  standard: "two pairs",
  classic: "two pairs, blind bids always open",
  solo: "four alone",
  three: "three alone",
  five: "five alone",
  six: "six alone",
  "six-pairs": "three pairs",
  "six-trios": "two trios",
};

const options = await ask("options");

function levelChanged() {
  // A policy of your own plays only the rules it was trained for.
  const { rules } = options.levels.find(({ name }) => name === $("level").value);
  $("rules").disabled = rules !== null;
  if (rules !== null) $("rules").value = rules;
  else if (!$("rules").value) $("rules").value = "standard";
  const results = Object.entries(settings().results).map(([level, { wins, losses }]) => `${level}: ${wins} won, ${losses} lost`);
  $("tally").textContent = results.length ? `Your record. ${results.join("; ")}.` : "No games finished yet.";
}

function openSetup() {
  const { level, rules, pace } = settings();
  $("level").value = options.levels.some(({ name }) => name === level) ? level : "normal";
  $("rules").value = rules;
  $("pace").value = pace;
  $("setup-note").textContent = "";
  $("cancel").hidden = !play.playing() && !watch.watching();
  levelChanged();
  $("setup").showModal();
}

async function fromSetup(begin) {
  const choice = { level: $("level").value, rules: $("rules").value || "standard" };
  remember({ ...choice, pace: Number($("pace").value) || settings().pace });
  const buttons = $("setup").querySelectorAll("button");
  buttons.forEach((button) => (button.disabled = true));
  $("setup-note").textContent = "Dealing…";
  try {
    await begin(choice);
    $("setup").close();
    document.activeElement.blur();
  } catch (error) {
    $("setup-note").textContent = error.message;
  }
  buttons.forEach((button) => (button.disabled = false));
}

async function beginWatching(path, body) {
  const offer = await ask(path, body);
  play.leave();
  await watch.open(offer);
}

async function backToPlay() {
  watch.close();
  if (!(await play.resume())) openSetup();
}

function setMuted(muted) {
  remember({ muted });
  $("mute").setAttribute("aria-pressed", muted);
}

function usedKey(key) {
  if (key === "m") setMuted(!settings().muted);
  else if (document.querySelector("dialog[open]")) return false;
  else if (key === "h") $("hint").click();
  else if (!watch.watching()) return pressKey(key);
  else if (key === "arrowleft" || key === "arrowright") watch.stepBy(key === "arrowleft" ? -1 : 1);
  else return false;
  return true;
}

$("level").append(...options.levels.map(({ name }) => new Option(name, name)));
$("rules").append(...options.presets.map((name) => new Option(`${name}: ${TABLES[name] ?? ""}`, name)));
$("level").onchange = levelChanged;
$("open-setup").onclick = openSetup;
$("open-help").onclick = () => $("help").showModal();
$("cancel").onclick = () => $("setup").close();
$("start").onclick = () =>
  fromSetup((choice) => {
    watch.close();
    return play.start(choice);
  });
$("watch").onclick = () => fromSetup((choice) => beginWatching("watch/bots", choice));
$("choose-record").onclick = () => $("record-file").click();
$("record-file").onchange = async ({ target }) => {
  if (target.files.length) await fromSetup(() => beginWatching("watch/record", target.files[0]));
  target.value = "";
};
$("mute").onclick = () => setMuted(!settings().muted);
$("hint").onclick = () => play.hint().catch(showProblem);
$("next").onclick = () => $("sheet").close();
$("sheet").onclose = play.sheetClosed;
$("back").onclick = () => watch.stepBy(-1);
$("forward").onclick = () => watch.stepBy(1);
$("auto").onclick = watch.toggleAuto;
$("position").onchange = ({ target }) => watch.goTo(Number(target.value));
$("leave").onclick = backToPlay;
document.onkeydown = (event) => {
  const plain = !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select"));
  if (plain && usedKey(event.key.toLowerCase())) event.preventDefault();
};

setMuted(settings().muted);
await backToPlay();
