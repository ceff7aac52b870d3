"""Which policy `hard` is under which rules, and that its bids are sound."""

import json

import numpy as np
import pytest

from helpers import DATA, ROOT, every_kind, positions, stacked
from spades_agents import load, play_match, policy_bot, typed_position
from spades_agents.evaluation import mistakes
from spades_agents.formats.hard_tier import SHIPPED
from spades_agents.formats.policy_file import as_stored, open_policy
from spades_agents.formats.tensor_file import write_tensors
from spades_agents.policy.bid_guard import bid_actions, unsound_bids
from spades_env import BatchEnv, Rules, SpadesError
from spades_env.core.rules import PRESETS

STORED = DATA / "policy-v1.safetensors"
UNCOVERED = Rules(players=3, teams=3, decks=2, removed=["2C"])
WEAK = "2c 3c 4c 5c 2d 3d 4d 5d 2h 3h 4h"


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_has_a_strong_policy(preset):
    match = play_match("hard", "hard-scripted", games=120, rules=preset)
    assert match.ci95[0] > 1.1 / Rules.preset(preset).teams
    assert match.sources["hard"].startswith(str(SHIPPED))


@pytest.mark.parametrize("preset", PRESETS)
def test_the_shipped_policies_still_make_their_moves(preset):
    expected = json.loads((DATA / "shipped-moves.json").read_text())[preset]
    assert (load("hard", preset).act(stacked(positions(preset, len(expected)))) == expected).mean() > 0.99


def test_the_weights_stay_small():
    sizes = [file.stat().st_size for file in SHIPPED.iterdir()]
    assert max(sizes) < 8e6 and sum(sizes) < 25e6


def test_house_rules_are_played_by_the_network():
    rules = Rules(target=300, jokers=True, removed=["2C", "2D"], nil_pass=1, bag_limit=5, zero_bid=True)
    match = play_match("hard", "hard-scripted", games=120, rules=rules)
    assert match.ci95[0] > 0.6
    assert match.sources["hard"].endswith("partnership.safetensors")


def test_the_network_reads_the_rules():
    def nils(bonus):
        step = BatchEnv(500, rules := Rules(nil_bonus=bonus), seed=0).reset()
        bids = load("hard", rules).act({"observation": step.observation, "action_mask": step.action_mask})
        return (bids == rules.action_names.index("nil")).sum()

    assert nils(200) > 1.5 * nils(25)


@pytest.mark.parametrize("name", ["hard", "hard-shipped", "hard-network", "expert@7"])
@pytest.mark.parametrize(
    ("rules", "why"),
    [(UNCOVERED, "none ships for players = 3"), (Rules(nil_bonus=900), "nil_bonus is from 0 to 300, not 900")],
)
def test_rules_with_no_policy_are_refused(name, rules, why):
    with pytest.raises(SpadesError, match=f"{why}.*spades train --rules"):
        load(name, rules)


def test_installing_hard_and_the_way_back(tmp_path, spades):
    shipped = load("hard").source
    spades("export", STORED, "--as-hard")
    report = json.loads(spades("arena", "hard", "easy", "--games", 2, "--json"))
    assert report["sources"]["hard"].startswith(str(tmp_path / "user-data"))
    assert report["bots"]["hard"] == load(STORED).identity() | {"installed": True}
    assert "expert@1: an installed policy" in spades("arena", "expert@1", "easy", "--hands", 2)
    assert "hard: an installed policy" in spades("hint", DATA / "record-v1.jsonl", "--deals", 2)
    assert (load("hard-shipped").source, load("hard-shipped").identity()["installed"]) == (shipped, False)
    assert load("hard", Rules(target=300)).source.startswith(str(SHIPPED))
    assert "kept at" in spades("export", "--reset-hard")
    assert load("hard").source == shipped


def test_an_installed_house_policy_is_still_found(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(DATA / "data-home-v1"))
    assert "data-home-v1" in load("hard", ROOT / "configs" / "house-rules.toml").source


