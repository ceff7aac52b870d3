"""What the user's own bots share, whether objects or programs: when they are asked, and a limit on each answer.

A bot is asked only where it has a choice, unless it is stateful. The positions are shared among as many *lanes* as the
user's `concurrency` allows, and each lane is a thread that asks about its positions in turn. A game keeps to one lane.
"""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from spades_agents.base import BadAnswer, BotError, one_for_each
from spades_agents.referee import GameFollower, Origins, Referee, Sitting
from spades_env import Game, Rules, get_view
from spades_env.core.state import take_games
from spades_env.errors import fault, real_number

DEFAULT_TIMEOUT = 60.0
_LONGEST_WAIT = 1.0
"""The seconds between looks at the deadline, which may be too far off for a queue to wait for."""


class Terminated(SystemExit):
    """A signal is ending the program. Unlike a `sys.exit()` in a user's code, it is no fault of a bot's."""


@dataclass(frozen=True)
class Questions:
    """Positions in which a bot is to move. Each array has a row for each, and holds only what its seat may know."""

    rules: Rules
    infostates: np.ndarray
    observation: np.ndarray
    action_mask: np.ndarray
    origins: Origins

    def __len__(self) -> int:
        return len(self.infostates)

    def take(self, indices: np.ndarray) -> "Questions":
        """Some of the questions. `indices` are in order, and none is repeated."""
        if len(indices) == len(self):
            return self
        infostates = take_games(self.infostates, indices)
        origins = self.origins.take(indices)
        return Questions(self.rules, infostates, self.observation[indices], self.action_mask[indices], origins)

    def position(self, index: int) -> Game:
        """One position, as a game to read that holds only what the seat to act can see."""
        return Game.unpack(self.rules, self.infostates[index : index + 1].tobytes())

    def sitting(self, index: int) -> Sitting:
        """The game that one position belongs to. A position that is asked about through `choose` has a new one."""
        return self.origins.sitting(index)


def _collect_in_time(name: str, lanes: Sequence[Iterable[Any]], timeout: float) -> list[list[Any]]:
    """Collects each lane's answers in a thread. All stop when one fails, or takes longer than `timeout` to answer."""
    collected: list[list[Any]] = [[] for _ in lanes]
    deadlines = [time.monotonic() + timeout] * len(lanes)
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
    is_abandoned = False

    def collect(lane: int) -> None:
        try:
            for answer in lanes[lane]:
                if is_abandoned:
                    return
                collected[lane].append(answer)
                deadlines[lane] = time.monotonic() + timeout
        except BaseException as error:  # A bot that calls sys.exit() has crashed too.
            outcomes.put(error)
        else:
            deadlines[lane] = math.inf
            outcomes.put(None)

    def next_outcome() -> BaseException | None:
        while (seconds_left := min(deadlines) - time.monotonic()) > 0:
            try:
                return outcomes.get(timeout=min(seconds_left, _LONGEST_WAIT))
            except Empty:
                continue
        return BotError(f"bot {name} gave no answer in {timeout:g} seconds")

    try:
        for lane in range(len(lanes)):
            threading.Thread(target=collect, args=(lane,), daemon=True).start()
        for _ in lanes:
            failure = next_outcome()
            if isinstance(failure, BotError | KeyboardInterrupt):
                raise failure
            if failure is not None:
                raise BotError(f"bot {name} crashed with {fault(failure)}") from failure
    finally:
        is_abandoned = True
    return collected


class ForeignBot(GameFollower):
    """A bot whose code is not ours, so that it may be slow, hang or crash. A subclass defines `_answers`."""

    batched = False
    """Whether it answers many positions in one call, and so has no use for lanes."""
    asked_when_forced = False
    """Whether it is asked even where only one move is legal."""

    def __init__(self, name: str, rules: Rules, timeout: float) -> None:
        super().__init__(name, rules)
        self.timeout = real_number("timeout", timeout, 0, math.inf, above=True)
        self._asking = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_asking": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _asking=threading.Lock())

    def current_settings(self) -> dict[str, Any]:
        """The bot's one setting, which is its timeout."""
        return {"timeout": self.timeout}

    def _answers(self, questions: Questions, lane: int) -> Iterator[Any]:
        """Yields an action, a move's name or a `BadAnswer` for each question, as soon as it is known: each is timed.

        Each lane's iterator is run in a thread, all at the same time.
        """
        raise NotImplementedError

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """Its answers in positions that stand alone, as yet unchecked."""
        if self.stateful:
            raise stateful_error(self.name)
        rows = np.arange(len(infostates))
        return self.choose_in(infostates, Origins(Referee(rows), rows))

    def choose_in(self, infostates: np.ndarray, origins: Origins) -> np.ndarray:
        """Its answers in positions of these games, as yet unchecked."""
        seen = get_view("raw", self.rules).observe(infostates)
        questions = Questions(self.rules, infostates, seen.observation, seen.action_mask, origins)
        answers = seen.action_mask.argmax(axis=1).astype(object)  # Where a move is forced, this is it.
        is_asked = (seen.action_mask.sum(axis=1) > 1) | self.asked_when_forced
        lanes = self._lanes(origins, np.flatnonzero(is_asked))
        answering = (self._answers(questions.take(indices), lane) for lane, indices in lanes.items())
        if origins.referee.illegal == "raise":
            answering = (self._until_bad_answer(lanes_answers) for lanes_answers in answering)
        collected = self._run(answering)
        for indices, lanes_answers in zip(lanes.values(), collected, strict=True):
            answers[indices] = np.fromiter(one_for_each(self, lanes_answers, len(indices)), object)
        return answers

    def _until_bad_answer(self, answers: Iterator[Any]) -> Iterator[Any]:
        """Passes answers on. A `BadAnswer` is an error at once, so that nothing more is asked in vain."""
        for answer in answers:
            if isinstance(answer, BadAnswer):
                raise BotError(f"bot {self.name} {answer.why}")
            yield answer

    def _lanes(self, origins: Origins, indices: np.ndarray) -> dict[int, np.ndarray]:
        """Shares these positions among the lanes. A lane that gets none is left out."""
        lane_count = origins.referee.concurrency or 1
        if lane_count == 1 or self.batched:
            return {0: indices} if len(indices) else {}
        lane_of_each = origins.referee.numbers[origins.rows[indices]] % lane_count
        return {lane: indices[lane_of_each == lane] for lane in np.unique(lane_of_each).tolist()}

    def _run(self, lanes: Iterable[Iterable[Any]]) -> list[list[Any]]:
        """Runs the user's code, and returns what each lane yields. Any failure closes the bot."""
        try:
            with self._asking:  # Callers take turns, since a pipe or an object may have state.
                return _collect_in_time(self.name, list(lanes), self.timeout)
        except BaseException:
            self.close()
            raise


class AdaptableBot(ForeignBot):
    """A bot of the user's that plays any rules, and so is made ready for each match instead of being checked."""

    def adapted(self, name: str, rules: Rules, timeout: float) -> ForeignBot:
        """The same player with this name, under these rules. `timeout` serves if it was given none of its own."""
        raise NotImplementedError


def stateful_error(name: str) -> BotError:
    """The refusal of a stateful bot where a position does not follow from the one before."""
    places = "the arena, the suite, the one-seat environments and the league"
    return BotError(f"bot {name} is stateful, so it plays only whole games: in {places}")
