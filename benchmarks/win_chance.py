"""How well the shipped chance of winning foretells games between copies of `hard-scripted`.

With `--fit`, it first searches for better numbers, on other games than those that it then measures on.
"""

import sys

import numpy as np

from spades_agents import load
from spades_agents.seating import play_bots
from spades_env import Rules
from spades_env.core import kernels
from spades_env.core.chance import FIT, Fit, win_chances
from spades_env.core.rules import FULL_SIZE_PRESETS
from spades_env.core.state import NOBODY, take_games
from spades_env.envs.batch import new_batch_state
from spades_env.jit.rng import new_streams

HOUSE = ({"target": 250}, {"target": 1000}, {"hand_limit": 4}, {"bag_limit": 5}, {"nil_bonus": 50}, {"floor": -100})
RULES = {name: Rules.preset(name) for name in FULL_SIZE_PRESETS}
RULES |= {str(options): Rules.preset(**options) for options in HOUSE}
Sample = tuple[np.ndarray, np.ndarray]


def play(rules: Rules, size: int, seed: int) -> Sample:
    """Each hand as it was dealt, and the team that went on to win."""
    games, _, scores, bags = new_batch_state(rules, size, seed)
    kernels.start_games(games, scores, bags, NOBODY)
    bots, rows, winners, dealt, owners = [load("hard-scripted", rules)], np.arange(size), np.full(size, NOBODY), [], []
    while len(rows) and len(dealt) < 60:
        dealt.append(games.tobytes())
        owners.append(rows)
        play_bots(games, bots, np.zeros((len(rows), rules.players), np.int64), new_streams(seed, len(rows)))
        winners[rows] = games["table"]["winner"]
        going = np.flatnonzero(winners[rows] == NOBODY)
        games, rows = take_games(games, going), rows[going]
        kernels.next_hands(games)
    winner = winners[np.concatenate(owners)]
    ended = np.flatnonzero(winner != NOBODY)
    return take_games(np.frombuffer(bytearray().join(dealt), games.dtype), ended), winner[ended]


def log_loss(sample: Sample, fit: Fit) -> float:
    """As a share of that of an even guess."""
    chances = win_chances(sample[0], fit)
    return float(np.log(chances[np.arange(len(chances)), sample[1]] + 1e-9).mean() / -np.log(chances.shape[1]))


def search(fit: Fit) -> Fit:
    """By coordinates. `standard` counts as much as all the other rules together."""
    others, standard = [play(rules, 600, 0) for rules in RULES.values()], play(Rules(), 6000, 1)

    def loss(tried: Fit) -> float:
        return log_loss(standard, tried) + float(np.mean([log_loss(sample, tried) for sample in others]))

    for step in [0.2] * 4 + [0.05] * 6 + [0.01] * 6:
        for name, value in fit._asdict().items():
            values = [round(value + change, 2) for change in (0, step, -step)]
            fit = min((fit._replace(**{name: one}) for one in values if one > 0 or name == "opener_edge"), key=loss)
    return fit


def measure(fit: Fit = FIT) -> None:
    for name, rules in RULES.items():
        sample = play(rules, 4000, 1000)
        said, won = win_chances(sample[0], fit)[:, 0], sample[1] == 0
        error = np.abs(np.bincount((said * 10).astype(int), said - won)).sum() / len(said)
        print(
            f"{name}: log loss {log_loss(sample, fit):.2f} of an even guess's; off by {error:.1%} in bands of a tenth"
        )


if __name__ == "__main__":
    print(chosen := search(FIT) if "--fit" in sys.argv else FIT)
    measure(chosen)
