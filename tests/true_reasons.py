"""A plain check of every sentence that advice can give as a reason. It shares no code with the advice.

A sentence must be true of the real deal, and the seat must have the aim that it speaks of. One that is not listed here
fails. For a larger sweep than the tests make, run `python tests/true_reasons.py [HANDS]`.
"""

import random
import re
import sys
from collections import Counter

from helpers import EVERY_KIND
from reference import RANKS, cost_of_failing, score_team
from spades_agents import load
from spades_agents.advice.reasons import reason_for
from spades_env import Game, Rules
from spades_env.seat import seat_json

HOUSE_RULES = {
    "no-bag-penalty": Rules(bag_penalty=0),
    "bags-are-nothing": Rules(bag_penalty=0, overtrick_points=0),
    "minus-one": Rules(bag_penalty=0, overtrick_points=-1),
    "uncounted-and-paid": Rules(nil_tricks_count=False, nil_trick_points=10, bag_penalty=50),
    "worthless-nil": Rules(nil_bonus=0, blind_nil_bonus=0, blind="always"),
    "capped": Rules(cap_contract=True, ten_for_200=True, target=250),
    "first-twin": Rules.preset("six-trios", nil=True, twin_winner="first"),
}
ALL_RULES = EVERY_KIND | HOUSE_RULES
SUITS = {"clubs": "C", "diamonds": "D", "hearts": "H", "spades": "S"}


