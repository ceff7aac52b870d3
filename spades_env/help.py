"""How to play, written from the rules, for the browser table's help and for a language model's prompt.

What is said of an option is declared with that option, in `Rules`. This module orders those sentences, and adds the
ones that belong to no single option.
"""

import functools
from collections.abc import Callable, Iterator
from string import Formatter
from typing import Any

from spades_env.core.points import TRICK_POINTS
from spades_env.core.rules import MAX_POINTS, OPTIONS, Rules

OUTLINE = {
    "The deal": ("table", "decks", "removed", "opener"),
    "Bidding": ("bidding", "contract", "minimum_contract", "cap_contract", "zero_bid"),
    "Play": ("follow", "aces", "trumps", "lead", "break_spades"),
    "Scoring": ("made", "set_points", "overtrick_points", "bag_penalty", "ten_for_200", "boston_bonus"),
    "Nil": ("nil_bonus", "nil_penalty", "nil_tricks_count", "nil_trick_points", "double_nil", "nil_pass", "no_pass"),
    "Blind bids": ("blind", "blind_timing", "only_nil", "blind_nil_bonus", "blind_nil_pass", "blind_bonus"),
    "The end": ("target", "hand_limit", "winner"),
}
"""The topics, and the order in which each tells of options and of `_basics`. An unlisted option comes last."""

CardWriter = Callable[[str], str]
"""Turns a card's name, such as `TS`, into what the reader is shown."""

_JOKER_NAMES = {"BJ": "the big joker", "LJ": "the little joker"}
_SYMBOLS = str.maketrans({"C": "♣", "D": "♦", "H": "♥", "S": "♠", "T": "10"})


def _as_printed(card: str) -> str:
    return _JOKER_NAMES.get(card) or card.translate(_SYMBOLS)


class _RulesFormatter(Formatter):
    """Fills the text of a sentence from some rules."""

    def __init__(self, rules: Rules, write_card: CardWriter) -> None:
        self._rules = rules
        self._write_card = write_card

    def get_value(self, key: Any, _args: Any, _kwargs: Any) -> Any:
        return self._rules.value_of(key)

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, tuple):
            cards = reversed(value) if format_spec == "reversed" else value
            return ", ".join(map(self._write_card, cards))
        if format_spec == "scores":
            verb = "scores" if value >= 0 else "costs"
            return f"{verb} {abs(value) or 'nothing'}"
        return format(value, format_spec)


def _basics(rules: Rules) -> dict[str, str]:
    """The sentences that belong to no single option, by their names in OUTLINE."""
    has_partners = rules.team_size > 1
    sides = "in {teams} teams of {team_size}" if has_partners else "each alone"
    basics = {
        "table": "{players} play, " + sides + ", with {tricks} cards each.",
        "contract": "Partners' bids add up to a contract." if has_partners else "Your bid is your contract.",
        "follow": "Follow suit if you can. The highest spade wins a trick, or else the highest card of the suit led.",
        "aces": "Aces are high.",
        "lead": "The winner of a trick leads the next.",
        "made": f"A contract that is made scores {TRICK_POINTS} for each trick bid.",
        "winner": "The highest score wins, and a tie is played off.",
    }
    if rules.promoted:
        basics["trumps"] = "These count as spades, above the ace and from the top: {promoted:reversed}."
    if rules.nil_pass or rules.blind_nil_pass:
        basics["no_pass"] = "Partners who both bid nil pass no cards."
    if not rules.blind_numbers:
        basics["only_nil"] = "The only blind bid is nil."
    return basics


def _special_cases(rules: Rules) -> dict[str, str]:
    """Sentences that replace an option's own, where under these rules that would mislead or say nothing."""
    cases = {}
    has_target = rules.target < MAX_POINTS
    has_floor = rules.floor > -MAX_POINTS
    if not has_target and not has_floor:
        cases["target"] = "The game has no target score."
    elif not has_target:
        cases["target"] = "The game ends when a score falls to {floor}."
    elif not has_floor:
        cases["target"] = "The game ends when a score reaches {target}."
    if len(rules.removed) > len(rules.deck):
        cases["removed"] = "A deck has only these cards: {deck}."
    if rules.team_size > 1 and not rules.nil_tricks_count:
        cases["nil_tricks_count"] = "The tricks of a failed nil do not count for the contract."
    if rules.blind_timing == "first":
        cases["blind_timing"] = "That choice is made before any ordinary bid."
    if rules.nil and rules.nil_pass and not rules.blind_nil_pass:
        cases["blind_nil_pass"] = "No cards are passed after it."
    return cases


def _sentences(rules: Rules, topic: str) -> Iterator[str]:
    """The topic's sentences, which are still to be filled in."""
    written_here = _basics(rules) | _special_cases(rules)
    unlisted = [name for name in OPTIONS if name not in OUTLINE[topic]]
    for name in (*OUTLINE[topic], *unlisted):
        if name in written_here and name in OUTLINE[topic]:
            yield written_here[name]
        elif name in OPTIONS:
            for sentence in OPTIONS[name].help:
                applies = sentence.when(rules) if sentence.when else rules.value_of(name)
                if sentence.topic == topic and applies:
                    yield sentence.text


@functools.lru_cache(maxsize=32)
def help_for(rules: Rules, write_card: CardWriter = _as_printed) -> dict[str, str]:
    """A paragraph for each topic that these rules have. By default, cards are written with their suits' symbols."""
    topics = list(OUTLINE)
    if not rules.nil:
        topics.remove("Nil")
    if rules.blind == "never" or not (rules.nil or rules.blind_numbers):
        topics.remove("Blind bids")
    formatter = _RulesFormatter(rules, write_card)
    return {topic: formatter.format(" ".join(_sentences(rules, topic))) for topic in topics}
