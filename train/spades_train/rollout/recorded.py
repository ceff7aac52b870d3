"""A file of records as the teacher.

A packed game carries its rules, so each hand is played again under its own, whatever the run's are. All the hands are
seen through the run's one view, and `check_can_teach` refuses a file with a game that this view cannot show.
"""

import functools
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.coverage import widened
from spades_agents.policy.policy import Policy
from spades_env import GameRecord, Rules, get_view, read_records
from spades_env.core import kernels
from spades_env.core.hidden import infostates_of
from spades_env.core.rules import MAX_PLAYERS, TABLE_OPTIONS
from spades_env.core.state import GAME, take_games
from spades_env.errors import SpadesError
from spades_env.files import open_file
from spades_env.records.dataset import MAX_DECISIONS
from spades_env.records.file import count_moves
from spades_env.records.players import seated_games
from spades_env.views.canonical.choices import HIGHEST
from spades_env.views.canonical.encoding import FREE_CHOICE, write_forced, write_representatives
from spades_env.views.view import View
from spades_train.config import Ppo

HELD_OUT = 10
"""One deal in this many, with the game that it opens, is kept for measuring agreement."""
MOST_JUDGED_HANDS = 400
"""Agreement is measured on at most this many hands."""
NO_MOVE = -1

_table = operator.attrgetter(*TABLE_OPTIONS)


class _Hand(NamedTuple):
    rules: Rules
    dealt: bytes  # the packed game before the first move
    moves: list[int]  # raw actions
    seats: list[int]  # those that are imitated


class RecordedHands(NamedTuple):
    """Some finished hands, with a row for each."""

    dealt: np.ndarray  # the packed games before the first move
    moves: np.ndarray  # (hands, steps): the raw actions, and then NO_MOVE
    is_imitated: np.ndarray  # (hands, MAX_PLAYERS)


class _Choices(NamedTuple):
    """Turns that had a real choice."""

    infostates: np.ndarray
    moves: np.ndarray  # the raw actions that were chosen


def is_record(teacher: str) -> bool:
    """Whether `ppo.teacher` names a file of records, and not a bot."""
    return teacher.lower().endswith((".jsonl", ".json", ".ndjson")) and not teacher.startswith("cmd:")


class Recorded:
    """The finished hands of a file. With `players`, only their games are kept, and only their seats are imitated.

    Attributes:
        hands: The hands to learn from. Some of them are under each of `all_rules`.
        all_rules: Each set of rules, with the number of the first game that has it.
        usual_rules: The rules of a run that names none.
        left_out: A sentence on what is neither learned from nor held out, or None if there is nothing.
    """

    def __init__(self, path: str, players: Sequence[str] = ()) -> None:
        whose = " of ppo.teacher_players" if players else ""
        too_large = SpadesError(f"{path} has more than {MAX_DECISIONS:,} decisions in the games{whose}")
        # This quick count takes in every game. Those of some players are counted only as they are read.
        if not players and count_moves(path, MAX_DECISIONS) > MAX_DECISIONS:
            raise too_large
        self._path = path
        self.all_rules: dict[Rules, int] = {}
        left_out: Counter[str] = Counter()
        kept_games = 0
        kept_decisions = 0
        # Games that open with the same deal stay together, so that no held-out deal is also learned from.
        hands_by_first_deal: dict[str, list[_Hand]] = defaultdict(list)
        for number, record, seats in seated_games(read_records(path), players or None, path):
            if not seats:
                left_out["games without any of ppo.teacher_players"] += 1
                continue
            hands = list(_finished_hands(record, seats))
            left_out["unfinished hands"] += len(record.hands) - len(hands)
            kept_decisions += sum(len(hand.moves) for hand in hands)
            if kept_decisions > MAX_DECISIONS:
                raise too_large
            if hands:
                kept_games += 1
                self.all_rules.setdefault(record.rules, number)
                hands_by_first_deal[str(record.hands[0].hands)] += hands
        if kept_games < 2:
            raise SpadesError(
                f"{path} needs two games or more{whose} with a finished hand, so that one can be held out"
            )
        if len(hands_by_first_deal) < 2:
            raise SpadesError(
                f"the {kept_games:,} games{whose} in {path} all open with the same deal: "
                "add one with another deal, so that a deal can be held out"
            )

        counts = [f"{what} ({count:,})" for what, count in sorted(left_out.items()) if count]
        self.left_out = f"left out of {path}: {' and '.join(counts)}" if counts else None
        training_hands, held_out_hands = _split(list(hands_by_first_deal.values()))
        self.hands = _as_arrays(training_hands)
        self.usual_rules = _usual_rules(training_hands + held_out_hands)
        self._held_out = _choices_by_rules(held_out_hands[:MOST_JUDGED_HANDS])

    def check_can_teach(self, rules: Rules, view: View) -> None:
        """Refuses the first game that a run with these rules and this view cannot learn from."""
        for game_rules, number in self.all_rules.items():
            if obstacle := _obstacle(game_rules, rules, view):
                raise SpadesError(f"game {number} of {self._path} cannot be learned from: {obstacle}")

    def draw(self, count: int, random: np.random.Generator) -> RecordedHands:
        """Copies of `count` random hands, whose games may be played."""
        rows = random.integers(len(self.hands.dealt), size=count)
        return RecordedHands(take_games(self.hands.dealt, rows), self.hands.moves[rows], self.hands.is_imitated[rows])

    def agreement(self, policy: Policy) -> float | None:
        """The share of the held-out choices in which the policy makes the recorded move, or plays a touching card.

        It is None if there are none, as when no two games have the same rules.
        """
        covers = widened({}, policy.rules, self._held_out)  # It is judged even under rules that it does not claim.
        plain_policy = replace(policy, endgame=0, card_conventions=False, covers=covers)
        agreed = []
        for rules, choices in self._held_out.items():
            recorded_moves = choices.moves.copy()
            write_representatives(choices.infostates, policy.view.touching_cards, recorded_moves)
            bot = NeuralBot("", plain_policy.under(rules))
            agreed.append(bot.choose(choices.infostates) == recorded_moves)
        return float(np.concatenate(agreed).mean()) if agreed else None


