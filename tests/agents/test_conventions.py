"""Of touching cards, a policy with `card_conventions` leads the highest and otherwise plays the lowest."""

import math
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from helpers import DATA, EVERY_KIND, positions, stacked
from spades_agents import advise, load, play_match, policy_bot, review, typed_position
from spades_agents.formats.onnx_file import NETWORK_INPUT, NETWORK_OUTPUT, OnnxNetwork, batch_of
from spades_agents.formats.policy_file import open_policy, save_policy
from spades_agents.policy.policy import Policy
from spades_env import Rules, get_view

KINDS = {name: EVERY_KIND[name] for name in ("standard", "joker-deuce", "passing", "six-pairs", "two-deck-jokers")}
KINDS["first-twin-wins"] = Rules.preset("six-pairs", twin_winner="first")
some_kinds = pytest.mark.parametrize("rules", KINDS.values(), ids=KINDS)
HAND = "KH QH JH 2C 3C 4C 5C 6C 7C 8C 9C TC JC"


def run_of(game, action):
    """The actions that touch this one, from the lowest up, worked out from the cards' names."""
    if game.phase != "play":
        return [action]
    rules, names = game.rules, game.rules.action_names
    suits = {card: "S" if card in rules.promoted else card[1] for card in rules.deck}
    hand = [names[card] for card in game.hand(game.turn)]
    seen = Counter(hand + [names[card] for _, card in game.plays])
    trick = game.plays[len(game.plays) - len(game.plays) % rules.players :]
    winning = [names[card] for seat, card in trick if seat == game.trick_winner]
    runs = [[]]
    for card in rules.deck:
        if suits[card] == suits[names[action]]:
            held = [names.index(card)] if card in hand else []
            if seen[card] < rules.decks or card in winning:
                runs += [held, []]
            else:
                runs[-1] += held
    return next(run for run in runs if action in run)


def conventional(game, action):
    leads = len(game.plays) % game.rules.players == 0
    return run_of(game, action)[-1 if leads else 0]


