"""A file of records as the teacher."""

import functools
import os
from collections import defaultdict
from dataclasses import replace

import numpy as np

from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.policy import Policy
from spades_env import read_records
from spades_env.core import kernels
from spades_env.core.hidden import infostates_of
from spades_env.core.state import GAME
from spades_env.errors import SpadesError
from spades_env.files import open_file
from spades_env.records.dataset import MAX_DECISIONS
from spades_env.records.file import count_moves
from spades_env.views.canonical.choices import HIGHEST
from spades_env.views.canonical.encoding import FREE_CHOICE, write_forced, write_representatives
from spades_train.config import Config

HELD_OUT = 10
"""One deal in so many, with the game that it opens, is kept for measuring agreement."""
MOST_JUDGED = 20_000


def is_record(teacher: str) -> bool:
    return teacher.lower().endswith((".jsonl", ".json", ".ndjson")) and not teacher.startswith("cmd:")


class Recorded:
    """The finished hands of a file, as they were dealt and with their raw actions."""

    def __init__(self, path: str) -> None:
        if count_moves(path, MAX_DECISIONS) > MAX_DECISIONS:
            raise SpadesError(f"{path} has more than {MAX_DECISIONS:,} decisions")
        games: dict[str, list[tuple[bytes, list[int]]]] = defaultdict(list)
        for number, record in enumerate(read_records(path)):
            if number and record.rules != self.rules:  # type: ignore[has-type]
                raise SpadesError(f"game {number + 1} of {path} has other rules than the first")
            self.rules, dealt, moves = record.rules, b"", list[int]()
            for game, action in record.positions():
                dealt = dealt or game.packed.tobytes()
                if action is not None:
                    moves.append(action)
                    continue
                if game.turn is None:
                    games[str(record.hands[0].hands)].append((dealt, moves))
                dealt, moves = b"", []
        if len(games) < 2:
            raise SpadesError(f"{path} needs two games or more with a finished hand, so that one can be held out")
        parts = [
            [hand for n, hands in enumerate(games.values()) if (n % HELD_OUT == 0) == held for hand in hands]
            for held in (False, True)
        ]
        (self.dealt, self.moves), held_out = map(_as_arrays, parts)
        self._judged, self._made = _decisions(*held_out)

    def agreement(self, policy: Policy) -> float:
        """Of the held-out games' real choices, the share in which its move is the recorded one, or plays alike."""
        made = self._made.copy()
        write_representatives(self._judged, policy.view.runs, made)
        return float(
            (NeuralBot("", replace(policy, endgame=0, card_conventions=False)).choose(self._judged) == made).mean()
        )


def _as_arrays(hands: list[tuple[bytes, list[int]]]) -> tuple[np.ndarray, np.ndarray]:
    moves = np.full((len(hands), max(len(own) for _, own in hands)), -1)
    for row, (_, own) in zip(moves, hands, strict=True):
        row[: len(own)] = own
    return np.frombuffer(bytearray().join(dealt for dealt, _ in hands), GAME), moves


def _decisions(dealt: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions with a real choice, and what was chosen."""
    moves, positions, made = moves[: MOST_JUDGED // moves.shape[1]], [], []
    for actions in moves.T:
        rows, forced = np.flatnonzero(actions >= 0), np.empty(int((actions >= 0).sum()), np.int64)
        write_forced(dealt, rows, HIGHEST, forced)
        positions.append(infostates_of(dealt, rows[forced == FREE_CHOICE]).view(np.uint8))
        made.append(actions[rows[forced == FREE_CHOICE]])
        kernels.try_actions(dealt, rows, actions[rows])
    return np.concatenate(positions).view(GAME), np.concatenate(made)


@functools.lru_cache(maxsize=1)
def _read(path: str, _changed: int) -> Recorded:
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
