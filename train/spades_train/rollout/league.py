"""Who sits with the learner: itself, scripted bots, its own past policies, and any bots that the config names.

The league gives each bot a share of the games, as the learner's opponents or as its partners. For every update, each
game draws one such seating by those shares. In the games that are left, the learner holds every seat.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from spades_agents.base import Bot, make_moves
from spades_agents.bots.names import borrowed
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.spelling import split_team
from spades_agents.formats.tensor_file import Tensors
from spades_agents.policy.networks import Network
from spades_agents.policy.policy import Policy
from spades_agents.scripted.bot import NORMAL, SCRIPTED, ScriptedBot
from spades_env import Rules
from spades_env.core.state import NOBODY, RULES, empty_games
from spades_env.errors import SpadesError
from spades_env.views.canonical.choices import LOWEST
from spades_env.views.canonical.encoding import write_representatives
from spades_train.config import League

MOST_RULES = 32
"""The most sets of rules that a run draws if it has a bot that is not scripted, which is loaded and asked for each."""
PAST_SELF = ""
"""The league's name for a past policy of the learner. No bot can be loaded by it, so it clashes with none."""
LEAST_SCORE = -1e30
"""A legal move that scores NaN or minus infinity gets this, so that it still comes before the illegal ones."""


class Entry(NamedTuple):
    """A bot, or a team such as `normal+easy`, with its place in the league."""

    name: str
    share: float  # of the games
    is_partner: bool  # If not, it holds all the other teams.


class Pool:
    """The league's bots and the learner's past policies. `named` has the bots that the settings name."""

    def __init__(self, settings: League, rules: Rules, named: Mapping[str, Bot]) -> None:
        self._rules = rules
        self._most_past_policies = settings.size
        self._bots = {name: ScriptedBot(name, rules, 0) for name in SCRIPTED} | dict(named)
        self._entries = _entries(settings)
        self.past: list[Tensors] = []
        """The weights of each past policy."""
        for entry in self._entries:
            self._check_team_fits(entry)
        if settings.partners and rules.players == rules.teams:
            raise SpadesError("league.partners needs rules with partners")

    def _check_team_fits(self, entry: Entry) -> None:
        member_count = len(split_team(entry.name))
        team_size = self._rules.players // self._rules.teams
        fills_a_team_evenly = team_size % member_count == 0
        if member_count > 1 and (entry.is_partner or not fills_a_team_evenly):
            raise SpadesError(f"league: the bots of {entry.name} cannot share those seats")

    def take_snapshot(self, weights: Tensors, random: np.random.Generator) -> None:
        """Adds a past policy. A full pool drops a random one, so it keeps some old policies beside the recent ones."""
        if len(self.past) >= self._most_past_policies:
            del self.past[random.integers(len(self.past))]
        self.past.append(weights)

    def seat(self, games: int, random: np.random.Generator, past_self: Bot | None) -> tuple[list[Bot], np.ndarray]:
        """Draws who sits where in each game. With no `past_self`, its shares go to self-play.

        Returns the bots, and (games, players) indices into them. The learner's seats are NOBODY, as seat 0 always is.
        """
        bots = dict(self._bots)
        if past_self is not None:
            bots[PAST_SELF] = past_self
        for bot in bots.values():
            bot.reseed(int(random.integers(2**32)))

        entries = [entry for entry in self._entries if entry.name != PAST_SELF or past_self is not None]
        seatings = [self._seating(entry, list(bots), random) for entry in entries]
        self_play = np.full(self._rules.players, NOBODY)
        cumulative_shares = np.cumsum([entry.share for entry in entries])
        drawn = np.searchsorted(cumulative_shares, random.random(games), side="right")
        return list(bots.values()), np.array([*seatings, self_play])[drawn]

    def _seating(self, entry: Entry, bot_names: list[str], random: np.random.Generator) -> np.ndarray:
        """For each seat at a table with this entry, the index of its bot or NOBODY."""
        seats = np.arange(self._rules.players)
        on_learners_team = seats % self._rules.teams == 0
        is_held = on_learners_team & (seats != 0) if entry.is_partner else ~on_learners_team

        # The members of a team take its seats in turn, from one that is drawn.
        members = np.array([bot_names.index(member) for member in split_team(entry.name)])
        place_in_team = seats // self._rules.teams
        first_member = random.integers(len(members))
        return np.where(is_held, members[(place_in_team + first_member) % len(members)], NOBODY)


