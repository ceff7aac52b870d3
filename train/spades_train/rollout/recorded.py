"""A file of records as the teacher."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.policy import Policy
from spades_env import read_records
from spades_env.core import kernels
from spades_env.core.hidden import infostates_of
from spades_env.core.state import GAME, take_games
from spades_env.errors import SpadesError
from spades_env.files import open_file
from spades_env.records.dataset import MAX_DECISIONS
from spades_env.records.file import count_moves
from spades_env.views.canonical.choices import HIGHEST
from spades_env.views.canonical.encoding import FREE_CHOICE, write_forced, write_representatives
from spades_train.config import Config

HELD_OUT = 10
"""One deal in this many, with the game that it opens, is kept for measuring agreement."""
MOST_JUDGED = 20_000
"""Agreement is measured on at most this many moves."""
NO_MOVE = -1


class _Hand(NamedTuple):
    dealt: bytes  # the packed game before the first move
    moves: list[int]  # raw actions


def is_record(teacher: str) -> bool:
    """Whether `ppo.teacher` names a file of records, and not a bot."""
    return teacher.lower().endswith((".jsonl", ".json", ".ndjson")) and not teacher.startswith("cmd:")


class Recorded:
    """The finished hands of a file.

    Attributes:
        rules: The rules of all its games.
        dealt: The hands to learn from, as they were dealt.
        moves: (hands, steps): the raw actions of each, and then NO_MOVE.
    """

    def __init__(self, path: str) -> None:
        if count_moves(path, MAX_DECISIONS) > MAX_DECISIONS:
            raise SpadesError(f"{path} has more than {MAX_DECISIONS:,} decisions")
        # Games that open with the same deal stay together, so that no held-out deal is also learned from.
        hands_by_first_deal: dict[str, list[_Hand]] = defaultdict(list)
        for index, record in enumerate(read_records(path)):
            if index == 0:
                self.rules = record.rules
            elif record.rules != self.rules:
                raise SpadesError(f"game {index + 1} of {path} has other rules than the first")
            for hand in _finished_hands(record):
                hands_by_first_deal[str(record.hands[0].hands)].append(hand)
        if len(hands_by_first_deal) < 2:
            raise SpadesError(f"{path} needs two games or more with a finished hand, so that one can be held out")

        training_hands: list[_Hand] = []
        held_out_hands: list[_Hand] = []
        for index, hands in enumerate(hands_by_first_deal.values()):
            if index % HELD_OUT == 0:
                held_out_hands += hands
            else:
                training_hands += hands
        self.dealt, self.moves = _as_arrays(training_hands)
        self._held_out_infostates, self._held_out_moves = _real_choices(*_as_arrays(held_out_hands))

    def deal_into(self, games: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Replaces each of the games by a recorded hand, as it was dealt. Returns the `moves` of those hands."""
        drawn = random.integers(len(self.dealt), size=len(games))
        games.view(np.uint8)[:] = take_games(self.dealt, drawn).view(np.uint8)
        return np.asarray(self.moves[drawn])

    def agreement(self, policy: Policy) -> float:
        """The share of the held-out choices in which the policy makes the recorded move, or plays a touching card."""
        recorded_moves = self._held_out_moves.copy()
        write_representatives(self._held_out_infostates, policy.view.touching_cards, recorded_moves)
        bot = NeuralBot("", replace(policy, endgame=0, card_conventions=False))
        return float((bot.choose(self._held_out_infostates) == recorded_moves).mean())


def _finished_hands(record: Any) -> Iterator[_Hand]:
    hand = None
    for game, action in record.positions():
        if hand is None:
            hand = _Hand(game.packed.tobytes(), [])
        if action is not None:
            hand.moves.append(action)
            continue
        # A hand's last position has no action. If a seat is still to move there, the record was cut short.
        if game.turn is None:
            yield hand
        hand = None


def _as_arrays(hands: list[_Hand]) -> tuple[np.ndarray, np.ndarray]:
    """The hands as they were dealt, and their (hands, steps) moves."""
    dealt = np.frombuffer(bytearray().join(hand.dealt for hand in hands), GAME)
    most_moves = max(len(hand.moves) for hand in hands)
    moves = np.full((len(hands), most_moves), NO_MOVE)
    for row, hand in enumerate(hands):
        moves[row, : len(hand.moves)] = hand.moves
    return dealt, moves


def _real_choices(games: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Plays the games out. Returns the information states that had a real choice, and what was chosen in each."""
    most_hands = MOST_JUDGED // moves.shape[1]
    infostate_bytes = []
    chosen_moves = []
    for actions in moves[:most_hands].T:
        moving_rows = np.flatnonzero(actions != NO_MOVE)
        forced = np.empty(len(moving_rows), np.int64)
        write_forced(games, moving_rows, HIGHEST, forced)
        choosing_rows = moving_rows[forced == FREE_CHOICE]
        infostate_bytes.append(infostates_of(games, choosing_rows).view(np.uint8))
        chosen_moves.append(actions[choosing_rows])
        kernels.try_actions(games, moving_rows, actions[moving_rows])
    return np.concatenate(infostate_bytes).view(GAME), np.concatenate(chosen_moves)


@functools.lru_cache(maxsize=1)
def _read(path: str, _modified_at: int) -> Recorded:
    return Recorded(path)


def read_recorded(path: str) -> Recorded:
    """The file's hands, which are read again only if it has changed."""
    with open_file(path) as file:
        return _read(os.path.abspath(path), os.fstat(file.fileno()).st_mtime_ns)


def read_teacher(config: Config) -> Recorded:
    """The records that `ppo.teacher` names. They are dealt straight into the run's games, so the rules must agree."""
    recorded = read_recorded(config.ppo.teacher)
    if config.variety.house_rules or config.resolved_rules() != recorded.rules:
        raise SpadesError(f"{config.ppo.teacher} teaches its own rules ({recorded.rules.name}), and no others")
    return recorded
