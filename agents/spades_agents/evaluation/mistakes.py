"""Positions in which some bids are provably wrong, under the standard rules.

The right answers are worked out here from the rules, and share no code with the guard on bids.
"""

import random
from collections.abc import Callable

import numpy as np

from spades_agents.base import Bot
from spades_env import Game, Rules

NAMES = Rules().action_names
TRICKS, TARGET = 13, 500
SEED = 1000


Position = tuple[Game, set[str]]
"""With the bids that are wrong there."""


def bid_name(tricks: int) -> str:
    return f"bid-{tricks}" if tricks else "nil"


def sure_tricks(hand: list[int]) -> int:
    """Each higher spade in another hand can beat only one of these."""
    held = [NAMES.index(rank + "S") in hand for rank in "AKQJT98765432"]
    return max(0, *(2 * sum(held[:top]) - top for top in range(1, TRICKS + 1)))


def after_bids(draw: random.Random, bids: list[int], scores: list[int]) -> Game:
    """A random deal in which these bids have been made, and seat 0 has looked and is to bid."""
    game, waiting = Game(seed=draw.getrandbits(48), dealer=3 - len(bids), scores=scores), list(bids)
    while waiting or game.phase == "blind":
        game.step("look" if game.phase == "blind" else bid_name(waiting.pop(0)))
    return game


def any_scores(draw: random.Random) -> list[int]:
    return draw.choice([[0, 0], [draw.randrange(-15, 50) * 10 for _ in range(2)]])


def nil_with_a_sure_trick(draw: random.Random) -> Position | None:
    game = after_bids(draw, [draw.randrange(9) for _ in range(draw.randrange(4))], any_scores(draw))
    weak = sum(NAMES[card][0] in "AK" for card in game.hand(0)) <= 2
    return (game, {"nil"}) if weak and sure_tricks(game.hand(0)) else None


def contract_over_13(draw: random.Random) -> Position | None:
    partner = draw.randint(8, 11)
    game = after_bids(draw, [draw.randrange(5), partner, draw.randrange(5)], any_scores(draw))
    return game, {bid_name(bid) for bid in range(TRICKS + 1 - partner, TRICKS + 1)}


def sure_tricks_left_unbid(draw: random.Random) -> Position | None:
    """Beside a nil, and far from the end, each is ten points for nothing."""
    game = after_bids(draw, [draw.randint(1, 5), 0, draw.randint(1, 5)], [draw.randrange(20) * 10 for _ in range(2)])
    sure = sure_tricks(game.hand(0))
    return (game, {bid_name(bid) for bid in range(1, sure)}) if sure > 1 else None


def last_bid_that_cannot_win(draw: random.Random) -> Position | None:
    """The others win if they make their contract, unless ours is high enough. Setting them would make that one too."""
    left, partner, right = draw.randint(1, 3), draw.randint(1, 5), draw.randint(1, 3)
    theirs = TARGET - 10 * draw.randint(1, left + right)
    ours, most = theirs - 10 * draw.randrange(8), TRICKS - left - right

    def survives(bid: int, taken: int) -> bool:
        contract, their_points = partner + bid, 10 * (left + right) + most - taken
        points = 10 * contract + taken - contract if taken >= contract else -10 * contract
        return ours + points + 100 * (bid == 0) >= theirs + their_points

    lost = {bid for bid in range(most - partner + 1) if not any(survives(bid, taken) for taken in range(most + 1))}
    if not lost or not survives(most - partner, most) or ours + 10 * most == theirs + 10 * (left + right):
        return None
    return after_bids(draw, [left, partner, right], [ours, theirs]), set(map(bid_name, lost))


KINDS = (nil_with_a_sure_trick, contract_over_13, sure_tricks_left_unbid, last_bid_that_cannot_win)


def wrong_bids(bot: Bot, kind: Callable[[random.Random], Position | None], size: int) -> int:
    draw, positions = random.Random(SEED), list[Position]()
    while len(positions) < size:
        positions += filter(None, [kind(draw)])
    seen = [game.observe(0) for game, _ in positions]
    actions = bot.act({name: np.stack([one[name] for one in seen]) for name in ("observation", "action_mask")})
    return sum(NAMES[action] in wrong for action, (_, wrong) in zip(actions, positions, strict=True))
