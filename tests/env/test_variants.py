"""Worked positions for the house rules. The reference checks them at large."""

import numpy as np
import pytest

import spades_env
from helpers import names, play_on
from spades_env import Game, Rules, SpadesError
from spades_env.views.raw import layout


def dealt(rules, *first_cards):
    """Seat 0 opens. Each seat has the cards named for it, and then its share of the rest in the deck's order."""
    hands = [cards.split() for cards in first_cards] + [[] for _ in range(4 - len(first_cards))]
    rest = (card for card in rules.deck if card not in " ".join(first_cards).split())
    return Game(rules, 0, hands=[hand + [next(rest) for _ in range(13 - len(hand))] for hand in hands], dealer=3)


def after(game, moves):
    for move in moves.split():
        game.step(move)
    return names(game, game.legal_actions())


def test_new_actions_and_observations_come_after_the_old():
    old, new = Rules(), Rules.preset("joker-deuce", zero_bid=True, nil_pass=1, hand_limit=5)
    assert new.action_names == (*old.action_names, "BJ", "LJ", "bid-0")
    assert layout(old).items() < layout(new).items()
    assert layout(Rules.preset("suicide", high_twos=["2S"], boston_bonus=5)) == layout(old)


def test_a_high_two_is_a_spade_in_all_but_name():
    game = dealt(Rules.preset("joker-deuce", break_spades=False), "3D AS", "2D 4D LJ", "2S BJ")
    after(game, "bid-3 bid-3 bid-3 bid-3")
    assert "2D" not in after(game.copy(), "3D")
    assert after(game, "AS") == ["2D", "LJ"]
    after(game, "2D 2S 3S")
    assert game.trick_winner == 2


def test_a_third_seat_learns_only_that_a_pass_was_made():
    games = [dealt(Rules(nil_pass=2), "AS KS QH") for _ in range(2)]
    after(games[0], "nil bid-3 bid-3 bid-3 AS KS AS")
    after(games[1], "nil bid-3 bid-3 bid-3 QH KS KS")
    for seat in range(4):
        for view in ("raw", "canonical"):
            one, other = (game.observe(seat, view)["observation"] for game in games)
            assert np.array_equal(one, other) == (seat % 2 == 1)
    assert games[0].describe(1) == games[1].describe(1)
    assert games[0].observe(1)["observation"][layout(games[0].rules)["passing"]].tolist() == [1, 0, 0.25, 0, 0.5]


def test_dealing_again_respects_passed_cards_and_counted_spades():
    game = dealt(Rules(nil_pass=2), "AS KS", "", "3C")
    after(game, "nil bid-3 bid-3 bid-3 AS KS KS 3C")
    assert all("AS" in names(game, game.resample(0, seed).hand(2)) for seed in range(20))
    assert all({"KS", "3C"} <= {*names(game, game.resample(2, seed).hand(0))} for seed in range(20))
    assert not all("AS" in names(game, game.resample(1, seed).hand(2)) for seed in range(20))
    game = dealt(Rules.preset("mirror"), "AS KS", "2S")
    after(game, "bid-2 bid-1 nil")
    for seed in range(20):
        assert [sum(card >= 39 for card in game.resample(0, seed).hand(seat)) for seat in range(4)] == [2, 1, 0, 10]


@pytest.mark.parametrize(
    ("rules", "moves", "first", "count"),
    [
        (Rules.preset("whiz"), "", ["nil", "bid-2"], 2),
        (Rules.preset("whiz"), "nil", ["nil"], 1),
        (Rules.preset("mirror"), "", ["bid-2"], 1),
        (Rules.preset("suicide"), "", ["nil", "bid-4"], 11),
        (Rules.preset("suicide"), "nil bid-5", ["bid-4"], 10),
        (Rules.preset("suicide"), "nil bid-5 bid-4", ["nil"], 1),
        (Rules(minimum_contract=4), "bid-1 bid-4", ["bid-3"], 11),
        (Rules(minimum_contract=4), "bid-1 bid-4 bid-3", ["nil", "bid-1"], 14),
        (Rules(minimum_contract=4, blind="always"), "look bid-1 look bid-4", ["look"], 1),
        (Rules(cap_contract=True, nil=False, zero_bid=True), "bid-13 bid-1", ["bid-0"], 1),
    ],
)
def test_the_bids_that_are_open(rules, moves, first, count):
    legal = after(dealt(rules, "AS KS"), moves)
    assert (legal[: len(first)], len(legal)) == (first, count)


def test_a_hand_limit_is_shown_and_ends_the_game():
    env = spades_env.env(Rules(hand_limit=2, target=9999, floor=-9999, blind="never"))
    env.reset(seed=0)
    left = [np.frombuffer(step[1], np.float32)[-1] for step in play_on(env, 999)]
    assert (left[0], left[56], left[-1], env.winner is not None) == (1, 0.5, 0, True)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"bidding": "whiz"}, "bidding.*blind"),
        ({"preset": "mirror", "zero_bid": True}, "bidding.*zero_bid"),
        ({"preset": "suicide", "teams": 4}, "bidding.*teams"),
        ({"preset": "solo", "nil_pass": 1}, "nil_pass.*teams"),
        ({"preset": "solo", "minimum_contract": 1}, "minimum_contract.*teams"),
        ({"minimum_contract": 14}, "minimum_contract"),
        ({"jokers": True}, "jokers.*removed"),
        ({"preset": "jokers", "high_twos": ["2C"]}, "removed and high_twos"),
        ({"high_twos": ["3S"]}, "high_twos"),
        ({"nil_pass": 5}, "nil_pass"),
    ],
)
def test_a_mix_that_cannot_be_played_names_what_clashes(options, named):
    with pytest.raises(SpadesError, match=named):
        Rules.from_dict(options)


def test_a_file_takes_the_options_as_people_type_them(tmp_path):
    (path := tmp_path / "home.toml").write_text('high_twos = ["2s", "2♦"]\nbidding = "Whiz"\nblind = "Never"', "utf-8")
    assert Rules.load(path) == Rules.preset("whiz", high_twos=["2S", "2D"]) != Rules.preset("whiz", high_twos="2D 2S")


def test_the_jokers_are_drawn_unlike_each_other():
    from spades_env.render.picture import draw

    rules = Rules.preset("jokers")
    one, other = (np.array(draw(dealt(rules, *cards))) for cards in (("BJ", "LJ"), ("LJ", "BJ")))
    assert 0 < (one != other).mean() < 0.05
