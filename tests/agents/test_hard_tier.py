"""Which policy `hard` is under which rules, and that its bids are sound."""

import json

import numpy as np
import pytest

from helpers import DATA, ROOT, positions, stacked
from spades_agents import load, play_match
from spades_agents.formats.hard_tier import SHIPPED
from spades_agents.formats.policy_file import as_stored, open_policy
from spades_agents.formats.tensor_file import write_tensors
from spades_env import BatchEnv, Rules, SpadesError
from spades_env.core.rules import FULL_SIZE_PRESETS

STORED = DATA / "policy-v1.safetensors"
UNCOVERED = Rules(players=3, teams=3, decks=2, removed=["2C"])


@pytest.mark.parametrize("preset", FULL_SIZE_PRESETS)
def test_every_preset_has_a_strong_policy(preset):
    match = play_match("hard", "hard-scripted", games=120, rules=preset)
    assert match.ci95[0] > 1.1 / Rules.preset(preset).teams
    assert match.sources["hard"].startswith(str(SHIPPED))


@pytest.mark.parametrize("preset", FULL_SIZE_PRESETS)
def test_the_shipped_policies_still_make_their_moves(preset):
    expected = json.loads((DATA / "shipped-moves.json").read_text())[preset]
    assert (load("hard", preset).act(stacked(positions(preset, len(expected)))) == expected).mean() > 0.99


def test_the_weights_stay_small():
    sizes = [file.stat().st_size for file in SHIPPED.iterdir()]
    assert max(sizes) < 8e6 and sum(sizes) < 15e6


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
    spades("export", STORED, "--as-hard", "--force")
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


def test_an_export_for_fewer_tricks_claims_no_bid_that_it_lost(tmp_path, spades):
    (rules := tmp_path / "short.toml").write_text('removed = "2C 2D 2H 2S"')
    spades("export", "hard", "--rules", rules, "--out", path := tmp_path / "short.safetensors")
    assert open_policy(path).covers == load("hard").policy.covers | {"tricks": [10, 12]}
    with pytest.raises(SpadesError, match="tricks is from 10 to 12, not 13"):
        load(path, "standard")


def test_an_export_with_places_for_fewer_spades_claims_no_other_deck(tmp_path, spades):
    many_spades = load("hard", Rules(jokers=True, high_twos="2C 2D 2H 2S", removed="3C 4C")).policy
    write_tensors(wide := tmp_path / "wide.safetensors", "policy", *as_stored(many_spades))
    spades("export", wide, "--rules", "standard", "--out", path := tmp_path / "narrow.safetensors")
    assert many_spades.covers.keys() - open_policy(path).covers.keys() == {"jokers", "high_twos", "removed"}


@pytest.mark.parametrize("covers", [{"players": "any"}, {"target": [1]}, {"opener": [0, 1]}, {"luck": "any"}, [1]])
def test_a_file_that_claims_impossible_coverage_is_refused(tmp_path, covers):
    tensors, details = as_stored(load("hard", "whiz").policy)
    write_tensors(path := tmp_path / "policy.safetensors", "policy", tensors, details | {"covers": covers})
    with pytest.raises(SpadesError, match="damaged"):
        load(path, "whiz")
