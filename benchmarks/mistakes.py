"""How often a bot makes a bid that is provably wrong, or plays a card that its partner would resent.

python benchmarks/mistakes.py [BOT] measures `hard-shipped`, or another bot, under the standard rules. The right answers
are worked out here from the rules, and share no code with a policy's `sound_bids`.
"""

import dataclasses
import random
import sys
from collections import Counter
from collections.abc import Callable

import numpy as np

from spades_agents import Bot, load, playouts
from spades_agents.bots.neural import NeuralBot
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
    draw, positions = random.Random(SEED), []
    while len(positions) < size:
        positions += filter(None, [kind(draw)])
    seen = [game.observe(0) for game, _ in positions]
    actions = bot.act({name: np.stack([one[name] for one in seen]) for name in ("observation", "action_mask")})
    return sum(NAMES[action] in wrong for action, (_, wrong) in zip(actions, positions, strict=True))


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
    for hand in range(hands):
        game = Game(seed=SEED + hand)
        while game.turn is not None:
            card = bot.act(game.observe(game.turn))
            if kind := resented(game, card):
                played[kind] += 1
                costly[kind] += costs(game, card, bot)
            game.step(card)
    return played, costly


def measure(name: str = "hard-shipped", positions: int = 5000, hands: int = 1000) -> None:
    bots = {name: (bot := load(name, seed=0))}
    if isinstance(bot, NeuralBot) and bot.policy.sound_bids:
        bots["its network alone"] = NeuralBot(name, dataclasses.replace(bot.policy, sound_bids=False))
    for kind in KINDS:
        counts = ", ".join(f"{label} {wrong_bids(one, kind, positions)}" for label, one in bots.items())
        print(f"{kind.__name__.replace('_', ' ')}, in {positions:,} positions: {counts}", flush=True)
    played, costly = resented_cards(bot, hands)
    for kind, count in sorted(played.items()):
        print(f"{kind}, in {hands:,} hands of four seats: {count}, of which {costly[kind]} cost")


if __name__ == "__main__":
    measure(*sys.argv[1:2])
