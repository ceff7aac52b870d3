"""How often a bot plays a card that its partner would resent, under the standard rules.

python benchmarks/manners.py [BOT] measures `hard-shipped`, or another bot.
"""

import sys
from collections import defaultdict
from typing import Any

import numpy as np

from spades_agents import load
from spades_agents.search.playouts import play_out
from spades_agents.search.sampler import holder_odds
from spades_env import Game, Rules
from spades_env.core.hidden import infostates_of
from spades_env.core.redeal import EVEN_ODDS
from spades_env.jit.rng import new_streams

NAMES = Rules().action_names
SEED = 1000


def lacking(game: Game, team: int) -> int:
    return sum(int(bid[4:]) for bid in game.bids[team::2] if bid.startswith("bid-")) - sum(game.tricks[team::2])


def discourtesy(game: Game, card: int) -> str | None:
    """What a partner would hold against this card, if anything."""
    seat, trick = game.turn, game.trick
    if game.phase != "play" or not trick:
        return None
    suits = {NAMES[other][1] for other in game.legal_actions()}
    if game.trick_winner == (seat + 2) % 4 and NAMES[card][1] == "S" != NAMES[trick[0][1]][1] and len(suits) > 1:
        return "trumps its partner's winner"

    def takes(one: int) -> bool:
        after = game.copy()
        after.step(one)
        return sum(after.tricks[seat % 2 :: 2]) > sum(game.tricks[seat % 2 :: 2])

    if len(trick) == 3 and not takes(card) and any(map(takes, game.legal_actions())):
        if lacking(game, seat % 2) == len(game.hand(seat)):
            return "gives up its contract on a trick's last card"
        if lacking(game, 1 - seat % 2) == 1:
            return "gives up a set on a trick's last card"
    return None


def costs(game: Game, card: int, judge: Any, deals: int = 200) -> list[bool]:
    """Another card is better by 5 points and by three standard errors: on even deals, and on those of the belief."""
    infostate, legal, found = infostates_of(game.packed, [0]), np.array(game.legal_actions()), []
    for odds in (EVEN_ODDS, holder_odds(judge.policy, infostate)):
        margins = play_out(judge, infostate, legal, deals, odds, new_streams(0)).margin
        gains = margins - margins[legal == card]
        found.append(bool((gains.mean(axis=1) > np.maximum(5, 3 * gains.std(axis=1) / deals**0.5)).any()))
    return found


def measure(bot: Any, hands: int = 1000) -> None:
    """In self-play from 0-0."""
    judge, counts = load("hard-shipped").without_search(), defaultdict(lambda: np.zeros(3, int))
    for hand in range(hands):
        game = Game(seed=SEED + hand)
        while game.turn is not None:
            card = bot.act(game.observe(game.turn))
            if kind := discourtesy(game, card):
                counts[kind] += [True, *costs(game, card, judge)]
            game.step(card)
    for kind, found in sorted(counts.items()):
        print("{} {}: {}, of which {} cost on even deals, and {} on the belief's".format(bot.name, kind, *found))


if __name__ == "__main__":
    for name in sys.argv[1:] or ["hard-shipped"]:
        measure(load(name, seed=0))
