"""Plays the engine beside the reference. `python tests/soak.py 1000000` checks that many hands."""

import random
import sys

from reference import Reference
from spades_env import Game, Rules, SpadesError
from spades_env.core.cards import CARD_NAMES
from spades_env.core.rules import CHOICES, PRESETS


def random_rules(draw):
    """Any valid mix of options. Short hands and small numbers make ties, double nils and endings common."""
    while True:
        players, decks = draw.randint(3, 6), draw.randint(1, 2)
        kept = draw.choice([size for size in range(1, 53) if size * decks % players == 0])
        numbers = ("nil_bonus", "blind_nil_bonus", "blind_bonus", "bag_penalty", "blind_deficit")
        flags = ("break_spades", "nil", "nil_tricks_count", "blind_numbers", "cap_contract")
        try:
            return Rules(
                players=players,
                teams=draw.choice([teams for teams in range(2, 7) if players % teams == 0]),
                decks=decks,
                removed=tuple(draw.sample(CARD_NAMES, 52 - kept)),
                bag_limit=draw.choice([1, 2, 5, 10]),
                target=draw.choice([20, 100, 500]),
                floor=draw.choice([-20, -200]),
                **{name: draw.choice([0, 10, 50, 100]) for name in numbers},
                **{name: draw.random() < 0.5 for name in flags},
                **{name: draw.choice(words) for name, words in CHOICES.items()},
            )
        except SpadesError:
            continue


def compare_game(rules, draw, most_hands=12):
    """Plays one game in both, comparing at every move. Returns the number of hands."""
    scores = [draw.choice([0, 0, 10, -100, rules.target - 10]) for _ in range(rules.teams)]
    bags = [draw.randrange(rules.bag_limit) for _ in range(rules.teams)]
    game = Game(rules, draw.getrandbits(32), scores=scores, bags=bags)
    plain, names = Reference(rules.to_dict(), scores, bags), rules.action_names
    while True:
        plain.deal([[CARD_NAMES[card] for card in hand] for hand in game.dealt()], game.dealer)
        turn = game.turn
        while turn is not None:
            assert turn == plain.turn
            legal = game.observe(turn)["action_mask"].nonzero()[0].tolist()
            assert {names[action] for action in legal} == plain.legal()
            # Low bids are made as often as they are set, and keep games going.
            action = draw.choice(legal[:4] if legal[0] >= 52 and draw.random() < 0.9 else legal)
            turn = game.step(action)
            plain.play(names[action])
        assert plain.turn is None
        assert (game.tricks, game.scores, game.bags, game.winner) == (
            plain.tricks,
            plain.scores,
            plain.bags,
            plain.winner,
        )
        if game.winner is not None or game.hands_played == most_hands:
            return game.hands_played
        game.next_hand()


def soak(hands):
    draw, presets = random.Random(0), [Rules.preset(name) for name in PRESETS]
    played = games = 0
    while played < hands:
        rules = draw.choice(presets) if draw.random() < 0.5 else random_rules(draw)
        played += sum(compare_game(rules, draw) for _ in range(10))
        games += 10
    print(f"{played:,} hands in {games:,} games: the engine and the reference agree")


if __name__ == "__main__":
    soak(int(sys.argv[1]))
