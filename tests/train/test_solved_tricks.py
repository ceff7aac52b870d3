"""Learning from the solved last tricks, and training among seats with different habits."""

import json

import numpy as np
import pytest
import torch
from torch import nn

from helpers import EVERY_KIND, TINY
from spades_agents.search.values import margins, swing_scale
from spades_env import Game, SpadesError, get_view
from spades_env.core.chance import win_chances
from spades_train import PPO, Config, resume, train

WIN_SHARE = 0.6
SELF_PLAY = {"scripted_opponents": 0.0, "scripted_partners": 0.0, "past_opponents": 0.0, "past_partners": 0.0}


def one_update(ppo=(), **settings):
    small = {"updates": 1, "threads": 1, "evaluation_games": 0, "precision": "float32", "network": TINY["network"]}
    return Config(**small | settings, ppo={"hands": 16, "minibatches": 1, "imitation_updates": 0, **dict(ppo)})


def played(config, out):
    """The whole batch of a run's first update, with the whole game at each of its decisions."""
    seen = []

    class Keeps(PPO):
        def prepare(self, batch):
            columns = ("observation", "action_mask", "action_values", "solved", "tricks_left", "is_bid", "hand")
            games = batch._source.replays.positions(batch._rows)
            seen.append({name: getattr(batch, name).numpy().copy() for name in columns} | {"games": games})
            seen[-1]["finished"] = batch._source.replays.collector.seating.games.copy()
            return batch

    train(config, out, method=Keeps, progress=False)
    return seen[-1]


def brute_force(game, action, team, before):
    """The reward of a card if all play their best after it, by trying every card."""
    after = game.copy()
    after.step(action)
    if after.turn is None:
        gained = (win_chances(after.packed)[0, team] - before[0, team]) / swing_scale(before)[0, 0]
        return WIN_SHARE * gained + (1 - WIN_SHARE) * margins(game.rules, after.packed)[0, team] / 100
    best = max if after.turn % 2 == team else min
    return best(brute_force(after, card, team, before) for card in after.legal_actions())


@pytest.mark.parametrize(("kind", "view"), [("standard", "canonical"), ("classic", "raw"), ("joker-deuce", "history")])
def test_solved_values_are_those_of_brute_force(kind, view, tmp_path):
    rules = EVERY_KIND[kind]
    config = one_update(
        {"hands": 48, "solved_tricks": 4, "nil_practice": 0.2},
        rules=rules,
        network=TINY["network"] | {"view": view},
        reward={"win_share": WIN_SHARE},
        variety={"card_habits": True},
        league=SELF_PLAY,
    )
    batch = played(config, tmp_path)
    assert np.array_equal(batch["solved"], (batch["tricks_left"] <= 4) & ~batch["is_bid"])
    assert not batch["action_values"][~batch["solved"]].any()
    assert not batch["action_values"][~batch["action_mask"]].any()

    choices_that_matter = 0
    for row in np.flatnonzero(batch["solved"] & (batch["tricks_left"] <= 3)):
        game = Game.unpack(rules, batch["games"][row].tobytes())
        offered = batch["action_mask"][row]
        cards = get_view(view, rules).observe(game.packed).raw_action[0, offered]
        expected = [brute_force(game, int(card), game.turn % 2, win_chances(game.packed)) for card in cards]
        assert batch["action_values"][row, offered] == pytest.approx(expected, abs=1e-4)
        choices_that_matter += np.ptp(expected) > 1e-3
    assert choices_that_matter >= 3


def test_solved_values_reach_no_input_of_the_policy(tmp_path):
    solved, plain = (played(one_update({"solved_tricks": n}), tmp_path / str(n)) for n in (5, 0))
    assert solved["solved"].any()
    assert not plain["solved"].any()
    assert np.array_equal(solved["observation"], plain["observation"])

    rules, view = EVERY_KIND["standard"], get_view("canonical")
    for row in np.flatnonzero(solved["solved"]):
        game = Game.unpack(rules, solved["games"][row].tobytes())
        other_deal = game.resample(game.turn, int(row))
        assert np.array_equal(view.observe(other_deal.packed).observation[0], solved["observation"][row])


def test_the_loss_moves_a_solved_decision_towards_its_best_card(tmp_path):
    slopes = []

    class Probes(PPO):
        def prepare(self, batch):
            solved = batch[batch.solved]
            scores = torch.zeros(solved.action_mask.shape, requires_grad=True)
            with torch.enable_grad():
                PPO(lambda _: scores, self.critic, self.config).loss(solved).backward()
            values = solved.action_values.masked_fill(~solved.action_mask, torch.nan)
            slopes.append((scores.grad, (values - values.nanmean(1, keepdim=True)).nan_to_num()))
            return batch

    train(one_update(), tmp_path, method=Probes, progress=False)
    gradient, advantage = slopes[-1]
    matters = advantage.abs() > 1e-3
    assert matters.sum() > 10
    assert torch.equal(gradient[matters].sign(), -advantage[matters].sign())


CHANGES_TO_ROWS = {
    "none": lambda batch: batch[:0],
    "solved": lambda batch: batch[batch.solved],
    "unsolved": lambda batch: batch[~batch.solved],
    "reversed and repeated": lambda batch: batch[torch.arange(len(batch)).flip(0).repeat(2)],
}


