"""The rules of Spades, plainly and slowly. It shares no code with the engine, and takes its options as a dict."""

import math
from fractions import Fraction

RANKS = "23456789TJQKA"


def cost_of_failing(rules, bid):
    """What the bid loses if its bidder takes a trick."""
    penalty = rules["nil_bonus"] if rules.get("nil_penalty") is None else rules["nil_penalty"]
    if bid != "blind-nil":
        return penalty if bid == "nil" else 0
    if rules["nil_bonus"] == 0:
        return max(penalty, rules["blind_nil_bonus"])
    return math.floor(penalty * Fraction(rules["blind_nil_bonus"], rules["nil_bonus"]))


def score_team(rules, bids, tricks, bags, size):
    """(points, bags afterwards, made a double nil), from its members' bids and tricks."""
    is_nil = [bid.endswith("nil") for bid in bids]
    contract = sum(int(bid.split("-")[1]) for bid, nil in zip(bids, is_nil, strict=True) if not nil)
    nil_tricks = sum(taken for taken, nil in zip(tricks, is_nil, strict=True) if nil)
    counted = sum(tricks) if rules["nil_tricks_count"] else sum(tricks) - nil_tricks
    wheels = rules["ten_for_200"] and contract >= 10
    if counted >= contract:
        points = 10 * contract + (counted - contract) * rules["overtrick_points"]
        if wheels:
            points += 100
        bags += counted - contract
    else:
        points = rules["set_points"] * contract
        if wheels and rules["set_points"] != 0:
            points -= 100
    if sum(tricks) == size:
        points += rules["boston_bonus"]
    if not rules["nil_tricks_count"]:
        bags += nil_tricks
        points += nil_tricks * rules["nil_trick_points"]
    double_nil = len(bids) > 1 and all(is_nil) and nil_tricks == 0
    for bid, taken in zip(bids, tricks, strict=True):
        bonus = {"nil": rules["nil_bonus"], "blind-nil": rules["blind_nil_bonus"]}.get(bid, 0)
        if double_nil and rules["double_nil"] != "separate":
            bonus *= 2
        points += bonus if taken == 0 else -cost_of_failing(rules, bid)
    if any(bid.startswith("blind") and bid != "blind-nil" for bid in bids):
        if counted == contract:
            points += rules["blind_bonus"]
        elif counted < contract:
            points -= rules["blind_bonus"]
    while bags >= rules["bag_limit"]:
        bags -= rules["bag_limit"]
        points -= rules["bag_penalty"]
    return points, bags, double_nil