class Position:
    """A decision with every hand face up, and the move that is explained."""

    def __init__(self, game, move):
        known = seat_json(game, game.turn)
        self.move = move
        self.rules = rules = known["rules"]
        self.size = game.rules.tricks
        self.me = known["seat"]
        self.phase, self.legal, self.bids, self.tricks = (known[key] for key in ("phase", "legal", "bids", "tricks"))
        self.scores, self.bags = known["scores"], known["bags"]
        self.is_last_hand = known["hands_left"] in (0, 1) or known["tiebreak"]
        self.seats = range(rules["players"])
        self.hands = [[game.rules.action_names[card] for card in game.hand(seat)] for seat in self.seats]
        self.hand = self.hands[self.me]
        self.out = [card for seat in self.seats if seat != self.me for card in self.hands[seat]]
        self.side = self.team(self.me)
        self.partners = [seat for seat in self.side if seat != self.me]
        self.opponents = [seat for seat in self.seats if seat not in self.side]
        self.top_trumps = (["BJ", "LJ"] if rules["jokers"] else []) + rules["high_twos"]

        tricks_played, cards_down = divmod(len(known["plays"]), len(self.seats))
        self.left = self.size - tricks_played
        self.trick = [tuple(play) for play in known["plays"][len(known["plays"]) - cards_down :]]
        self.later = [(self.me + step) % len(self.seats) for step in range(1, len(self.seats) - cards_down)]
        self.leading_seat = self.winner(self.trick) if self.trick else None

    def team(self, seat):
        return [other for other in self.seats if (other - seat) % self.rules["teams"] == 0]

    def suit(self, card):
        return "S" if card in self.top_trumps else card[1]

    def rank(self, card):
        return 100 - self.top_trumps.index(card) if card in self.top_trumps else RANKS.index(card[0])

    def of_suit(self, cards, suit):
        return [card for card in cards if self.suit(card) == suit]

    def winner(self, trick):
        suits = [self.suit(card) for _, card in trick]
        best_suit = "S" if "S" in suits else suits[0]
        contenders = [(seat, card) for seat, card in trick if self.suit(card) == best_suit]
        if self.rules["twin_winner"] == "last":
            contenders.reverse()
        return max(contenders, key=lambda play: self.rank(play[1]))[0]

    def after(self, card=None):
        return [*self.trick, (self.me, card or self.move)]

    def ahead(self, card=None):
        """Whether the card is the best so far."""
        return self.winner(self.after(card)) == self.me

    def may_beat(self, seat, trick):
        """Whether the seat really holds a card that it could play to take this trick."""
        playable = self.of_suit(self.hands[seat], self.suit(trick[0][1])) or self.hands[seat]
        return any(self.winner([*trick, (seat, card)]) == seat for card in playable)

    def is_settled(self, card=None):
        return not any(self.may_beat(seat, self.after(card)) for seat in self.later)

    def wins(self, card=None):
        return self.ahead(card) and self.is_settled(card)

    def beaten_by(self, suit):
        """The cards of a suit in other hands that would beat the move, were it led."""
        return [card for card in self.of_suit(self.out, suit) if self.winner([(0, self.move), (1, card)]) == 1]

    def split(self, cards):
        """How many of these cards of the move's suit are lower, how many higher, and how many there are."""
        card = self.move
        ranks = [self.rank(other) for other in self.of_suit(cards, self.suit(card))]
        return sum(rank < self.rank(card) for rank in ranks), sum(rank > self.rank(card) for rank in ranks), len(ranks)

    def is_low(self):
        _, higher, total = self.split(self.out)
        return higher > total / 2

    def is_high(self):
        lower, _, total = self.split(self.out)
        return lower > total / 2

    def holds_lower(self):
        return self.split(self.hand)[0] > 0

    def holds_higher(self):
        return self.split(self.hand)[1] > 0

    def is_in(self, suit_name):
        return self.suit(self.move) == SUITS[suit_name]

    def is_last_of(self, suit_name):
        return suit_name != "spades" and self.of_suit(self.hand, SUITS[suit_name]) == [self.move]

    def follows(self):
        return self.suit(self.move) == self.suit(self.after()[0][1])

    def is_nil(self, seat):
        return self.bids[seat] in ("nil", "blind-nil")

    def on_nil(self, seat):
        """Whether the seat has a nil that stands, and that is worth keeping."""
        if seat is None or not self.is_nil(seat) or self.tricks[seat]:
            return False
        bonus = self.rules["nil_bonus" if self.bids[seat] == "nil" else "blind_nil_bonus"]
        return bonus + cost_of_failing(self.rules, self.bids[seat]) > 0

    def counts(self, seat):
        return self.rules["nil_tricks_count"] or not self.is_nil(seat)

    def bid_of(self, seat):
        return 0 if self.bids[seat] is None or self.is_nil(seat) else int(self.bids[seat].split("-")[1])

    def contract(self, seat):
        return sum(map(self.bid_of, self.team(seat)))

    def needs(self, seat):
        return self.contract(seat) - sum(self.tricks[member] for member in self.team(seat) if self.counts(member))

    def worth_of_a_bag(self, with_penalty):
        points = self.rules["overtrick_points" if self.counts(self.me) else "nil_trick_points"]
        return points - with_penalty * self.rules["bag_penalty"] / self.rules["bag_limit"]

    def number(self, bid=None):
        return int((bid or self.move).removeprefix("bid-"))

    def numbers(self):
        return [self.number(bid) for bid in self.legal if bid != "nil"]

    def score_if_exact(self, seat, my_bid):
        """The score of the seat's team if each member takes just its bid. None may have bid nil or blind."""
        numbers = [my_bid if member == self.me else self.bid_of(member) for member in self.team(seat)]
        assert all(self.bids[member].startswith("bid-") for member in self.team(seat) if member != self.me)
        points, _, _ = score_team(self.rules, [f"bid-{number}" for number in numbers], numbers, 0, None)
        return self.scores[seat % self.rules["teams"]] + points


CHECKS = {}
_WORDS = {"SUIT": "(clubs|diamonds|hearts|spades)", "NUM": r"(-?\d+)", "WORTH": r"(\d+\.\d)"}


def says(phase, *sentences):
    """Lists sentences with their check. SUIT, NUM and WORTH stand for words, which are passed to it."""

    def register(check):
        for sentence in sentences:
            pattern = re.escape(sentence).replace(r"\(s\)", "s?")
            for word, group in _WORDS.items():
                pattern = pattern.replace(word, group)
            CHECKS[sentence] = phase, re.compile(pattern), check
        return check

    return register


def known_sentence(game, move, reason):
    """Asserts that the reason is a listed sentence and passes its check. Returns it as it is listed."""
    for sentence, (phase, pattern, check) in CHECKS.items():
        if match := pattern.fullmatch(reason):
            words = [word if word in SUITS else float(word) for word in match.groups()]
            is_true = phase in (None, game.phase) and check(Position(game, move), *words)
            is_grammatical = not re.search(r"(?<![\d.])1 (extra )?(trick|card|point)s", reason)
            assert is_true and is_grammatical, f"{move}: {reason}\n{game.describe(game.turn)}"
            return sentence
    raise AssertionError(f"no check knows the sentence: {reason}")


