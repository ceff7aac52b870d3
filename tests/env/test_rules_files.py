import json

import pytest

from helpers import DATA, ROOT
from spades_env import Rules, SpadesError
from spades_env.core.cards import parse_card
from spades_env.core.rules import PRESETS

HOUSE = 'preset = "Three"\nremoved = ["3♥"]\nTarget = 250\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (path := tmp_path / "house.toml").write_bytes(HOUSE.replace("\n", ending).encode(encoding))
    assert Rules.load(path) == Rules.load(str(path)) == Rules.preset("three", removed=["3H"], target=250)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("targit = 1", "did you mean 'target'"),
        ("players = 3\nteams = 3", "removed"),
        ("teams = 3", "teams"),
        ("target = 100001", "target"),
        ("bag_limit = 0", "bag_limit"),
        ("nil = 1", "nil"),
        ("players = true", "players"),
        ("floor = 600", "floor"),
        ("blind = 'often'", "blind"),
        ("removed = ['1X']", "removed"),
        ("preset = 'clasic'", "classic"),
        ("version = 2", "version"),
        ("target = ", "TOML"),
        ("nil = False", "write nil = false"),
        ("bidding = whiz", 'write bidding = "whiz"'),
        ('version = "1"', "with no quotes"),
        pytest.param("target = " + "9" * 5000, "digits", id="5,000 digits"),
        ("", "is empty"),
        pytest.param("#" * 70_000, "limit", id="too large"),
    ],
)
def test_a_bad_file_gets_one_line_naming_the_option(tmp_path, spades, text, named):
    (path := tmp_path / "house.toml").write_text(text)
    assert named in spades("rules", path, refused=True)


@pytest.mark.parametrize("preset", PRESETS)
def test_printed_rules_read_back(tmp_path, spades, preset):
    (path := tmp_path / "printed.toml").write_text(spades("rules", preset))
    assert Rules.load(path) == Rules.from_dict(json.loads(spades("rules", preset, "--json"))) == Rules.preset(preset)
    assert Rules.load(path).name == preset


def test_stored_and_example_files_open():
    assert Rules.load(DATA / "rules-v1.toml") == Rules.preset("classic", target=250, double_nil="wins")
    assert Rules.load(ROOT / "configs" / "house-rules.toml").name == "house"


def test_action_numbers():
    names = Rules().action_names
    assert (len(names), names[0], names[51:54], names[-2:]) == (68, "2C", ("AS", "nil", "bid-1"), ("look", "blind-nil"))
    assert Rules.preset("classic").action_names[68:70] == ("blind-1", "blind-2")


def test_card_spellings():
    assert {parse_card(text) for text in ("QS", "qs", "Q♠", "SQ", "q♠\ufe0f")} == {49}
    assert parse_card("10s") == parse_card("S10") == 47
    with pytest.raises(SpadesError, match="not a card"):
        parse_card("1S")


@pytest.mark.parametrize("text", ['{"floor": null, "target": null}', 'floor = "none"\ntarget = "None"'])
def test_a_game_may_have_no_floor_or_target(tmp_path, text):
    (path := tmp_path / "house.toml").write_text(text)
    assert Rules.load(path) == Rules(floor=None, target=None) == Rules(floor=-100_000, target=100_000)
