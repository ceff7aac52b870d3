"""What each bid of the last bidder does to the game, for every way that the tricks can fall. For two teams."""

import functools
import itertools

import numpy as np

from spades_agents.policy.bidder import THEM, US, Bidder, Numbers, all_of, any_of, at_least, at_most, some
from spades_env import Rules
from spades_env.core.scoring import BIG_CONTRACT, BIG_CONTRACT_BONUS, TRICK_POINTS
from spades_env.views import raw

WON = 1_000_000
"""Above any score."""


def can_be_worked_out(seat: Bidder) -> Numbers:
    """All others have bid, no number was bid blind, and each team has at most one nil, whose tricks count."""
    truths = [at_least(seat.count(raw.HAS_BID, US) + seat.count(raw.HAS_BID, THEM), seat.rules.players - 1)]
    for team in (US, THEM):
        truths.append(at_most(seat.count(raw.BID_NIL, team), int(seat.rules.nil_tricks_count)))
        truths.append(at_most(seat.count(raw.BID_BLIND, team), seat.blind_nils(team)))
    return all_of(*truths)


@functools.lru_cache(maxsize=64)
def _ways(rules: Rules) -> np.ndarray:
    ways = [
        (tricks, own, partner, opponent)
        for tricks, own, partner, opponent in itertools.product(range(rules.tricks + 1), (0, 1), (0, 1), (0, 1))
        if own + partner <= tricks <= rules.tricks - opponent and (own or partner or not tricks or rules.players > 4)
    ]
    return np.array(ways, np.float32)


def _nil_stake(seat: Bidder, team: int) -> Numbers:
    rules = seat.rules
    more_if_blind = rules.blind_nil_bonus - rules.nil_bonus
    return seat.count(raw.BID_NIL, team) * rules.nil_bonus + seat.blind_nils(team) * more_if_blind


def _standing(seat: Bidder, team: int, contract: Numbers, tricks: Numbers, nils: Numbers) -> tuple[Numbers, Numbers]:
    """The team's score and bags after the hand."""
    rules, made = seat.rules, at_least(tricks, contract)
    big = BIG_CONTRACT_BONUS * all_of(at_least(contract, BIG_CONTRACT), rules.ten_for_200)
    over = made * (tricks - contract)
    if_made = TRICK_POINTS * contract + big + rules.overtrick_points * over
    if_set = rules.set_points * contract - big * bool(rules.set_points)
    bags = seat.bags(team) + over
    penalties = ((bags + 0.5) / rules.bag_limit - 0.5).round()
    points = if_set + made * (if_made - if_set) + nils + all_of(tricks == rules.tricks) * rules.boston_bonus
    return seat.score(team) + points - penalties * rules.bag_penalty, bags - penalties * rules.bag_limit


class Endings:
    """Tables of (ways that the tricks fall, bids).

    A way is our team's tricks, and whether the bidder, a partner on nil and an opponent on nil each take any.
    """

    def __init__(self, seat: Bidder) -> None:
        rules, self._seat = seat.rules, seat
        tricks, own, partner, opponent = _ways(rules).T[:, :, None, None]
        self.possible = at_most(seat.sure_tricks, own * (tricks - partner))
        our_nils = (1 - 2 * partner) * _nil_stake(seat, US) + (1 - 2 * own) * seat.is_nil * rules.nil_bonus
        their_nils, their_tricks = (1 - 2 * opponent) * _nil_stake(seat, THEM), rules.tricks - tricks
        ours, bags = _standing(seat, US, seat.our_contract, tricks, our_nils)
        theirs, _ = _standing(seat, THEM, seat.contract(THEM), their_tricks, their_nils)
        scores = (seat.score(US), seat.score(THEM), theirs, ours)  # A tie at a limit gets one more hand.
        limits = [at_least(score, rules.target) for score in scores]
        ends = any_of(seat.is_last_hand(), *limits, *(at_most(score, rules.floor) for score in scores))
        self.won, self.lost = all_of(ends, ours > theirs), all_of(ends, ours < theirs)
        self.both_make = all_of(at_least(tricks, seat.our_contract), at_least(their_tricks, seat.contract(THEM)))
        self.just_made = all_of(self.both_make, at_most(tricks, seat.our_contract))
        charged = (ours - bags * (rules.bag_penalty / rules.bag_limit)).round()
        self.worth = charged + self.won * (WON - charged) - self.lost * (WON + charged)

    def beaten(self) -> Numbers:
        """Another bid does as well however the tricks fall, and sometimes better.

        Where a nil of the bidder's own scores by more than the table holds, only a bid that always wins beats it.
        """
        seat, rules = self._seat, self._seat.rules
        special = any_of(
            seat.sure_tricks * rules.nil_pass,
            seat.count(raw.BID_NIL, US) * (rules.double_nil != "separate"),
            not rules.nil_tricks_count,
        )
        unknown = all_of(seat.is_nil, special)
        at_best = self.possible * (self.worth + unknown * (WON - 1 - self.worth))
        at_worst = self.possible * (self.worth - unknown * (WON + self.worth))
        as_good = at_most((at_best[:, None] - at_worst[:, :, None]).max(0), 0)
        bid, rival = np.indices(as_good.shape[:2])
        return some(all_of(seat.may_bid[:, None], as_good, 1 - as_good[rival, bid]))

    def too_low_to_win(self) -> Numbers:
        """It loses the game whenever both contracts are made, and another bid wins by being made exactly."""
        seat, both_make = self._seat, self.possible * self.both_make
        loses = all_of(seat.is_number, some(both_make), 1 - some(both_make * (1 - self.lost)))
        just_made = self.possible * self.just_made
        wins = all_of(seat.may_bid, seat.is_number, some(just_made), 1 - some(just_made * (1 - self.won)))
        return all_of(loses, some(all_of(wins[:, None], seat.bid[:, None] > seat.bid)))
