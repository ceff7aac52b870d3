// Showing one frame from the server. `names` holds a name for each seat and for each team.

import { arranged, bidText, drawCard, spoken, written } from "./cards.js";
import { $, element, tableRow } from "./dom.js";

const PLACES = {
  3: ["s", "w", "e"],
  4: ["s", "w", "n", "e"],
  5: ["s", "sw", "nw", "ne", "se"],
  6: ["s", "sw", "nw", "n", "ne", "se"],
};
const ITEMS = { contract: "Contract", bag_points: "Extra tricks", nils: "Nils", bonuses: "Bonuses", bag_penalty: "Bag penalty" };

const percent = (share) => `${Math.round(100 * share)}%`;
const signed = (points) => (points > 0 ? `+${points}` : `${points}`);

function place(node, frame, seat) {
  const name = PLACES[frame.seats.length][seat];
  const [x, y] = [name.includes("e") - name.includes("w"), name.includes("s") - name.includes("n")];
  node.style.setProperty("--x", x);
  node.style.setProperty("--y", y);
  node.dataset.place = name;
  return node;
}

const cardsOf = (frame, seat) => (seat.cards ? arranged(seat.cards, frame.rules.promoted) : Array(seat.count).fill(null));

function drawSeat(frame, names, index) {
  const seat = frame.seats[index];
  const name = element("span", "name", names.seats[index]);
  if (index === frame.dealer) name.append(element("span", "dealer", "D"));
  const bid = seat.bid ? element("span", seat.bid.endsWith("nil") ? "nil" : "", bidText(seat.bid)) : "–";
  const plate = element("div", "plate", name, element("span", "", "bid ", bid), " ", element("span", "", `won ${seat.tricks}`));
  const drawn = element("div", `seat team-${seat.team}`, plate);
  drawn.classList.toggle("own", index === 0);
  drawn.classList.toggle("turn", index === frame.turn);
  drawn.setAttribute("role", "group");
  const notes = [index === frame.dealer && "dealer", index === frame.turn && "to move"];
  drawn.setAttribute("aria-label", [names.seats[index], ...notes].filter(Boolean).join(", "));
  if (index > 0) {
    const fan = element("div", "fan", ...cardsOf(frame, seat).map((card) => element("div", "slot", drawCard(card, frame.rules.promoted))));
    fan.classList.toggle("open", Boolean(seat.cards));
    fan.setAttribute("aria-hidden", !seat.cards);
    drawn.append(fan);
  }
  return place(drawn, frame, index);
}

function drawTrick(frame, names) {
  $("trick").className = "";
  $("trick").replaceChildren(
    ...frame.trick.map(({ seat, card }) => {
      const drawn = place(drawCard(card, frame.rules.promoted), frame, seat);
      drawn.classList.toggle("wins", seat === frame.trick_winner);
      drawn.classList.toggle("fresh", seat === frame.last?.seat);
      drawn.setAttribute("aria-label", `${names.seats[seat]}: ${spoken(card)}`);
      return drawn;
    }),
  );
}

function drawScore(frame, names, team) {
  const count = frame.bags[team];
  const danger = count >= frame.rules.bag_warning;
  const bags = element("span", danger ? "bags danger" : "bags", `${count} bag${count === 1 ? "" : "s"}${danger ? " !" : ""}`);
  return element("li", `team-${team}`, element("span", "name", names.teams[team]), element("b", "", frame.scores[team]), bags);
}

export function showHelp(topics) {
  $("help-rules").replaceChildren(...Object.entries(topics).map(([title, text]) => element("p", "", element("b", "", `${title}: `), text)));
}

export function showFrame(frame, names) {
  $("about").textContent = [`Hand ${frame.hand_number}`, frame.rules.name, `to ${frame.rules.target}`, frame.level].filter(Boolean).join(" · ");
  $("broken").hidden = !frame.rules.break_spades;
  $("hand").className = frame.rules.tricks > 13 ? "long" : "";
  $("broken").className = frame.broken ? "yes" : "";
  $("broken").lastChild.textContent = frame.broken ? "broken" : "not broken";
  $("scores").replaceChildren(...frame.scores.map((_, team) => drawScore(frame, names, team)));
  $("seats").replaceChildren(...frame.seats.map((_, seat) => drawSeat(frame, names, seat)));
  drawTrick(frame, names);
  showHelp(frame.rules.help);
  const received = [...frame.received];
  $("hand").replaceChildren(
    ...cardsOf(frame, frame.seats[0]).map((card) => {
      const drawn = drawCard(card, frame.rules.promoted, "button");
      if (received.includes(card)) {
        received.splice(received.indexOf(card), 1);
        drawn.classList.add("received");
        drawn.ariaLabel += ", from your partner";
      }
      drawn.setAttribute("aria-disabled", true);
      drawn.tabIndex = -1;
      return element("div", "slot", drawn);
    }),
  );
  $("bidding").hidden = true;
}

// A column for each team. An item that no team has is left out.
export function drawSheet(frame, names) {
  const row = (title, cell, className = "") => tableRow(className, title, ...frame.sheet.map(cell));
  const items = Object.entries(ITEMS).filter(([item]) => item === "contract" || frame.sheet.some((line) => line[item]));
  const heading = element("tr", "", element("td"), ...names.teams.map((name, team) => element("th", `team-${team}`, name)));
  const rows = [
    row("Bid", ({ bids }) => bids.map(bidText).join(" + ")),
    row("Tricks", ({ tricks }) => tricks.join(" + ")),
    ...items.map(([item, title]) => row(title, (line) => signed(line[item]))),
    row("This hand", ({ points }) => signed(points), "sum"),
    row("Bags", ({ new_bags }, team) => frame.bags[team] + (new_bags ? ` (+${new_bags})` : "")),
    row(frame.winner === null ? "Score" : "Final score", (_, team) => element("b", "", frame.scores[team]), "sum"),
  ];
  return [element("table", "sheet", element("thead", "", heading), element("tbody", "", ...rows)), element("p", "ending", frame.ending)];
}

export function showPanel(title, ...parts) {
  $("advice").replaceChildren(element("h2", "", title), ...parts);
  $("advice").hidden = false;
}

// Touching cards share a row. `chosen` is marked with an arrow as well as a colour.
export function drawAdvice({ moves, adviser, deals }, chosen, most = Infinity) {
  const runs = [...new Set(moves.map((move) => move.plays_as))].map((name) => moves.filter((move) => move.plays_as === name));
  const rows = runs.slice(0, most).map((run) => {
    const probability = run.reduce((sum, move) => sum + move.probability, 0);
    const bar = Object.assign(element("meter"), { value: probability, ariaHidden: "true" });
    const mark = run.some(({ name }) => name === chosen) ? "▸\u00a0" : "";
    return tableRow(mark && "chosen", mark + run.map(({ name }) => written(name)).join(" "), [bar, percent(probability)], percent(run[0].win_chance));
  });
  const titles = ["Move", "Preference", "Chance to win"];
  const heading = element("thead", "", element("tr", "", ...titles.map((text) => element("th", "", text))));
  const key = `Preference is how strongly ${adviser} leans to a move; it always plays its favourite. The chance is that of this seat's side winning the whole game, from trying the move on ${deals} guesses at the hidden cards.`;
  return rows.length ? [element("table", "", heading, element("tbody", "", ...rows)), element("p", "", key)] : [];
}
