"""Each scripted bot against the tiers below it, on decks of fewer than ten tricks: python benchmarks/short_decks.py

A figure is the margin in points a hand, over single hands on duplicate deals.
"""

from typing import Any

from spades_agents import play_match
from spades_env import Rules
from spades_env.core.cards import CARD_NAMES, RANKS

SEED = 3000
HANDS = 12_000
PAIRS = (
    ("hard-scripted", "normal"),
    ("normal", "easy"),
    ("easy", "random"),
    ("normal", "random"),
    ("hard-scripted", "random"),
)


def top_ranks(ranks: int, preset: str = "standard", **options: Any) -> Rules:
    """A preset with only the highest ranks of each suit."""
    return Rules.preset(preset, removed=[card for card in CARD_NAMES if card[0] in RANKS[:-ranks]], **options)


DECKS = {
    "`tiny`": Rules.preset("tiny"),
    **{f"`standard`, {4 * ranks} cards": top_ranks(ranks) for ranks in (2, 3, 4, 6, 8, 9)},
    "`standard` without nil, 20 cards": top_ranks(5, nil=False),
    "`whiz`, 24 cards": top_ranks(6, "whiz"),
    "`solo`, 20 cards": top_ranks(5, "solo"),
    "`three`, 24 cards": top_ranks(6, "three"),
    "`six-pairs`, 48 cards": top_ranks(6, "six-pairs"),
}

if __name__ == "__main__":
    for name, rules in DECKS.items():
        matches = [play_match(better, worse, hands=HANDS, rules=rules, seed=SEED) for better, worse in PAIRS]
        margins = ["{:+.1f} ({:.1f} to {:.1f})".format(match.margin_per_hand, *match.margin_ci95) for match in matches]
        set_rate = matches[0].styles[0].set_rate
        print(f"| {name} | {rules.tricks} | {' | '.join(margins)} | {set_rate:.0%} |", flush=True)
