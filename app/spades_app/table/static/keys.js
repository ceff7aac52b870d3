// Choosing a move with the keyboard.

import { $ } from "./dom.js";
import { allowRepeat } from "./guard.js";
import { buttonFor, choose, currentOffer, focusMoves, select, selectNothing } from "./offer.js";

// A bid of 0 is nil, unless the rules have a zero bid.
function bidButtonFor(number) {
  return buttonFor(`bid-${number}`) ?? (number === "0" ? buttonFor("nil") : undefined);
}

// Selects the bid, if there is one, and leaves it to a later key.
function waitForKey(button, prompt) {
  allowRepeat();
  if (button) select(button);
  else selectNothing();
  $("evaluation").textContent = prompt;
}

// A 1 waits under all rules, so that it never does one thing in one game and another in the next.
function mayStartTwoDigits(digit, tricks) {
  return digit === "1" || (digit !== "0" && 10 * Number(digit) <= tricks);
}

function typeDigit(offer, digit) {
  const { firstDigit } = offer;
  const number = firstDigit + digit;
  const button = bidButtonFor(number);
  offer.firstDigit = "";

  if (!firstDigit && mayStartTwoDigits(digit, offer.frame.rules.tricks)) {
    offer.firstDigit = digit;
    const orEnter = button ? `, or press Enter to bid ${digit}` : "";
    waitForKey(button, `Type the second digit${orEnter}.`);
  } else if (!button) {
    waitForKey(button, `You cannot bid ${number} now.`);
  } else if (digit === firstDigit) {
    // It may be one digit that was pressed twice.
    waitForKey(button, `Press Enter to bid ${number}, or type another bid.`);
  } else {
    choose(button.dataset.move);
  }
}

// With nothing selected, a step to the right selects the first move, and one to the left the last.
function stepSelection(offer, step) {
  const { buttons } = offer;
  const selected = buttons.indexOf(document.activeElement);
  const from = selected === -1 && step < 0 ? 0 : selected;
  offer.firstDigit = "";
  select(buttons.at((from + step) % buttons.length));
}

function clearSelection(offer) {
  offer.firstDigit = "";
  selectNothing();
}

// Takes a key in lower case, and returns whether it was used. Enter and Space on a button are left to the browser.
export function chooseByKey(key) {
  const offer = currentOffer();
  if (!offer) return false;
  const { phase } = offer.frame;
  const entersOnNothing = (key === "enter" || key === " ") && !document.activeElement.matches("button");

  if (phase === "bid" && /^\d$/.test(key)) typeDigit(offer, key);
  else if (key === "n" && buttonFor("nil")) choose("nil");
  else if (key === "arrowright") stepSelection(offer, 1);
  else if (key === "arrowleft") stepSelection(offer, -1);
  else if (key === "escape" || key === "backspace") clearSelection(offer);
  else if (entersOnNothing && phase === "blind") choose("look");
  else if (entersOnNothing) focusMoves();
  else return false;
  return true;
}
