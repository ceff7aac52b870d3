"""`hard-shipped` against `hard-scripted`, under every preset, and under 20 sets of covered rules at every table."""

import numpy as np

from spades_agents import play_match
from spades_agents.formats.hard_tier import shipped_for_table
from spades_agents.policy.coverage import gap_in
from spades_env import Rules
from spades_env.core.rules import FULL_SIZE_PRESETS
from spades_train.rollout.variety import NUMBERS, random_rules

SEED = 1000
TABLES = ("standard", "solo", "three", "five", "six", "six-pairs", "six-trios")


def house_rules(table: Rules, count: int) -> list[Rules]:
    """Drawn as in training, and then given a target and a nil bonus that training never draws."""
    random, drawn, policy = np.random.default_rng(SEED), [], shipped_for_table(table)
    while len(drawn) < count:
        unmet = {
            name: int(random.choice(sorted(set(values) - {*NUMBERS[name], getattr(table, name)})))
            for name, values in (("target", range(150, 800, 10)), ("nil_bonus", range(30, 200, 10)))
        }
        rules = Rules.from_dict(random_rules(table, random, as_preset=0).to_dict() | unmet)
        drawn += [rules] * (gap_in(policy.covers, policy.rules, rules) is None)
    return drawn


if __name__ == "__main__":
    for preset in FULL_SIZE_PRESETS:
        match = play_match("hard-shipped", "hard-scripted", games=600, rules=preset, seed=SEED)
        print("{}: {:.1%} ({:.1%} to {:.1%})".format(preset, match.win_rate, *match.ci95), flush=True)
    below = []
    for table in map(Rules.preset, TABLES):
        drawn = house_rules(table, 20)
        rates = [play_match("hard-shipped", "hard-scripted", games=180, rules=one, seed=SEED).win_rate for one in drawn]
        print(f"house rules for {table.name}: worst {min(rates):.1%}, median {np.median(rates):.1%}", flush=True)
        below += [one.to_dict() for one, rate in zip(drawn, rates, strict=True) if rate < 1 / table.teams]
    if below:
        raise SystemExit(f"below an even share under {below}")