# Sentences that claim little.

says(None, "It is your only legal move.")(lambda p: p.legal == [p.move])
says(None, "This is a matter of judgement, with no one simple reason.")(lambda p: len(p.legal) > 1)
says("play", "None of your cards can win this trick.")(lambda p: not any(map(p.ahead, p.legal)))


@says("play", "The cards that you can play are all of equal strength now, so any of them will do.")
def all_alike(p):
    ranks = list(map(p.rank, p.legal))
    rivals = p.of_suit(p.out, p.suit(p.move))
    none_between = not any(min(ranks) <= p.rank(card) <= max(ranks) for card in rivals)
    return p.of_suit(p.legal, p.suit(p.move)) == p.legal and none_between and len(set(map(p.ahead, p.legal))) == 1


# The seat's own nil.


@says("play", "All the SUIT still out are higher, so your nil is safe if anyone follows suit.")
def sure_loser(p, suit):
    _, higher, total = p.split(p.out)
    return p.on_nil(p.me) and not p.trick and p.is_in(suit) and higher == total > 0


@says("play", "Most of the SUIT still out are higher, and your nil needs someone to play one.")
def likely_loser(p, suit):
    return p.on_nil(p.me) and not p.trick and p.is_in(suit) and p.is_low()


@says("play", "It cannot win this trick, so you get rid of it at no risk to your nil.")
@says("play", "It loses this trick, which keeps your nil alive.")
def ducks(p):
    return p.on_nil(p.me) and not p.ahead()


@says("play", "It loses this trick, which keeps your nil alive, and you still have lower SUIT for later.")
def ducks_high(p, suit):
    return ducks(p) and p.is_in(suit) and p.holds_lower()


@says("play", "Every card that you can play wins this trick, so your nil cannot be saved.")
def doomed(p):
    return p.on_nil(p.me) and all(map(p.wins, p.legal))


@says("play", "It counts on a later player to beat it, and keeps your lower SUIT to protect your nil.")
def takes_a_chance(p, suit):
    return p.on_nil(p.me) and p.ahead() and p.later and p.is_low() and p.is_in(suit) and p.holds_lower()


@says("play", "You cannot play under the best card, so stay low and hope that a later player beats you.")
def cannot_duck(p):
    return p.on_nil(p.me) and all(map(p.ahead, p.legal)) and p.later and is_as_low_as_any(p)


def is_as_low_as_any(p):
    """Whether no card that is out or winning lies between the move and the seat's lowest of that suit."""
    lowest = min(map(p.rank, p.of_suit(p.hand, p.suit(p.move))))
    rivals = p.of_suit(p.out, p.suit(p.move))
    return lowest == p.rank(p.move) or not any(lowest <= p.rank(card) <= p.rank(p.move) for card in rivals)


# A partner's nil.


def covers(p, seats):
    """The partners among these seats whose nil the seat is free to protect."""
    return [seat for seat in seats if seat in p.partners and p.on_nil(seat) and not p.on_nil(p.me)]


@says("play", "Your partner has no SUIT, so this lead gives their nil a chance to throw away a risky card.")
def leads_a_void(p, suit):
    lacks_it = any(not p.of_suit(p.hands[seat], SUITS[suit]) for seat in covers(p, p.later))
    return not p.trick and p.is_in(suit) and lacks_it


@says("play", "Once you trump, your partner can follow suit at no risk to their nil.")
def trumps_for_partner(p):
    return covers(p, p.later) and p.ahead() and not p.follows()


@says("play", "A high card gives your partner room to play under it, which protects their nil.")
def goes_high_for_partner(p):
    return covers(p, p.later) and p.ahead() and p.is_high()


@says("play", "It overtakes your partner, whose nil would fail if they won this trick.")
def overtakes_partner(p):
    return covers(p, [p.leading_seat]) and p.ahead()


@says("play", "Your partner's nil is in danger, but none of your cards can overtake them.")
def cannot_cover(p):
    return covers(p, [p.leading_seat]) and not any(map(p.ahead, p.legal))


