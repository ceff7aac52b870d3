"""Recorded games as arrays, for offline learning."""

import os
from typing import NamedTuple

import numpy as np

from spades_env.core.episode import REWARDS, pack_episode, settle
from spades_env.core.state import GAME
from spades_env.errors import SpadesError, one_of
from spades_env.files import FilePath, as_path
from spades_env.game import Game
from spades_env.records.file import count_moves, read_records
from spades_env.records.players import Players, seated_games
from spades_env.records.record import GameRecord
from spades_env.views.view import View, get_view

MAX_DECISIONS = 2_000_000
_NO_HAND = -1


class _FinishedHands(NamedTuple):
    """A game's decisions, up to the end of its last finished hand. Only those have a return."""

    positions: np.ndarray  # a packed game for each decision
    raw_actions: np.ndarray
    hand: np.ndarray  # which hand each decision is in, from 0
    rewards: np.ndarray  # (hands, seats)
    end: Game


def _finished_hands(record: GameRecord, reward: str) -> _FinishedHands | None:
    episode = pack_episode("hand" if record.single_hand else "game", reward, 1)
    positions = []
    actions = []
    hands = []
    rewards: list[np.ndarray] = []
    end = None
    finished_decisions = 0
    for game, action in record.positions():
        if action is not None:
            positions.append(game.packed.tobytes())
            actions.append(action)
            hands.append(len(rewards))
        elif game.turn is None:
            hand_rewards = np.empty(record.rules.players)
            settle(game.packed, episode, hand_rewards)
            rewards.append(hand_rewards)
            end = game.copy()
            finished_decisions = len(actions)
    if end is None:
        return None
    return _FinishedHands(
        positions=np.frombuffer(bytearray().join(positions[:finished_decisions]), GAME),
        raw_actions=np.array(actions[:finished_decisions]),
        hand=np.array(hands[:finished_decisions]),
        rewards=np.array(rewards, np.float32),
        end=end,
    )


def _next_rows(seats: np.ndarray, players: int) -> np.ndarray:
    """For each decision, the row of its seat's next. A seat's last is followed by the row `len(seats) + seat`."""
    next_rows = np.empty(len(seats), np.int64)
    for seat in range(players):
        rows = np.flatnonzero(seats == seat)
        next_rows[rows] = np.append(rows[1:], len(seats) + seat)
    return next_rows


def _game_rows(record: GameRecord, reward: str, view: View) -> dict[str, np.ndarray]:
    """One game's part of the dataset, for every seat. It is empty if no hand is finished."""
    finished = _finished_hands(record, reward)
    if finished is None:
        return {}
    players = record.rules.players
    seats = finished.positions["table"]["turn"].astype(np.int64)
    encoded = view.observe(finished.positions)
    returns = finished.rewards[finished.hand, seats]

    # What each seat sees at the end is put after all the decisions, which is where `_next_rows` points.
    with_ends = [encoded, *(view.observe(finished.end.packed, seat) for seat in range(players))]
    hand_with_ends = np.append(finished.hand, [_NO_HAND] * players)
    next_rows = _next_rows(seats, players)
    is_last_of_hand = hand_with_ends[next_rows] != finished.hand
    is_last_of_game = next_rows >= len(seats)
    game_is_over = record.single_hand or finished.end.winner is not None
    return {
        "observation": encoded.observation,
        "action_mask": encoded.action_mask,
        "action": view.from_raw(finished.positions, encoded, finished.raw_actions),
        "seat": seats,
        "hand": finished.hand,
        "return": returns,
        "reward": returns * is_last_of_hand,
        "next_observation": np.concatenate([part.observation for part in with_ends])[next_rows],
        "next_action_mask": np.concatenate([part.action_mask for part in with_ends])[next_rows],
        "terminated": is_last_of_game & game_is_over,
        "truncated": is_last_of_game & (not game_is_over),
    }


def _why_apart(view: View, first: View) -> str | None:
    """Why the rows of a game in this view cannot join those of the `first` game, or None if they can."""
    if view.rules == first.rules:
        return None
    if not view.reads_rules:
        return f"the {view.name} view does not show the rules, as the canonical one does"
    if view.feature_names != first.feature_names or view.action_names != first.action_names:
        return "they need other features or actions"
    return None


def read_dataset(
    path: FilePath, reward: str = "margin", view: str = "raw", players: Players = None
) -> dict[str, np.ndarray]:
    """Reads a whole file of records as arrays, for offline learning. Unfinished hands are left out.

    Args:
        path: The file. At most 2,000,000 of its decisions can be kept. Its games' rules may differ only if the view
            shows the rules, and has the same features and actions for all of them.
        reward: What a hand pays: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
        view: How observations and actions are laid out.
        players: A name, or a list of names. Only their decisions are kept. By default every seat's are.

    Returns:
        Arrays with a row for each decision. `observation`, `action_mask`, `action` and `seat` are the decision itself,
        and `game` and `hand` count from 0 through the file. `return` is what the hand paid the seat, and `reward` what
        it was paid before its next decision. `next_observation` and `next_action_mask` are at that decision, or as the
        game ended. `terminated` marks a seat's last decision in a finished game, and `truncated` in any other.
    """
    one_of("reward", reward, REWARDS)
    path = as_path(path)
    too_large = SpadesError(f"{path} has more than {MAX_DECISIONS:,} decisions: stream it with read_transitions")
    # A pipe can be read only once, and some players' decisions cannot be told at a glance. Those are counted as read.
    if players is None and os.path.isfile(path) and count_moves(path, MAX_DECISIONS) > MAX_DECISIONS:
        raise too_large

    parts = []
    first_view = None
    hand_count = 0
    decision_count = 0
    for number, record, seats in seated_games(read_records(path), players, str(path)):
        if not seats:
            continue
        game_view = get_view(view, record.rules)
        first_view = first_view or game_view
        if reason := _why_apart(game_view, first_view):
            raise SpadesError(f"game {number} of {path} has other rules than the first, and {reason}")
        every_seats_rows = _game_rows(record, reward, game_view)
        if not every_seats_rows:
            continue
        is_kept = np.isin(every_seats_rows["seat"], seats)
        rows = {name: column[is_kept] for name, column in every_seats_rows.items()}
        rows["hand"] = rows["hand"] + hand_count
        rows["game"] = np.full(len(rows["hand"]), number - 1)
        parts.append(rows)
        hand_count = rows["hand"][-1] + 1
        decision_count += len(rows["hand"])
        if decision_count > MAX_DECISIONS:
            raise too_large
    if not parts:
        raise SpadesError(f"{path} has no finished hand")
    # Each part lets go of an array once it is joined, so that the dataset is never in memory twice.
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
