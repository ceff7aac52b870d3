// Showing one frame from the server. `names` holds a name for each seat and for each team.

import { arranged, bidText, drawCard, spoken, written } from "./cards.js";
import { $, element, tableRow } from "./dom.js";

const PLACES = {
  3: [[0, 1], [-1, -0.45], [1, -0.45]],
  4: [[0, 1], [-1, 0], [0, -1], [1, 0]],
  5: [[0, 1], [-1, 0.25], [-0.6, -0.9], [0.6, -0.9], [1, 0.25]],
  6: [[0, 1], [-1, 0.4], [-1, -0.5], [0, -1], [1, -0.5], [1, 0.4]],
};

const percent = (share) => `${Math.round(100 * share)}%`;
const signed = (points) => (points > 0 ? `+${points}` : `${points}`);

function place(node, frame, seat) {
  const [x, y] = PLACES[frame.seats.length][seat];
  node.style.setProperty("--x", x);
  node.style.setProperty("--y", y);
  return node;
}

const cardsOf = (seat) => (seat.cards ? arranged(seat.cards) : Array(seat.count).fill(null));

function drawSeat(frame, names, index) {
  const seat = frame.seats[index];
  const name = element("span", "name", names.seats[index]);
  if (index === frame.dealer) name.append(element("span", "dealer", "D"));
  const bid = seat.bid ? element("span", seat.bid.endsWith("nil") ? "nil" : "", bidText(seat.bid)) : "–";
  const plate = element("div", "plate", name, "bid ", bid, ` · won ${seat.tricks}`);
  const drawn = element("div", `seat team-${seat.team}`, plate);
  drawn.classList.toggle("own", index === 0);
  drawn.classList.toggle("turn", index === frame.turn);
  drawn.setAttribute("role", "group");
  const notes = [index === frame.dealer && "dealer", index === frame.turn && "to move"];
  drawn.setAttribute("aria-label", [names.seats[index], ...notes].filter(Boolean).join(", "));
  if (index > 0) {
    const fan = element("div", "fan", ...cardsOf(seat).map((card) => element("div", "slot", drawCard(card))));
    fan.setAttribute("aria-hidden", !seat.cards);
    drawn.append(fan);
  }
  return place(drawn, frame, index);
}

function drawTrick(frame, names) {
  $("trick").className = frame.seats.length > 4 ? "crowded" : "";
  $("trick").replaceChildren(
    ...frame.trick.map(({ seat, card }) => {
      const drawn = place(drawCard(card), frame, seat);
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

export function showFrame(frame, names) {
  $("about").textContent = [`Hand ${frame.hand_number}`, frame.rules.name, frame.level].filter(Boolean).join(" · ");
  $("broken").className = frame.broken ? "yes" : "";
  $("broken").lastChild.textContent = frame.broken ? "broken" : "not broken";
  $("scores").replaceChildren(...frame.scores.map((_, team) => drawScore(frame, names, team)));
  $("seats").replaceChildren(...frame.seats.map((_, seat) => drawSeat(frame, names, seat)));
  drawTrick(frame, names);
  $("hand").replaceChildren(
    ...cardsOf(frame.seats[0]).map((card) => {
      const drawn = drawCard(card, "button");
      drawn.setAttribute("aria-disabled", true);
      drawn.tabIndex = -1;
      return element("div", "slot", drawn);
    }),
  );
  $("bidding").hidden = true;
}

export function fillSheet(frame, names) {
  $("sheet").querySelector("tbody").replaceChildren(
    ...frame.sheet.map(({ bids, tricks, points, new_bags }, team) =>
      tableRow(
        `team-${team}`,
        names.teams[team],
        bids.map(bidText).join(" + "),
        tricks.join(" + "),
        signed(points),
        frame.bags[team] + (new_bags ? ` (+${new_bags})` : ""),
        element("b", "", frame.scores[team]),
      ),
    ),
  );
}

// Each move's probability and chance of winning. `chosen` is marked with an arrow as well as a colour.
export function showAdvice(title, moves, chosen, note = "") {
  const rows = moves.map(({ name, probability, win_chance }) => {
    const bar = Object.assign(element("meter"), { value: probability, ariaHidden: "true" });
    const mark = name === chosen ? "▸ " : "";
    return tableRow(mark && "chosen", mark + written(name), [bar, percent(probability)], percent(win_chance));
  });
  const heading = element("thead", "", element("tr", "", ...["Move", "Policy", "Wins game"].map((text) => element("th", "", text))));
  const table = rows.length ? element("table", "", heading, element("tbody", "", ...rows)) : "";
  $("advice").replaceChildren(element("h2", "", title), table, note && element("p", "", note));
  $("advice").hidden = false;
}