def linear_policy(rules, view_name):
    """Random weights, in a graph that needs no tracing."""
    view = get_view(view_name, rules)
    weights = np.random.default_rng(0).normal(0, 0.2, (view.size, view.actions)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", [NETWORK_INPUT, "weights"], [NETWORK_OUTPUT])],
        "linear",
        [batch_of(NETWORK_INPUT, view.size)],
        [batch_of(NETWORK_OUTPUT, view.actions)],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    return Policy(view, OnnxNetwork(model.SerializeToString()), rules)


@some_kinds
@pytest.mark.parametrize("view", ["canonical", "raw"])
def test_python_and_the_onnx_file_play_the_conventional_card_of_the_same_run(rules, view, tmp_path):
    policy, games = linear_policy(rules, view), list(positions(rules, 250))
    seen = stacked(games)
    plain = policy_bot(policy.scores, rules, view).act(seen).tolist()
    expected = [conventional(game, action) for game, action in zip(games, plain, strict=True)]
    assert expected != plain
    assert policy_bot(policy.scores, rules, view, card_conventions=True).act(seen).tolist() == expected

    save_policy(replace(policy, card_conventions=True), path := tmp_path / "bot.onnx")
    onnx.checker.check_model(path)
    assert onnxruntime.InferenceSession(path).run(None, seen)[0].argmax(axis=1).tolist() == expected
    assert load(path, rules).act(seen).tolist() == expected
    assert load(path, rules, card_conventions=False).act(seen).tolist() == plain


@some_kinds
def test_the_cards_of_a_run_win_the_same_tricks(rules):
    """Two cards of a run change places. The rest of the hand, played at random, then goes just as before."""
    draw, tried = random.Random(0), 0
    for game in positions(rules, 150):
        run = max((run_of(game, action) for action in game.legal_actions()), key=len)
        if len(run) < 2:
            continue
        tried += 1
        seat, twin = game.turn, game.copy()
        played, kept = draw.sample(run, 2)
        game.step(played)
        twin.step(kept)
        while game.turn is not None:
            assert (twin.turn, twin.trick_winner) == (game.turn, game.trick_winner)
            action = draw.choice(game.legal_actions())
            swapped = game.turn == seat and action == kept
            game.step(action)
            twin.step(played if swapped else action)
            kept = None if swapped else kept
        assert (twin.tricks, twin.scores) == (game.tricks, game.scores)
    assert tried > 10


@pytest.mark.parametrize("name", ["hard", "hard@skill=0", "hard@skill=0.5", "expert@2"])
def test_every_level_follows_the_conventions(name):
    games = list(positions("standard", 60))
    bot = load(name, seed=0, card_conventions=True)
    actions = bot.act(stacked(games)).tolist()
    assert actions == [conventional(game, action) for game, action in zip(games, actions, strict=True)]
    assert actions != load(name, seed=0, card_conventions=False).act(stacked(games)).tolist()
    for game, chances in zip(games, bot.probabilities(stacked(games)), strict=True):
        assert all(action == conventional(game, action) for action in np.flatnonzero(chances))


@pytest.mark.parametrize(("temperature", "skill"), [(1, 1), (0.5, 0.5), (5e-324, 1), (1e308, 1)])
def test_at_a_temperature_it_varies_as_its_probabilities_say(temperature, skill):
    game = typed_position(HAND, "3 3 3 3", "AH")
    bot = load("hard", seed=0, temperature=temperature, skill=skill, card_conventions=True)
    chances, hearts = bot.probabilities(game.observe(0)), game.legal_actions()
    weights = np.array([1, math.exp(-2 / temperature), math.exp(-2 / temperature)])
    assert chances[hearts] == pytest.approx(weights / weights.sum())
    played = bot.act({key: np.tile(row, (4000, 1)) for key, row in game.observe(0).items()})
    assert np.bincount(played, minlength=len(chances)) / 4000 == pytest.approx(chances, abs=0.025)


@pytest.mark.parametrize("view", ["canonical", "raw"])
def test_the_conventions_leave_each_run_its_chance(view):
    games, scores = list(positions("standard", 60)), linear_policy(Rules(), view).scores
    plain, kept = (
        policy_bot(scores, view=view, temperature=1, card_conventions=on).probabilities(stacked(games))
        for on in (False, True)
    )
    for row, game in enumerate(games):
        for run in (run_of(game, action) for action in game.legal_actions()):
            assert kept[row, run].sum() == pytest.approx(plain[row, run].sum())


@pytest.mark.parametrize("view", ["canonical", "raw"])
def test_a_hint_names_the_conventional_card_and_accepts_its_whole_run(view):
    bot = policy_bot(linear_policy(Rules(), view).scores, view=view, card_conventions=True)
    following = advise(typed_position(HAND, "3 3 3 3", "AH"), bot, deals=4)
    assert [(move.name, move.plays_as, move.as_good) for move in following.moves] == [
        (name, "JH", True) for name in ("JH", "QH", "KH")
    ]
    assert sum(move.probability for move in following.moves) == pytest.approx(1)
    leading = advise(typed_position(HAND, "3 3 3 3"), bot, deals=4)
    assert {move.plays_as for move in leading.moves} == {"KH", "JC"}
    assert leading.best == leading.moves[0].name == leading.moves[0].plays_as


def test_a_review_blames_no_card_of_the_advised_run():
    records = []
    play_match("hard-scripted", "random", hands=2, record=records.append)
    positions_by_move = {move: game.copy() for game, _, move, _ in records[0].decisions()}
    coach = load("hard-network", card_conventions=True)
    mistakes = review(records[0], coach, deals=8)
    assert mistakes
    for mistake in mistakes:
        game = positions_by_move[mistake.move]
        best, played = map(game.rules.action_names.index, (mistake.best, mistake.played))
        assert best == conventional(game, best)
        assert played not in run_of(game, best)


def test_the_setting_is_stored_and_is_off_in_earlier_files():
    games = list(positions("standard", 60))
    files = DATA / "policy-v4.safetensors", *DATA.glob("run-v4/*/*"), DATA / "policy-v3.onnx"
    plain = load(files[0], card_conventions=False).act(stacked(games)).tolist()
    expected = [conventional(game, action) for game, action in zip(games, plain, strict=True)]
    assert expected != plain
    assert [load(file).act(stacked(games)).tolist() for file in files] == [expected] * 3
    for name in ("policy-v1.safetensors", "policy-v3.safetensors", "policy-v1.onnx", "policy-v2.onnx"):
        assert not open_policy(DATA / name).card_conventions


@pytest.mark.parametrize("preset", ["standard", "solo", "three", "five", "six", "six-pairs", "six-trios"])
def test_hard_has_the_conventions(preset):
    assert load("hard", preset).identity()["settings"]["card_conventions"]
