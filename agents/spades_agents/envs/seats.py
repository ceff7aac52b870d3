"""The bots around a learner in seat 0."""

import warnings
from typing import Any

import numpy as np

from spades_agents.base import Bot
from spades_agents.bots.names import as_bot
from spades_agents.referee import Referee, is_stateful
from spades_env import Rules
from spades_env.core.state import NOBODY
from spades_env.errors import SpadesError


class _Offers:
    """The bots on offer for one role, partner or opponents. Each game draws from one list of them."""

    def __init__(self, games: int, seats: list[int]) -> None:
        self.seats = seats
        """The seats that the role fills."""
        self.lists: list[list[Bot]] = []
        self.list_of_game = np.zeros(games, int)

    def replace(self, bots: list[Bot], rows: Any) -> None:
        """Gives these games a new list, and forgets any list that no game draws from any more."""
        self.list_of_game[rows] = len(self.lists)
        self.lists.append(bots)
        in_use, self.list_of_game = np.unique(self.list_of_game, return_inverse=True)
        self.lists = [self.lists[index] for index in in_use]


class OtherSeats:
    """Each episode of each game draws one of the bots offered as opponents, and one of those offered as partner.

    Args:
        rules: The rules of the games.
        games: How many games there are.
        partner: A bot or a list of bots. It is not used under rules without partners.
        opponents: A bot or a list of bots.
    """

    def __init__(self, rules: Rules, games: int, partner: Any, opponents: Any) -> None:
        self._rules = rules
        self.bots: list[Bot] = []
        """Every bot that is on offer or still seated."""
        self.seats = np.full((games, rules.players), NOBODY)
        """The index into `bots` for each seat of each game, and NOBODY for the learner's."""
        self.referee = Referee(np.arange(games))
        """It asks the bots. An episode is one game to it."""
        self._warned = False

        opposing_seats = [seat for seat in range(rules.players) if seat % rules.teams != 0]
        partner_seats = list(range(rules.teams, rules.players, rules.teams))
        if opponents is None or (partner is None and partner_seats):
            raise SpadesError("partner and opponents must each be a bot or a list of bots, not None")
        self._offers = {"opponents": _Offers(games, opposing_seats)}
        if partner_seats:
            self._offers["partner"] = _Offers(games, partner_seats)
        self.offer(partner, opponents)

    def offer(self, partner: Any, opponents: Any, rows: Any = slice(None)) -> None:
        """Offers new bots to some games, or to all. None changes nothing. Episodes in progress keep their bots."""
        given = {"opponents": opponents, "partner": partner}
        # Both roles are loaded first, so that a mistake in either changes nothing.
        loaded = {role: self._load(role, given[role]) for role in self._offers if given[role] is not None}
        for role, bots in loaded.items():
            self._offers[role].replace(bots, rows)
        self._renumber_bots()

    def _load(self, role: str, given: Any) -> list[Bot]:
        bots = given if isinstance(given, list | tuple) else [given]
        if not bots:
            raise SpadesError(f"the list of bots for {role} is empty")
        return [as_bot(bot, self._rules, 0) for bot in bots]

    def _on_offer(self) -> list[Bot]:
        on_offer = []
        for offers in self._offers.values():
            for bots in offers.lists:
                on_offer += bots
        return on_offer

    def _renumber_bots(self) -> None:
        """Makes `bots` list once each bot that is on offer or seated, and points `seats` at the new list."""
        seated = [self.bots[index] for index in np.unique(self.seats) if index != NOBODY]
        needed_by_id = {id(bot): bot for bot in self._on_offer() + seated}
        needed = list(needed_by_id.values())
        new_indices = [needed.index(bot) if bot in needed else NOBODY for bot in self.bots]
        new_indices.append(NOBODY)  # NOBODY is -1, and so picks the last.
        self.seats = np.array(new_indices)[self.seats]
        self.bots = needed

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> None:
        """Seats bots for a new episode of these games. In each game, one bot fills all the seats of a role."""
        self.referee.start_games(rows)
        for offers in self._offers.values():
            for number, bots in enumerate(offers.lists):
                indices = np.array([self.bots.index(bot) for bot in bots])
                drawing_rows = rows[offers.list_of_game[rows] == number, np.newaxis]
                drawn = random.choice(indices, drawing_rows.shape) if len(bots) > 1 else indices
                self.seats[drawing_rows, offers.seats] = drawn

    def reseed(self, random: np.random.Generator) -> None:
        """Gives each bot on offer a seed from the generator. Every game must then start a new episode."""
        seeds = []
        for bot in self._on_offer():
            seeds.append(int(random.integers(2**63)))
            bot.reseed(seeds[-1])
        self.referee = Referee(np.arange(len(self.seats)), seeds[0])

    def has_stateful_bots(self) -> bool:
        """Whether any bot needs to be told how hands end."""
        return any(is_stateful(bot) for bot in self.bots)

    def end_hands(self, games: np.ndarray, among: Any = True) -> None:
        """Tells the stateful bots of the hands that are scored, as `Referee.end_hands` does."""
        self.referee.end_hands(games, self.bots, self.seats, among)

    def warn_of_illegal_move(self) -> None:
        """Warns the caller of `step` that its action was replaced, the first time only."""
        if not self._warned:
            self._warned = True
            message = "an illegal action was replaced by a random legal one; pass the action mask to your agent"
            warnings.warn(message, stacklevel=3)

    def close(self) -> None:
        """Closes the bots."""
        for bot in self.bots:
            bot.close()


def final_infos(games: np.ndarray, teams: int, single_hand: bool, illegal_moves: np.ndarray) -> dict[str, np.ndarray]:
    """Returns what an episode's last info says, with a row for each game.

    A single hand is won on points, and a truncated game by nobody.
    """
    table = games["table"]
    if single_hand:
        points = table["points"][:, :teams]
        won = points[:, 0] > points[:, 1:].max(axis=1)
    else:
        won = table["winner"] == 0
    return {"is_success": won, "scores": table["scores"][:, :teams].copy(), "illegal_moves": illegal_moves.copy()}
