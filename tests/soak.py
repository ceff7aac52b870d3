"""Plays the engine beside the reference. `python tests/soak.py 1000000` checks that many hands."""

import contextlib
import random
import sys

from reference import Reference
from spades_env import Game, Rules, SpadesError
from spades_env.core.cards import CARD_NAMES, JOKERS
from spades_env.core.rules import CHOICES, PRESETS

TWOS = ["2C", "2D", "2H", "2S"]


def random_rules(draw, table=None):
    """Any valid mix of options. Short hands and small numbers make ties, double nils and endings common.

    `table` fixes the numbers of players, teams and decks.
    """
    while True:
        players, decks, jokers = draw.choice([3, 4, 4, 5, 6]), draw.randint(1, 2), draw.random() < 0.4
        deck, teams = [*CARD_NAMES, *JOKERS * jokers], draw.choice([n for n in range(2, 7) if players % n == 0])
        players, teams, decks = table or (players, teams, decks)
        kept = draw.choice([size for size in range(1, len(deck) + 1) if size * decks % players == 0])
        removed = draw.sample(deck, len(deck) - kept)
        numbers = ("nil_bonus", "blind_nil_bonus", "blind_bonus", "bag_penalty", "blind_deficit", "boston_bonus")
        flags = ("break_spades", "nil", "nil_tricks_count", "blind_numbers", "cap_contract", "zero_bid", "ten_for_200")
        options = {
            "removed": removed,
            "high_twos": [two for two in draw.sample(TWOS, draw.choice([0, 0, 1, 2, 4])) if two not in removed],
            "bag_limit": draw.choice([1, 2, 5, 10]),
            "target": draw.choice([20, 100, 500]),
            "floor": draw.choice([-20, -200]),
            "minimum_contract": draw.choice([0, 0, 1, 4, kept * decks // players]) * (players > teams),
            "set_points": draw.choice([-10, -10, 0, -5]),
            "overtrick_points": draw.choice([1, 1, 0, -1]),
            "nil_trick_points": draw.choice([0, 1]),
            "nil_penalty": draw.choice([None, None, 0, 35, 150]),
            "hand_limit": draw.choice([0, 0, 1, 3]),
            **{name: draw.randint(0, 4) * (players == 2 * teams) for name in ("nil_pass", "blind_nil_pass")},
            **{name: draw.choice([0, 10, 50, 100]) for name in numbers},
            **{name: draw.random() < 0.5 for name in flags},
            **{name: draw.choice(words) for name, words in CHOICES.items()},
        }
        fixed = {"nil": True, "blind": "never", "minimum_contract": 0, "zero_bid": False, "cap_contract": False}
        options |= fixed if options["bidding"] != "free" and draw.random() < 0.5 else {"bidding": "free"}
        with contextlib.suppress(SpadesError):
            return Rules(players=players, teams=teams, decks=decks, jokers=jokers, **options)


def compare_game(rules, draw, most_hands=12):
    """Plays one game in both, comparing at every move. Returns the number of hands."""
    scores = [draw.choice([0, 0, 10, -100, rules.target - 10]) for _ in range(rules.teams)]
    bags = [draw.randrange(rules.bag_limit) for _ in range(rules.teams)]
    game = Game(rules, draw.getrandbits(32), scores=scores, bags=bags)
    plain, names = Reference(rules.to_dict(), scores, bags), rules.action_names
    while True:
        plain.deal([[names[card] for card in hand] for hand in game.dealt()], game.dealer)
        turn = game.turn
        while turn is not None:
            assert turn == plain.turn
            legal = game.observe(turn)["action_mask"].nonzero()[0].tolist()
            assert {names[action] for action in legal} == plain.legal()
            # Low bids are made as often as they are set, and keep games going.
            action = draw.choice(legal[:4] if game.phase in ("bid", "blind") and draw.random() < 0.8 else legal)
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
