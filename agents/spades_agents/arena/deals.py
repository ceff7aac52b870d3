"""Playing duplicate deals between two sides, and counting what happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spades_agents.base import Bot
from spades_agents.seating import play_bots
from spades_env import Game, GameRecord, Rules
from spades_env.core import kernels
from spades_env.core.scoring import bid_nil, charged_points, contract, counted_tricks
from spades_env.core.start import new_games
from spades_env.core.state import NOBODY, take_games
from spades_env.jit.compiler import kernel
from spades_env.jit.rng import new_streams
from spades_env.records.record import HandRecord

DEAL_BLOCK = 500
"""Deals are seeded in blocks, so that they are the same however the work is cut up. No piece spans two."""
TALLY = np.dtype(
    [
        *(
            (name, "i8")
            for name in ("hands", "points", "bags", "bid_total", "number_bids", "contracts", "sets", "tricks")
        ),
        *((name, "i8") for name in ("nils", "nils_made", "blind_nils", "blind_nils_made")),
        ("charged_points", "f8"),
    ]
)


@dataclass
class Outcomes:
    """What happened, with shape (deals, games of a deal, teams), or seats in place of teams."""

    side: np.ndarray  # 0 or 1: which entrant the team was
    member: np.ndarray  # by seat: the bot's place in its entrant
    tally: np.ndarray  # by seat
    points: np.ndarray  # in single hands, each bag is charged its share of the penalty
    credit: np.ndarray  # 1 for a win; a truncated game goes to the team ahead, and a tie is shared
    truncated: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__annotations__))


@kernel
def tally_hands(games: np.ndarray, rows: np.ndarray, tallies: np.ndarray) -> None:
    """Adds each game's scored hand to its row of the (games, seats) tallies. Points, bags and sets are the team's."""
    for index in range(len(games)):
        table = games[index].table
        for seat in range(table.rules.players):
            tally, team = tallies[rows[index], seat], seat % table.rules.teams
            tally.hands += 1
            tally.points += table.points[team]
            tally.charged_points += charged_points(table, team)
            tally.bags += table.new_bags[team]
            tally.contracts += contract(table, team) > 0
            tally.sets += counted_tricks(table, team) < contract(table, team)
            tally.tricks += table.tricks[seat]
            if not bid_nil(table, seat):
                tally.number_bids += 1
                tally.bid_total += table.bid[seat]
            elif table.blind[seat]:
                tally.blind_nils += 1
                tally.blind_nils_made += table.tricks[seat] == 0
            else:
                tally.nils += 1
                tally.nils_made += table.tricks[seat] == 0


def _seat_bots(
    rules: Rules, sides: Sequence[Sequence[Bot]], first_deal: int, deals: int
) -> tuple[list[Bot], np.ndarray, np.ndarray]:
    """The bots, and for each game's seats the index among them and the place in its side.

    The first side takes each team in turn, and the second all the others. Members swap seats each deal.
    """
    bots = list({id(bot): bot for side in sides for bot in side}.values())
    deal, rotation, seat = np.ogrid[first_deal : first_deal + deals, : rules.teams, : rules.players]
    is_first = seat % rules.teams == rotation
    members = (seat // rules.teams + deal) % np.where(is_first, *map(len, sides))
    indices = np.array([bots.index(bot) for side in sides for bot in side])[members + ~is_first * len(sides[0])]
    return bots, indices.reshape(-1, rules.players), members


def _seeds(seed: int, first_deal: int) -> list[int]:
    return list(np.random.SeedSequence([seed, first_deal]).generate_state(14).tolist())


def play_deals(
    rules: Rules,
    sides: Sequence[Sequence[Bot]],
    deals: range,
    seed: int,
    max_hands: int | None,
    keep: Callable[[GameRecord], None] | None = None,
    distinct: bool = False,
) -> Outcomes:
    """Plays each deal once for each team, unless every game is to be `distinct`.

    `max_hands` is None for single hands. `keep` receives each game.
    """
    teams, size = rules.teams, len(deals) * rules.teams
    bots, seats, members = _seat_bots(rules, sides, deals.start, len(deals))
    for bot, bot_seed in zip(bots, _seeds(seed, deals.start)[2:], strict=False):
        bot.reseed(bot_seed)
    skipped = deals.start % DEAL_BLOCK
    (deal_seed, play_seed, *_), own = (
        _seeds(seed, deals.start - skipped),
        slice(skipped * teams, skipped * teams + size),
    )
    games = new_games(rules, new_streams(deal_seed, own.stop).repeat(1 if distinct else teams)[own])
    streams = new_streams(play_seed, own.stop)[own]
    tallies, winners = np.zeros((size, rules.players), TALLY), np.full(size, NOBODY)
    hands: list[list[HandRecord]] = [[] for _ in range(size if keep else 0)]
    rows = np.arange(size)
    for _ in range(max_hands or 1):
        play_bots(games, bots, seats[rows], streams)
        tally_hands(games, rows, tallies)
        for index, row in enumerate(rows if keep else ()):
            hands[row].append(HandRecord.of(Game.unpack(rules, games[index].tobytes())))
        winners[rows] = games["table"]["winner"]
        going = np.flatnonzero(winners[rows] == NOBODY)
        if len(going) == 0:
            break
        games, streams, rows = take_games(games, going), streams[going], rows[going]
        kernels.next_hands(games)
    if keep:
        for played, seated in zip(hands, seats, strict=True):
            names = [bots[index].name for index in seated]
            keep(GameRecord(rules, [0] * teams, [0] * teams, played, names, single_hand=max_hands is None))
    return _outcomes(rules, members, tallies, winners, single_hands=max_hands is None)


def _outcomes(
    rules: Rules, members: np.ndarray, tallies: np.ndarray, winners: np.ndarray, single_hands: bool
) -> Outcomes:
    points = tallies["charged_points" if single_hands else "points"][:, : rules.teams].astype(float)
    truncated = np.broadcast_to((winners[:, None] == NOBODY) & (not single_hands), points.shape)
    ahead = points == points.max(axis=1, keepdims=True)
    won = np.where(truncated | single_hands, ahead, winners[:, None] == np.arange(rules.teams))
    shape = (-1, rules.teams, rules.teams)
    side = np.broadcast_to(1 - np.eye(rules.teams, dtype=int), points.reshape(shape).shape)
    credit = won / won.sum(axis=1, keepdims=True)
    return Outcomes(
        side, *(values.reshape(len(side), rules.teams, -1) for values in (members, tallies, points, credit, truncated))
    )
