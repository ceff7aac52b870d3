"""Every way in which one hand can go, in sequence form.

The engine plays out every deal with every choice of moves, from 0-0 and with seat 0 to open. Each time that a seat has
a choice, all that it knows is looked up in a trie: the moves so far, and then its cards. Histories that it cannot tell
apart so meet in one *information state*.

A *sequence* is one move at one information state. A seat forgets nothing, so that move also stands for all of its
earlier ones. Sequence `s`, for each seat `s`, is the empty one with which that seat starts. An *ending* is one hand
that is played out, and keeps only its points and each seat's last sequence. Forced moves leave no trace.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spades_env import Game, Rules
from spades_env.core.card_sets import minus
from spades_env.core.engine import hand_of, make_move, moves_open
from spades_env.core.moves import action_of
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.state import PLAYING, SCORED, engine_cards, take_games
from spades_env.errors import SpadesError
from spades_env.jit.bits import count, lowest, nth, only_lowest
from spades_env.jit.compiler import Record, helper, kernel

MOST_HISTORIES = 12_000_000
"""The limit on the size of a game, as `history_bound` counts it."""
_MOST_CARDS = 10
"""Eleven cards alone can be played in more orders than MOST_HISTORIES."""
_MOST_MOVES = 2 * MAX_PLAYERS + _MOST_CARDS
_MOST_CHOICES = _MOST_CARDS
_HELD = 256
"""In the trie, this is added to a card that the seat holds, which tells it from one that was played."""
_NONE = -1

STATE = np.dtype(
    [
        ("parent", "i4"),  # the seat's sequence before it
        ("first_sequence", "i4"),  # those of its other moves follow
        ("choices", "i1"),
        ("is_bid", "?"),
        # One history that leads to it.
        ("deal", "i4"),
        ("moves_made", "i1"),
        ("moves", "u1", _MOST_MOVES),
    ],
    align=True,
)
_NODE = np.dtype([("symbol", "i4"), ("first_child", "i4"), ("next_sibling", "i4"), ("state", "i4")])
_HISTORY = np.dtype([("sequences", "i4", MAX_PLAYERS), ("moves_made", "i1"), ("moves", "u1", _MOST_MOVES)], align=True)
_SIZES = np.dtype([("nodes", "i8"), ("states", "i8"), ("sequences", "i8"), ("endings", "i8")])


@dataclass(frozen=True)
class GameTree:
    """One hand under some rules. An information state always comes after those that lead to it."""

    rules: Rules
    deals: np.ndarray
    """A packed game for each deal. All are equally likely."""
    states: np.ndarray
    """A STATE for each information state at which there is a choice."""
    actions: np.ndarray
    """The raw action of each sequence."""
    endings: np.ndarray
    """(endings, seats): the last sequence of each seat."""
    points: np.ndarray
    """(endings, teams): what each team scores."""

    def positions(self, states: np.ndarray) -> np.ndarray:
        """A packed game that stands at each of these information states, which are given by their indices."""
        records = self.states[states]
        games = take_games(self.deals, records["deal"])
        _replay(records, games)
        return games

    def sequences_at(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sequence at these information states: the place of its state among them, and its own index."""
        choices = self.states["choices"][states]
        places, choice = np.nonzero(np.arange(_MOST_CHOICES) < choices[:, None])
        return places, self.states["first_sequence"][states][places] + choice


class _Arrays(NamedTuple):
    """A tree as it grows. Each array has room to spare, and a _SIZES record says how much of it is used."""

    nodes: np.ndarray
    states: np.ndarray
    actions: np.ndarray
    endings: np.ndarray
    points: np.ndarray


def _most_bids(rules: Rules) -> int:
    """The most ways in which one seat can bid, blind or not, in a hand from 0-0."""
    if rules.bidding == "mirror":
        return 1
    if rules.bidding == "whiz":
        return 2
    bids = rules.tricks + int(rules.nil) + int(rules.zero_bid)
    if rules.blind == "always" or (rules.blind == "behind" and rules.blind_deficit == 0):
        bids += int(rules.nil)
        if rules.blind_numbers:
            bids += rules.tricks
    return bids


