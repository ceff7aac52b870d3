"""Playing duplicate deals between two sides, and counting what happened.

A deal is played once for each team: the first side takes that team's seats, and the second side all the others. A
deal's games share a random stream, so in a whole game every later hand is dealt alike too.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from spades_agents.arena.recording import Recorder, ScoreSheets
from spades_agents.arena.signals import signals_delayed
from spades_agents.arena.terms import Terms
from spades_agents.base import Bot
from spades_agents.referee import GameFollower, Referee
from spades_agents.seating import play_bots
from spades_env import GameRecord, Rules
from spades_env.core import kernels
from spades_env.core.scoring import bid_nil, charged_points, contract, counted_tricks
from spades_env.core.start import new_games
from spades_env.core.state import NOBODY, SCORED, take_games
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
    illegal_moves: np.ndarray
    """For each team, how many of its answers were not legal moves."""

    @classmethod
    def join(cls, parts: Sequence["PlayedDeals"]) -> "PlayedDeals":
        """The deals of all the parts, in order."""
        arrays = [np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)]
        return cls(*arrays)


@kernel
def tally_hands(games: np.ndarray, rows: np.ndarray, tallies: np.ndarray) -> None:
    """Adds each game's scored hand to its row of the (games, seats) tallies. A forfeited hand is not scored."""
    for index in range(len(games)):
        table = games[index].table
        if table.phase != SCORED:
            continue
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


def private_copy(bot: Bot) -> Bot:
    """A bot that can be reseeded without touching the original. A user's own bot cannot be copied, and is shared."""
    return bot if isinstance(bot, GameFollower) else copy.copy(bot)


def _distinct(bots: Iterable[Bot]) -> list[Bot]:
    return list({id(bot): bot for bot in bots}.values())


def _seeded_copies(sides: Sides, seed: int, first_deal: int) -> list[Bot]:
    """The members of both sides, for the piece that starts with this deal."""
    entered = [private_copy(bot) for side in sides for bot in side]
    _, _, bot_seeds = _seeds(seed, first_deal)
    for bot, bot_seed in zip(_distinct(entered), bot_seeds, strict=False):
        bot.reseed(bot_seed)
    return entered


