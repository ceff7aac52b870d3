"""The rules of Spades, plainly and slowly. It shares no code with the engine, and takes its options as a dict."""

RANKS = "23456789TJQKA"


def score_team(rules, bids, tricks, bags):
    """(points, bags afterwards, made a double nil), from its members' bids and tricks."""
    is_nil = [bid.endswith("nil") for bid in bids]
    contract = sum(int(bid.split("-")[1]) for bid, nil in zip(bids, is_nil, strict=True) if not nil)
    nil_tricks = sum(taken for taken, nil in zip(tricks, is_nil, strict=True) if nil)
    counted = sum(tricks) if rules["nil_tricks_count"] else sum(tricks) - nil_tricks
    if counted >= contract:
        points = 10 * contract + (counted - contract)
        bags += counted - contract
    else:
        points = -10 * contract
    if not rules["nil_tricks_count"]:
        bags += nil_tricks
    double_nil = len(bids) > 1 and all(is_nil) and nil_tricks == 0
    for bid, taken in zip(bids, tricks, strict=True):
        bonus = {"nil": rules["nil_bonus"], "blind-nil": rules["blind_nil_bonus"]}.get(bid, 0)
        if double_nil and rules["double_nil"] != "separate":
            bonus *= 2
        points += bonus if taken == 0 else -bonus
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
    def __init__(self, rules, scores, bags):
        self.rules, self.players, self.teams = rules, rules["players"], rules["teams"]
        self.scores, self.bags = list(scores), list(bags)
        self.winner = self.dealer = None
        self.tiebreak = self.past_a_limit() and self.scores.count(max(self.scores)) > 1

    def past_a_limit(self):
        return max(self.scores) >= self.rules["target"] or min(self.scores) <= self.rules["floor"]

    def may_bid_blind(self, seat):
        rules, team = self.rules, seat % self.teams
        if rules["blind"] == "never" or not (rules["nil"] or rules["blind_numbers"]):
            return False
        best_other = max(score for other, score in enumerate(self.scores) if other != team)
        return rules["blind"] == "always" or best_other - self.scores[team] >= rules["blind_deficit"]

    def deal(self, hands, dealer):
        rules = self.rules
        deck = [rank + suit for suit in "CDHS" for rank in RANKS if rank + suit not in rules["removed"]]
        assert sorted(card for hand in hands for card in hand) == sorted(deck * rules["decks"])
        assert len({len(hand) for hand in hands}) == 1
        assert self.dealer is None or dealer == (self.dealer + 1) % self.players
        self.hands, self.dealer, self.size = [list(hand) for hand in hands], dealer, len(hands[0])
        self.leader = (dealer + (1 if rules["opener"] == "left" else -1)) % self.players
        order = [(self.leader + step) % self.players for step in range(self.players)]
        self.to_ask = [(seat, "blind") for seat in order if self.may_bid_blind(seat)] + [(s, "bid") for s in order]
        if rules["blind_timing"] == "turn":
            self.to_ask.sort(key=lambda ask: order.index(ask[0]))
        self.bids, self.tricks = [None] * self.players, [0] * self.players
        self.trick, self.broken = [], False

    @property
    def turn(self):
        if self.to_ask:
            return self.to_ask[0][0]
        return (self.leader + len(self.trick)) % self.players if any(self.hands) else None

    def bid_numbers(self):
        if not self.rules["cap_contract"]:
            return range(1, self.size + 1)
        partners = [s for s in range(self.players) if s % self.teams == self.turn % self.teams and s != self.turn]
        room = self.size
        for partner in partners:
            bid = self.bids[partner] or ("nil" if self.rules["nil"] else "bid-1")
            room -= 0 if bid.endswith("nil") else int(bid.split("-")[1])
        return range(1, room + 1)

    def legal(self):
        rules = self.rules
        if self.to_ask and self.to_ask[0][1] == "bid":
            return {f"bid-{n}" for n in self.bid_numbers()} | ({"nil"} if rules["nil"] else set())
        if self.to_ask:
            numbers = {f"blind-{n}" for n in self.bid_numbers() if rules["blind_numbers"]}
            return {"look"} | numbers | ({"blind-nil"} if rules["nil"] else set())
        hand = set(self.hands[self.turn])
        if self.trick:
            return {card for card in hand if card[1] == self.trick[0][1]} or hand
        if rules["break_spades"] and not self.broken:
            return {card for card in hand if card[1] != "S"} or hand
        return hand

    def play(self, move):
        seat = self.turn
        if self.to_ask:
            self.to_ask.pop(0)
            if move != "look":
                self.bids[seat] = move
                self.to_ask = [ask for ask in self.to_ask if ask[0] != seat]
            return
        self.hands[seat].remove(move)
        self.trick.append(move)
        self.broken = self.broken or move[1] == "S"
        if len(self.trick) == self.players:
            self.leader = (self.leader + max(range(self.players), key=self.power)) % self.players
            self.tricks[self.leader] += 1
            self.trick = []
            if not any(self.hands):
                self.score()

    def power(self, place):
        rank, suit = self.trick[place]
        return (
            suit == "S",
            suit == self.trick[0][1],
            RANKS.index(rank),
            place * (1 if self.rules["twin_winner"] == "last" else -1),
        )

    def score(self):
        double_nils = []
        for team in range(self.teams):
            members = slice(team, None, self.teams)
            points, self.bags[team], doubled = score_team(
                self.rules, self.bids[members], self.tricks[members], self.bags[team]
            )
            self.scores[team] += points
            double_nils += [team] * doubled
        if self.rules["double_nil"] == "wins" and len(double_nils) == 1:
            self.winner = double_nils[0]
        elif self.tiebreak or self.past_a_limit():
            self.tiebreak = self.scores.count(max(self.scores)) > 1
            self.winner = None if self.tiebreak else self.scores.index(max(self.scores))
