"""The solver against plain minimax, and the policies that search with it."""

import random

import numpy as np
import pytest

from helpers import EVERY_KIND, names, pick, stacked
from spades_agents import load, play_match, policy_bot
from spades_agents.search.courtesy import are_discourteous
from spades_agents.search.solver import new_solver_memory, solve, value_outcomes
from spades_agents.search.values import margins
from spades_env import Game, Rules, SpadesError
from spades_env.core.chance import win_chances
from spades_env.core.state import engine_cards
from spades_train import Config, train

SOLVED = {name: EVERY_KIND[name] for name in ("standard", "classic", "joker-deuce", "passing", "zero-limit")}
SOLVED["short"] = Rules(removed=[rank + suit for rank in "23456789TJ" for suit in "CDHS"], bag_limit=2)


def ending(rules, seed, cards):
    """A position from random play, with so many cards left in all."""
    draw = random.Random(seed)
    game = Game(rules, seed, scores=[draw.randint(300, 490) for _ in range(2)], bags=[rules.bag_limit - 1, 0])
    while game.phase != "play" or len(game.plays) < 4 * rules.tricks - cards:
        game.step(pick(game.observe(game.turn)["action_mask"], draw))
    return game


def minimax(game, action, team):
    (after := game.copy()).step(action)
    if after.turn is None:
        return 100 * win_chances(after.packed)[0, team] + 0.2 * margins(game.rules, after.packed)[0, team]
    best = max if after.turn % 2 == team else min
    return best(minimax(after, card, team) for card in after.legal_actions())


@pytest.mark.parametrize("rules", SOLVED.values(), ids=SOLVED)
def test_the_solver_finds_the_values_of_plain_minimax(rules):
    work, differing = new_solver_memory(), 0
    for seed in range(24):
        game = ending(rules, seed, 14 - seed % 7)
        value_outcomes(game.packed, 0, 100.0, 0.2, work)
        for deal in (game, game.resample(game.turn, seed)):  # The second meets the first's transpositions.
            cards = [engine_cards(rules)[name] for name in names(game, game.legal_actions())]
            found = [solve(deal.packed[0], card, 10.0 * seed, seed + 1, work) for card in cards]
            assert found == pytest.approx(
                [minimax(deal, card, game.turn % 2) for card in game.legal_actions()], abs=1e-3
            )
            differing += len(set(found)) > 1
    assert differing > 2


def test_search_changes_only_the_last_tricks_and_gives_a_position_one_answer():
    bot, games = load("hard"), [ending(Rules(), seed, 26 - seed % 22) for seed in range(200)]
    searched, plain = (one.probabilities(stacked(games)) for one in (bot, bot.without_search()))
    left = np.array([len(game.hand(game.turn)) for game in games])
    legal = [np.array(game.legal_actions()) for game in games]
    polite = [
        not are_discourteous(np.repeat(g.packed, len(own)), own).any() for g, own in zip(games, legal, strict=True)
    ]
    assert left[(searched != plain).any(axis=1) & polite].max() == bot.policy.endgame
    assert [bot.act(game.observe(game.turn)) for game in games] == searched.argmax(axis=1).tolist()
    assert np.array_equal(bot.probabilities(stacked(game.resample(game.turn, 1) for game in games)), searched)


def test_search_gains_on_the_network_alone():
    assert play_match("hard", load("hard").without_search(), hands=3000, workers=1).margin_ci95[0] > 0


def test_only_four_seats_in_two_teams_are_searched(tmp_path):
    with pytest.raises(SpadesError, match="four players in two teams"):
        train(Config(rules="solo", network={"endgame": 3}), tmp_path / "run")
    with pytest.raises(SpadesError, match="sees the score"):
        Config(network={"endgame": 3}, reward={"see_score": False})
    for preset, tricks in (("six", 3), ("standard", 13), ("standard", "5")):
        with pytest.raises(SpadesError, match="endgame"):
            load("hard", preset, endgame=tricks)


def test_any_policy_can_search_with_the_shipped_belief():
    hard, seen = load("hard"), stacked(ending(Rules(), seed, 16) for seed in range(100))
    plain, searching = (policy_bot(hard.policy.scores, view=hard.policy.view.name, endgame=n) for n in (0, 5))
    assert np.array_equal(searching.act(seen), hard.act(seen))
    assert not np.array_equal(plain.act(seen), hard.act(seen))
