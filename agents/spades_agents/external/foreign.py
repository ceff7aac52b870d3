"""Bots that are not ours: Python objects and other programs. Their answers are checked, and so is their time."""

import contextlib
import importlib
import json
import os
import shlex
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from spades_agents.base import Bot, BotError
from spades_env.core.cards import CARD_NAMES
from spades_env.core.rules import Rules
from spades_env.errors import SpadesError, as_integer, brief
from spades_env.game import Game
from spades_env.views.raw import observation_size, observe_turns

DEFAULT_TIMEOUT = 60.0
MAX_ANSWER_BYTES = 65_536


def _fault(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def _watched(name: str, answers: Iterable[Any], timeout: float) -> list[Any]:
    """Collects answers in another thread, and gives up when one takes longer than `timeout`."""
    collected: list[Any] = []
    failures: list[BaseException] = []
    deadline = time.monotonic() + timeout

    def collect() -> None:
        nonlocal deadline
        try:
            for answer in answers:
                collected.append(answer)
                deadline = time.monotonic() + timeout
        except BaseException as error:  # A bot that calls sys.exit() has crashed too.
            failures.append(error)

    thread = threading.Thread(target=collect, daemon=True)
    thread.start()
    while thread.is_alive():
        if time.monotonic() > deadline:
            raise BotError(f"bot {name} gave no answer in {timeout:g} seconds")
        thread.join(min(deadline - time.monotonic(), 1.0))
    if failures and isinstance(failures[0], BotError):
        raise failures[0]
    if failures:
        raise BotError(f"bot {name} crashed with {_fault(failures[0])}") from failures[0]
    return collected


class ForeignBot(Bot):
    def __init__(self, name: str, rules: Rules, timeout: float) -> None:
        super().__init__(name, rules)
        if not isinstance(timeout, int | float) or not timeout > 0:
            raise SpadesError(f"timeout must be a number of seconds above 0, not {brief(timeout)}")
        self.timeout = timeout

    def _answers(self, views: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> Iterator[Any]:
        raise NotImplementedError

    def choose(self, views: np.ndarray) -> np.ndarray:
        observations = np.empty((len(views), observation_size(self.rules)), np.float32)
        masks = np.empty((len(views), len(self.rules.action_names)), np.int8)
        observe_turns(views, observations, masks)
        try:
            answers = _watched(self.name, self._answers(views, observations, masks.copy()), self.timeout)
        except BaseException:
            self.close()
            raise
        if len(answers) != len(views):
            raise BotError(f"bot {self.name} gave {len(answers)} actions for {len(views)} observations")
        for row, answer in enumerate(answers):
            action = as_integer(answer)
            if action is None or not 0 <= action < masks.shape[1] or not masks[row, action]:
                refusal = Game._wrap(self.rules, views[row].tobytes()).refusal(answer)
                raise BotError(f"bot {self.name} made an illegal move: {refusal}")
        return np.array([as_integer(answer) for answer in answers], np.int64)


class PythonBot(ForeignBot):
    """Any object with `act`. It is asked one observation at a time, unless it has `batched = True`."""

    def __init__(self, name: str, rules: Rules, player: Any, timeout: float = DEFAULT_TIMEOUT) -> None:
        super().__init__(name, rules, timeout)
        if not callable(getattr(player, "act", None)):
            raise SpadesError(f"a bot is a name or an object with an act method, not {brief(player)}")
        self.player = player

    def _answers(self, views: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> Iterator[Any]:
        if getattr(self.player, "batched", False):
            yield from self.player.act({"observation": observations, "action_mask": masks})
        else:
            for observation, mask in zip(observations, masks, strict=True):
                yield self.player.act({"observation": observation, "action_mask": mask})


def from_factory(name: str, rules: Rules, seed: int | None, timeout: float = DEFAULT_TIMEOUT) -> PythonBot:
    """The bot that `module:factory` makes. The module may be in the working folder."""
    module, _, attribute = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        factory: Callable[..., Any] = getattr(importlib.import_module(module), attribute)
        player = factory(rules=rules, seed=seed)
    except Exception as error:
        raise BotError(f"bot {name} could not be made: {_fault(error)}") from error
    return PythonBot(name, rules, player, timeout)


def describe_decision(game: Game) -> dict[str, Any]:
    """What a `cmd:` bot is sent."""
    return {
        "rules": game.rules.to_dict(),
        "seat": game.turn,
        "dealer": game.dealer,
        "scores": game.scores,
        "bags": game.bags,
        "hand": [CARD_NAMES[card] for card in game.hand(game.turn or 0)],
        "bids": game.bids,
        "plays": [[seat, CARD_NAMES[card]] for seat, card in game.plays],
        "legal": [game.rules.action_names[action] for action in game.legal_actions()],
    }


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() != owner:
        return
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if process.stdin:
            process.stdin.close()
        process.wait(0.5)
    process.kill()
    process.wait()


class CommandBot(ForeignBot):
    """A program that answers each JSON line with one of its own. A copy or a fork starts its own process."""

    def __init__(self, name: str, rules: Rules, timeout: float = DEFAULT_TIMEOUT) -> None:
        super().__init__(name, rules, timeout)
        try:
            self._command = shlex.split(name.removeprefix("cmd:"), posix=os.name != "nt")
        except ValueError as error:
            raise SpadesError(f"bot {name} cannot be split into words: {error}") from None
        if not self._command:
            raise SpadesError("cmd: must be followed by a program")
        self._running: tuple[int, Any, weakref.finalize] | None = None
        self._process()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_running": None}

    def _process(self) -> Any:
        if self._running is None or self._running[0] != os.getpid():
            try:
                process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            except OSError as error:
                raise BotError(f"bot {self.name} could not be started: {error.strerror}") from None
            self._running = os.getpid(), process, weakref.finalize(self, _stop, process, os.getpid())
        return self._running[1]

    def close(self) -> None:
        if self._running:
            self._running[2]()
        self._running = None

    def _answers(self, views: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> Iterator[int]:
        process = self._process()
        for view in views:
            request = describe_decision(Game._wrap(self.rules, view.tobytes()))
            try:
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
                line = process.stdout.readline(MAX_ANSWER_BYTES)
            except OSError:
                line = b""
            if not line:
                raise BotError(f"bot {self.name} exited with status {process.wait()} without answering")
            try:
                yield self.rules.parse_action(json.loads(line)["action"])
            except (KeyError, TypeError, ValueError, RecursionError):
                said = brief(line.decode(errors="replace").strip())
                expected = json.dumps({"action": request["legal"][0]})
                raise BotError(f"bot {self.name} answered {said}, not a legal move such as {expected}") from None
