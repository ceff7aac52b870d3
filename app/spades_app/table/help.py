"""How to play, written from the rules. What is said of each option is declared with that option, in `Rules`."""

import functools
from collections.abc import Iterator
from string import Formatter
from typing import Any

from spades_env import Rules
from spades_env.core.points import TRICK_POINTS
from spades_env.core.rules import OPTIONS

OUTLINE = {
    "The deal": ("table", "decks", "removed", "opener"),
    "Bidding": ("bidding", "contract", "minimum_contract", "cap_contract", "zero_bid"),
    "Play": ("follow", "trumps", "break_spades"),
    "Scoring": ("made", "set_points", "overtrick_points", "bag_penalty", "ten_for_200", "boston_bonus"),
    "Nil": ("nil_bonus", "nil_tricks_count", "nil_trick_points", "double_nil", "nil_pass"),
    "Blind bids": ("blind", "blind_nil_bonus", "blind_nil_pass", "blind_bonus"),
    "The end": ("target", "hand_limit", "winner"),
}
"""The topics, and the order in which each tells of options and of `_basics`. An unlisted option comes last."""

_JOKER_NAMES = {"BJ": "the big joker", "LJ": "the little joker"}
_SYMBOLS = str.maketrans({"C": "♣", "D": "♦", "H": "♥", "S": "♠", "T": "10"})


def _cards(cards: tuple[str, ...]) -> str:
    return ", ".join(_JOKER_NAMES.get(card) or card.translate(_SYMBOLS) for card in cards)


class _RulesFormatter(Formatter):
    """Fills the text of a `Sentence` from some rules."""

    def get_value(self, key: Any, args: Any, _kwargs: Any) -> Any:
        (rules,) = args
        return rules.value_of(key)

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, tuple):
            return _cards(value)
        if format_spec == "scores":
            verb = "scores" if value >= 0 else "costs"
            return f"{verb} {abs(value) or 'nothing'}"
        return format(value, format_spec)


def _basics(rules: Rules) -> dict[str, str]:
    """The sentences that belong to no single option, by their names in OUTLINE."""
    has_partners = rules.team_size > 1
    sides = f"in {rules.teams} teams of {rules.team_size}" if has_partners else "each alone"
    basics = {
        "table": f"{rules.players} play, {sides}, with {rules.tricks} cards each.",
        "contract": "Partners' bids add up to a contract." if has_partners else "Your bid is your contract.",
        "follow": "Follow suit if you can. The highest spade wins a trick, or else the highest card of the suit led.",
        "made": f"A contract that is made scores {TRICK_POINTS} a trick.",
        "winner": "The highest score wins, and a tie is played off.",
    }
    if rules.promoted:
        basics["trumps"] = f"These count as spades, above the ace and from the top: {_cards(rules.promoted[::-1])}."
    return basics


def _sentences(rules: Rules, topic: str) -> Iterator[str]:
    basics = _basics(rules)
    unlisted = [name for name in OPTIONS if name not in OUTLINE[topic]]
    for name in (*OUTLINE[topic], *unlisted):
        if name in basics:
            yield basics[name]
        elif name in OPTIONS:
            for sentence in OPTIONS[name].help:
                applies = sentence.when(rules) if sentence.when else rules.value_of(name)
                if sentence.topic == topic and applies:
                    yield _RulesFormatter().format(sentence.text, rules)


@functools.lru_cache(maxsize=32)
def help_for(rules: Rules) -> dict[str, str]:
    """A paragraph for each topic that these rules have."""
    topics = list(OUTLINE)
    if not rules.nil:
        topics.remove("Nil")
    if rules.blind == "never" or not (rules.nil or rules.blind_numbers):
        topics.remove("Blind bids")
    return {topic: " ".join(_sentences(rules, topic)) for topic in topics}
