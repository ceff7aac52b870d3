"""Drawn rules, and positions under them, for the tests of graphs that take the rules as an input."""

import random
from contextlib import suppress
from dataclasses import replace

from helpers import pick
from soak import TWOS, random_rules
from spades_env import Game, SpadesError
from spades_env.core.cards import CARD_NAMES, JOKERS
from spades_env.core.rules import OPTIONS

PARTNERSHIP = (4, 2, 1)


def rules_that_fit(count, seed, table=PARTNERSHIP):
    """Any rules at one table, with the numbers that training draws among them."""
    draw = random.Random(seed)
    for _ in range(count):
        rules = random_rules(draw, table)
        for name, declared in OPTIONS.items():
            if declared.draws and draw.random() < 0.3:
                with suppress(SpadesError):  # It clashes with another option.
                    rules = replace(rules, **{name: draw.choice(declared.draws)})
        yield rules


def rules_that_hard_covers(count, seed):
    """Rules for four seats in two teams, with any deck of 10 to 13 tricks. Most options are not the standard ones."""
    draw = random.Random(seed)
    for rules in rules_that_fit(count, seed):
        high_twos = draw.sample(TWOS, draw.randint(0, len(TWOS)))
        deck = [*CARD_NAMES, *JOKERS] if rules.jokers else CARD_NAMES
        tricks = draw.choice([10, 11, 12, 13, 13])
        removed = draw.sample([card for card in deck if card not in high_twos], len(deck) - 4 * tricks)
        yield replace(
            rules,
            high_twos=high_twos,
            removed=removed,
            target=draw.randrange(50, 1000),
            floor=draw.choice([-50, -201, None]),
            minimum_contract=min(rules.minimum_contract, 7),
            nil_penalty=None,
        )


def varied_positions(rules, count, phases=("blind", "bid", "pass", "play"), seed=0):
    """Positions in these phases of random play. The games stand anywhere, and half of them are near their end."""
    draw = random.Random(seed)
    while True:
        lowest = max(rules.floor + 1, rules.target - draw.choice([120, 700]))
        scores = [draw.randrange(lowest, rules.target) for _ in range(rules.teams)]
        bags = [draw.randrange(rules.bag_limit) for _ in range(rules.teams)]
        hands_left = draw.choice([1, draw.randint(1, rules.hand_limit)]) if rules.hand_limit else None
        game = Game(rules, draw.getrandbits(32), scores=scores, bags=bags, hands_left=hands_left)
        while game.turn is not None and (game.phase != "play" or "play" in phases):
            if game.phase in phases and (game.phase != "play" or draw.random() < 0.3):
                yield game.copy()
                count -= 1
                if count == 0:
                    return
            game.step(pick(game.observe(game.turn)["action_mask"], draw))