def _obstacle(game_rules: Rules, rules: Rules, view: View) -> str | None:
    """Why a run with these `rules` and this view cannot learn from a game, or None if it can."""
    if game_rules == rules:
        return None
    for option in TABLE_OPTIONS:
        if game_rules.value_of(option) != rules.value_of(option):
            counts = f"it has {option} = {game_rules.value_of(option)}, and the run has {rules.value_of(option)}"
            return f"{counts}. A policy plays at one table, so give each table a file of its own"
    if not view.reads_rules:
        return f"its {game_rules.differences(rules)[0]} is not the run's, and the {view.name} view shows no rules"
    if game_rules.tricks > rules.tricks:
        return f"it has {game_rules.tricks} tricks, and the run's rules have only {rules.tricks}"
    if not view.shows(get_view(view.name, game_rules)):
        options = ", ".join(game_rules.differences(rules))
        return f"the run's {view.name} view has no place for its rules, which differ in {options}"
    return None


def _finished_hands(record: GameRecord, seats: list[int]) -> Iterator[_Hand]:
    hand = None
    for game, action in record.positions():
        if hand is None:
            hand = _Hand(record.rules, game.packed.tobytes(), [], seats)
        if action is not None:
            hand.moves.append(action)
            continue
        # A hand's last position has no action. If a seat is still to move there, the record was cut short.
        if game.turn is None:
            yield hand
        hand = None


def _split(groups: Sequence[list[_Hand]]) -> tuple[list[_Hand], list[_Hand]]:
    """The hands to learn from, and those to hold out. No set of rules is held out altogether."""
    hands_to_learn = Counter(hand.rules for group in groups for hand in group)
    training_hands: list[_Hand] = []
    held_out_hands: list[_Hand] = []
    held_out_groups = 0
    for index, group in enumerate(groups):
        hands_in_group = Counter(hand.rules for hand in group)
        is_due = index >= HELD_OUT * held_out_groups
        can_be_spared = all(count < hands_to_learn[rules] for rules, count in hands_in_group.items())
        if is_due and can_be_spared:
            held_out_hands += group
            held_out_groups += 1
            hands_to_learn.subtract(hands_in_group)
        else:
            training_hands += group
    return training_hands, held_out_hands


def _usual_rules(hands: Iterable[_Hand]) -> Rules:
    """Takes the commonest table, then its rules with the most tricks, and then the commonest of those.

    The most tricks come first because the run's view must have a place for every bid in the file.
    """
    hands_by_rules = Counter(hand.rules for hand in hands)
    hands_by_table = Counter(map(_table, hands_by_rules.elements()))
    return max(hands_by_rules, key=lambda rules: (hands_by_table[_table(rules)], rules.tricks, hands_by_rules[rules]))


def _as_arrays(hands: Sequence[_Hand]) -> RecordedHands:
    dealt = np.frombuffer(bytearray().join(hand.dealt for hand in hands), GAME)
    most_moves = max(len(hand.moves) for hand in hands)
    moves = np.full((len(hands), most_moves), NO_MOVE)
    is_imitated = np.zeros((len(hands), MAX_PLAYERS), bool)
    for row, hand in enumerate(hands):
        moves[row, : len(hand.moves)] = hand.moves
        is_imitated[row, hand.seats] = True
    return RecordedHands(dealt, moves, is_imitated)


def _choices_by_rules(hands: Iterable[_Hand]) -> dict[Rules, _Choices]:
    hands_by_rules: dict[Rules, list[_Hand]] = defaultdict(list)
    for hand in hands:
        hands_by_rules[hand.rules].append(hand)
    choices_by_rules = {rules: _real_choices(_as_arrays(group)) for rules, group in hands_by_rules.items()}
    return {rules: choices for rules, choices in choices_by_rules.items() if len(choices.moves)}


def _real_choices(hands: RecordedHands) -> _Choices:
    """Plays the hands out, and returns the turns at which an imitated seat had a real choice."""
    games = hands.dealt
    infostate_bytes = []
    chosen_moves = []
    for actions in hands.moves.T:
        moving_rows = np.flatnonzero(actions != NO_MOVE)
        forced = np.empty(len(moving_rows), np.int64)
        write_forced(games, moving_rows, HIGHEST, forced)
        is_imitated = hands.is_imitated[moving_rows, games["table"]["turn"][moving_rows]]
        choosing_rows = moving_rows[is_imitated & (forced == FREE_CHOICE)]
        infostate_bytes.append(infostates_of(games, choosing_rows).view(np.uint8))
        chosen_moves.append(actions[choosing_rows])
        kernels.try_actions(games, moving_rows, actions[moving_rows])
    return _Choices(np.concatenate(infostate_bytes).view(GAME), np.concatenate(chosen_moves))


@functools.lru_cache(maxsize=1)
def _read(path: str, players: tuple[str, ...], _modified_at: int) -> Recorded:
    return Recorded(path, players)


def read_teacher(settings: Ppo) -> Recorded:
    """The records that `ppo.teacher` names. They are read again only if the file has changed."""
    with open_file(settings.teacher) as file:
        modified_at = os.fstat(file.fileno()).st_mtime_ns
    return _read(os.path.abspath(settings.teacher), tuple(settings.teacher_players), modified_at)