def history_bound(rules: Rules) -> int:
    """The orders of the cards times the ways to bid. A hand can go in no more ways than this, its deal included."""
    return int(math.factorial(rules.players * rules.tricks) * _most_bids(rules) ** rules.players)


def check_solvable(rules: Rules) -> None:
    """Refuses rules whose tree cannot be built."""
    histories = history_bound(rules)
    if histories > MOST_HISTORIES:
        size = f"a hand can go in up to {histories:.2g} ways, and the limit is {MOST_HISTORIES:,}"
        raise SpadesError(f"the {rules.name} rules are too large to solve exactly: {size}. Try the preset tiny")
    passes_after_blind_nil = rules.blind_nil_pass and rules.blind != "never"
    if rules.nil and (rules.nil_pass or passes_after_blind_nil):
        raise SpadesError("rules with passing cannot be solved exactly: set nil_pass and blind_nil_pass to 0")


def _ways_to_deal(cards: frozenset[int], size: int) -> Iterator[tuple[int, ...]]:
    """Every way to split the cards into hands of this size, as the cards of one hand after another."""
    if not cards:
        yield ()
        return
    for hand in itertools.combinations(sorted(cards), size):
        for other_hands in _ways_to_deal(cards.difference(hand), size):
            yield hand + other_hands


def _every_deal(rules: Rules) -> np.ndarray:
    """A packed game for each deal. Two copies of a card count as two cards, which keeps the deals equally likely."""
    pack = np.array(list(engine_cards(rules).values()) * rules.decks)
    places_in_pack = list(_ways_to_deal(frozenset(range(len(pack))), rules.tricks))
    hands = pack[places_in_pack].reshape(-1, rules.players, rules.tricks)

    dealer = next(seat for seat in range(rules.players) if rules.bidders(seat)[0] == 0)
    game = Game(rules, 0, dealer=dealer)
    deals = take_games(game.packed, [0] * len(hands))
    for row, dealt in enumerate(hands.tolist()):
        game.set_hands(dealt)
        deals[row] = game.packed[0]
    return deals


@helper
def _child(nodes: np.ndarray, sizes: Record, parent: int, symbol: int) -> int:
    """The trie's node for one more symbol, which is added if it is new."""
    child = nodes[parent].first_child
    while child != _NONE:
        if nodes[child].symbol == symbol:
            return int(child)
        child = nodes[child].next_sibling
    node = nodes[sizes.nodes]
    node.symbol = symbol
    node.first_child = _NONE
    node.next_sibling = nodes[parent].first_child
    node.state = _NONE
    nodes[parent].first_child = sizes.nodes
    sizes.nodes += 1
    return int(sizes.nodes - 1)


@helper
def _node_of(nodes: np.ndarray, sizes: Record, game: Record, history: Record) -> Record:
    """The trie's node for all that the seat to act knows."""
    node = 0
    for index in range(history.moves_made):
        node = _child(nodes, sizes, node, history.moves[index])
    hand = hand_of(game, game.table.turn)
    while hand[0]:
        node = _child(nodes, sizes, node, _HELD + lowest(hand[0]))
        hand = minus(hand, (only_lowest(hand[0]), 0))
    return nodes[node]


@helper
def _add_state(arrays: _Arrays, sizes: Record, deal: int, game: Record, history: Record) -> None:
    """Adds the information state of the seat to act, and a sequence for each of its moves."""
    first, bits = moves_open(game)
    state = arrays.states[sizes.states]
    sizes.states += 1
    state.parent = history.sequences[game.table.turn]
    state.first_sequence = sizes.sequences
    state.choices = count(bits)
    state.is_bid = game.table.phase != PLAYING
    state.deal = deal
    state.moves_made = history.moves_made
    for index in range(_MOST_MOVES):
        state.moves[index] = history.moves[index]
    for choice in range(state.choices):
        arrays.actions[sizes.sequences] = action_of(game.table.rules, first + nth(bits, choice))
        sizes.sequences += 1


@helper
def _first_sequence(arrays: _Arrays, sizes: Record, deal: int, game: Record, history: Record) -> int:
    """The first sequence at the information state of the seat to act, which is added if it is new."""
    node = _node_of(arrays.nodes, sizes, game, history)
    if node.state == _NONE:
        node.state = sizes.states
        _add_state(arrays, sizes, deal, game, history)
    return int(arrays.states[node.state].first_sequence)


