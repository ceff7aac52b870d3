"""What a hand scores, as functions of plain numbers.

The engine compiles these functions. The bid filter calls them on arrays that hold every outcome of a hand at once, and
the ONNX export calls them on the values of a graph, in which the rules are values too. So they never branch: a truth
is 1 or 0, and is multiplied in. `rules` is a `state.RULES` record in compiled code, and has the same fields in Python.
"""

from typing import Any

from spades_env.jit.compiler import Record, helper

TRICK_POINTS = 10
"""For each trick of a contract that is made."""
BIG_CONTRACT = 10
BIG_CONTRACT_BONUS = 100
"""Under `ten_for_200`, a contract of BIG_CONTRACT or more plays for this much more."""

Numbers = Any
"""A whole number, an array of them, or a graph's `Value`."""


@helper
def contract_points(rules: Record, contract: Numbers, made: Numbers) -> Numbers:
    """The points for a contract that is `made` or missed, without its overtricks."""
    # Multiplying the bonus by the rule first gives it the rule's type, so that arrays stay in float32.
    further = (contract >= BIG_CONTRACT) * (BIG_CONTRACT_BONUS * rules.ten_for_200)
    missing_costs = rules.set_points < 0
    if_made = TRICK_POINTS * contract + further
    if_missed = rules.set_points * contract - further * missing_costs
    return if_missed + made * (if_made - if_missed)


@helper
def nil_points(rules: Record, blind: Numbers, failed: Numbers) -> Numbers:
    """The points for one nil, which may have been bid `blind`, and has `failed` if its bidder took a trick."""
    bonus = rules.nil_bonus + blind * (rules.blind_nil_bonus - rules.nil_bonus)
    penalty = rules.nil_penalty + blind * (rules.blind_nil_penalty - rules.nil_penalty)
    return bonus - failed * (bonus + penalty)


@helper
def team_points(
    rules: Record,
    contract: Numbers,
    tricks: Numbers,
    nil_tricks: Numbers,
    nils: Numbers,
    double_nil: Numbers,
    blind_number: Numbers,
) -> tuple[Numbers, Numbers, Numbers, Numbers, Numbers]:
    """Scores one team's hand, apart from the penalty for the bags that it has gathered.

    Args:
        rules: The rules, as numbers.
        contract: The sum of the team's bids.
        tricks: All the tricks that its members took.
        nil_tricks: Those of them that its nil bidders took.
        nils: The sum of the `nil_points` of its nils.
        double_nil: Whether it has several members, and each of them made nil.
        blind_number: Whether a member bid a number blind.

    Returns:
        The points for the contract, for bags, for nils and for bonuses, and then the number of new bags.
    """
    uncounted = (1 - rules.nil_tricks_count) * nil_tricks
    surplus = tricks - uncounted - contract
    made = surplus >= 0
    overtricks = made * surplus
    for_bags = overtricks * rules.overtrick_points + uncounted * rules.nil_trick_points

    rules_double_it = rules.double_nil > 0  # Every choice but the first, `separate`, does.
    for_nils = nils + nils * double_nil * rules_double_it

    for_boston = (tricks >= rules.tricks) * rules.boston_bonus
    blind_stake = blind_number * rules.blind_bonus
    made_exactly = made * (surplus <= 0)
    bonuses = for_boston + made_exactly * blind_stake - (surplus < 0) * blind_stake

    return contract_points(rules, contract, made), for_bags, for_nils, bonuses, overtricks + uncounted