def test_an_export_for_some_rules_plays_as_hard_does_under_them(tmp_path, spades):
    spades("export", "--rules", "joker-deuce", "--out", path := tmp_path / "mine.safetensors", warned=False)
    seen = stacked(positions("joker-deuce", 120))
    assert open_policy(path).rules.name == "joker-deuce"
    assert np.array_equal(load(path, "joker-deuce").act(seen), load("hard", "joker-deuce").act(seen))
    assert "players is 4, not 5" in spades("arena", path, "easy", "--rules", "five", refused=True)


@pytest.mark.parametrize("covers", [{"players": "any"}, {"target": [1]}, {"opener": [0, 1]}, {"luck": "any"}, [1]])
def test_a_file_that_claims_impossible_coverage_is_refused(tmp_path, covers):
    tensors, details = as_stored(load("hard", "whiz").policy)
    write_tensors(path := tmp_path / "policy.safetensors", "policy", tensors, details | {"covers": covers})
    with pytest.raises(SpadesError, match="damaged"):
        load(path, "whiz")


def unsound(game):
    seen = stacked([game])
    found = unsound_bids(game.rules, seen["observation"].T, seen["action_mask"].T)
    return np.flatnonzero(found[:, 0]).tolist()


@pytest.mark.parametrize(
    ("hand", "bids", "scores", "rules", "expected"),
    [
        (f"{WEAK} 5h AS", "", [0, 0], {}, [0]),
        (f"{WEAK} KS QS", "", [0, 0], {}, [0]),
        (f"{WEAK} KS JS", "", [0, 0], {}, []),
        (f"{WEAK} 5h AS", "", [0, 0], {"nil_pass": 1}, []),
        (f"{WEAK} 5h AS", "", [0, 0], {"high_twos": ["2S"]}, []),
        (f"{WEAK} 5h 2S", "", [0, 0], {"high_twos": ["2S"]}, [0]),
        (f"{WEAK} AS KS", "3 nil 3", [0, 0], {}, [0, 1]),
        (f"{WEAK[3:]} AS KS JS", "nil 3", [0, 0], {}, [0, 1]),
        (f"{WEAK[6:]} AS KS JS TS", "nil 3", [0, 0], {}, [0, 1, 2]),
        (f"{WEAK} AS KS", "3 1 3", [0, 0], {}, [0, 13]),
        (f"{WEAK} AS KS", "3", [0, 0], {}, [0]),
        (f"{WEAK} AS KS", "3 nil 3", [0, 0], {"overtrick_points": 10}, [0]),
        (f"{WEAK} AS KS", "", [0, 0, 0, 0], {"teams": 4}, [0, 1]),
        (f"{WEAK} 5h 2S", "1 10 1", [0, 0], {}, list(range(4, 14))),
        (f"{WEAK} 5h AS", "1 13 1", [0, 0], {}, list(range(2, 14))),
        (f"{WEAK} 5h 2S", "2 3 2", [430, 460], {}, [1, 2, 3, 11, 12, 13]),
        (f"{WEAK} 5h 2S", "2 3 2", [330, 360], {}, [11, 12, 13]),
    ],
)
def test_which_bids_are_unsound(hand, bids, scores, rules, expected):
    assert unsound(typed_position(hand, bids, scores=scores, rules=Rules(**rules))) == expected


@every_kind
def test_some_legal_bid_is_always_sound(rules):
    games = [game for game in positions(rules, 600) if game.phase == "bid"]
    for game in games:
        assert set(game.legal_actions()) - set(bid_actions(rules)[unsound(game)].tolist())


@pytest.mark.parametrize("kind", mistakes.KINDS, ids=lambda kind: kind.__name__)
def test_hard_makes_no_provably_wrong_bid(kind):
    assert mistakes.wrong_bids(load("hard"), kind, 150) == 0
    assert mistakes.wrong_bids(load("random", seed=0), kind, 150) > 0


def test_the_guard_mends_any_policy():
    """Equal scores make the first legal bid, which is nil."""
    plain, guarded = (policy_bot(lambda _, mask: mask, sound_bids=sound) for sound in (False, True))
    assert [mistakes.wrong_bids(bot, mistakes.nil_with_a_sure_trick, 50) for bot in (plain, guarded)] == [50, 0]
