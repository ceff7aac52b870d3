"""The reason that advice gives is true of the position, and is why the move is good."""

from collections import Counter

import pytest

from spades_agents import typed_position
from spades_agents.advice.reasons import NO_SIMPLE_REASON, reason_for
from spades_env import Rules
from true_reasons import ALL_RULES, CHECKS, known_sentence, played_positions, sweep

HAND = "4D KD JH AH 3S 6S 8S TS 2C 3C 4C 5C 6C"


def reason(move, *position, **options):
    """The reason for a move in a typed position, which must also pass the plain check."""
    game = typed_position(*position, **options)
    sentence = reason_for(game, game.rules.parse_move(move))
    known_sentence(game, game.rules.action_names[game.rules.parse_move(move)], sentence)
    return sentence


def test_every_sentence_is_true_under_every_kind_of_rules():
    sentences = Counter()
    for seed, rules in enumerate(ALL_RULES.values()):
        sentences += sweep(rules, hands=2, seed=seed, other_cards=1)
    assert sentences.total() > 5000
    assert len(sentences) > 0.8 * len(CHECKS)


@pytest.mark.parametrize(
    ("sentence", "complaint"),
    [
        ("It looks good.", "no check knows"),
        ("It wins the trick, which is one of the 5 that your contract still needs.", "KD: It wins"),
        ("It loses this trick, which keeps your nil alive.", "KD: It loses"),
    ],
)
def test_the_check_fails_on_a_sentence_that_is_false_or_new(sentence, complaint):
    with pytest.raises(AssertionError, match=complaint):
        known_sentence(typed_position(HAND, "3 3 3 3", "5D 6D 7D"), "KD", sentence)


@pytest.mark.parametrize("name", ["standard", "passing", "two-deck-jokers"])
def test_a_reason_uses_only_what_the_seat_knows(name):
    for seed, (game, action) in enumerate(played_positions(ALL_RULES[name], hands=1, seed=1)):
        assert reason_for(game, action) == reason_for(game.resample(game.turn, seed), action)


@pytest.mark.parametrize(
    ("bids", "plays", "move", "words"),
    [
        ("3 3 3 3", "5D 6D 7D", "KD", "wins the trick, which is one of the 6 that your contract still needs"),
        ("3 3 3 3", "5D 6D AD", "4D", "None of your cards can win"),
        ("3 3 3 3", "5D AD 6D", "4D", "partner has the best card"),
        ("3 nil 3 3", "5D 7D 6D", "KD", "overtakes your partner, whose nil would fail"),
        ("3 3 3 nil", "5D 6D 7D", "4D", "keeps your nil alive"),
        ("3 3 nil 3", "5D 6D 7D", "4D", "breaks that nil"),
        ("3 3 3 3", "", "AH", "None of the hearts still out can beat it"),
        ("3 3 3 3", "", "KD", NO_SIMPLE_REASON),
        ("3 3 3", "", "bid-2", "contract to 5"),
    ],
)
def test_a_reason_says_why_the_move_is_good(bids, plays, move, words):
    assert words in reason(move, HAND, bids, plays)


@pytest.mark.parametrize("move", ["2D", "5D", "6D"])
def test_a_seat_on_nil_is_told_only_of_its_nil(move):
    assert "your nil" in reason(move, "T5.JT8.652.QJ853", "1 nil 6 5", "3D")


def test_a_broken_nil_helps_the_contract_only_where_its_tricks_count():
    following = "T5.JT8.K2.QJ85", "nil 1 6 5", "AD 3D 4D 5D 3C 4C 6C AC 6D"
    assert "your contract still needs 5" in reason("KD", *following)
    uncounted = Rules(nil_tricks_count=False)
    assert "contract" not in reason("KD", *following, rules=uncounted)
    assert "Your tricks do not count" in reason("2D", *following, rules=uncounted)


def test_a_contract_that_is_out_of_reach_is_no_reason():
    hand = HAND.replace("2C ", "")
    plays = "AC 7C 8C 2C 5D 6D 7D"
    assert "one of the 12 that your contract" in reason("KD", hand, "1 7 1 5", plays)
    assert "your contract" not in reason("KD", hand, "1 7 1 6", plays)


def test_a_partners_nil_that_is_winning_is_no_good_news():
    assert reason("4D", HAND, "3 nil 3 3", "5D 7D 6D") == NO_SIMPLE_REASON
    assert "nil is in danger" in reason("4D", HAND, "3 nil 3 3", "5D AD 6D")


def test_a_hands_worth_is_quoted_only_beside_a_bid_that_it_supports():
    position = {"hand": "J75.Q97.T764.542", "bids": "nil 6", "scores": "161 57", "bags": "1 7"}
    assert "worth about 0.7 tricks" in reason("bid-1", **position)
    assert reason("bid-5", **position) == NO_SIMPLE_REASON


def test_bags_are_a_reason_only_where_they_cost():
    position = "T863.J.A4.6543", "1 1 1 1", "2H 3H 4H AH 2C 7C AC 8C 5D 6D"
    assert "would be a bag" in reason("4D", *position)
    assert "bag" not in reason("4D", *position, rules=Rules(bag_penalty=0))
    assert "extra trick is worth having" in reason("AD", *position, rules=Rules(bag_penalty=0))
