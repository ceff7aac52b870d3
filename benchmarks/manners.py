"""How often a bot plays a card that its partner would resent, under the standard rules.

python benchmarks/manners.py [BOT] measures `hard-shipped`, or another bot.
"""

import sys
from collections import Counter

import numpy as np

from spades_agents import Bot, load, playouts
from spades_env import Game, Rules

NAMES = Rules().action_names
SEED = 1000


def lacking(game: Game, team: int) -> int:
    return sum(int(bid[4:]) for bid in game.bids[team::2] if bid.startswith("bid-")) - sum(game.tricks[team::2])


def resented(game: Game, card: int) -> str | None:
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


def costs(game: Game, card: int, bot: Bot, deals: int = 200) -> bool:
    """Another card is better by 5 points or more, and by three standard errors."""
    found = playouts(game, bot, deals)
    gains = found.margin - found.margin[found.actions == card]
    return bool((gains.mean(axis=1) > np.maximum(5, 3 * gains.std(axis=1) / deals**0.5)).any())


def resented_cards(bot: Bot, hands: int) -> tuple[Counter[str], Counter[str]]:
    """In self-play from 0-0: how often each kind is played, and how often play-outs show that it costs."""
    played, costly = Counter[str](), Counter[str]()
    judge = bot.without_search() if hasattr(bot, "without_search") else bot
    for hand in range(hands):
        game = Game(seed=SEED + hand)
        while game.turn is not None:
            card = bot.act(game.observe(game.turn))
            if kind := resented(game, card):
                played[kind] += 1
                costly[kind] += costs(game, card, judge)
            game.step(card)
    return played, costly


def measure(name: str = "hard-shipped", hands: int = 1000) -> None:
    played, costly = resented_cards(load(name, seed=0), hands)
    for kind, count in sorted(played.items()):
        print(f"{kind}, in {hands:,} hands of four seats: {count}, of which {costly[kind]} cost")


if __name__ == "__main__":
    measure(*sys.argv[1:2])
