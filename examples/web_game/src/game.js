// The game's own engine, for four seats in two teams. It keeps the state, and writes a request for each decision.
// It scores only the options that the settings page offers, and it leaves the legal moves to the bot.

const SEATS = [0, 1, 2, 3];
const TEAMS = [0, 1];

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const nextSeat = (seat) => (seat + 1) % SEATS.length;
const suitOf = (card) => (card === "BJ" || card === "LJ" ? "S" : card[1]);
const tricksBid = (bid) => (bid.startsWith("bid-") ? Number(bid.slice("bid-".length)) : 0);

function shuffled(cards) {
  const left = [...cards];
  return cards.map(() => left.splice(Math.floor(Math.random() * left.length), 1)[0]);
}

export class Game {
  scores = [0, 0];
  bags = [0, 0];
  dealer = 3;
  winner = null;
  lastTrick = []; // A new deal keeps it, so that a hand's last trick is on show during the next bidding.

  // `rules` is what each request is to carry, and the second argument is what `bot.rules` made of them.
  constructor(rules, { options, deck }) {
    this.rules = rules;
    this.options = options;
    this.deck = deck;
    this.tiebreak = false;
    this.#deal();
  }

  // What the seat to act knows.
  request() {
    const { rules, dealer, scores, bags, bids, plays, tiebreak } = this;
    return { rules, seat: this.turn, dealer, scores, bags, hand: this.cardsSeenBy(this.turn), bids, plays, tiebreak };
  }

  cardsSeenBy(seat) {
    return this.hasLooked[seat] ? this.hands[seat] : [];
  }

  // Makes a move for the seat to act, by its name.
  make(move) {
    if (move === "look") this.hasLooked[this.turn] = true;
    else if (this.bids[this.turn] === null) this.#bid(move);
    else this.#play(move);
  }

  #deal() {
    const cards = shuffled(this.deck);
    this.hands = SEATS.map((seat) => this.deck.filter((card) => cards.indexOf(card) % SEATS.length === seat));
    this.hasLooked = SEATS.map(() => this.options.blind === "never");
    this.bids = SEATS.map(() => null);
    this.tricks = SEATS.map(() => 0);
    this.plays = [];
    this.trick = [];
    this.turn = nextSeat(this.dealer);
  }

  #bid(bid) {
    this.bids[this.turn] = bid;
    this.hasLooked[this.turn] = true;
    this.turn = nextSeat(this.turn);
  }

  #play(card) {
    const seat = this.turn;
    this.hands[seat] = this.hands[seat].filter((held) => held !== card);
    this.plays.push([seat, card]);
    this.trick.push([seat, card]);
    this.turn = nextSeat(seat);
    if (this.trick.length === SEATS.length) this.#endTrick();
    if (this.plays.length === this.deck.length) this.#endHand();
  }

  // A card's place in the deck is its strength, since each suit runs from its weakest card and the spades come last.
  #endTrick() {
    const [[, lead]] = this.trick;
    const strength = ([, card]) => ([suitOf(lead), "S"].includes(suitOf(card)) ? this.deck.indexOf(card) : -1);
    const [winner] = this.trick.reduce((best, play) => (strength(play) > strength(best) ? play : best));
    this.tricks[winner] += 1;
    this.lastTrick = this.trick;
    this.trick = [];
    this.turn = winner;
  }

  #nilPoints(seat) {
    const stakes = { nil: this.options.nil_bonus, "blind-nil": this.options.blind_nil_bonus };
    const stake = stakes[this.bids[seat]] ?? 0;
    return this.tricks[seat] === 0 ? stake : -stake;
  }

  #score(team) {
    const { bag_limit, bag_penalty } = this.options;
    const seats = SEATS.filter((seat) => seat % TEAMS.length === team);
    const contract = sum(seats.map((seat) => tricksBid(this.bids[seat])));
    const overtricks = sum(seats.map((seat) => this.tricks[seat])) - contract;
    const forContract = overtricks >= 0 ? 10 * contract + overtricks : -10 * contract;
    const forNils = sum(seats.map((seat) => this.#nilPoints(seat)));
    const bags = this.bags[team] + Math.max(overtricks, 0);
    this.scores[team] += forContract + forNils - Math.floor(bags / bag_limit) * bag_penalty;
    this.bags[team] = bags % bag_limit;
  }

  #endHand() {
    for (const team of TEAMS) this.#score(team);
    const { target, floor } = this.options;
    const [ours, theirs] = this.scores;
    const atALimit = this.tiebreak || this.scores.some((score) => score >= target || score <= floor);
    if (atALimit && ours !== theirs) {
      this.winner = ours > theirs ? 0 : 1;
      return;
    }
    this.tiebreak = atALimit;
    this.dealer = nextSeat(this.dealer);
    this.#deal();
  }
}