class Reference:
    """One game. Moves go by name, and `to_ask` queues the (seat, "blind" or "bid" or "pass") before the first card."""

    def __init__(self, rules, scores, bags):
        self.rules = rules
        self.players = rules["players"]
        self.teams = rules["teams"]
        self.scores = list(scores)
        self.bags = list(bags)
        self.winner = self.dealer = None
        self.hands_played = 0
        self.over_the_ace = (["BJ", "LJ"] if rules["jokers"] else []) + rules["high_twos"]
        self.tiebreak = self.past_a_limit() and self.scores.count(max(self.scores)) > 1

    def suit(self, card):
        return "S" if card in self.over_the_ace else card[1]

    def past_a_limit(self):
        if 0 < self.rules["hand_limit"] <= self.hands_played:
            return True
        return max(self.scores) >= self.rules["target"] or min(self.scores) <= self.rules["floor"]

    def may_bid_blind(self, seat):
        rules, team = self.rules, seat % self.teams
        if rules["blind"] == "never" or not (rules["nil"] or rules["blind_numbers"]):
            return False
        best_other = max(score for other, score in enumerate(self.scores) if other != team)
        return rules["blind"] == "always" or best_other - self.scores[team] >= rules["blind_deficit"]

    def deal(self, hands, dealer):
        rules = self.rules
        deck = [rank + suit for suit in "CDHS" for rank in RANKS] + (["BJ", "LJ"] if rules["jokers"] else [])
        deck = [card for card in deck if card not in rules["removed"]]
        assert sorted(card for hand in hands for card in hand) == sorted(deck * rules["decks"])
        assert len({len(hand) for hand in hands}) == 1
        assert self.dealer is None or dealer == (self.dealer + 1) % self.players
        self.hands = [list(hand) for hand in hands]
        self.dealer = dealer
        self.size = len(hands[0])
        self.leader = (dealer + (1 if rules["opener"] == "left" else -1)) % self.players
        self.order = [(self.leader + step) % self.players for step in range(self.players)]
        self.to_ask = [(seat, "blind") for seat in self.order if self.may_bid_blind(seat)]
        self.to_ask += [(seat, "bid") for seat in self.order]
        if rules["blind_timing"] == "turn":
            self.to_ask.sort(key=lambda ask: self.order.index(ask[0]))
        self.bids = [None] * self.players
        self.tricks = [0] * self.players
        self.trick = []
        self.broken = False

    @property
    def turn(self):
        if self.to_ask:
            return self.to_ask[0][0]
        return (self.leader + len(self.trick)) % self.players if any(self.hands) else None

    def open_bids(self):
        """Numbers, with 0 for the zero bid, and "nil"."""
        rules, seat = self.rules, self.turn
        others = [self.bids[s] for s in range(seat % self.teams, self.players, self.teams) if s != seat]
        spades = sum(self.suit(card) == "S" for card in self.hands[seat])
        if rules["bidding"] == "whiz":
            return {spades, "nil"} - {0}
        if rules["bidding"] == "mirror":
            return {spades or "nil"}
        if rules["bidding"] == "suicide":
            big = set(range(4, self.size + 1))
            if others == [None]:
                return big | {"nil"}
            return big if others == ["nil"] else {"nil"}
        promised = sum(int(bid.split("-")[1]) for bid in others if bid and not bid.endswith("nil"))
        bids = set(range(0 if rules["zero_bid"] else 1, self.size + 1))
        if rules["nil"]:
            bids.add("nil")
        worth = {bid: 0 if bid == "nil" else bid for bid in bids}
        if rules["cap_contract"]:
            smallest = min(worth.values())
            bids = {bid for bid in bids if promised + worth[bid] + smallest * others.count(None) <= self.size}
        if None not in others:
            bids = {bid for bid in bids if promised + worth[bid] >= rules["minimum_contract"]}
        return bids

    def exchanges(self):
        """Who passes, card by card, once all have bid."""
        turns = []
        for seat in self.order:
            partner = (seat + self.teams) % self.players
            if self.bids[seat].endswith("nil") and not self.bids[partner].endswith("nil"):
                cards = self.rules["nil_pass" if self.bids[seat] == "nil" else "blind_nil_pass"]
                turns += [(seat, "pass")] * cards + [(partner, "pass")] * cards
        return turns

    def legal(self):
        rules = self.rules
        asked = self.to_ask[0][1] if self.to_ask else "play"
        if asked == "bid":
            return {"nil" if bid == "nil" else f"bid-{bid}" for bid in self.open_bids()}
        if asked == "blind":
            return {"look"} | {
                f"blind-{bid}" for bid in self.open_bids() if bid == "nil" or (bid and rules["blind_numbers"])
            }
        if asked == "pass":
            return set(self.hands[self.turn])
        hand = set(self.hands[self.turn])
        if self.trick:
            return {card for card in hand if self.suit(card) == self.suit(self.trick[0])} or hand
        if rules["break_spades"] and not self.broken:
            return {card for card in hand if self.suit(card) != "S"} or hand
        return hand

    def play(self, move):
        seat = self.turn
        if self.to_ask:
            if self.to_ask.pop(0)[1] == "pass":
                self.hands[seat].remove(move)
                self.hands[(seat + self.teams) % self.players].append(move)
            elif move != "look":
                self.bids[seat] = move
                self.to_ask = [ask for ask in self.to_ask if ask[0] != seat] or self.exchanges()
            return
        self.hands[seat].remove(move)
        self.trick.append(move)
        self.broken = self.broken or self.suit(move) == "S"
        if len(self.trick) == self.players:
            self.leader = (self.leader + max(range(self.players), key=self.power)) % self.players
            self.tricks[self.leader] += 1
            self.trick = []
            if not any(self.hands):
                self.score()

    def power(self, place):
        """A key by which the card at this place in the trick sorts highest if it wins."""
        card = self.trick[place]
        return (
            self.suit(card) == "S",
            self.suit(card) == self.suit(self.trick[0]),
            100 - self.over_the_ace.index(card) if card in self.over_the_ace else RANKS.index(card[0]),
            place * (1 if self.rules["twin_winner"] == "last" else -1),
        )

    def score(self):
        double_nils = []
        self.hands_played += 1
        for team in range(self.teams):
            members = slice(team, None, self.teams)
            points, self.bags[team], doubled = score_team(
                self.rules, self.bids[members], self.tricks[members], self.bags[team], sum(self.tricks)
            )
            self.scores[team] += points
            if doubled:
                double_nils.append(team)
        if self.rules["double_nil"] == "wins" and len(double_nils) == 1:
            self.winner = double_nils[0]
        elif self.tiebreak or self.past_a_limit():
            self.tiebreak = self.scores.count(max(self.scores)) > 1
            self.winner = None if self.tiebreak else self.scores.index(max(self.scores))
