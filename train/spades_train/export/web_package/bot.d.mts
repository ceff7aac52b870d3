/** Cards as a list of names such as "QS", or as one string: "QS 9S AH", "Q9.AT54.75.Q9873" or "S Q9 H AT54". */
export type Cards = string | string[];

export interface Request {
  /** A preset's name, or the options that differ from the standard rules. */
  rules?: string | Record<string, unknown> | null;
  /** Seats run clockwise from 0, and seat s is in team s % teams. */
  seat: number;
  dealer: number;
  /** One for each team, as the hand was dealt. */
  scores: number[];
  bags: number[];
  /** The cards held now. It is empty while they are face down, before a blind bid. */
  hand: Cards;
  /** One for each seat: "bid-4", 4, "nil" or "blind-nil", and null until it is made. */
  bids: (string | number | null)[];
  /** [seat, card] for the whole hand so far. */
  plays: [number, string][];
  /** The cards that this seat and its partner have passed. */
  gave?: Cards | null;
  received?: Cards | null;
  /** Under a hand_limit, this one included. */
  hands_left?: number | null;
  tiebreak?: boolean | null;
  /** These follow from the rest, and are checked if they are given. */
  phase?: "blind" | "bid" | "pass" | "play" | null;
  passes?: number[] | null;
  tricks?: number[] | null;
  legal?: string[] | null;
}

export interface Bot {
  /** The name of its move, such as "4D", "bid-3", "nil" or "look". `skill` replaces the bot's own for this move. */
  move(request: Request, options?: { skill?: number }): Promise<string>;
  legal(request: Request): string[];
  /** The raw observation and mask that the model reads. */
  encode(request: Request): { observation: Float32Array; mask: Int8Array };
}

export interface Options {
  /** From 0 to 1, the default. */
  skill?: number;
  /** Numbers from 0 to 1, for the weak moves below a skill of 1. */
  random?: () => number;
  /** The onnxruntime-web module, if you load it yourself. */
  ort?: unknown;
  /** Where this folder's files are. */
  base?: string | URL;
}

export function loadBot(options?: Options): Promise<Bot>;
