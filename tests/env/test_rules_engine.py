"""The engine against the reference, the worked cases and OpenSpiel."""

import json
import random
import zlib

import pyspiel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import DATA, play_on
from reference import Reference
from soak import compare_game, random_rules
from spades_env import Game, Rules, env
from spades_env.core.cards import CARD_NAMES
from spades_env.core.rules import PRESETS

CASES = [case for name in ("scoring", "variant") for case in json.loads((DATA / f"{name}-cases.json").read_text())]


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_agree_with_the_reference(preset):
    draw = random.Random(1)
    assert sum(compare_game(Rules.preset(preset), draw) for _ in range(25)) > 25


@settings(max_examples=400)
@given(st.randoms(use_true_random=True))
def test_option_mixes_agree_with_the_reference(draw):
    assert compare_game(random_rules(draw), draw) >= 1


def finish(game, bids, tricks):
    """Scores a hand as if it had these bids and tricks, by setting them under the last card."""
    while len(game.plays) < game.rules.players * game.rules.tricks - 1:
        game.step(game.legal_actions()[0])
    peek = game.copy()
    peek.step(game.legal_actions()[0])
    for seat, bid in enumerate(bids):
        game.packed["table"]["bid"][0][seat] = 0 if bid.endswith("nil") else int(bid.split("-")[1])
        game.packed["table"]["zero"][0][seat] = bid == "bid-0"
        game.packed["table"]["blind"][0][seat] = bid.startswith("blind")
        game.packed["table"]["tricks"][0][seat] = tricks[seat] - (seat == peek.trick_winner)
    game.step(game.legal_actions()[0])


@pytest.mark.parametrize("case", CASES, ids=[case["case"] for case in CASES])
def test_scoring_cases(case):
    rules = Rules.preset(case["preset"], **case["options"])
    game = Game(rules, 0, scores=case["scores"], bags=case["bags"])
    finish(game, case["bids"], case["tricks"])
    plain = Reference(rules.to_dict(), case["scores"], case["bags"])
    plain.bids, plain.tricks = case["bids"], case["tricks"]
    plain.score()
    for scored in (game, plain):
        assert {"scores": scored.scores, "bags": scored.bags, "winner": scored.winner} == case["expect"]


def test_a_tie_break_can_end_below_the_target():
    game = Game("standard", 0, scores=[440, 450])
    finish(game, ["bid-4", "bid-3", "bid-3", "bid-3"], [4, 3, 3, 3])
    assert (game.scores, game.winner) == ([510, 510], None)
    game.next_hand()
    finish(game, ["bid-4", "bid-4", "bid-5", "bid-4"], [4, 3, 3, 3])
    assert (game.scores, game.winner) == ([420, 430], 1)


def test_open_spiel_agrees_on_tricks_and_scores():
    """Its legal moves are a subset of ours, so its moves drive both."""
    draw, peer = random.Random(0), pyspiel.load_game("spades")
    for _ in range(300):
        state, deck = peer.new_initial_state(), draw.sample(range(52), 52)
        for card in deck:
            state.apply_action(card)
        hands = [[CARD_NAMES[card] for card in deck[seat::4]] for seat in range(4)]
        game = Game(Rules.preset(cap_contract=True), 0, hands=hands, dealer=3)
        while not state.is_terminal():
            legal = state.legal_actions()
            assert state.current_player() == game.turn
            assert set(legal) <= set(game.legal_actions())
            action = draw.choice(legal[:5] if legal[0] >= 52 else legal)
            state.apply_action(action)
            game.step(action)
        assert game.scores == state.returns()[:2]


def test_deals_are_even():
    game, holders = Game("standard", 0), [0] * 4
    dealers = [0] * 4
    for _ in range(2000):
        game.restart()
        holders[next(seat for seat in range(4) if 51 in game.hand(seat))] += 1
        dealers[game.dealer] += 1
    assert all(430 < count < 570 for count in holders + dealers)


def transcript():
    table = env(render_mode="ansi", max_hands=100)
    table.reset(seed=3)
    lines = []
    for step in range(10_000):
        if not table.agents:
            break
        ((agent, observation, reward, *ends),) = play_on(table, 1, seed=step)
        lines.append(f"{agent} was paid {reward:+.2f}, saw {zlib.crc32(observation):08x}, ended {any(ends)}")
        lines.append(table.render() + "\n")
    return "\n".join(lines)


def test_the_transcript_pins_version_0():
    """If this fails, observations, actions or rewards have changed, which needs a new environment version."""
    assert transcript() == (DATA / "transcript-v0.txt").read_text()
