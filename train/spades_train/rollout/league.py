"""Who sits with the learner: itself, scripted bots, its own past policies, and any bots that the config names."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from spades_agents.base import Bot, make_moves
from spades_agents.bots.names import borrowed
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.spelling import split_team
from spades_agents.formats.tensor_file import Tensors
from spades_agents.policy.policy import Policy
from spades_agents.scripted.bot import NORMAL, SCRIPTED, ScriptedBot
from spades_env import Rules
from spades_env.core.state import NOBODY, RULES, empty_games
from spades_env.errors import SpadesError
from spades_env.views.canonical.choices import LOWEST
from spades_env.views.canonical.encoding import write_representatives
from spades_train.config import League

MOST_RULES = 32
"""A bot that is not scripted is loaded and asked once for each set of rules, so a run with one draws only so many."""


def _rules_keys(games: np.ndarray) -> np.ndarray:
    """Each game's rules as one value. They open its record."""
    return games.view(np.uint8).reshape(len(games), -1)[:, : RULES.itemsize].copy().view(f"V{RULES.itemsize}")[:, 0]


class ForEachRules(Bot):
    """One name, loaded for each set of rules at the tables, so that every game has a bot that plays its own."""

    def __init__(self, name: str, rules: Sequence[Rules], stack: ExitStack) -> None:
        super().__init__(name, rules[0])
        self._bots = {
            _rules_keys(empty_games(one, 1)).tobytes(): stack.enter_context(borrowed(name, one, 0)) for one in rules
        }
        self.first = next(iter(self._bots.values()))

    def reseed(self, seed: int | None) -> None:
        for bot in self._bots.values():
            bot.reseed(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        actions, keys = np.empty(len(infostates), np.int64), _rules_keys(infostates)
        for key in np.unique(keys):
            rows = np.flatnonzero(keys == key)
            actions[rows] = make_moves(self._bots[key.tobytes()], infostates, rows)
        return actions


class PastSelf(Bot):
    """The best moves of an earlier policy, under any rules that its view can show.

    Of touching cards it plays the lowest, so that nobody learns to count on the canonical view's choice.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__("past", policy.rules)
        self._policy = policy

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        seen = self._policy.view.observe(infostates)
        scores = np.fmax(self._policy.scores(seen.observation, seen.action_mask), -1e30)
        actions = seen.to_raw(np.where(seen.action_mask, scores, -np.inf).argmax(axis=1))
        write_representatives(infostates, LOWEST, actions)
        return actions


def named_bots(settings: League) -> list[str]:
    return [
        member
        for name in filter(None, (settings.opponent, *settings.partners, *settings.opponents))
        for member in split_team(name)
    ]


def load_for_tables(name: str, tables: Sequence[Rules], stack: ExitStack) -> Bot:
    """A scripted bot reads the rules from the game."""
    rules = list(dict.fromkeys(tables))
    if len(rules) == 1 or name.strip().lower() in SCRIPTED:
        return stack.enter_context(borrowed(name, rules[0], 0))
    return ForEachRules(name, rules, stack)


def has_state(bot: Bot) -> bool:
    """Whether threads that shared it could fail to repeat from the seed."""
    bot = bot.first if isinstance(bot, ForEachRules) else bot
    return not (bot.level >= NORMAL or (isinstance(bot, NeuralBot) and not bot.temperature and bot.skill == 1))


class Pool:
    def __init__(self, settings: League, rules: Rules, named: Mapping[str, Bot]) -> None:
        self._settings, self._rules = settings, rules
        self._bots = {name: ScriptedBot(name, rules, 0) for name in SCRIPTED} | dict(named)
        self.past: list[Tensors] = []
        self.seat(1, np.random.default_rng(0), None)
        if settings.partners and rules.players == rules.teams:
            raise SpadesError("league.partners needs rules with partners")

    def take_snapshot(self, weights: Tensors, random: np.random.Generator) -> None:
        """A full pool drops a random member, so it keeps some old policies beside the recent ones."""
        if len(self.past) >= self._settings.size:
            del self.past[random.integers(len(self.past))]
        self.past.append(weights)

    def _shares(self) -> tuple[list[tuple[str, float]], list[tuple[str, float]]]:
        """Of the opponents, and of the partners. The past self has no name."""
        league = self._settings
        if league.opponent:
            return [(league.opponent, 1.0)], []
        opponents = [
            ("hard-scripted", league.scripted_opponents),
            ("", league.past_opponents),
            *league.opponents.items(),
        ]
        partners = [(name, league.scripted_partners / 2) for name in ("hard-scripted", "normal")]
        partners += [(name, league.erratic_partners / 2) for name in ("easy", "random")]
        return opponents, [*partners, ("", league.past_partners), *league.partners.items()]

    def seat(self, games: int, random: np.random.Generator, past: Bot | None) -> tuple[list[Bot], np.ndarray]:
        """The bots of one update, and each seat's index among them or NOBODY. The learner always has seat 0."""
        bots, seat, teams = self._bots | ({"": past} if past else {}), np.arange(self._rules.players), self._rules.teams
        for bot in bots.values():
            bot.reseed(int(random.integers(2**32)))
        seatings, shares = [], []
        for held, entries in zip((seat % teams != 0, (seat % teams == 0) & (seat != 0)), self._shares(), strict=True):
            for name, share in entries:
                if name or past:
                    members = np.array([list(bots).index(member) for member in split_team(name)])
                    if len(members) > 1 and (held[teams % len(seat)] or len(seat) // teams % len(members)):
                        raise SpadesError(f"league: the bots of {name} cannot share those seats")
                    seatings.append(
                        np.where(held, members[(seat // teams + random.integers(len(members))) % len(members)], NOBODY)
                    )
                    shares.append(share)
        drawn = np.searchsorted(np.cumsum(shares), random.random(games), side="right")
        return list(bots.values()), np.array([*seatings, np.full_like(seat, NOBODY)])[drawn]
