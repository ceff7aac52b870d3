"""Bots that are Python objects of the user's."""

import copy
import importlib
import inspect
import operator
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from spades_agents.base import Bot, BotError, OtherRulesError
from spades_agents.bots.foreign import DEFAULT_TIMEOUT, AdaptableBot, ForeignBot, Questions, Terminated
from spades_agents.referee import Origins, Sitting, is_stateful
from spades_env import Game, Rules
from spades_env.errors import SpadesError, brief, fault

Factory = Callable[..., Any]


class FactoryError(BotError, OtherRulesError):
    """A factory made no bot for the rules that it was given. It may still serve others."""


def check_methods(name: str, player: Any) -> None:
    """Refuses an object with a method that would never run."""
    for method in ("act", "hand_over"):
        if inspect.iscoroutinefunction(getattr(player, method, None)):
            raise SpadesError(f"the {method} of bot {name} must be a plain function, not an async one")
    if hasattr(player, "hand_over") and not hasattr(player, "stateful"):
        raise SpadesError(f"bot {name} has hand_over, which is called only if the object also has stateful = True")


class PythonBot(ForeignBot):
    """Any object with `act`. It is asked one observation at a time, unless it has `batched = True`."""

    def __init__(self, name: str, rules: Rules, player: Any, timeout: float = DEFAULT_TIMEOUT) -> None:
        super().__init__(name, rules, timeout)
        if not callable(getattr(player, "act", None)):
            raise SpadesError(f"a bot is a name or an object with an act method, not {brief(player)}")
        check_methods(name, player)
        self.player = player
        self.batched = bool(getattr(player, "batched", False))

    def reseed(self, seed: int | None) -> None:
        """Reseeds the object, if it is a `Bot`."""
        if isinstance(self.player, Bot):
            self.player.reseed(seed)

    def identity(self) -> dict[str, Any]:
        """The object's own, if it is a `Bot`."""
        return self.player.identity() if isinstance(self.player, Bot) else super().identity()

    def _answers(self, questions: Questions, lane: int) -> Iterator[Any]:
        if not self.batched:
            for observation, mask in zip(questions.observation, questions.action_mask, strict=True):
                yield self.player.act({"observation": observation, "action_mask": mask})
            return
        batch_size = questions.origins.referee.concurrency or len(questions)
        for start in range(0, len(questions), batch_size):
            yield from self.player.act(_batch(questions, slice(start, start + batch_size)))


class StatefulBot(PythonBot):
    """A player with a memory, of which each seat of each game gets a new one. `player` itself never plays.

    Each comes from the `factory`. With no factory, each is a deep copy of `player`.
    """

    stateful = True
    asked_when_forced = True
    deals_at_once = 32
    """Every seat of every game in play has a player, which may be large."""

    def __init__(self, name: str, rules: Rules, player: Any, timeout: float, factory: Factory | None) -> None:
        super().__init__(name, rules, player, timeout)
        self.batched = False  # A seat has one decision at a time, even if its player takes it as a batch.
        self._factory = factory

    def reseed(self, seed: int | None) -> None:
        """Does nothing, since each player is seeded when it is made."""

    def _new_player(self, seed: int) -> Any:
        if self._factory is not None:
            return _make_player(self.name, self._factory, self.rules, seed)
        try:
            player = copy.deepcopy(self.player)
        except Exception as error:
            cause = f"cannot be copied for each seat, so give its factory: {fault(error)}"
            raise BotError(f"bot {self.name} is stateful and {cause}") from error
        if isinstance(player, Bot):
            player.reseed(seed)
        return player

    def _player_at(self, sitting: Sitting, seat: int) -> Any:
        if seat not in sitting.players:
            player = self._new_player(sitting.seed_of(seat))
            if any(player is other for other in (self.player, *sitting.players.values())):
                raise BotError(f"bot {self.name} is stateful, so its factory must make a new object at each call")
            sitting.players[seat] = player
        return sitting.players[seat]

    def _answers(self, questions: Questions, lane: int) -> Iterator[Any]:
        for index, seat in enumerate(questions.infostates["table"]["turn"].tolist()):
            player = self._player_at(questions.sitting(index), seat)
            # It gets copies, since through a row of the batch it could reach the rows of other games.
            seen = {key: rows.copy() for key, rows in _batch(questions, slice(index, index + 1)).items()}
            if getattr(player, "batched", False):
                (answer,) = player.act(seen)
            else:
                answer = player.act({key: rows[0] for key, rows in seen.items()})
            yield answer

    def hands_over(self, infostates: np.ndarray, origins: Origins, seat: int) -> None:
        """Calls `hand_over` on this seat's player in each game, if it has that method."""
        if not hasattr(self.player, "hand_over"):
            return

        def tell(indices: np.ndarray) -> Iterator[None]:
            for index in indices:
                game = Game.unpack(self.rules, infostates[index].tobytes())
                yield self._player_at(origins.sitting(index), seat).hand_over(hand_result(game, seat))

        lanes = self._lanes(origins, np.arange(len(infostates)))
        self._run([tell(indices) for indices in lanes.values()])


