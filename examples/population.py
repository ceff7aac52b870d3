"""Does training beside a population make an agent better with unfamiliar partners than self-play does?

This trains three members, each with a different reward. It then trains one agent beside all of them, and another by
plain self-play for as long. Neither agent has met the suite's partners, beside which both are scored.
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

MEMBER_REWARDS = {
    "plain": lambda hands: hands.charged_margin / 100,
    "ambitious": lambda hands: hands.charged_margin / 100 + 0.2 * hands.contract - 1.2,
    "careless": lambda hands: hands.points / 100 + 0.15 * hands.bags,
}
NO_OTHER_PARTNERS = {"scripted_partners": 0.0, "past_partners": 0.0}


def train_policy(name, minutes, seed, league, reward=None):
    """Trains one run, and returns the path of its policy."""
    config = spades_train.Config(
        minutes=minutes, seed=seed, threads=args.threads, evaluation_games=0, league=NO_OTHER_PARTNERS | league
    )
    return spades_train.train(config, args.out / name, reward=reward).policy


members = []
for number, (name, reward) in enumerate(MEMBER_REWARDS.items(), start=1):
    members.append(train_policy(name, args.minutes / 3, seed=100 * args.seed + number, league={}, reward=reward))

leagues = {"self-play": {}, "population": {"partners": {str(member): 0.2 for member in members}}}
for name, league in leagues.items():
    policy = train_policy(name, args.minutes, args.seed, league)
    track = spades_agents.evaluate(policy, args.quick, workers=args.threads).tracks["partners"]
    print(f"{name}: partners {track.score:.1%} ({track.ci95[0]:.1%} to {track.ci95[1]:.1%})", flush=True)
