// Cards, bids and rules as a request may write them.

export function refuse(cause) {
  throw new Error(cause);
}

export const shown = (value) => String(JSON.stringify(value)).slice(0, 60);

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
export function moveOf(word, rules) {
  const isReadable = typeof word === "string" || Number.isInteger(word);
  let name = findCard(word) ?? (isReadable ? String(word).trim().toLowerCase() : "");
  if (name === "n" || (name === "0" && !rules.options.zero_bid)) name = "nil";
  else if (/^\d+$/.test(name)) name = `bid-${name}`;
  if (!rules.actions.includes(name)) refuse(`${shown(word)} is not a card or a bid under these rules`);
  return name;
}

const isNone = (value) => value === null || (typeof value === "string" && /^\s*(none|null)\s*$/i.test(value));

// One option of some rules, in a form that is the same however it was written. `declared` is from bot.json.
function comparable(name, options, declared) {
  const { default: standard, no_limit, follows, cards } = declared[name];
  const value = Object.hasOwn(options, name) ? options[name] : standard;
  if (cards === "set") return [...new Set(cardsOf(value))].sort().join();
  if (cards === "list") return cardsOf(value).join();
  if (isNone(value)) return follows ? comparable(follows, options, declared) : no_limit;
  return typeof value === "string" ? value.trim().toLowerCase() : value;
}

// The exported rules that a request names.
export function rulesOf(written, { games, presets, options: declared }) {
  if (written === undefined || written === null) return games[0];
  if (Array.isArray(written) || !["string", "object"].includes(typeof written))
    refuse(`rules must be a preset's name or a table of options`);
  const { preset = "standard", version = 1, ...changes } = typeof written === "string" ? { preset: written } : written;
  const presetName = String(preset).trim().toLowerCase();
  if (!Object.hasOwn(presets, presetName) || version !== 1)
    refuse(`unknown preset ${shown(preset)}, or version of the rules`);
  for (const name of Object.keys(changes)) {
    if (!Object.hasOwn(declared, name)) refuse(`unknown option ${shown(name)}`);
  }
  const wanted = { ...presets[presetName], ...changes };
  const isWanted = ({ options }) =>
    Object.keys(declared).every((name) => comparable(name, options, declared) === comparable(name, wanted, declared));
  return games.find(isWanted) ?? refuse(`the rules ${shown(written)} were not exported: add them with --rules`);
}