def _seat_bots(
    rules: Rules, sides: Sides, pieces: Sequence[range], seed: int
) -> tuple[list[Bot], np.ndarray, np.ndarray]:
    """Seats the sides. The members of a side move round its seats from one deal to the next.

    Returns:
        The distinct bots, each seat's index among them with shape (games, seats), and each seat's place among the
        members of its side with shape (deals, games of a deal, seats).
    """
    first_side, second_side = sides
    entered_by_piece = [_seeded_copies(sides, seed, piece.start) for piece in pieces]
    bots = _distinct(bot for entered in entered_by_piece for bot in entered)
    indices_by_piece = [[bots.index(bot) for bot in entered] for entered in entered_by_piece]
    indices_by_deal = np.repeat(indices_by_piece, [len(piece) for piece in pieces], axis=0)

    first_deal = pieces[0].start
    deal, first_sides_team, seat = np.ogrid[first_deal : pieces[-1].stop, : rules.teams, : rules.players]
    is_first_side = seat % rules.teams == first_sides_team
    side_size = np.where(is_first_side, len(first_side), len(second_side))
    members = (seat // rules.teams + deal) % side_size
    seats = indices_by_deal[deal - first_deal, np.where(is_first_side, members, len(first_side) + members)]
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


def play_deals(sides: Sides, pieces: Sequence[range], terms: Terms, recorder: Recorder | None) -> PlayedDeals:
    """Plays some pieces of a match, with all their games in step.

    Args:
        sides: The bots. Each piece plays with its own copies.
        pieces: The numbers of each piece's deals. They follow each other, all in one block of DEAL_BLOCK.
        terms: The options of the match.
        recorder: It is given each game that is finished, in order, even if play is then stopped.
    """
    rules = terms.rules
    deals = range(pieces[0].start, pieces[-1].stop)
    bots, seats, members = _seat_bots(rules, sides, pieces, terms.seed)
    games, streams = _start_games(rules, deals, terms.seed, terms.distinct)
    first_game = deals.start * rules.teams
    referee = Referee(first_game + np.arange(len(games)), terms.seed, terms.illegal, terms.concurrency)
    sheets = ScoreSheets(rules, terms.max_hands)
    tallies = np.zeros((len(games), rules.players), TALLY)
    winners = np.full(len(games), NOBODY)

    try:
        for _ in range(terms.max_hands):
            rows = referee.numbers - first_game  # Finished games leave `games`. This is where each of the rest began.
            try:
                play_bots(games, bots, seats[rows], streams, referee)
            finally:
                if recorder:
                    with signals_delayed():
                        sheets.note(games, referee.numbers, referee.is_forfeited())
            referee.end_hands(games, bots, seats[rows])
            tally_hands(games, rows, tallies)
            winners[rows] = games["table"]["winner"]
            unfinished = np.flatnonzero((winners[rows] == NOBODY) & ~referee.is_forfeited())
            if len(unfinished) == 0:
                break
            games = take_games(games, unfinished)
            streams = streams[unfinished]
            referee.keep_rows(unfinished)
            kernels.next_hands(games)
    finally:
        if recorder:
            with signals_delayed():
                for number in sorted(sheets.finished):
                    players = [bots[index] for index in seats[number - first_game]]
                    _record(recorder, terms, sheets.hands[number], players, referee.sitting_numbered(number).name)

    illegal_moves = np.zeros((len(winners), rules.teams), np.int64)
    for (number, seat), count in referee.illegal_moves.items():
        illegal_moves[number - first_game, seat % rules.teams] += count
    return _by_deal(terms, members, tallies, winners, illegal_moves)


def _record(recorder: Recorder, terms: Terms, hands: list[HandRecord], players: list[Bot], sitting_name: str) -> None:
    """Records one game, and tells the user's bots in it which record it is."""
    teams = terms.rules.teams
    names = [bot.name for bot in players]
    recorder(GameRecord(terms.rules, [0] * teams, [0] * teams, hands, names, single_hand=terms.single_hands))
    for bot in _distinct(players):
        if isinstance(bot, GameFollower):
            bot.game_recorded(sitting_name, recorder.games)


def _by_deal(
    terms: Terms, members: np.ndarray, tallies: np.ndarray, winners: np.ndarray, illegal_moves: np.ndarray
) -> PlayedDeals:
    """Credits each game to its winner, and groups the games by deal."""
    teams = terms.rules.teams
    deals = len(winners) // teams
    side = np.tile(1 - np.eye(teams, dtype=int), (deals, 1))  # In a deal's game g, the first side is team g.
    team_tallies = tallies[:, :teams]  # Seat t is in team t.
    points = team_tallies["charged_points" if terms.single_hands else "points"].astype(float)
    is_ahead = points == points.max(axis=1, keepdims=True)
    if terms.single_hands:
        truncated = np.zeros(points.shape, bool)
        won = is_ahead
    else:
        truncated = np.repeat(winners[:, None] == NOBODY, teams, axis=1)
        won = np.where(truncated, is_ahead, winners[:, None] == np.arange(teams))
    if terms.illegal == "forfeit":
        forfeited, forfeiting_teams = np.nonzero(illegal_moves)
        won[forfeited] = side[forfeited] != side[forfeited, forfeiting_teams, None]
        truncated[forfeited] = False
    credit = won / won.sum(axis=1, keepdims=True)

    return PlayedDeals(
        side=side.reshape(deals, teams, teams),
        member=members,
        tally=tallies.reshape(deals, teams, -1),
        points=points.reshape(deals, teams, teams),
        credit=credit.reshape(deals, teams, teams),
        truncated=truncated.reshape(deals, teams, teams),
        illegal_moves=illegal_moves.reshape(deals, teams, teams),
    )
