// Cards, bids and rules as a request may write them.

export function refuse(cause) {
  throw new Error(cause);
}

export const shown = (value) => String(JSON.stringify(value)).slice(0, 60);

const plain = (text) =>
  text
    .toUpperCase()
    .replace(/[\ufe0e\ufe0f]/g, "")
    .replace(/[♣♦♥♠♧♢♡♤]/g, (symbol) => "CDHS"["♣♦♥♠♧♢♡♤".indexOf(symbol) % 4])
    .replaceAll("10", "T");

function findCard(word) {
  const name = typeof word === "string" ? plain(word.trim()) : "";
  return /^([BL]J|[2-9TJQKA][CDHS])$/.test(name) ? name : /^[CDHS][2-9TJQKA]$/.test(name) ? name[1] + name[0] : null;
}

export const cardOf = (word) =>
  findCard(word) ?? refuse(`${shown(word)} is not a card: write rank then suit, as in 2C, 10h or Q♠`);

const JOKERS = /[BL]J/g;
const PBN_LABEL = /^\s*[NESW]\s*:(?=[^:]*\.[^:]*$)/i;
const PBN_HAND = /^[2-9TJQKA-]*(\.[2-9TJQKA-]*){3}$/;

// The cards of SQ9HAT or Q9SATH, or null if the text has neither form.
function withNamedSuits(packed) {
  for (const pattern of [/[BL]J|[CDHS][2-9TJQKA]*/g, /[BL]J|[2-9TJQKA]+[CDHS]/g]) {
    const groups = packed.match(pattern) ?? [];
    if (groups.join("") === packed) {
      return groups.flatMap((group) =>
        /[BL]/.test(group) ? [group] : [...group.replace(/[CDHS]/, "")].map((rank) => rank + group.match(/[CDHS]/)),
      );
    }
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

export function moveOf(word, rules) {
  let name =
    findCard(word) ?? (typeof word === "string" || Number.isInteger(word) ? String(word).trim().toLowerCase() : "");
  if (name === "n" || (name === "0" && !rules.options.zero_bid)) name = "nil";
  else if (/^\d+$/.test(name)) name = `bid-${name}`;
  return rules.actions.includes(name) ? name : refuse(`${shown(word)} is not a card or a bid under these rules`);
}

// No limit is the furthest one that is allowed.
const NO_LIMIT = { target: 100000, floor: -100000 };
const isNone = (value) => value === null || (typeof value === "string" && /^\s*(none|null)\s*$/i.test(value));

// The exported rules that a request names.
export function rulesOf(written, { games, presets }) {
  if (written === undefined || written === null) return games[0];
  if (Array.isArray(written) || !["string", "object"].includes(typeof written))
    refuse(`rules must be a preset's name or a table of options`);
  const { preset = "standard", version = 1, ...changes } = typeof written === "string" ? { preset: written } : written;
  const name = String(preset).trim().toLowerCase();
  if (!Object.hasOwn(presets, name) || version !== 1)
    refuse(`unknown preset ${shown(preset)}, or version of the rules`);
  for (const key of Object.keys(changes))
    if (!Object.hasOwn(presets[name], key)) refuse(`unknown option ${shown(key)}`);
  const wanted = { ...presets[name], ...changes };
  for (const [key, limit] of Object.entries(NO_LIMIT)) if (isNone(wanted[key])) wanted[key] = limit;
  const comparable = (key, value) =>
    key === "removed"
      ? [...new Set(cardsOf(value))].sort().join()
      : key === "high_twos"
        ? cardsOf(value).join()
        : typeof value === "string"
          ? value.trim().toLowerCase()
          : value;
  const same = ({ options }) =>
    Object.keys(options).every((key) => comparable(key, options[key]) === comparable(key, wanted[key]));
  return games.find(same) ?? refuse(`the rules ${shown(written)} were not exported: add them with --rules`);
}