def _entries(league: League) -> list[Entry]:
    if league.opponent:
        return [Entry(league.opponent, 1.0, is_partner=False)]
    opponents = [
        ("hard-scripted", league.scripted_opponents),
        (PAST_SELF, league.past_opponents),
        *league.opponents.items(),
    ]
    partners = [
        ("hard-scripted", league.scripted_partners / 2),
        ("normal", league.scripted_partners / 2),
        ("easy", league.erratic_partners / 2),
        ("random", league.erratic_partners / 2),
        (PAST_SELF, league.past_partners),
        *league.partners.items(),
    ]
    return [
        *(Entry(name, share, is_partner=False) for name, share in opponents),
        *(Entry(name, share, is_partner=True) for name, share in partners),
    ]


class PastSelf(Bot):
    """The best moves of an earlier policy, under any rules that its view can show.

    Of touching cards it plays the lowest, so that nobody learns to count on the canonical view's choice.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__("past", policy.rules)
        self.policy = policy

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """The legal move with the highest score in each information state."""
        seen = self.policy.view.observe(infostates)
        scores = np.fmax(self.policy.scores(seen.observation, seen.action_mask), LEAST_SCORE)
        best_actions = np.where(seen.action_mask, scores, -np.inf).argmax(axis=1)
        raw_actions = seen.to_raw(best_actions)
        write_representatives(infostates, LOWEST, raw_actions)
        return raw_actions


class ForEachRules(Bot):
    """One name, loaded for each set of rules at the tables, so that every game has a bot that plays its own."""

    def __init__(self, name: str, distinct_rules: Sequence[Rules], stack: ExitStack) -> None:
        super().__init__(name, distinct_rules[0])
        self._bots: dict[bytes, Bot] = {}
        for rules in distinct_rules:
            key = _rules_keys(empty_games(rules, 1)).tobytes()
            self._bots[key] = stack.enter_context(borrowed(name, rules, 0))
        self.first = next(iter(self._bots.values()))

    def reseed(self, seed: int | None) -> None:
        """Restarts the random choices of all the bots."""
        for bot in self._bots.values():
            bot.reseed(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """Asks each bot about the information states that are under its rules."""
        actions = np.empty(len(infostates), np.int64)
        keys = _rules_keys(infostates)
        for key in np.unique(keys):
            rows = np.flatnonzero(keys == key)
            actions[rows] = make_moves(self._bots[key.tobytes()], infostates, rows)
        return actions


def _rules_keys(games: np.ndarray) -> np.ndarray:
    """Each game's rules as one value that can be compared. They are the first bytes of its record."""
    game_bytes = games.view(np.uint8).reshape(len(games), -1)
    rules_bytes = game_bytes[:, : RULES.itemsize].copy()
    return rules_bytes.view(f"V{RULES.itemsize}")[:, 0]


def named_bots(settings: League) -> list[str]:
    """The name of each bot that the settings list, with teams split into their members."""
    entrants = [settings.opponent, *settings.partners, *settings.opponents]
    return [member for entrant in entrants if entrant for member in split_team(entrant)]


def load_for_tables(name: str, tables: Sequence[Rules], stack: ExitStack) -> Bot:
    """A bot that can play at tables with all of these rules. `stack` closes it."""
    distinct_rules = list(dict.fromkeys(tables))
    reads_rules_from_game = name.strip().lower() in SCRIPTED
    if len(distinct_rules) == 1 or reads_rules_from_game:
        return stack.enter_context(borrowed(name, distinct_rules[0], 0))
    return ForEachRules(name, distinct_rules, stack)


def has_state(bot: Bot) -> bool:
    """Whether threads that shared the bot could fail to repeat from the seed."""
    if isinstance(bot, ForEachRules):
        bot = bot.first
    if isinstance(bot, PastSelf):
        return not isinstance(bot.policy.scores, Network)  # Nothing is known of a user's module.
    is_deterministic_script = bot.tier >= NORMAL
    is_deterministic_policy = isinstance(bot, NeuralBot) and not bot.temperature and bot.skill == 1
    return not (is_deterministic_script or is_deterministic_policy)
