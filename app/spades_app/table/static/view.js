// Showing one frame from the server. `names` holds a name for each seat and for each team.

import { arranged, bidText, drawCard, spoken } from "./cards.js";
import { $, clipped, element } from "./dom.js";
import { showHelp } from "./panels.js";

// Each seat's point of the compass, by the number of seats.
const PLACES = {
  3: ["s", "w", "e"],
  4: ["s", "w", "n", "e"],
  5: ["s", "sw", "nw", "ne", "se"],
  6: ["s", "sw", "nw", "n", "ne", "se"],
};
const MOST_CARDS_IN_A_ROW = 13; // on a narrow screen

const placeOf = (frame, seat) => PLACES[frame.seats.length][seat];

// A card that the person may not see is null.
function cardsOf(frame, seat) {
  const { cards, count } = frame.seats[seat];
  return cards ? arranged(cards, frame.rules.promoted) : Array(count).fill(null);
}

function drawBid(bid) {
  if (!bid) return "–";
  return element("span", bid.endsWith("nil") ? "nil" : "", bidText(bid));
}

function drawPlate(frame, names, seat) {
  const { bid, tricks } = frame.seats[seat];
  const who = element("span", "who", clipped("span", "name", names.seats[seat]));
  if (seat === frame.dealer) who.append(element("span", "dealer", "D"));
  const drawnBid = element("span", "bid", "bid ", drawBid(bid));
  return element("div", "plate", who, drawnBid, " ", element("span", "won", `won ${tricks}`));
}

function drawFan(frame, seat) {
  const isOpen = frame.seats[seat].cards !== null;
  const slots = cardsOf(frame, seat).map((card) => element("div", "slot", drawCard(card, frame.rules.promoted)));
  const fan = element("div", isOpen ? "fan open" : "fan", ...slots);
  fan.setAttribute("aria-hidden", !isOpen);
  return fan;
}

function drawSeat(frame, names, seat) {
  const drawn = element("div", `seat team-${frame.seats[seat].team}`, drawPlate(frame, names, seat));
  drawn.dataset.place = placeOf(frame, seat);
  drawn.classList.toggle("turn", seat === frame.turn);
  if (seat === 0) drawn.classList.add("own"); // Its cards are the hand at the bottom.
  else drawn.append(drawFan(frame, seat));

  const label = [names.seats[seat]];
  if (seat === frame.dealer) label.push("dealer");
  if (seat === frame.turn) label.push("to move");
  drawn.setAttribute("role", "group");
  drawn.ariaLabel = label.join(", ");
  return drawn;
}

function drawPlayedCard(frame, names, { seat, card }) {
  const drawn = drawCard(card, frame.rules.promoted);
  drawn.dataset.place = placeOf(frame, seat);
  drawn.classList.toggle("wins", seat === frame.trick_winner);
  drawn.classList.toggle("fresh", seat === frame.last?.seat);
  drawn.ariaLabel = `${names.seats[seat]}: ${spoken(card)}`;
  return drawn;
}

function drawBags(count, warnFrom) {
  const text = count === 1 ? "1 bag" : `${count} bags`;
  const isNearPenalty = warnFrom !== null && count >= warnFrom;
  return isNearPenalty ? element("span", "bags danger", `${text} !`) : element("span", "bags", text);
}

function drawScore(frame, names, team) {
  const name = element("span", "name", names.teams[team]);
  const bags = drawBags(frame.bags[team], frame.rules.bag_warning);
  return element("li", `team-${team}`, name, element("b", "", frame.scores[team]), bags);
}

// No card can be played until offer.js says so.
function showHand(frame) {
  const unmarkedGifts = [...frame.received]; // With two decks, only one of two equal cards may be new.
  const slots = cardsOf(frame, 0).map((card) => {
    const drawn = drawCard(card, frame.rules.promoted, "button");
    drawn.setAttribute("aria-disabled", true);
    drawn.tabIndex = -1;
    if (unmarkedGifts.includes(card)) {
      unmarkedGifts.splice(unmarkedGifts.indexOf(card), 1);
      drawn.classList.add("received");
      drawn.ariaLabel += ", from your partner";
    }
    return element("div", "slot", drawn);
  });
  $("hand").replaceChildren(...slots);
  $("hand").classList.toggle("long", frame.rules.tricks > MOST_CARDS_IN_A_ROW);
}

function showAbout({ hand_number, rules, level }) {
  const facts = [`Hand ${hand_number}`, rules.name, `to ${rules.target}`];
  if (level) facts.push(level);
  $("about").textContent = facts.join(" · ");
  $("about").title = $("about").textContent;
}

function showWhetherBroken({ rules, broken }) {
  $("broken").hidden = !rules.break_spades;
  $("broken").classList.toggle("yes", broken);
  $("broken").lastChild.textContent = broken ? "broken" : "not broken";
}

export function showFrame(frame, names) {
  showAbout(frame);
  showWhetherBroken(frame);
  showHand(frame);
  showHelp(frame.rules.help);
  $("scores").replaceChildren(...frame.scores.map((_, team) => drawScore(frame, names, team)));
  $("seats").replaceChildren(...frame.seats.map((_, seat) => drawSeat(frame, names, seat)));
  $("trick").replaceChildren(...frame.trick.map((play) => drawPlayedCard(frame, names, play)));
  $("trick").classList.remove("taken");
  $("bidding").hidden = true;
}
