import itertools
import re
from collections import Counter

import numpy as np
import pytest

from helpers import ROOT, every_kind, names, positions
from spades_env import Game, Rules, env
from spades_env.core.rules import PRESETS
from spades_env.prompts import prompt_for
from spades_env.views.raw import SEAT_FIELDS, layout


def rebuild(rules, observation):
    """What the documented layout says about the hand so far, read without the engine."""
    part = {name: observation[where] for name, where in layout(rules).items()}
    holders = part["played_by"].reshape(rules.decks, rules.players, 52).argmax(axis=1)
    order = np.rint(part["play_order"].reshape(rules.decks, 52) * rules.players * rules.tricks)
    plays = sorted((order[copy, card], holders[copy, card], card) for copy, card in zip(*order.nonzero(), strict=True))
    seats = [dict(zip(SEAT_FIELDS, row, strict=True)) for row in part["seats"].reshape(rules.players, -1)]

    def bid(seat):
        number = "nil" if seat["nil"] else round(float(seat["bid"]) * rules.tricks)
        return f"blind-{number}" if seat["blind"] else number if seat["nil"] else f"bid-{number}"

    return {
        "hand": np.repeat(np.arange(52), part["hand"].astype(int)).tolist(),
        "plays": [(seat, card) for _, seat, card in plays],
        "bids": [bid(seat) if seat["has_bid"] else None for seat in seats],
        "dealer": [seat["dealer"] for seat in seats].index(1),
        "scores": np.rint(part["scores"] * 500).tolist(),
        "bags": np.rint(part["bags"] * rules.bag_limit).tolist(),
    }


@pytest.mark.parametrize("preset", [name for name in PRESETS if not Rules.preset(name).jokers])
def test_the_hand_so_far_can_be_rebuilt_from_any_seat(preset):
    for index, game in enumerate(positions(preset, 400)):
        players, seat = game.rules.players, index // 2 % game.rules.players
        assert rebuild(game.rules, game.observe(seat)["observation"]) == {
            "hand": game.hand(seat) if game.seen[seat] else [],
            "plays": [((player - seat) % players, card) for player, card in game.plays],
            "bids": game.bids[seat:] + game.bids[:seat],
            "dealer": (game.dealer - seat) % players,
            "scores": np.roll(game.scores, -seat).tolist(),
            "bags": np.roll(game.bags, -seat).tolist(),
        }


@every_kind
def test_redealing_the_hidden_cards_changes_nothing_seen_and_keeps_every_move_legal(rules):
    moved = 0
    for index, game in enumerate(positions(rules, 300)):
        seat = index // 2 % rules.players
        other = game.resample(seat, index)
        for view in ("raw", "canonical"):
            for key, array in game.observe(seat, view).items():
                assert np.array_equal(array, other.observe(seat, view)[key])
        assert game.describe(seat) == other.describe(seat)
        assert prompt_for(game, seat) == prompt_for(other, seat)
        moved += other.dealt() != game.dealt()
        if index % 3 == 0:
            hands = [names(game, hand) for hand in other.dealt()]
            again = Game(rules, 0, hands=hands, dealer=game.dealer, scores=game.scores, bags=game.bags)
            for _, action in other.moves:
                again.step(action)
            assert np.array_equal(again.state(), other.state())
    assert moved > 250


def test_redeals_are_near_uniform_under_voids():
    game = next(g for g in positions("standard", 5000) if len(g.plays) == 40 and 20 < len(fitting_deals(g)) < 200)
    counts = Counter(tuple(tuple(game.resample(0, seed).hand(seat)) for seat in (1, 2)) for seed in range(6000))
    expected = 6000 / len(fitting_deals(game))
    assert set(counts) == set(fitting_deals(game))
    assert sum((count - expected) ** 2 / expected for count in counts.values()) < 1.6 * len(counts)


def fitting_deals(game):
    hidden = {card for seat in (1, 2, 3) for card in game.hand(seat)}
    return [
        (first, second)
        for first in itertools.combinations(sorted(hidden), 3)
        for second in itertools.combinations(sorted(hidden - set(first)), 3)
        if not any(
            game.packed["table"]["voids"][0][seat] >> card // 13 & 1
            for seat, cards in enumerate((first, second, hidden - {*first, *second}), 1)
            for card in cards
        )
    ]


def test_cards_are_hidden_until_the_blind_choice():
    game = Game("standard", 0, dealer=3, scores=[0, 100])
    assert game.legal_actions() == [66, 67]
    assert game.observe(0)["observation"][:52].sum() == 0
    assert game.resample(0, 1).hand(0) != game.hand(0)
    assert game.step(66) == 0
    assert game.observe(0)["observation"][:52].sum() == 13


def test_every_feature_varies():
    games = [*positions("classic", 3000), Game("classic", 0, scores=[510, 510])]
    seen = np.stack([game.observe(seat)["observation"] for game in games for seat in range(4)])
    assert (seen.min(axis=0) < seen.max(axis=0)).all()


def test_the_docs_table_matches_the_spaces():
    page = (ROOT / "docs" / "reference" / "observation.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (\d+) to (\d+) \|", page, re.MULTILINE)
    assert {name: slice(int(first), int(last) + 1) for name, first, last in rows} == layout(Rules())
    sizes = re.findall(r"^\| `([\w-]+)` \| (\d+) \| (\d+) \| (\d+) \|$", page, re.MULTILINE)
    assert [name for name, *_ in sizes] == list(PRESETS)
    for name, *numbers in sizes:
        table = env(name)
        observed = table.observation_space("player_0")["observation"]
        assert list(map(int, numbers)) == [
            observed.shape[0],
            table.action_space("player_0").n,
            table.state_space.shape[0],
        ]
