"""The history view against its plain twin."""

import numpy as np
import pytest

from helpers import DATA, every_kind, positions
from spades_agents import SpadesVectorEnv
from spades_env import BatchEnv, get_view, read_dataset
from spades_env.views.view import VIEWS


def plain_moves(game, seat, view):
    rules, rows = game.rules, []
    slots, played = view.observe(game.packed, seat).slots[0], [rules.action_names[card] for _, card in game.plays]
    suits = {
        suit: [card for card in rules.deck if ("S" if card in rules.promoted else card[1]) == suit] for suit in "CDHS"
    }
    best = [
        rules.action_names[card]
        for player, card in game.trick
        if player == game.trick_winner and len(game.trick) < rules.players
    ]
    opening = [(player, rules.action_names[action]) for player, action in game.moves]
    for player, name in opening:
        if name == "nil" or "-" in name:
            tricks = 0 if name.endswith("nil") else int(name.partition("-")[2])
            rows.append((player, [1, name.endswith("nil"), name.startswith("blind"), min(tricks, 16) / 16, *[0] * 7]))
    for place, ((player, _), card) in enumerate(zip(game.plays, played, strict=True)):
        ((suit, cards),) = ((index, cards) for index, cards in enumerate(suits.values()) if card in cards)
        above = sum(played.count(other) < rules.decks or other in best for other in cards[cards.index(card) + 1 :])
        rank = 13 + rules.promoted.index(card) if card in rules.promoted else "23456789TJQKA".index(card[0])
        rows.append(
            (
                player,
                [0, 0, 0, 0, *np.eye(4)[slots[suit]], (rank + 1) / 32, min(above, 16) / 16, place % rules.players == 0],
            )
        )
    moves = np.zeros(view.parts["moves"].shape, np.float32)
    for row, (player, fields) in zip(moves, rows, strict=False):
        row[:] = [*np.eye(rules.players)[(player - seat) % rules.players], *fields]
    return moves


@every_kind
def test_it_is_the_canonical_view_and_then_every_bid_and_card(rules):
    view = get_view("history", rules)
    (features, _), (moves, shape) = view.parts.values()
    for number, game in enumerate(positions(rules, 250)):
        seen, canonical = (game.observe(number % rules.players, name) for name in ("history", "canonical"))
        assert np.array_equal(seen["observation"][features], canonical["observation"])
        assert np.array_equal(seen["action_mask"], canonical["action_mask"])
        assert np.array_equal(
            seen["observation"][moves].reshape(shape), plain_moves(game, number % rules.players, view)
        )


@pytest.mark.parametrize("name", VIEWS)
def test_the_parts_of_every_view_cover_it(name):
    view = get_view(name)
    parts = [np.arange(view.size)[where].reshape(shape) for where, shape in view.parts.values()]
    assert np.array_equal(np.concatenate(parts, axis=None), np.arange(view.size))


def test_every_interface_shows_it():
    batch, vector = BatchEnv(3, seed=0, view="history"), SpadesVectorEnv(3, view="history")
    batch.reset()
    assert np.array_equal(
        batch.step(["bid-3"] * 3).observation[1], batch.game(1).observe(batch.game(1).turn, "history")["observation"]
    )
    assert vector.observation_space.contains(vector.reset(seed=0)[0])
    assert read_dataset(DATA / "record-v1.jsonl", view="history")["observation"].shape[1] == get_view("history").size