@says("play", "Your partner's nil is safe on this trick, so keep your higher SUIT to cover it later.")
def saves_cover(p, suit):
    is_safe = covers(p, p.partners) and not covers(p, [p.leading_seat, *p.later])
    return is_safe and p.is_in(suit) and p.holds_higher() and is_as_low_as_any(p)


# An opposing nil.


def attacks(p, seats):
    return [seat for seat in seats if seat in p.opponents and p.on_nil(seat) and not p.on_nil(p.me)]


@says("play", "It leaves an opponent's nil winning the trick, so that nil fails unless a later player steps in.")
def leaves_a_nil_ahead(p):
    return attacks(p, [p.winner(p.after())]) and p.later


@says("play", "It leaves the trick to an opponent who bid nil, which breaks that nil.")
def breaks_a_nil(p):
    return attacks(p, [p.winner(p.after())]) and p.is_settled()


@says("play", "A low lead is hard to play under, which puts pressure on an opponent's nil.")
def leads_low_at_a_nil(p):
    return attacks(p, p.later) and not p.trick and p.is_low() and is_as_low_as_any(p)


@says("play", "Going higher would give an opponent's nil more room to play under you.")
def stays_low_at_a_nil(p):
    def safe_cards(card):
        followers = p.of_suit(p.out, p.suit(p.trick[0][1]))
        return sum(p.winner([*p.after(card), (None, other)]) is not None for other in followers)

    return attacks(p, p.later) and safe_cards(p.move) < max(map(safe_cards, p.legal))


# Trying for a trick: each way of trying, with each thing that it is for.

ATTEMPTS = {
    "It wins the trick": lambda p: p.wins(),
    "It trumps the trick": lambda p: p.ahead() and not p.follows(),
    "None of the SUIT still out can beat it": lambda p, suit: p.is_in(suit) and not p.beaten_by(SUITS[suit]),
    "It beats the cards so far": lambda p: p.trick and p.is_high() and p.holds_lower(),
}


def for_the_contract(p, needed):
    return p.counts(p.me) and 0 < p.needs(p.me) == needed <= p.left


def could_take_it(p, needed):
    """Whether an opposing team that needs this many tricks could still have had this one."""
    contenders = [seat for seat in p.opponents if seat in (p.leading_seat, *p.later) and p.counts(seat)]
    return any(p.needs(seat) == needed for seat in contenders)


def for_a_set(p, needed, left):
    return left == p.left and 0 < needed <= left and could_take_it(p, needed) and not rescues_a_nil(p)


def rescues_a_nil(p):
    return attacks(p, [p.leading_seat]) and not all(map(p.ahead, p.legal))


def trick_is_a_bag(p):
    return p.needs(p.me) <= 0 or not p.counts(p.me)


def penalty_is_out_of_reach(p):
    """Whether the game ends with this hand if the contract is made, and the side cannot reach the limit in it."""
    team = p.me % p.rules["teams"]
    most_bags = p.bags[team] + sum(p.tricks[seat] for seat in p.side) + p.left - p.contract(p.me)
    bonus = 100 if p.rules["ten_for_200"] and p.contract(p.me) >= 10 else 0
    ends = p.is_last_hand or p.scores[team] + 10 * p.contract(p.me) + bonus >= p.rules["target"]
    return ends and most_bags < p.rules["bag_limit"]


def for_an_overtrick(p):
    pays = p.worth_of_a_bag(with_penalty=not penalty_is_out_of_reach(p)) > 0
    return trick_is_a_bag(p) and pays and not rescues_a_nil(p)


PURPOSES = {
    "and your contract still needs NUM trick(s).": for_the_contract,
    "and an opposing contract may fail: it needs NUM of the last NUM tricks.": for_a_set,
    "and an extra trick is worth having here.": for_an_overtrick,
}
PURPOSES_OF_A_WIN = {
    "which makes your contract.": lambda p: for_the_contract(p, 1),
    "which is one of the NUM that your contract still needs.": for_the_contract,
    "so an opposing contract can no longer be made.": lambda p: for_a_set(p, p.left, p.left),
}


