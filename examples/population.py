"""Does training beside a population make a better partner for strangers than self-play does?

It trains three members that differ in what they are paid for, then one agent beside all of them, and one by plain
self-play for as long. The suite's partners are strangers to both.
"""

import argparse
from pathlib import Path

import spades_agents
import spades_train

parser = argparse.ArgumentParser()
parser.add_argument("--minutes", type=float, default=3, help="for each agent; each member gets a third")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--threads", type=int)
parser.add_argument("--quick", action="store_true", help="score on a tenth of the suite")
parser.add_argument("--out", type=Path, default="runs/population")
args = parser.parse_args()

TASTES = {
    "plain": lambda hands: hands.charged_margin / 100,
    "ambitious": lambda hands: hands.charged_margin / 100 + 0.2 * hands.contract - 1.2,
    "careless": lambda hands: hands.points / 100 + 0.15 * hands.bags,
}
SELF_PLAY = dict.fromkeys(("scripted_partners", "past_partners"), 0.0)


def trained(name, minutes, seed, league, **hooks):
    config = spades_train.Config(
        minutes=minutes, seed=seed, threads=args.threads, evaluation_games=0, league=SELF_PLAY | league
    )
    return spades_train.train(config, args.out / name, **hooks).policy


members = [
    trained(name, args.minutes / 3, 100 * args.seed + 1 + n, {}, reward=TASTES[name]) for n, name in enumerate(TASTES)
]
leagues = {"self-play": {}, "population": {"partners": {str(member): 0.2 for member in members}}}
for name, league in leagues.items():
    track = spades_agents.evaluate(
        trained(name, args.minutes, args.seed, league), args.quick, workers=args.threads
    ).tracks["partners"]
    print(f"{name}: partners {track.score:.1%} ({track.ci95[0]:.1%} to {track.ci95[1]:.1%})", flush=True)
