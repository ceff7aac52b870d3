"""Recorded games as arrays, for offline learning."""

import os

import numpy as np

from spades_env.core.episode import REWARDS, pack_episode, settle
from spades_env.errors import SpadesError, one_of
from spades_env.files import FilePath, as_path
from spades_env.records.file import count_moves, read_records
from spades_env.records.record import GameRecord
from spades_env.views.view import get_view

MAX_DECISIONS = 2_000_000


def _game_rows(record: GameRecord, reward: str, view: str) -> dict[str, np.ndarray]:
    """Only finished hands have a return, so an unfinished one is left out."""
    shown, episode = get_view(view, record.rules), pack_episode("hand" if record.single_hand else "game", reward, 1)
    paid: list[np.ndarray] = []
    positions, actions, hands, last = [], [], [], None
    for game, action in record.positions():
        if action is not None:
            positions.append(game.packed.tobytes())
            actions.append(action)
            hands.append(len(paid))
        elif game.turn is None:
            paid.append(np.empty(record.rules.players))
            settle(game.packed, episode, paid[-1])
            last = game.copy()
    if last is None:
        return {}
    hand = np.array([number for number in hands if number < len(paid)])
    games = np.frombuffer(bytearray().join(positions[: len(hand)]), last.packed.dtype)
    seen, seat = shown.observe(games), games["table"]["turn"].astype(np.int64)
    ends = [shown.observe(last.packed, player) for player in range(record.rules.players)]
    following = np.empty(len(hand), np.int64)  # the row of the seat's next decision, or of its end after all of those
    for player in range(record.rules.players):
        rows = np.flatnonzero(seat == player)
        following[rows] = np.append(rows[1:], len(hand) + player)
    returns, final = np.array(paid, np.float32)[hand, seat], following >= len(hand)
    over = record.single_hand or last.winner is not None
    return {
        "observation": seen.observation,
        "action_mask": seen.action_mask,
        "action": shown.from_raw(games, seen, np.array(actions[: len(hand)])),
        "seat": seat,
        "hand": hand,
        "return": returns,
        "reward": returns * (np.append(hand, [-1] * len(ends))[following] != hand),
        "next_observation": np.concatenate([seen.observation, *(end.observation for end in ends)])[following],
        "next_action_mask": np.concatenate([seen.action_mask, *(end.action_mask for end in ends)])[following],
        "terminated": final & over,
        "truncated": final & (not over),
    }


def read_dataset(path: FilePath, reward: str = "margin", view: str = "raw") -> dict[str, np.ndarray]:
    """A file's decisions as `spades_agents.demonstrations` gives them, with each seat's next decision beside them."""
    one_of("reward", reward, REWARDS)
    path = as_path(path)  # A pipe can be read only once, and so is counted as it is read.
    too_large = SpadesError(f"{path} has more than {MAX_DECISIONS:,} decisions: stream it with read_transitions")
    if os.path.isfile(path) and count_moves(path, MAX_DECISIONS) > MAX_DECISIONS:
        raise too_large
    parts, rules, hands, size = [], None, 0, 0
    for number, record in enumerate(read_records(path)):
        if record.rules != (rules := rules or record.rules):
            raise SpadesError(f"game {number + 1} of {path} has other rules than the first, and a dataset has one set")
        if rows := _game_rows(record, reward, view):
            parts.append(rows | {"hand": rows["hand"] + hands, "game": np.full(len(rows["hand"]), number)})
            hands, size = parts[-1]["hand"][-1] + 1, size + len(rows["hand"])
        if size > MAX_DECISIONS:
            raise too_large
    if not parts:
        raise SpadesError(f"{path} has no finished hand")
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