def _list_attempt(attempt, purpose, serves):
    def check(p, *words):
        suits = [word for word in words if word in SUITS]
        numbers = words[len(suits) :]
        partner_has_it = p.leading_seat in p.partners and p.counts(p.leading_seat) and not p.later
        is_a_try = p.ahead() and not p.on_nil(p.me) and not partner_has_it
        return is_a_try and ATTEMPTS[attempt](p, *suits) and serves(p, *numbers)

    says("play", f"{attempt}, {purpose}")(check)


for _attempt in ATTEMPTS:
    for _purpose, _serves in PURPOSES.items():
        if (_attempt, _serves) != ("It wins the trick", for_the_contract):
            _list_attempt(_attempt, _purpose, _serves)
for _purpose, _serves in PURPOSES_OF_A_WIN.items():
    _list_attempt("It wins the trick", _purpose, _serves)


# Keeping the means to win a later trick.


def wants_tricks(p):
    can_set = any(0 < p.needs(seat) <= p.left for seat in p.opponents)
    has_a_use = for_the_contract(p, p.needs(p.me)) or can_set or for_an_overtrick(p)
    return has_a_use and not p.on_nil(p.me) and not covers(p, [p.leading_seat])


def keeps_higher(p, suit):
    return wants_tricks(p) and not p.ahead() and p.is_in(suit) and p.holds_higher() and is_as_low_as_any(p)


@says("play", "It is the last of your SUIT, so you can trump if they are led later.")
def makes_a_void(p, suit):
    return wants_tricks(p) and p.is_last_of(suit) and p.of_suit(p.hand, "S") and p.of_suit(p.out, SUITS[suit])


@says("play", "Only one of the SUIT still out can beat it. Once that is gone, you hold the best of the suit.")
def forces_out(p, suit):
    (stopper,) = p.beaten_by(SUITS[suit])
    rivals = p.of_suit(p.out, SUITS[suit])
    rivals.remove(stopper)
    kept = p.of_suit(p.hand, SUITS[suit])
    kept.remove(p.move)
    return wants_tricks(p) and not p.trick and max(map(p.rank, kept)) > max(map(p.rank, rivals), default=-1)


@says("play", "Your partner has the best card so far, and this does not take the trick from them.")
def leaves_it_to_partner(p):
    is_welcome = p.leading_seat in p.partners and p.counts(p.leading_seat) and not p.on_nil(p.leading_seat)
    return wants_tricks(p) and is_welcome and not p.ahead()


@says("play", "Your partner has the best card so far, so keep your higher SUIT for later.")
def plays_under_partner(p, suit):
    return leaves_it_to_partner(p) and keeps_higher(p, suit)


@says("play", "None of your cards can win this trick, so keep your higher SUIT for later.")
def cannot_win(p, suit):
    return keeps_higher(p, suit) and not any(map(p.ahead, p.legal))


@says("play", "Your partner has yet to play to this trick, so keep your higher SUIT for later.")
def plays_low_before_partner(p, suit):
    return keeps_higher(p, suit) and any(seat in p.partners and not p.is_nil(seat) for seat in p.later)


# Avoiding bags.


def fears_bags(p):
    bags_cost = p.worth_of_a_bag(with_penalty=True) < 0
    return trick_is_a_bag(p) and bags_cost and not p.on_nil(p.me) and not covers(p, [p.leading_seat])


NO_USE = {
    "You need no more tricks": lambda p: p.needs(p.me) <= 0,
    "Your tricks do not count towards a contract": lambda p: not p.counts(p.me),
}
DODGES = {
    "and a low lead may avoid a bag.": lambda p: not p.trick and p.is_low() and is_as_low_as_any(p),
    "so stay out of this one, which would be a bag.": lambda p: not p.ahead() and any(map(p.ahead, p.legal)),
    "so get rid of a card that might take a bag later.": lambda p: not p.ahead() and p.holds_lower(),
}


def _list_dodge(no_use, dodge):
    says("play", f"{no_use}, {dodge}")(lambda p: fears_bags(p) and NO_USE[no_use](p) and DODGES[dodge](p))


for _no_use in NO_USE:
    for _dodge in DODGES:
        _list_dodge(_no_use, _dodge)


