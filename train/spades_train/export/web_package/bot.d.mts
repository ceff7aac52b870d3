/** Cards as a list of names such as "QS", or as one string: "QS 9S AH", "Q9.AT54.75.Q9873" or "S Q9 H AT54". */
export type Cards = string | readonly string[];

/** A preset's name, or the options that differ from the standard rules. With a `preset` key, they differ from that. */
export type Rules = string | Readonly<Record<string, unknown>>;

export interface Request {
  /** Any rules that the policy supports. By default they are the first that the export named. */
  rules?: Rules | null;
  /** Seats run clockwise from 0, and seat s is in team s % teams. */
  seat: number;
  dealer: number;
  /** One for each team, as the hand was dealt. */
  scores: readonly number[];
  bags: readonly number[];
  /** The cards held now. It is empty while they are face down, before a blind bid. */
  hand: Cards;
  /** One for each seat: "bid-4", 4, "nil" or "blind-nil", and null until it is made. */
  bids: readonly (string | number | null)[];
  /** [seat, card] for the whole hand so far. */
  plays: readonly (readonly [number, string])[];
  /** The cards that this seat and its partner have passed. */
  gave?: Cards | null;
  received?: Cards | null;
  /** The hands that remain under a hand_limit, this one included. */
  hands_left?: number | null;
  /** Whether the game has gone on from a tie at a limit. By default it is worked out from the scores. */
  tiebreak?: boolean | null;
  /** Moves that are not to be answered, such as "nil". They need not be legal now, but must leave a move that is. */
  exclude?: readonly (string | number)[] | null;
  /** These two change nothing here. They are accepted so that a request for `spades bot` serves as it is. */
  game?: unknown;
  advise?: boolean | null;
  /** These follow from the rest, and are checked if they are given. */
  phase?: "blind" | "bid" | "pass" | "play" | null;
  passes?: readonly number[] | null;
  tricks?: readonly number[] | null;
  legal?: readonly string[] | null;
}

export interface Advice {
  /** What the bot plays at full skill and a temperature of 0. */
  move: string;
  /**
   * Every legal move that is not excluded, best first. `preference` is the policy's probability for it, and they add
   * up to 1. Of touching cards, which win and lose the same tricks, one stands for them all, with the best of their
   * scores, and the others have 0.
   */
  moves: { name: string; preference: number }[];
  /** The chance that the seat's team wins the game, from the scores and bags as the hand was dealt, and no cards. */
  winChance: number;
}

export interface RulesInPlay {
  /** The value of every option. `nil_penalty` is null while it equals `nil_bonus`, which it then follows. */
  options: Record<string, number | boolean | string | string[] | null>;
  /** The cards of one deck, suit by suit and weakest first. The spades end with any high twos and jokers. */
  deck: string[];
  /** The number of tricks in a hand. */
  tricks: number;
}

/** What is thrown for a bad request or option. One that a single option of the rules causes has these fields. */
export interface Refusal extends Error {
  option?: string;
  wanted?: unknown;
  /** The values that the policy supports, in words, such as "from 0 to 300". */
  allowed?: string;
}

export interface Style {
  /** From 0, a weak player, to 1, the default. */
  skill?: number;
  /** At 0, the default, it plays its favourite move. Above 0 it draws one, and at 1 it does so by its preferences. */
  temperature?: number;
}

export interface Bot {
  /** The name of its move, such as "4D", "bid-3", "nil" or "look". `style` replaces the bot's own for this move. */
  move(request: Request, style?: Style): Promise<string>;
  /** A hint for the seat to act. It is the same whatever the bot's skill and temperature. */
  advise(request: Request): Promise<Advice>;
  /** The options, deck and tricks of some rules. It throws a `Refusal` if they clash, or are not supported. */
  rules(rules?: Rules | null): RulesInPlay;
  /** The moves that the rules allow, whether or not the request excludes them. */
  legal(request: Request): string[];
  /** The raw observation and mask under the request's rules. */
  encode(request: Request): { observation: Float32Array; mask: Int8Array };
  /** Frees the models, once the calls before it are answered. After it, `move` and `advise` reject. */
  dispose(): Promise<void>;
}

export interface Options extends Style {
  /** A whole number from 0. With it, the same calls in the same order get the same moves. */
  seed?: number;
  /** In place of a seed, your own numbers from 0 to 1. */
  random?: () => number;
  /** The onnxruntime-web module, if you load it yourself. */
  ort?: unknown;
  /**
   * The folder of bot.json and models.bin, if you have moved them. A relative one counts from the page, from a
   * worker's script, or in Node from the working folder.
   */
  base?: string | URL;
}

/** Resolves when everything has been downloaded and run once, so that the first move is quick. */
export function loadBot(options?: Options): Promise<Bot>;
