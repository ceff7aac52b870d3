"""The suite, which never changes."""

import json
from types import SimpleNamespace

import pytest

from helpers import DATA
from spades_agents import evaluate, load, play_match, policy_bot
from spades_agents.evaluation import suite
from spades_agents.evaluation.partners import PARTNERS, Partner
from spades_env import Rules, SpadesError
from spades_train.rollout.variety import NUMBERS


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(suite, "QUICK_SHARE", 250)


def test_suite_1_is_pinned():
    """`rollout`, the partners, the rules, the positions and the seeds all go into these figures."""
    result = evaluate("normal", quick=True).to_dict()
    assert json.loads(json.dumps(result["tracks"])) == json.loads(
        (DATA / "suite-1.json").read_text(), parse_float=lambda text: pytest.approx(float(text))
    )
    assert (result["suite"], result["quick"], result["bots"]["normal"]["sha256"]) == ("suite-1", True, None)


def test_the_house_rules_are_covered_by_hard_and_never_drawn_in_training():
    for rules in suite.HOUSE_RULES.values():
        assert any(getattr(rules, name) not in NUMBERS[name] for name in rules.differences(Rules()) if name in NUMBERS)
        assert load("hard-shipped", rules).policy.rules == rules


def test_the_partners_differ_as_their_names_say_and_cannot_be_trained_with():
    def style(bot):
        return play_match([bot, "hard-scripted"], "hard-scripted", hands=4000).seats[0][bot.name]

    usual, found = style(load("hard-scripted")), {name: style(Partner(name, Rules())) for name in PARTNERS}
    assert found["timid"].mean_bid + 0.8 < usual.mean_bid < found["bold"].mean_bid - 0.8
    assert found["nil-lover"].nil_rate > 2 * usual.nil_rate
    assert found["bag-dodger"].bags_per_hand < 0.8 * usual.bags_per_hand
    assert found["erratic"].set_rate > 1.2 * usual.set_rate
    with pytest.raises(SpadesError, match="unknown bot"):
        load("timid")


def test_statistics_by_seat_say_whose_nils_failed(spades):
    match = play_match("random+normal", "normal", hands=2000)
    members = match.seats[0]
    assert members["random"].nil_success < 0.2 < members["normal"].nil_success
    assert match.styles[0].nil_rate == pytest.approx((members["random"].nil_rate + members["normal"].nil_rate) / 2)
    assert spades("arena", "easy+normal", "random", "--hands", 4).splitlines()[2].split() == [
        "easy+normal",
        "easy",
        "normal",
        "random",
    ]


def test_a_bot_scores_alike_by_name_and_as_an_object(small):
    tracks = evaluate("hard-network", quick=True).tracks
    assert all(tracks.values())
    assert tracks == evaluate(load("hard").without_search(), quick=True).tracks


@pytest.mark.parametrize(
    ("bot", "tracks"),
    [
        (lambda: DATA / "policy-v1.onnx", {"ladder", "partners", "mistakes"}),
        (lambda: SimpleNamespace(act=load("normal").act), {"ladder", "partners", "mistakes"}),
        (lambda: policy_bot(lambda _, mask: mask), {"ladder", "partners", "mistakes"}),
        (lambda: DATA / "policy-v2.safetensors", set()),
    ],
)
def test_a_track_whose_rules_the_bot_cannot_play_is_null(small, bot, tracks):
    assert {name for name, track in evaluate(bot(), quick=True).to_dict()["tracks"].items() if track} == tracks


def test_the_command_prints_and_plots(small, spades, tmp_path):
    assert "nil-lover" in spades("evaluate", "easy", "--quick", "--plot", tmp_path / "easy.svg")
    assert "house_rules" in (tmp_path / "easy.svg").read_text()
    assert "unknown bot" in spades("evaluate", "eesy", refused=True)