@pytest.mark.parametrize("change", CHANGES_TO_ROWS)
def test_solved_values_stay_with_their_rows_whatever_prepare_does(change, tmp_path):
    values_agree = []

    class Picks(PPO):
        def prepare(self, batch):
            batch.values_before = batch[:].action_values  # From a copy, so that the picked rows must look them up.
            batch.advantage = batch.advantage.double()
            return CHANGES_TO_ROWS[change](batch)

        def loss(self, batch):
            values_agree.append(torch.equal(batch.action_values, batch.values_before))
            return super().loss(batch)

    config = one_update(threads=2, precision="bfloat16", network={"width": 32, "belief_width": 32})
    train(config, tmp_path, method=Picks, critic=lambda spec: nn.Linear(spec.inputs, 1), progress=False)
    assert set(values_agree) == (set() if change == "none" else {True})


def test_no_play_out_is_judged_in_the_solved_tricks_from_which_the_critic_does_not_learn(tmp_path):
    gains = []

    class PlaysOut(PPO):
        def behaviour(self, scores, action_mask):
            return nn.functional.one_hot(scores.argmax(1), scores.shape[1]).float()

        def prepare(self, batch):
            late = batch[batch.tricks_left <= 6]
            actions = late.action_mask.scatter(1, late.action[:, None], False).float().argmax(1)
            gains.append((late.play_out(actions, horizon=1), late.play_out(actions)))
            return batch

    config = one_update({"solved_tricks": 5}, init="hard", network={}, league=SELF_PLAY)
    train(config, tmp_path, method=PlaysOut, progress=False)
    after_one_trick, at_the_end = gains[-1]
    assert at_the_end.any()
    assert torch.equal(after_one_trick, at_the_end)


def test_games_with_other_bots_are_not_solved(tmp_path):
    batch = played(one_update(league=SELF_PLAY | {"partners": {"easy": 0.5}}), tmp_path)
    movers = batch["games"]["table"]["turn"]
    hands_of_self_play = set(batch["hand"][movers == 2])
    assert 0 < len(hands_of_self_play) < 16
    assert set(batch["hand"][batch["solved"]]) == hands_of_self_play


def points(hands):
    return hands.points / 100


CANNOT_SERVE = {
    "four players in two teams": {"rules": "solo"},
    "the built-in reward": {"reward": points},
    "the learner holds every seat": {"league": {"opponent": "normal"}},
    "the league leaves none": {"league": {"partners": {"normal": 1.0}}},
    "method = ppo": {"method": "dmc"},
}


def solved_tricks_of(run):
    return json.loads((run / "config.json").read_text())["ppo"]["solved_tricks"]


@pytest.mark.parametrize("cause", CANNOT_SERVE)
def test_where_the_solver_cannot_serve_it_is_off_and_is_refused(cause, tmp_path):
    settings = dict(CANNOT_SERVE[cause])
    reward = settings.pop("reward", None)
    with pytest.raises(SpadesError, match=f"ppo.solved_tricks needs .*{cause}"):
        train(one_update({"solved_tricks": 5}, **settings), tmp_path / "run", reward=reward, progress=False)
    train(one_update(**settings), tmp_path / "run", reward=reward, progress=False)
    assert solved_tricks_of(tmp_path / "run") == 0


@pytest.mark.parametrize(
    ("ppo", "trace_decay"), [({}, 0.5), ({"solved_tricks": 0}, 0.7), ({"trace_decay": 0.7}, 0.7)], ids=str
)
def test_the_defaults_that_were_tuned_for_the_solver_apply_only_with_it(ppo, trace_decay, tmp_path):
    train(one_update(ppo), tmp_path, progress=False)
    assert json.loads((tmp_path / "config.json").read_text())["ppo"]["trace_decay"] == trace_decay


def test_a_resume_that_the_solver_cannot_serve_turns_it_off_unless_it_was_asked_for(tmp_path):
    train(one_update(), tmp_path / "default", progress=False)
    assert solved_tricks_of(tmp_path / "default") == 5
    resume(tmp_path / "default", updates=2, reward=points, progress=False)
    assert solved_tricks_of(tmp_path / "default") == 0

    train(one_update({"solved_tricks": 5}), tmp_path / "asked", progress=False)
    with pytest.raises(SpadesError, match="the built-in reward"):
        resume(tmp_path / "asked", updates=2, reward=points, progress=False)


@pytest.mark.parametrize("card_habits", [False, True])
def test_with_card_habits_seats_follow_either_habit_or_none(card_habits, tmp_path):
    config = one_update({"hands": 64}, variety={"card_habits": card_habits}, league=SELF_PLAY)
    batch = played(config, tmp_path)
    rules, habits = EVERY_KIND["standard"], {}
    for row in np.flatnonzero(~batch["is_bid"] & (batch["games"]["table"]["trick_size"] > 0)):
        game = Game.unpack(rules, batch["games"][row].tobytes())
        card = batch["finished"]["table"]["play_card"][batch["hand"][row], len(game.plays)]
        same_suit = {other for other in game.legal_actions() if other // 13 == card // 13}
        ends = habits.setdefault((batch["hand"][row], game.turn), set())
        if card + 1 in same_suit:
            ends.add("not the highest")
        if card - 1 in same_suit:
            ends.add("not the lowest")
    kinds = [frozenset(ends) for ends in habits.values() if ends]
    highest, lowest = (kinds.count(frozenset([end])) for end in ("not the lowest", "not the highest"))
    if card_habits:
        assert lowest > highest > len(kinds) / 10
        assert lowest + highest < len(kinds)
    else:
        assert highest == len(kinds) > 50