@says("play", "You win this trick whatever you play, so use up a card that might take another bag later.")
def wins_high(p):
    return fears_bags(p) and all(map(p.wins, p.legal)) and p.holds_lower()


# Passing.


@says("pass", "A trump could win a trick and break your nil, so it is safer with your partner.")
def passes_a_trump(p):
    return p.on_nil(p.me) and p.is_in("spades")


@says("pass", "A high card could win a trick and break your nil, so it is safer with your partner.")
def passes_high(p):
    return p.on_nil(p.me) and p.is_high()


@says("pass", "With no SUIT, you could throw away risky cards when they are led.")
def passes_a_singleton(p, suit):
    return p.on_nil(p.me) and p.is_last_of(suit)


@says("pass", "A low card is easy to lose a trick with, which is what your partner's nil needs.")
def returns_low(p):
    return covers(p, p.partners) and p.is_low() and not p.is_in("spades")


@says("pass", "With no SUIT left, you can trump them to cover your partner's nil.")
def returns_a_singleton(p, suit):
    return covers(p, p.partners) and p.is_last_of(suit) and p.of_suit(p.hand, "S")


# Blind bids.


def is_behind_by(p, deficit):
    return 0 < deficit == max(p.scores) - p.scores[p.me % p.rules["teams"]]


says("blind", "A blind bid is a gamble, and looking lets you bid on the cards that you hold.")(
    lambda p: p.move == "look"
)


@says("blind", "A blind nil is a gamble for NUM point(s), and you then exchange NUM card(s) with your partner.")
def blind_nil_with_passing(p, points, cards):
    return blind_nil(p, points) and 0 < cards == p.rules["blind_nil_pass"]


@says("blind", "A blind nil is a gamble for NUM point(s).")
@says("blind", "A blind nil is a gamble for NUM point(s), and you are NUM point(s) behind.")
def blind_nil(p, points, deficit=None):
    is_its_bonus = p.move == "blind-nil" and 0 < points == p.rules["blind_nil_bonus"]
    return is_its_bonus and (deficit is None or is_behind_by(p, deficit))


BLIND_NUMBER = "A blind bid is a gamble for NUM extra point(s) if the contract is made exactly"


@says("blind", f"{BLIND_NUMBER}.", f"{BLIND_NUMBER}, and you are NUM point(s) behind.")
def blind_number(p, points, deficit=None):
    is_its_bonus = p.move not in ("look", "blind-nil") and 0 < points == p.rules["blind_bonus"]
    return is_its_bonus and (deficit is None or is_behind_by(p, deficit))


# Bids. A hand's worth is a rule of thumb, so the check is that it supports the bid.


@says("bid", "With no ace, no king and no high spade, your hand suits a nil.")
def safe_nil(p):
    low_spades = all(p.rank(card) < RANKS.index("T") for card in p.of_suit(p.hand, "S"))
    return p.move == "nil" and low_spades and not any(card[0] in "AK" for card in p.hand)


@says("bid", "Your other choice is to bid NUM or more, and your hand is worth about WORTH tricks.")
def too_weak_for_any_number(p, least, worth):
    return p.move == "nil" and worth < least == min(p.numbers())


@says("bid", "Your other choice is to bid NUM, and your hand is worth about WORTH tricks.")
def too_weak_for_the_number(p, number, worth):
    return p.move == "nil" and p.numbers() == [number] and worth < number


@says("bid", "It plays for NUM point(s), which you win if you can lose every trick.")
def plays_for_the_bonus(p, points):
    return p.move == "nil" and 0 < points == p.rules["nil_bonus"]


@says("bid", "You have no high spade, and a low card in each of your other suits, which gives a nil a good start.")
def can_duck(p):
    spades, *side_suits = (list(map(p.rank, p.of_suit(p.hand, suit))) for suit in "SHDC")
    has_low_cards = all(min(ranks) < RANKS.index("7") for ranks in side_suits if ranks)
    return p.move == "nil" and has_low_cards and all(rank < RANKS.index("T") for rank in spades)


@says("bid", "A nil plays for NUM point(s), and passing NUM card(s) can make it safer.")
def nil_with_a_pass(p, points, cards):
    return plays_for_the_bonus(p, points) and 0 < cards == p.rules["nil_pass"] and not any(map(p.is_nil, p.partners))


