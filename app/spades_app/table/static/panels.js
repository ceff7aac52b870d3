// What is read beside the table or over it: the score sheet, the advice and the help.

import { bidText, written } from "./cards.js";
import { $, clipped, element, tableRow } from "./dom.js";

const ITEMS = {
  contract: "Contract",
  bag_points: "Extra tricks",
  nils: "Nils",
  bonuses: "Bonuses",
  bag_penalty: "Bag penalty",
};
const CHOSEN_MARK = "▸\u00a0";

const percent = (share) => `${Math.round(100 * share)}%`;
const signed = (points) => (points > 0 ? `+${points}` : `${points}`);

function drawTable(className, heads, rows) {
  const head = element("thead", "", element("tr", "", ...heads));
  return element("table", className, head, element("tbody", "", ...rows));
}

export function showHelp(topics) {
  const paragraph = ([title, text]) => element("p", "", element("b", "", `${title}: `), text);
  $("help-rules").replaceChildren(...Object.entries(topics).map(paragraph));
}

export function showPanel(title, ...parts) {
  $("advice").replaceChildren(element("h2", "", title), ...parts);
  $("advice").hidden = false;
}

// A column for each team. An item for which no team has points is left out.
export function drawSheet(frame, names) {
  const row = (title, cellOfTeam, className = "") => tableRow(className, title, frame.sheet.map(cellOfTeam));
  const isListed = ([item]) => item === "contract" || frame.sheet.some((line) => line[item] !== 0);
  const itemRow = ([item, title]) => row(title, (line) => signed(line[item]));
  const newBags = (line) => (line.new_bags ? element("span", "new-bags", ` (+${line.new_bags})`) : "");
  const bags = (line, team) => [frame.bags[team], newBags(line)];
  const score = (_, team) => element("b", "", frame.scores[team]);

  const heads = [element("td"), ...names.teams.map((name, team) => element("th", `team-${team}`, name))];
  const rows = [
    row("Bid", (line) => line.bids.map(bidText).join(" + ")),
    row("Tricks", (line) => line.tricks.join(" + ")),
    ...Object.entries(ITEMS).filter(isListed).map(itemRow),
    row("This hand", (line) => signed(line.points), "sum"),
    row("Bags", bags),
    row(frame.winner === null ? "Score" : "Final score", score, "sum"),
  ];
  return [drawTable("sheet", heads, rows), element("p", "ending", frame.ending)];
}

// Touching cards are one choice, so they are grouped. Every other move is a group of one.
function groupsOf(moves) {
  const playedNames = new Set(moves.map((move) => move.plays_as));
  return [...playedNames].map((name) => moves.filter((move) => move.plays_as === name));
}

// The chosen move is marked with an arrow as well as a colour.
function adviceRow(group, chosenMove) {
  const isChosen = group.some((move) => move.name === chosenMove);
  const names = group.map((move) => written(move.name)).join(" ");
  const title = element("span", group.length === 1 ? "move" : "", isChosen ? CHOSEN_MARK : "", names);
  const preference = group.reduce((sum, move) => sum + move.probability, 0);
  const bar = Object.assign(element("meter"), { value: preference, ariaHidden: "true" });
  return tableRow(isChosen ? "chosen" : "", title, [[bar, percent(preference)], percent(group[0].win_chance)]);
}

export function drawAdvice({ moves, adviser, deals, caveat = "" }, chosenMove, mostRows = Infinity) {
  if (moves.length === 0) return [];
  const heads = [
    element("th", "", "Move"),
    element("th", "", "Preference of ", clipped("span", "adviser", adviser)),
    element("th", "", "Chance to win"),
  ];
  const groups = groupsOf(moves).slice(0, mostRows);
  const rows = groups.map((group) => adviceRow(group, chosenMove));
  const legend = [
    `Preference is how strongly ${adviser} leans to a move.`,
    caveat,
    "The chance is that of this seat's side winning the whole game,",
    `from trying the move on ${deals} guesses at the hidden cards.`,
  ];
  return [drawTable("", heads, rows), element("p", "", legend.filter(Boolean).join(" "))];
}
