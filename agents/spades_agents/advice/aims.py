"""What a seat is trying to do as it plays its cards."""

from enum import Enum, auto

from spades_agents.advice.situation import Situation
from spades_env.core.points import contract_points
from spades_env.core.state import rule_numbers

SET_IN_REACH = 2
"""A set is worth playing for when the other team can spare at most this many of the tricks that are left."""


class Aim(Enum):
    """Something that a card may serve."""

    OWN_NIL = auto()
    PARTNERS_NIL = auto()
    BREAKING_A_NIL = auto()
    CONTRACT = auto()
    SET = auto()
    AVOIDING_BAGS = auto()
    OVERTRICKS = auto()


def teams_to_set(situation: Situation) -> list[int]:
    """The other teams whose contracts are still undecided, and can spare few tricks."""
    teams = []
    for team in range(situation.rules.teams):
        needed = situation.tricks_needed(team)
        spare_tricks = situation.tricks_left - needed
        if team != situation.team and needed > 0 and 0 <= spare_tricks <= SET_IN_REACH:
            teams.append(team)
    return teams


def _bags_may_be_charged(situation: Situation) -> bool:
    """Whether the penalty can still come: in this hand, or in a later one if the contract does not end the game."""
    rules = situation.rules
    game = situation.game
    team = situation.team
    contract = situation.contract(team)
    members = situation.members(team)
    most_new_bags = sum(game.tricks[seat] for seat in members) + situation.tricks_left
    if all(map(situation.tricks_count, members)):
        most_new_bags -= contract
    if game.bags[team] + most_new_bags >= rules.bag_limit:
        return True
    has_a_nil = any(map(situation.bid_nil, members))
    score_with_contract = game.scores[team] + contract_points(rule_numbers(rules), contract, 1)
    reaches_the_target = score_with_contract >= rules.target and not has_a_nil
    return not (reaches_the_target or situation.is_last_hand)


def _worth_of_a_bag(situation: Situation) -> float:
    """The points for a trick that the seat takes and the contract does not use, less its share of the penalty."""
    rules = situation.rules
    points = rules.overtrick_points if situation.tricks_count(situation.seat) else rules.nil_trick_points
    if _bags_may_be_charged(situation):
        return points - rules.bag_penalty / rules.bag_limit
    return points


def aims_of(situation: Situation) -> list[Aim]:
    """The seat's aims, with the most pressing first. A seat whose own nil stands has no other."""
    if situation.has_live_nil(situation.seat):
        return [Aim.OWN_NIL]
    aims = []
    if any(map(situation.has_live_nil, situation.partners)):
        aims.append(Aim.PARTNERS_NIL)
    if any(map(situation.has_live_nil, situation.opponents)):
        aims.append(Aim.BREAKING_A_NIL)

    needed = situation.tricks_needed(situation.team)
    if 0 < needed <= situation.tricks_left:
        aims.append(Aim.CONTRACT)
    if teams_to_set(situation):
        aims.append(Aim.SET)

    # A team that misses its contract has no overtricks, but a trick that does not count is always a bag.
    if needed <= 0 or not situation.tricks_count(situation.seat):
        worth = _worth_of_a_bag(situation)
        if worth < 0:
            aims.append(Aim.AVOIDING_BAGS)
        elif worth > 0:
            aims.append(Aim.OVERTRICKS)
    return aims
