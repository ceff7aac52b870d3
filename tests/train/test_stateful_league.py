"""A bot with a memory in the league."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from helpers import tiny
from spades_agents import load
from spades_env import Game, SpadesError
from spades_train import train


@pytest.fixture
def players(monkeypatch):
    """Makes `scorer:Scorer` a stateful bot that checks what it is shown. Returns those that were told of a hand."""
    told = []

    class Scorer:
        stateful = True

        def __init__(self, rules, seed):
            self.rules = rules
            self.bot = load("normal", rules)
            self.results = []
            self.cards = []

        def act(self, observation):
            game = Game.from_observation(observation, self.rules, 0)
            if self.results and game.phase == "bid":
                assert self.results[-1]["winner"] is None
                assert game.scores == self.results[-1]["scores"]
            action = self.bot.act(observation)
            if game.phase == "play":
                self.cards.append(self.rules.action_names[action])
            return action

        def hand_over(self, result):
            assert self.cards == [card for seat, card in result["plays"] if seat == 0]
            if not self.results:
                told.append(self)
            self.cards = []
            self.results.append(result)

    monkeypatch.setitem(sys.modules, "scorer", SimpleNamespace(Scorer=Scorer))
    return told


@pytest.mark.parametrize("variety", [{"endings": 0.2}, {"house_rules": 0.5}])
def test_a_stateful_bot_keeps_its_seat_for_a_game(players, tmp_path, variety):
    league = {"opponents": {"scorer:Scorer": 0.25}, "partners": {"scorer:Scorer": 0.25}}
    ppo = {"hands": 8, "imitation_updates": 1}
    train(tiny(updates=6, ppo=ppo, league=league, variety=variety), tmp_path / "run")
    assert np.max([len(player.results) for player in players]) >= 3


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"ppo": {"teacher": "scorer:Scorer"}}, "cannot be the teacher"),
        ({"method": "playouts", "league": {"partners": {"scorer:Scorer": 0.2}}}, "cannot sit in a run whose method"),
    ],
)
def test_a_stateful_bot_is_refused_before_anything_is_written(players, tmp_path, changes, named):
    with pytest.raises(SpadesError, match=named):
        train(tiny(updates=3, **changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()
