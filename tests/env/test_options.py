"""What follows from each option's declaration."""

import pickle
import zlib
from dataclasses import replace

import pytest

from spades_env import Game, Rules, get_view
from spades_env.core.options import Number
from spades_env.core.rules import ADDED_OPTIONS, BASE_OPTIONS, OPTIONS, using
from spades_env.errors import OptionError
from spades_env.help import OUTLINE, help_for


@pytest.mark.parametrize(
    ("options", "facts"),
    [
        ({"nil_pass": 9}, ("nil_pass", 9, None, None)),
        ({"nil_pas": 1}, ("nil_pas", 1, None, None)),
        ({"target": -300}, ("target", -300, "floor", -201)),
        ({"minimum_contract": 14}, ("minimum_contract", 14, "tricks", 13)),
        ({"teams": 4, "nil_pass": 1}, ("nil_pass", 1, "teams", None)),
        ({"bidding": "whiz"}, ("blind", "behind", "bidding", None)),
    ],
)
def test_a_refusal_has_its_facts_as_fields_even_from_a_file_or_another_process(tmp_path, options, facts):
    path = tmp_path / "house.toml"
    path.write_text("".join(f"{name} = {value!r}\n" for name, value in options.items()))
    with pytest.raises(OptionError, match=r"house\.toml: ") as refusal:
        Rules.load(path)
    error = pickle.loads(pickle.dumps(refusal.value))
    assert (error.option, error.wanted, error.clashes_with, error.limit) == facts


@pytest.mark.parametrize("name", OPTIONS)
def test_a_declaration_is_whole(name):
    declared = OPTIONS[name]
    assert all(sentence.topic in OUTLINE for sentence in declared.help)
    if isinstance(declared.values, Number):
        assert all(declared.values.low <= value <= declared.values.high for value in declared.draws)
    else:
        assert declared.form is None, "the table's form has only numbers"


def test_released_views_keep_their_columns():
    """Files that do not name their features depend on these, and so do users' own networks."""
    views = [get_view(name, rules) for name in ("raw", "canonical", "history") for rules in ("standard", "six-pairs")]
    names = [view.feature_names for view in (*views, get_view("ladder-1"))]
    assert zlib.crc32(repr(names).encode()) == 589747305


@pytest.mark.parametrize("name", ADDED_OPTIONS)
def test_an_added_option_shows_only_under_rules_that_use_it(name):
    rules = using(Rules(), [name])
    assert tuple(Rules().to_dict()) == BASE_OPTIONS
    assert Rules.from_dict(rules.to_dict()) == Rules.written(rules.to_written()) == rules != Rules()
    assert help_for(rules) != help_for(Rules())
    if OPTIONS[name].reads:
        usual = get_view("canonical")
        wider = get_view("canonical", rules)
        assert wider.feature_names[: usual.size] == usual.feature_names
        assert wider.shows(usual) and not usual.shows(wider)
        assert wider.observe(Game(rules, 0).packed).observation[0, usual.size :].any()
        for unused in (Rules(), replace(Rules.preset("classic"), nil_bonus=50)):
            assert not wider.observe(Game(unused, 0).packed).observation[0, usual.size :].any()
