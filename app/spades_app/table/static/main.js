// The menu and the keyboard.

import { $, showProblem } from "./dom.js";
import { pressKey } from "./input.js";
import * as play from "./play.js";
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

function usedKey(key) {
  if (key === "m") setMuted(!settings().muted);
  else if (document.querySelector("dialog[open]")) return false;
  else if (key === "h") $("hint").click();
  else if (!watch.watching()) return pressKey(key);
  else if (key === "arrowleft" || key === "arrowright") watch.stepBy(key === "arrowleft" ? -1 : 1);
  else return false;
  return true;
}

$("open-setup").onclick = openSetup;
$("open-help").onclick = () => $("help").showModal();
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
  const plain = !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input"));
  if (plain && usedKey(event.key.toLowerCase())) event.preventDefault();
};

setMuted(settings().muted);
if (!(await watch.resume())) await backToPlay();
