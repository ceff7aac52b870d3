"""Positions in which some bids are provably wrong, under the standard rules.

The right answers are worked out here from the rules, and share no code with the bid filter. Each kind of
mistake is a function that draws a position with seat 0 to bid, or None if the draw does not suit. The function's name
is that of its row in the suite, and the order of its random draws is frozen with the suite.
"""

import random
from collections.abc import Callable

import numpy as np

from spades_agents.base import Bot
from spades_agents.referee import Referee, is_stateful
from spades_env import Game, Rules
from spades_env.core.state import GAME

PLAYERS_AT_ONCE = 256
"""A stateful bot has a player for each position, which may be large. It is asked about this many at a time."""
NAMES = Rules().action_names
TRICKS = 13
TARGET = 500
TRICK_POINTS = 10
NIL_BONUS = 100
NIL = 0
"""Nil, among bids that are written as numbers."""
SEED = 1000

Position = tuple[Game, set[str]]
"""A game, and the names of the bids that are wrong in it."""


def bid_name(tricks: int) -> str:
    """The name of the bid of this many tricks, which for none is nil."""
    return "nil" if tricks == NIL else f"bid-{tricks}"


def sure_tricks(hand: list[int]) -> int:
    """The tricks that a hand's spades must take. Each higher spade in another hand can beat only one of them."""
    most = 0
    held_less_missing = 0
    for rank in "AKQJT98765432":
        held_less_missing += 1 if NAMES.index(rank + "S") in hand else -1
        most = max(most, held_less_missing)
    return most


def after_bids(draw: random.Random, bids: list[int], scores: list[int]) -> Game:
    """A random deal in which these bids have been made, and seat 0 has looked and is to bid."""
    game = Game(seed=draw.getrandbits(48), dealer=3 - len(bids), scores=scores)
    waiting = list(bids)
    while waiting or game.phase == "blind":
        game.step("look" if game.phase == "blind" else bid_name(waiting.pop(0)))
    return game


def any_scores(draw: random.Random) -> list[int]:
    """Either 0-0 or random scores, with even chances."""
    random_scores = [draw.randrange(-15, 50) * 10 for _ in range(2)]
    return draw.choice([[0, 0], random_scores])


def nil_with_a_sure_trick(draw: random.Random) -> Position | None:
    """The hand has few aces and kings, so nil is tempting, but its spades must take a trick."""
    earlier_bidders = draw.randrange(4)
    bids = [draw.randrange(9) for _ in range(earlier_bidders)]
    game = after_bids(draw, bids, any_scores(draw))
    aces_and_kings = [card for card in game.hand(0) if NAMES[card][0] in "AK"]
    if len(aces_and_kings) <= 2 and sure_tricks(game.hand(0)) > 0:
        return game, {"nil"}
    return None


def contract_over_13(draw: random.Random) -> Position | None:
    """The partner has bid high, and a contract of more tricks than there are must be set."""
    partner = draw.randint(8, 11)
    left = draw.randrange(5)
    right = draw.randrange(5)
    game = after_bids(draw, [left, partner, right], any_scores(draw))
    return game, {bid_name(bid) for bid in range(TRICKS + 1) if partner + bid > TRICKS}


def sure_tricks_left_unbid(draw: random.Random) -> Position | None:
    """Beside a partner's nil, and far from the end, each sure trick that is bid is ten points for nothing."""
    left = draw.randint(1, 5)
    right = draw.randint(1, 5)
    scores = [draw.randrange(20) * 10 for _ in range(2)]
    game = after_bids(draw, [left, NIL, right], scores)
    sure = sure_tricks(game.hand(0))
    if sure > 1:
        return game, {bid_name(bid) for bid in range(1, sure)}
    return None


def last_bid_that_cannot_win(draw: random.Random) -> Position | None:
    """The others reach the target if they make their contract, and then win unless our contract is high enough.

    A lower bid gains nothing if they are set either, since we should then have the tricks for the higher one.
    """
    left = draw.randint(1, 3)
    partner = draw.randint(1, 5)
    right = draw.randint(1, 3)
    their_contract = left + right
    their_score = TARGET - TRICK_POINTS * draw.randint(1, their_contract)
    our_score = their_score - TRICK_POINTS * draw.randrange(8)
    spare_tricks = TRICKS - their_contract  # The most that we can take if they make their contract.

    def survives(bid: int, our_tricks: int) -> bool:
        """Whether we are at least level after taking this many tricks. A nil is taken to be made."""
        their_bags = spare_tricks - our_tricks
        their_points = TRICK_POINTS * their_contract + their_bags
        our_contract = partner + bid
        if our_tricks >= our_contract:
            our_points = TRICK_POINTS * our_contract + (our_tricks - our_contract)
        else:
            our_points = -TRICK_POINTS * our_contract
        if bid == NIL:
            our_points += NIL_BONUS
        return our_score + our_points >= their_score + their_points

    def must_lose(bid: int) -> bool:
        return not any(survives(bid, our_tricks) for our_tricks in range(spare_tricks + 1))

    highest_bid = spare_tricks - partner
    losing_bids = {bid_name(bid) for bid in range(highest_bid + 1) if must_lose(bid)}
    only_ties = our_score + TRICK_POINTS * spare_tricks == their_score + TRICK_POINTS * their_contract
    if not losing_bids or not survives(highest_bid, spare_tricks) or only_ties:
        return None
    return after_bids(draw, [left, partner, right], [our_score, their_score]), losing_bids


KINDS = (nil_with_a_sure_trick, contract_over_13, sure_tricks_left_unbid, last_bid_that_cannot_win)


def wrong_bids(
    bot: Bot, kind: Callable[[random.Random], Position | None], size: int, referee: Referee | None = None
) -> int:
    """In how many of the first `size` positions of this kind the bot makes a wrong bid, or gives no legal answer.

    Each position is a game of its own. The `referee` of those games asks the bot, and counts its illegal answers.
    """
    draw = random.Random(SEED)
    positions: list[Position] = []
    while len(positions) < size:
        if position := kind(draw):
            positions.append(position)
    games = np.frombuffer(bytearray().join(game.packed.tobytes() for game, _ in positions), GAME)
    rows = np.arange(size)
    referee = referee or Referee(rows.copy())
    at_once = PLAYERS_AT_ONCE if is_stateful(bot) else size
    actions: list[int] = []
    for start in range(0, size, at_once):
        asked_rows = rows[start : start + at_once]
        actions.extend(referee.actions(bot, games, asked_rows))
        referee.start_games(asked_rows)  # This lets go of their players.
    wrong_rows = {row for row, (_, wrong) in enumerate(positions) if NAMES[actions[row]] in wrong}
    illegal_rows = {row for row, _ in referee.illegal_moves}
    return len(wrong_rows | illegal_rows)
