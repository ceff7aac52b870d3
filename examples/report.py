"""What the training examples share: their arguments, and whole games in the arena."""

import argparse

from spades_agents import play_match

parser = argparse.ArgumentParser()
parser.add_argument("--minutes", type=float, default=5, help="for all of the learning, imitation included")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--games", type=int, default=2000, help="in each match")


def report(label: str, bot: object, games: int, opponents: tuple[str, ...] = ("normal", "hard-scripted")) -> None:
    """Plays a match against each opponent, and prints the win rate with its 95% interval."""
    for opponent in opponents:
        match = play_match(bot, opponent, games=games, seed=1000)
        low, high = match.ci95
        result = f"won {match.win_rate:.1%} ({low:.1%} to {high:.1%}), {match.margin_per_hand:+.1f} points a hand"
        print(f"{label}, against {opponent}: {result}", flush=True)
