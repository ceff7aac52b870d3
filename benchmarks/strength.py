"""`hard-shipped` against `hard-scripted`, under every preset and under random house rules."""

import numpy as np

from spades_agents import play_match
from spades_env import Rules
from spades_env.core.rules import PRESETS
from spades_train.rollout.variety import NUMBERS, random_rules

SEED = 1000


def house_rules(count: int) -> list[Rules]:
    """Drawn as in training, and then given a target and a nil bonus that training never draws."""
    random, drawn = np.random.default_rng(SEED), []
    for _ in range(count):
        rules = random_rules(Rules(), random, as_preset=0)
        unmet = {
            name: int(random.choice(sorted(set(values) - {*NUMBERS[name], getattr(Rules(), name)})))
            for name, values in (("target", range(150, 800, 10)), ("nil_bonus", range(30, 200, 10)))
        }
        drawn.append(Rules.from_dict(rules.to_dict() | unmet))
    return drawn


def report(rules: Rules, games: int) -> float:
    match = play_match("hard-shipped", "hard-scripted", games=games, rules=rules, seed=SEED)
    changes = {name: getattr(rules, name) for name in rules.differences(Rules())} if rules.name == "house" else ""
    low, high = match.ci95
    print(f"{rules.name}: {match.win_rate:.1%} ({low:.1%} to {high:.1%}), {match.margin_per_hand:+.1f} a hand", changes)
    return match.win_rate


if __name__ == "__main__":
    for preset in PRESETS:
        report(Rules.preset(preset), 1200)
    rates = [report(rules, 600) for rules in house_rules(20)]
    print(f"house rules: worst {min(rates):.1%}, median {np.median(rates):.1%}")