@helper
def _add_ending(arrays: _Arrays, sizes: Record, table: Record, history: Record) -> None:
    for seat in range(table.rules.players):
        arrays.endings[sizes.endings, seat] = history.sequences[seat]
    for team in range(table.rules.teams):
        arrays.points[sizes.endings, team] = table.points[team]
    sizes.endings += 1


@kernel
def _walk(
    deals: np.ndarray, deal: int, games: np.ndarray, histories: np.ndarray, arrays: _Arrays, used: np.ndarray
) -> None:
    """Adds all that can follow one deal. `games` and `histories` are room for a stack of positions yet to be seen."""
    sizes = used[0]
    games[0] = deals[deal]
    histories[0].moves_made = 0
    for seat in range(MAX_PLAYERS):
        histories[0].sequences[seat] = seat

    top = 0
    while top >= 0:
        game = games[top]
        if game.table.phase == SCORED:
            _add_ending(arrays, sizes, game.table, histories[top])
            top -= 1
            continue

        # The position is replaced by those that its moves lead to.
        first, bits = moves_open(game)
        choices = count(bits)
        if choices > 1:
            first_sequence = _first_sequence(arrays, sizes, deal, game, histories[top])
            for choice in range(1, choices):
                games[top + choice] = games[top]
                histories[top + choice] = histories[top]
            for choice in range(choices):
                histories[top + choice].sequences[game.table.turn] = first_sequence + choice
        for choice in range(choices):
            move = first + nth(bits, choice)
            history = histories[top + choice]
            history.moves[history.moves_made] = move
            history.moves_made += 1
            make_move(games[top + choice], move)
        top += choices - 1


@kernel
def _replay(states: np.ndarray, games: np.ndarray) -> None:
    """Makes each information state's moves in its game, which is just dealt."""
    for row in range(len(states)):
        for index in range(states[row].moves_made):
            make_move(games[row], states[row].moves[index])


def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    """The array, or a longer copy if it has fewer rows than these."""
    if len(array) >= rows:
        return array
    longer = np.empty((2 * rows, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def _with_room_for_a_deal(arrays: _Arrays, sizes: Record, endings: int) -> _Arrays:
    """The arrays, with room for a deal that has up to so many endings. It has fewer choices than it has endings."""
    return _Arrays(
        nodes=_with_room(arrays.nodes, sizes["nodes"] + endings * (_MOST_MOVES + _MOST_CARDS)),
        states=_with_room(arrays.states, sizes["states"] + endings),
        actions=_with_room(arrays.actions, sizes["sequences"] + 2 * endings),
        endings=_with_room(arrays.endings, sizes["endings"] + endings),
        points=_with_room(arrays.points, sizes["endings"] + endings),
    )


@functools.lru_cache(maxsize=2)
def game_tree(rules: Rules) -> GameTree:
    """Builds the tree of one hand, or refuses rules that are too large. It is kept for the next bot."""
    check_solvable(rules)
    deals = _every_deal(rules)
    root = (_NONE, _NONE, _NONE, _NONE)
    arrays = _Arrays(
        nodes=np.array([root], _NODE),
        states=np.empty(0, STATE),
        actions=np.zeros(rules.players, np.uint8),
        endings=np.empty((0, rules.players), np.int32),
        points=np.empty((0, rules.teams), np.int32),
    )
    used = np.array([(len(arrays.nodes), 0, len(arrays.actions), 0)], _SIZES)
    sizes = used[0]
    games = take_games(deals, [0] * (_MOST_MOVES * _MOST_CHOICES))
    histories = np.zeros(len(games), _HISTORY)
    endings_of_a_deal = history_bound(rules) // len(deals)
    for deal in range(len(deals)):
        arrays = _with_room_for_a_deal(arrays, sizes, endings_of_a_deal)
        _walk(deals, deal, games, histories, arrays, used)
    return GameTree(
        rules,
        deals,
        states=arrays.states[: sizes["states"]],
        actions=arrays.actions[: sizes["sequences"]],
        endings=arrays.endings[: sizes["endings"]],
        points=arrays.points[: sizes["endings"]],
    )
