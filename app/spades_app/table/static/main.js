// Connects the page's buttons and keys to what they do, and returns to this tab's game.

import { $, openDialog, showProblem } from "./dom.js";
import { chooseByKey } from "./keys.js";
import * as play from "./play.js";
import "./pointers.js";
import { remember, settings } from "./settings.js";
import { openSetup } from "./setup.js";
import * as watch from "./watch.js";

async function backToPlay() {
  watch.close();
  if (!(await play.resume())) openSetup();
}

function setMuted(muted) {
  remember({ muted });
  $("mute").setAttribute("aria-pressed", muted);
}

const toggleMuted = () => setMuted(!settings().muted);
const showHint = () => play.hint().catch(showProblem);

// Takes a key in lower case, and returns whether it was used.
function useKey(key) {
  if (key === "m") toggleMuted();
  else if (openDialog()) return false;
  else if (key === "h") showHint();
  else if (!watch.watching()) return chooseByKey(key);
  else if (key === "arrowleft") watch.stepBy(-1);
  else if (key === "arrowright") watch.stepBy(1);
  else return false;
  return true;
}

function onKeyDown(event) {
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (isShortcut || event.target.matches("select, input")) return;
  if (useKey(event.key.toLowerCase())) event.preventDefault();
}

document.onkeydown = onKeyDown;
$("open-setup").onclick = openSetup;
$("open-help").onclick = () => $("help").showModal();
$("mute").onclick = toggleMuted;
$("hint").onclick = showHint;
$("next").onclick = () => $("sheet").close();
$("sheet").onclose = play.sheetClosed;
$("back").onclick = () => watch.stepBy(-1);
$("forward").onclick = () => watch.stepBy(1);
$("auto").onclick = watch.toggleAuto;
$("position").onchange = ({ target }) => watch.goTo(Number(target.value));
$("game-number").onchange = ({ target }) => watch.openGameOfFile(Number(target.value));
$("leave").onclick = backToPlay;

setMuted(settings().muted);
if (!(await watch.resume())) await backToPlay();
