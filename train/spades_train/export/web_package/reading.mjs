// Cards and bids as a request may write them, and how a request is refused.

export function refuse(cause) {
  throw new Error(cause);
}

// The error has the `option` of the rules and its `wanted` value as fields, for a page that marks the setting at fault.
export function refuseOption(cause, option, wanted, otherFields = {}) {
  throw Object.assign(new Error(cause), { option, wanted, ...otherFields });
}

// JSON has no way to write some numbers, such as NaN.
const asText = (value) => (["number", "bigint"].includes(typeof value) ? value : JSON.stringify(value));
export const shown = (value) => String(asText(value)).slice(0, 60);

export const isGiven = (value) => value !== undefined && value !== null;

const SUIT_SYMBOLS = { "♣": "C", "♦": "D", "♥": "H", "♠": "S", "♧": "C", "♢": "D", "♡": "H", "♤": "S" };
const EMOJI_SELECTORS = /[\ufe0e\ufe0f]/g;

// In capitals, with a letter for each suit and T for ten.
const plain = (text) =>
  text
    .toUpperCase()
    .replace(EMOJI_SELECTORS, "")
    .replace(/[♣♦♥♠♧♢♡♤]/g, (symbol) => SUIT_SYMBOLS[symbol])
    .replaceAll("10", "T");

// The name of a card that is written with its rank or its suit first, or null.
function findCard(word) {
  if (typeof word !== "string") return null;
  const name = plain(word.trim());
  if (/^([BL]J|[2-9TJQKA][CDHS])$/.test(name)) return name;
  if (/^[CDHS][2-9TJQKA]$/.test(name)) return name[1] + name[0];
  return null;
}

export const cardOf = (word) =>
  findCard(word) ?? refuse(`${shown(word)} is not a card: write rank then suit, as in 2C, 10h or Q♠`);

const JOKERS = /[BL]J/g;
const PBN_LABEL = /^\s*[NESW]\s*:(?=[^:]*\.[^:]*$)/i;
const PBN_HAND = /^[2-9TJQKA-]*(\.[2-9TJQKA-]*){3}$/;

const SUIT_THEN_RANKS = /[BL]J|[CDHS][2-9TJQKA]*/g;
const RANKS_THEN_SUIT = /[BL]J|[2-9TJQKA]+[CDHS]/g;

// The cards of a joker's name, or of one suit's letter with some ranks.
function cardsOfGroup(group) {
  if (group === "BJ" || group === "LJ") return [group];
  const [suit] = group.match(/[CDHS]/);
  return [...group.replace(suit, "")].map((rank) => rank + suit);
}

// The cards of SQ9HAT or Q9SATH, or null if the text has neither form.
function withNamedSuits(packed) {
  for (const pattern of [SUIT_THEN_RANKS, RANKS_THEN_SUIT]) {
    const groups = packed.match(pattern) ?? [];
    if (groups.join("") === packed) return groups.flatMap(cardsOfGroup);
  }
  return null;
}

// The cards of a PBN hand, whose four parts are bare ranks with spades first, or of parts that name their suits.
function withDots(packed) {
  const holdings = packed.replace(JOKERS, "");
  if (PBN_HAND.test(holdings)) {
    const cards = holdings.split(".").flatMap((ranks, place) => [...ranks].map((rank) => rank + "SHDC"[place]));
    return [...(packed.match(JOKERS) ?? []), ...cards];
  }
  const cards = packed.split(".").flatMap(withNamedSuits);
  return cards.length && !cards.includes(null) ? cards : null;
}

// From cards one by one, run together, or suit by suit. What fits none of those is left in its words.
function cardWords(labelled) {
  const text = labelled.replace(PBN_LABEL, "");
  const words = text.match(/[^\s,]+/g) ?? [];
  if (words.every(findCard)) return words;
  if (words.filter((word) => PBN_HAND.test(plain(word))).length > 1)
    refuse(`${shown(text)} is several hands: give the cards of one`);
  const packed = plain(text).replace(/[\s,:—–-]/g, "");
  const cards = packed.includes(".") ? withDots(packed) : withNamedSuits(packed);
  if (cards === null) return words;
  // In "S AK QH", the queen must not be taken for a spade.
  const doubtful = words.find((word) => findCard(word) && !cards.includes(findCard(word)));
  if (doubtful) refuse(`${shown(text)} mixes ways to write cards, so ${shown(doubtful)} is in doubt: keep to one`);
  return cards;
}

export function cardsOf(cards) {
  if (typeof cards !== "string" && !Array.isArray(cards)) refuse(`expected a list of cards, not ${shown(cards)}`);
  return (typeof cards === "string" ? cardWords(cards) : cards).map(cardOf);
}

// The name of an action. A bid may be its bare number, and 0 is nil unless the rules have a zero bid.
export function moveOf(word, rules, refusalStart = "") {
  const isReadable = typeof word === "string" || Number.isInteger(word);
  let name = findCard(word) ?? (isReadable ? String(word).trim().toLowerCase() : "");
  if (name === "n" || (name === "0" && !rules.options.zero_bid)) name = "nil";
  else if (/^\d+$/.test(name)) name = `bid-${name}`;
  if (!rules.actions.includes(name)) refuse(`${refusalStart}${shown(word)} is not a card or a bid under these rules`);
  return name;
}