def _batch(questions: Questions, rows: slice) -> dict[str, np.ndarray]:
    return {"observation": questions.observation[rows], "action_mask": questions.action_mask[rows]}


def hand_result(game: Game, seat: int) -> dict[str, Any]:
    """How a scored hand went. As in an observation, seats and teams are counted from this seat and its team."""
    rules = game.rules
    team = seat % rules.teams

    def starting_at(first: int, values: Any) -> list[Any]:
        return [*values[first:], *values[:first]]

    return {
        "dealer": (game.dealer - seat) % rules.players,
        "bids": starting_at(seat, game.bids),
        "plays": [[(player - seat) % rules.players, rules.action_names[card]] for player, card in game.plays],
        "tricks": starting_at(seat, game.tricks),
        "points": starting_at(team, game.points),
        "scores": starting_at(team, game.scores),
        "bags": starting_at(team, game.bags),
        "winner": None if game.winner is None else (game.winner - team) % rules.teams,
    }


def differing_option(player: Any, rules: Rules) -> str | None:
    """The first option in which a `Bot`'s rules are not these. Any other object is taken to play them."""
    if not isinstance(player, Bot) or isinstance(player, AdaptableBot):
        return None
    differences = rules.differences(getattr(player, "rules", rules))
    return differences[0] if differences else None


def import_factory(name: str) -> Any:
    """What `module:factory` names. The module may be in the working folder."""
    module, _, attributes = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return operator.attrgetter(attributes)(importlib.import_module(module))


def is_factory(given: Any) -> bool:
    """Whether it makes players and is not one: a stateful class, or a class or function of `rules` and `seed`."""
    is_class = isinstance(given, type)
    if is_class and is_stateful(given):
        return True
    if not callable(given) or (hasattr(given, "act") and not is_class):
        return False
    try:
        return {"rules", "seed"} <= inspect.signature(given).parameters.keys()
    except ValueError:  # Some built-in functions have no signature.
        return False


def _make_player(name: str, factory: Factory, rules: Rules, seed: int | None) -> Any:
    try:
        is_plain_class = isinstance(factory, type) and not inspect.signature(factory).parameters
        return factory() if is_plain_class else factory(rules=rules, seed=seed)
    except Terminated:
        raise
    except (Exception, SystemExit) as error:
        raise FactoryError(f"bot {name} could not be made: {fault(error)}") from error


def from_object(name: str, player: Any, rules: Rules, timeout: float, factory: Factory | None = None) -> ForeignBot:
    """The bot that this object plays. `factory` is what made it, if that is known."""
    if isinstance(player, AdaptableBot):
        return player.adapted(name, rules, timeout)
    if is_stateful(player):
        return StatefulBot(name, rules, player, timeout, factory)
    return PythonBot(name, rules, player, timeout)


def from_factory(name: str, factory: str | Factory, rules: Rules, seed: int | None, timeout: float) -> ForeignBot:
    """The bot that a factory makes for these rules. It is given as itself, or as `module:factory`."""
    try:
        make = import_factory(factory) if isinstance(factory, str) else factory
    except Terminated:
        raise
    except (Exception, SystemExit) as error:
        raise BotError(f"bot {name} could not be made: {fault(error)}") from error
    player = _make_player(name, make, rules, seed)
    if option := differing_option(player, rules):
        raise FactoryError(f"{name} made a bot for rules with another {option}: pass its rules on")
    return from_object(name, player, rules, timeout, make)
