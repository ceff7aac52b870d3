"""The facts that tell a network about the rules, gathered from the `reads` of each option's declaration."""

from collections.abc import Sequence
from typing import NamedTuple

from spades_env.core.rules import ADDED_OPTIONS, CHOICES, OPTIONS
from spades_env.jit.fields import FieldCopy


class RuleFact(NamedTuple):
    """The ramps over one fact, as in `Reading`, and the option that it tells of."""

    ramps: Sequence[Sequence[int]]
    option: str | None = None


_WORKED_OUT = {
    "rule_tricks": RuleFact([(13, 10)]),
    "rule_promoted": RuleFact([(0, 4)]),
    "rule_bag_cost": RuleFact([(10, 0), (10, 30)]),
}
"""Each of these follows from several options, and `facts._note_rules` writes it."""


def _fact_names(text: str) -> list[str]:
    return [f"rule_{name}" for name in text.split()]


# The order of the columns that every canonical view has. Users' networks depend on it, so nothing joins these lists.
FIRST_RAMPS = _fact_names(
    """
    break_spades nil nil_tricks_count last_twin_wins tricks blind_deficit nil_bonus blind_nil_bonus blind_bonus
    bag_limit bag_penalty bag_cost set_points overtrick_points opener_right blind_never blind_always blind_first
    blind_numbers cap_contract zero_bid whiz mirror suicide ten_for_200 promoted boston_bonus blind_nil_pass
    nil_trick_points double_nil minimum_contract nil_pass
    """
)
SECOND_RAMPS = _fact_names(
    """
    blind_deficit nil_bonus blind_bonus bag_penalty blind_nil_bonus bag_limit bag_cost set_points overtrick_points
    nil_trick_points
    """
)


def _gather() -> tuple[dict[str, RuleFact], list[FieldCopy]]:
    facts = dict(_WORKED_OUT)
    copies = []
    for option, declared in OPTIONS.items():
        for reading in declared.reads:
            name = f"rule_{reading.name or option}"
            word_index = None if reading.word is None else CHOICES[option].index(reading.word)
            facts[name] = RuleFact(reading.ramps, option)
            copies.append(FieldCopy(name, option, minus=declared.follows, equals=word_index))
    added = [name for name, fact in facts.items() if fact.option in ADDED_OPTIONS]
    # The encoder is quickest when the facts lie in the order of their features.
    return {name: facts[name] for name in (*FIRST_RAMPS, *added)}, copies


RULE_FACTS, FIELD_COPIES = _gather()
"""Every fact about the rules by name, and how those of single options are copied from the packed record."""
