"""Playing duplicate deals between two sides, and counting what happened.

A deal is played once for each team: the first side takes that team's seats, and the second side all the others. A
deal's games share a random stream, so in a whole game every later hand is dealt alike too.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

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
"""Deals are seeded in blocks, so that they are the same however the work is cut up. No piece of work spans two."""
MOST_BOTS = 12
"""The most bots that two sides can have between them."""
TALLY = np.dtype(
    [
        ("hands", "i8"),
        ("points", "i8"),
        ("bags", "i8"),
        ("bid_total", "i8"),  # The sum of the number bids.
        ("number_bids", "i8"),
        ("contracts", "i8"),
        ("sets", "i8"),
        ("tricks", "i8"),
        ("nils", "i8"),
        ("nils_made", "i8"),
        ("blind_nils", "i8"),
        ("blind_nils_made", "i8"),
        ("charged_points", "f8"),  # The points, with each bag charged its share of the penalty.
    ]
)
"""One seat's totals over some hands. Points, bags, contracts and sets are those of its team."""

Sides = Sequence[Sequence[Bot]]
"""The members of the first entrant, and those of the second."""


@dataclass
class PlayedDeals:
    """What happened. Each array has shape (deals, games of a deal, teams), or seats in place of teams."""

    side: np.ndarray
    """For each team, 0 if it was the first entrant and 1 if it was the second."""
    member: np.ndarray
    """For each seat, the bot's place among the members of its entrant."""
    tally: np.ndarray
    """For each seat, its TALLY."""
    points: np.ndarray
    """For each team. In single hands, each bag is charged its share of the penalty."""
    credit: np.ndarray
    """For each team, 1 for a win. A truncated game goes to the team ahead, and a tie is shared."""
    truncated: np.ndarray
    """For each team, whether the game was stopped before it had a winner."""

    @classmethod
    def join(cls, parts: Sequence["PlayedDeals"]) -> "PlayedDeals":
        """The deals of all the parts, in order."""
        arrays = [np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)]
        return cls(*arrays)


@kernel
def tally_hands(games: np.ndarray, rows: np.ndarray, tallies: np.ndarray) -> None:
    """Adds each game's scored hand to its row of the (games, seats) tallies."""
    for index in range(len(games)):
        table = games[index].table
        for seat in range(table.rules.players):
            tally = tallies[rows[index], seat]
            team = seat % table.rules.teams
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