@says("bid", "It is the lowest bid that wins the game if every contract is made, not counting bags.")
def wins_the_game(p):
    def wins(bid):
        ours = p.score_if_exact(p.me, bid)
        theirs = max(p.score_if_exact(seat, bid) for seat in p.opponents)
        return ours > theirs and (p.is_last_hand or ours >= p.rules["target"])

    can_all_be_made = sum(map(p.bid_of, p.seats)) + p.number() <= p.size
    return can_all_be_made and p.number() == min(filter(wins, p.numbers()))


@says("bid", "It is the lowest bid that reaches the target of NUM if it is made, not counting bags.")
def reaches_the_target(p, target):
    reaching = [bid for bid in p.numbers() if p.score_if_exact(p.me, bid) >= target]
    return target == p.rules["target"] and p.number() == min(reaching)


@says("bid", "Your hand is worth about WORTH tricks.")
@says("bid", "Your hand is worth about WORTH tricks, and this brings your contract to NUM.")
def bids_its_worth(p, worth, contract=None):
    return abs(p.number() - worth) < 1 and contract in (None, p.contract(p.me) + p.number())


says("bid", "It is the only number that you may bid.")(lambda p: p.numbers() == [p.number()])
says("bid", "It is the lowest number that you may bid.")(lambda p: min(p.numbers()) == p.number())


@says("bid", "It brings your contract to 10, which plays for 100 extra points.")
def wheels(p):
    return p.rules["ten_for_200"] and p.contract(p.me) + p.number() == 10


@says("bid", "Your partner bid nil, and covering it tends to win more tricks than your cards would alone.")
def bids_to_cover(p):
    return p.number() > 0 and covers(p, p.partners)


def others_claim(p, claimed, size):
    return p.bids.count(None) == 1 and claimed == sum(map(p.bid_of, p.seats)) and size == p.size


@says("bid", "The other bids claim only NUM of the NUM tricks, which leaves room for a bold bid.")
def has_room(p, claimed, size):
    return others_claim(p, claimed, size) and claimed + p.number() < size


@says("bid", "The other bids already claim NUM of the NUM tricks, which calls for a cautious bid.")
def has_no_room(p, claimed, size):
    return others_claim(p, claimed, size) and claimed + p.number() > size - 3


def played_positions(rules, hands, seed):
    """Each position of some hands, with the move of `hard-scripted`. Nils and close finishes are made common."""
    draw = random.Random(seed)
    bot = load("hard-scripted", rules)
    for _ in range(hands):
        lowest_score = draw.choice([0, rules.target - 90])
        game = Game(
            rules,
            draw.getrandbits(32),
            scores=[draw.randrange(lowest_score, rules.target) for _ in range(rules.teams)],
            bags=[draw.randrange(rules.bag_limit) for _ in range(rules.teams)],
            hands_left=draw.randint(1, rules.hand_limit) if rules.hand_limit else None,
        )
        while game.turn is not None:
            action = bot.act(game.observe(game.turn))
            yield game, action
            is_careless = draw.random() < 0.15
            if is_careless:
                action = draw.choice(game.legal_actions()[: 2 if game.phase in ("blind", "bid") else None])
            game.step(action)


def sweep(rules, hands, seed, other_cards):
    """Checks the reason for a good move, every bid and some other cards. Returns how often each sentence came."""
    draw = random.Random(seed)
    sentences = Counter()
    for game, good_action in played_positions(rules, hands, seed):
        others = [action for action in game.legal_actions() if action != good_action]
        if game.phase == "play":
            others = draw.sample(others, min(other_cards, len(others)))
        for action in (good_action, *others):
            sentences[known_sentence(game, rules.action_names[action], reason_for(game, action))] += 1
    return sentences


if __name__ == "__main__":
    hands_each = int(sys.argv[1]) if sys.argv[1:] else 20
    totals = Counter()
    for seed, rules in enumerate(ALL_RULES.values(), 1000):
        totals += sweep(rules, hands_each, seed, other_cards=3)
    for sentence in sorted(CHECKS, key=totals.__getitem__):
        print(f"{totals[sentence]:7} {sentence}")
    print(f"{totals.total():7} reasons were true, under {len(ALL_RULES)} sets of rules")
