"""What each bid of the last bidder does to the game, for every way that the tricks can fall. For two teams.

When all the others have bid, the hand's score depends only on our team's tricks and on which nils fail. So the hand is
scored for each such *way* and each bid, and one bid can be shown to be worse than another whatever the cards are.
"""

import functools
import itertools

import numpy as np

from spades_agents.policy.bidder import THEM, US, Bidder, all_of, any_of, at_least, at_most, differs, some
from spades_env import Rules
from spades_env.core.points import Numbers, nil_points, team_points
from spades_env.core.state import SEPARATE
from spades_env.views import raw

WON = 1_000_000
"""The worth of winning the game, which is above any score."""


def can_be_worked_out(seat: Bidder) -> Numbers:
    """Whether all others have bid, no number was bid blind, and each team has at most one nil, whose tricks count."""
    bids_made = seat.count(raw.HAS_BID, US) + seat.count(raw.HAS_BID, THEM)
    most_nils = seat.rules.nil_tricks_count  # It is 1 or 0.
    truths = [at_least(bids_made, seat.layout.players - 1)]
    for team in (US, THEM):
        truths.append(at_most(seat.count(raw.BID_NIL, team), most_nils))
        truths.append(at_most(seat.count(raw.BID_BLIND, team), seat.blind_nils(team)))
    return all_of(*truths)


@functools.lru_cache(maxsize=64)
def _ways(layout: Rules) -> np.ndarray:
    """Rows of our team's tricks, and whether the bidder, a partner on nil and an opponent on nil each take any."""
    ways = []
    for tricks, bidder, partner, opponent in itertools.product(range(layout.tricks + 1), (0, 1), (0, 1), (0, 1)):
        enough_tricks = bidder + partner <= tricks <= layout.tricks - opponent
        someone_took_ours = tricks == 0 or bidder or partner or layout.team_size > 2
        if enough_tricks and someone_took_ours:
            ways.append((tricks, bidder, partner, opponent))
    return np.array(ways, np.float32)


def _earlier_nil_points(seat: Bidder, team: int, failed: Numbers) -> Numbers:
    """The points for the nil that the team has bid already, if it has one."""
    return seat.count(raw.BID_NIL, team) * nil_points(seat.rules, seat.blind_nils(team), failed)


def _standing(seat: Bidder, team: int, contract: Numbers, tricks: Numbers, nils: Numbers) -> tuple[Numbers, Numbers]:
    """The team's score and bags after the hand."""
    rules = seat.rules
    for_contract, for_bags, for_nils, bonuses, new_bags = team_points(
        rules, contract, tricks, nil_tricks=0, nils=nils, double_nil=0, blind_number=0
    )
    bags = seat.bags(team) + new_bags
    # This is `bags // bag_limit`, which our ONNX graphs lack and NumPy is slow at.
    # The halves keep it safe from rounding.
    penalties = ((bags + 0.5) / rules.bag_limit - 0.5).round()
    score = seat.score(team) + for_contract + for_bags + for_nils + bonuses - penalties * rules.bag_penalty
    return score, bags - penalties * rules.bag_limit


class Outcomes:
    """What comes of each bid in each way that the tricks fall. Every attribute is an array of (ways, bids).

    Attributes:
        possible: The hand has enough tricks for the way, and it leaves the bidder its sure ones.
        won: The game ends, and we win it.
        lost: The game ends, and we lose it.
        both_make: Both teams make their contracts.
        just_made: They do, and ours has no overtrick.
        worth: WON or its negative if the game is decided, and otherwise our score less what our bags will cost.
    """

    def __init__(self, seat: Bidder) -> None:
        self._seat = seat
        rules = seat.rules
        our_tricks, bidder_takes, partner_takes, opponent_takes = _ways(seat.layout).T[:, :, None, None]
        their_tricks = rules.tricks - our_tricks
        their_contract = seat.contract(THEM)
        keeps_sure_tricks = at_most(seat.sure_tricks, bidder_takes * (our_tricks - partner_takes))
        self.possible = all_of(at_least(their_tricks, opponent_takes), keeps_sure_tricks)

        bidders_nil = seat.is_nil * nil_points(rules, blind=0, failed=bidder_takes)
        our_nils = _earlier_nil_points(seat, US, partner_takes) + bidders_nil
        their_nils = _earlier_nil_points(seat, THEM, opponent_takes)
        our_score, our_bags = _standing(seat, US, seat.our_contract, our_tricks, our_nils)
        their_score, _ = _standing(seat, THEM, their_contract, their_tricks, their_nils)

        # The scores before the hand count too: if one is at a limit, this hand breaks a tie.
        scores = (seat.score(US), seat.score(THEM), their_score, our_score)
        at_target = [at_least(score, rules.target) for score in scores]
        at_floor = [at_most(score, rules.floor) for score in scores]
        game_ends = any_of(seat.is_last_hand(), *at_target, *at_floor)
        self.won = all_of(game_ends, our_score > their_score)
        self.lost = all_of(game_ends, our_score < their_score)

        self.both_make = all_of(at_least(our_tricks, seat.our_contract), at_least(their_tricks, their_contract))
        self.just_made = all_of(self.both_make, at_most(our_tricks, seat.our_contract))
        if_undecided = (our_score - our_bags * (rules.bag_penalty / rules.bag_limit)).round()
        self.worth = if_undecided + self.won * (WON - if_undecided) - self.lost * (WON + if_undecided)

    def beaten(self) -> Numbers:
        """For each bid, whether another does as well however the tricks fall, and sometimes better.

        Where the score of the bidder's nil depends on more than a way tells, only a bid that always wins beats it.
        """
        seat = self._seat
        rules = seat.rules
        may_pass_sure_tricks = seat.sure_tricks * rules.nil_pass
        may_be_doubled = seat.count(raw.BID_NIL, US) * differs(rules.double_nil, SEPARATE)
        tricks_are_bags = 1 - rules.nil_tricks_count
        unknown = all_of(seat.is_nil, any_of(may_pass_sure_tricks, may_be_doubled, tricks_are_bags))
        at_best = self.possible * (self.worth + unknown * (WON - 1 - self.worth))
        at_worst = self.possible * (self.worth - unknown * (WON + self.worth))

        # (rivals, bids): whether the rival at its worst is never behind the bid at its best.
        as_good = at_most((at_best[:, None] - at_worst[:, :, None]).max(0), 0)
        rows, columns = np.indices(as_good.shape[:2])
        as_bad = as_good[columns, rows]
        return some(all_of(seat.may_bid[:, None], as_good, 1 - as_bad))

    def too_low_to_win(self) -> Numbers:
        """For each bid, whether it loses whenever both contracts are made, while a higher one wins if made exactly."""
        seat = self._seat
        loses = all_of(seat.is_number, self._always(self.lost, when=self.both_make))
        wins = all_of(seat.may_bid, seat.is_number, self._always(self.won, when=self.just_made))
        a_higher_bid_wins = some(all_of(wins[:, None], seat.bid[:, None] > seat.bid))
        return all_of(loses, a_higher_bid_wins)

    def _always(self, result: Numbers, when: Numbers) -> Numbers:
        """For each bid, whether `when` is possible, and brings the result every time."""
        cases = self.possible * when
        return all_of(some(cases), 1 - some(cases * (1 - result)))