def _seat_bots(rules: Rules, sides: Sides, deals: range) -> tuple[list[Bot], np.ndarray, np.ndarray]:
    """Seats the sides. The members of a side move round its seats from one deal to the next.

    Returns:
        The distinct bots, each seat's index among them with shape (games, seats), and each seat's place among the
        members of its side with shape (deals, games of a deal, seats).
    """
    first_side, second_side = sides
    entered = [*first_side, *second_side]
    bots = list({id(bot): bot for bot in entered}.values())
    index_of_entered = np.array([bots.index(bot) for bot in entered])

    deal, first_sides_team, seat = np.ogrid[deals.start : deals.stop, : rules.teams, : rules.players]
    is_first_side = seat % rules.teams == first_sides_team
    side_size = np.where(is_first_side, len(first_side), len(second_side))
    members = (seat // rules.teams + deal) % side_size
    seats = index_of_entered[np.where(is_first_side, members, len(first_side) + members)]
    return bots, seats.reshape(-1, rules.players), members


def _seeds(seed: int, first_deal: int) -> tuple[int, int, list[int]]:
    """For the deals from this one on: the seed of the cards, that of the scripted bots, and one for each other bot."""
    sequence = np.random.SeedSequence([seed, first_deal])
    deal_seed, play_seed, *bot_seeds = sequence.generate_state(2 + MOST_BOTS).tolist()
    return deal_seed, play_seed, bot_seeds


def _start_games(rules: Rules, deals: range, seed: int, distinct: bool) -> tuple[np.ndarray, np.ndarray]:
    """The games of these deals, and for each a stream for its scripted bots. Both are cut from those of the block."""
    block_start = deals.start - deals.start % DEAL_BLOCK
    deal_seed, play_seed, _ = _seeds(seed, block_start)
    first_game = (deals.start - block_start) * rules.teams
    end_game = (deals.stop - block_start) * rules.teams
    deal_streams = new_streams(deal_seed, end_game)
    if not distinct:
        deal_streams = deal_streams.repeat(rules.teams)
    play_streams = new_streams(play_seed, end_game)
    return new_games(rules, deal_streams[first_game:end_game]), play_streams[first_game:end_game]


def play_deals(
    rules: Rules,
    sides: Sides,
    deals: range,
    seed: int,
    max_hands: int | None,
    record: Callable[[GameRecord], None] | None = None,
    distinct: bool = False,
) -> PlayedDeals:
    """Plays a piece of a match, with all its games in step.

    Args:
        rules: The rules of the match.
        sides: The bots, which are reseeded.
        deals: The numbers of the deals, all in one block of DEAL_BLOCK.
        seed: The seed of the match.
        max_hands: The hands after which a game is truncated, or None to play single hands.
        record: It is called with each game.
        distinct: Whether every game has cards of its own.
    """
    single_hands = max_hands is None
    bots, seats, members = _seat_bots(rules, sides, deals)
    _, _, bot_seeds = _seeds(seed, deals.start)
    for bot, bot_seed in zip(bots, bot_seeds, strict=False):
        bot.reseed(bot_seed)
    games, streams = _start_games(rules, deals, seed, distinct)

    tallies = np.zeros((len(games), rules.players), TALLY)
    winners = np.full(len(games), NOBODY)
    recorded_hands: defaultdict[int, list[HandRecord]] = defaultdict(list)
    rows = np.arange(len(games))  # Finished games leave `games`. This is where each of the rest began.
    for _ in range(max_hands or 1):
        play_bots(games, bots, seats[rows], streams)
        tally_hands(games, rows, tallies)
        if record:
            for index, row in enumerate(rows.tolist()):
                recorded_hands[row].append(HandRecord.of(Game.unpack(rules, games[index].tobytes())))
        winners[rows] = games["table"]["winner"]
        unfinished = np.flatnonzero(winners[rows] == NOBODY)
        if len(unfinished) == 0:
            break
        games, streams, rows = take_games(games, unfinished), streams[unfinished], rows[unfinished]
        kernels.next_hands(games)

    if record:
        for row, hands in recorded_hands.items():
            names = [bots[index].name for index in seats[row]]
            record(GameRecord(rules, [0] * rules.teams, [0] * rules.teams, hands, names, single_hand=single_hands))
    return _by_deal(rules, members, tallies, winners, single_hands)


def _by_deal(
    rules: Rules, members: np.ndarray, tallies: np.ndarray, winners: np.ndarray, single_hands: bool
) -> PlayedDeals:
    """Credits each game to its winner, and groups the games by deal."""
    teams = rules.teams
    team_tallies = tallies[:, :teams]  # Seat t is in team t.
    points = team_tallies["charged_points" if single_hands else "points"].astype(float)
    is_ahead = points == points.max(axis=1, keepdims=True)
    if single_hands:
        truncated = np.zeros(points.shape, bool)
        won = is_ahead
    else:
        truncated = np.broadcast_to(winners[:, None] == NOBODY, points.shape)
        won = np.where(truncated, is_ahead, winners[:, None] == np.arange(teams))
    credit = won / won.sum(axis=1, keepdims=True)

    deals = len(winners) // teams
    side_in_each_game = 1 - np.eye(teams, dtype=int)  # In a deal's game g, the first side is team g.
    return PlayedDeals(
        side=np.broadcast_to(side_in_each_game, (deals, teams, teams)),
        member=members,
        tally=tallies.reshape(deals, teams, rules.players),
        points=points.reshape(deals, teams, teams),
        credit=credit.reshape(deals, teams, teams),
        truncated=truncated.reshape(deals, teams, teams),
    )
