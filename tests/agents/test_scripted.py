"""One position for each thing that the scripted bots are documented to do."""

import json
import zlib

import numpy as np
import pytest

from helpers import DATA, VARIANTS
from spades_agents import load, play_match, typed_position
from spades_agents.advice.coach import hand_worth
from spades_env import Game, Rules
from spades_env.core.cards import CARD_NAMES, parse_cards

NIL_HAND = "2C 3C 4C 6C 8C 2D 5D 7D 3H 5H 9H 2S 4S"
FAIR_HAND = "AC 5C 4C KD 7D 3D 9H 6H 2H AS 8S 4S 3C"


def move(bot, hand, bids="", plays="", seed=0, **standing):
    game = typed_position(hand, bids, plays, **standing)
    return game.rules.action_names[load(bot, game.rules, seed).act(game.observe(0))]


def ending(bot, hands, needs, plays="", bags=(0, 0), won=(0, 0), nil=None):
    """The bot's card in an ending with only these cards left. Each team needs `needs` more tricks, and has `won`.

    The cards in `plays` come first, and the bot is seat 0 once they are down. `nil` is a seat that bid nil.
    """
    hands, plays = [parse_cards(hand) for hand in hands], parse_cards(plays)
    kept = {card for hand in hands for card in hand}
    rules = Rules.preset(removed=[name for card, name in enumerate(CARD_NAMES) if card not in kept], break_spades=False)
    opener = next(seat for seat, hand in enumerate(hands) if plays[0] in hand) if plays else 0
    game = Game(
        rules, 0, hands=[[CARD_NAMES[card] for card in hand] for hand in hands], dealer=(opener - 1) % 4, bags=bags
    )
    for action in [53] * 4 + plays:
        game.step(action)
    for team in (0, 1):
        main, other = (team, team + 2) if nil != team else (team + 2, team)
        game.packed["table"]["bid"][0][[main, other]] = needs[team] + won[team] + 1, other != nil
        game.packed["table"]["tricks"][0][[main, other]] = won[team] + 1, game.tricks[other] + (other != nil)
    assert game.turn == 0
    return CARD_NAMES[load(bot, rules, 0).choose(game.packed)[0]]


def worth(hand):
    return hand_worth(typed_position(hand), 0)


@pytest.mark.parametrize(
    ("old", "new", "low", "high"),
    [("2S", "AS", 1, 1), ("2S", "KS", 0.9, 1), ("2S", "QS", 0.5, 1), ("2C", "AC", 1, 1), ("2D", "KD", 0.5, 1)],
)
def test_the_worth_of_an_honour(old, new, low, high):
    plain = "2C 3C 4C 5C 2D 3D 4D 2H 3H 4H 2S 3S 4S"
    assert low <= round(worth(plain.replace(old, new))[0] - worth(plain)[0], 6) <= high


def test_the_worth_of_shape():
    four_spades = "2C 3C 4C 2D 3D 4D 2H 3H 4H 2S 3S 4S 5S"
    assert worth(four_spades.replace("4C", "6S"))[0] - worth(four_spades)[0] == pytest.approx(0.5, abs=0.11)
    singleton = "2C 3C 4C 5C 6C 2D 3D 4D 5D 2H 2S 3S 4S"
    assert 0.5 <= worth(singleton)[0] <= 1
    assert worth(singleton.replace("2H", "KH"))[0] == worth(singleton)[0]
    assert worth("AC 2C 3C 4C 5C 6C 7C 2D 3D 2H 3H 2S 3S")[0] < 1


@pytest.mark.parametrize(
    ("old", "new"), [("4S", "8S"), ("8C", "AC"), ("7D", "KD"), ("2D 5D", "3S 5S"), ("7D 3H", "QD QH")]
)
def test_what_spoils_a_safe_nil(old, new):
    assert worth(NIL_HAND)[1]
    assert not worth(NIL_HAND.replace(old, new))[1]
    assert (move("normal", NIL_HAND), move("normal", NIL_HAND.replace(old, new))) == ("nil", "bid-1")


def test_nil_depends_on_shape_partner_and_score():
    even = "2C 4C 9C JC 2D 5D 7D 3H 5H 9H 2S 4S 6S"
    assert move("normal", even, "4 3", scores="50 0") == move("normal", even, "1 3", scores="0 50") == "nil"
    assert move("normal", even, "1 3", scores="50 0") == "bid-1"


def test_easy_bids_with_error_and_plays_at_random_except_on_nil():
    assert {move("easy", FAIR_HAND, seed=seed) for seed in range(40)} == {"bid-2", "bid-3", "bid-4"}
    assert {move("easy", FAIR_HAND, "3 3 3 3", "TC", seed) for seed in range(40)} == {"3C", "4C", "5C", "AC"}
    assert {move("easy", FAIR_HAND, "3 nil 3 3", "TC", seed) for seed in range(10)} == {"3C"}


def test_normal_leaves_out_doubtful_tricks():
    assert worth(FAIR_HAND)[0] == pytest.approx(2.7)
    assert move("normal", FAIR_HAND) == "bid-2"


LAST_TO_PLAY = ["2C 9C QC AC", "3C 2D 3D 4D", "4C KC 5D 6D", "8C 5C 7D 8D"]


@pytest.mark.parametrize("bot", ["normal", "hard-scripted"])
def test_winning_cheaply_and_not_over_a_partner(bot):
    assert ending(bot, LAST_TO_PLAY, (2, 1), "3C 4C 8C") == "9C"
    assert ending(bot, LAST_TO_PLAY, (2, 1), "3C KC 8C") == "2C"


@pytest.mark.parametrize("bot", ["normal", "hard-scripted"])
def test_shedding_the_highest_loser_once_the_contract_is_made(bot):
    hands = ["2C 9C QC AC", "3C 2D 3D 4D", "4C 5C 5D 6D", "8C KC 7D 8D"]
    assert ending(bot, hands, (0, 0), "3C 4C KC") == "QC"


def test_hard_bids_with_the_score_and_bags_in_mind():
    assert move("hard-scripted", FAIR_HAND, "4 3 3") == "bid-3"
    assert move("hard-scripted", FAIR_HAND, "4 3 3", scores="470 380") == "bid-2"
    assert move("hard-scripted", FAIR_HAND, "5 4 3") == "bid-2"
    assert move("hard-scripted", FAIR_HAND, "5 4 3", bags="8 0") == "bid-3"


def test_hard_tries_blind_nil_only_far_behind():
    assert move("hard-scripted", "", "6 3", scores="0 200") == "blind-nil"
    assert move("hard-scripted", "", "6 3", scores="0 190") == move("normal", "", "6 3", scores="0 200") == "look"


def test_hard_leads_a_sure_winner_that_it_knows_by_counting():
    assert ending("hard-scripted", ["9C 2C KD", "3C AD 2D", "4C 3D 4D", "5C 5D 6D"], (1, 1)) == "9C"


def test_hard_remembers_a_void():
    hand = "KC AD 6D 5D 4D 3D 2D 9H 6H 8S 4S 3S"
    assert move("hard-scripted", hand, "3 3 3 3", "AC 2C 3C 4C") == "KC"
    assert move("hard-scripted", hand, "3 3 3 3", "AC 7H 3C 4C") == "AD"


def test_hard_draws_trumps():
    assert ending("hard-scripted", ["AS KS 3C 4C", "2S AC 5C 2D", "KC 6C 3D 4D", "3S 7C 5D 6D"], (2, 1)) == "AS"


def test_hard_empties_a_short_suit():
    hands = ["7D 2C 3C 4C 2S", "AD 2D AC 5C AS", "KD 3D KC 6C KS", "QD 4D QC 7C QS"]
    assert ending("hard-scripted", hands, (1, 2)) == "7D"


def test_hard_covers_a_nil_even_at_the_cost_of_bags():
    hands = ["2C 9C KC", "3C 2D 3D", "QC 4C 4D", "5C AC 5D"]
    assert ending("hard-scripted", hands, (0, 1), "5C", bags=(9, 0), nil=2) == "KC"
    assert ending("hard-scripted", hands, (0, 1), "3C QC 5C", bags=(9, 0), nil=2) == "KC"


def test_hard_feeds_a_nil_unless_its_contract_is_very_large():
    hands = ["2C 7C AC", "3C 2D 3D", "4C 4D 5D", "9C 6D 7D"]
    assert ending("hard-scripted", hands, (1, 1), nil=3) == "2C"
    assert ending("hard-scripted", hands, (1, 1), "3C 4C 9C", nil=3) == "7C"
    assert ending("hard-scripted", hands, (1, 1), "3C 4C 9C", won=(8, 0), nil=3) == "AC"


def test_hard_goes_for_the_set_unless_bags_say_otherwise():
    assert ending("hard-scripted", LAST_TO_PLAY, (0, 3), "3C 4C 8C", bags=(7, 0)) == "9C"
    assert ending("hard-scripted", LAST_TO_PLAY, (0, 3), "3C 4C 8C", bags=(8, 0)) == "2C"
    assert ending("hard-scripted", LAST_TO_PLAY, (0, 3), "3C 4C 8C", bags=(0, 9)) == "2C"


@pytest.mark.parametrize(("better", "worse"), [("easy", "random"), ("normal", "easy"), ("hard-scripted", "normal")])
def test_each_tier_beats_the_one_below(better, worse):
    assert play_match(better, worse, games=1000).ci95[0] > 0.6


def test_the_yardstick_is_frozen():
    """Every published figure is measured against this play."""
    match = play_match("hard-scripted", "normal", games=200, seed=7)
    assert (match.hands, np.round(match.margin_per_hand, 3)) == (1501, 34.407)


@pytest.mark.parametrize("line", (DATA / "scripted-moves.jsonl").read_text().splitlines(), ids=range(20))
def test_every_scripted_bot_keeps_its_moves_under_the_first_rules(line):
    case = json.loads(line)
    for bot, checksum in case["moves"].items():
        games, rules = [], Rules.from_dict(case["rules"])
        play_match(bot, "hard-scripted", games=6 if "@" in bot else 30, rules=rules, max_hands=8, record=games.append)
        assert (
            zlib.crc32(" ".join(move for game in games for hand in game.hands for move in hand.moves).encode())
            == checksum
        )


@pytest.mark.parametrize("rules", ["jokers", "joker-deuce", "whiz", "mirror", "suicide", VARIANTS["passing"]])
def test_the_tiers_keep_their_order_under_house_rules(rules):
    for better, worse in (("easy", "random"), ("normal", "easy"), ("hard-scripted", "normal")):
        assert play_match(better, worse, games=1000, rules=rules).ci95[0] > 0.6


@pytest.mark.parametrize("bot", ["normal", "hard-scripted"])
def test_house_rules_are_played_with_sense(bot):
    low, passing = "3C 4C 5C 6C 3D 4D 5D 3H 4H 5H 3S 4S 5S", Rules(nil_pass=2)
    assert move(bot, low.replace("3S 4S 5S", "BJ LJ 2S"), rules="joker-deuce") == "bid-3"
    assert move(bot, low.replace("5S", "BJ"), rules="joker-deuce") != move(bot, low, rules="joker-deuce") == "nil"
    risky = NIL_HAND.replace("4S", "AS").replace("9H", "AH")
    assert move(bot, risky) != move(bot, risky, rules=passing) == "nil"
    assert move(bot, risky, "nil 3 3 3", rules=passing) == "AS"
    assert move(bot, f"{FAIR_HAND} KS QS", "nil 3 3 3", rules=passing, received="KS QS") == "2H"
    assert [move(bot, hand, rules="whiz") for hand in (NIL_HAND, FAIR_HAND)] == ["nil", "bid-3"]
    assert [move(bot, hand, rules="suicide")[:3] for hand in (NIL_HAND, FAIR_HAND.replace("8S 4S", "KS QS"))] == [
        "nil",
        "bid",
    ]


def top_ranks(ranks, preset="standard"):
    return Rules.preset(preset, removed=[card for card in CARD_NAMES if card[0] not in ranks])


@pytest.mark.parametrize(
    "rules", [Rules.preset("tiny"), top_ranks("AK"), top_ranks("AKQJT9"), top_ranks("AKQJT", "solo")], ids=range(4)
)
def test_the_tiers_keep_their_order_on_short_decks(rules):
    for better, worse in (("easy", "random"), ("normal", "easy"), ("hard-scripted", "normal")):
        assert play_match(better, worse, hands=4000, rules=rules).margin_ci95[0] > 0


@pytest.mark.parametrize("bot", ["normal", "hard-scripted"])
def test_a_short_deck_is_judged_by_the_cards_that_it_has(bot):
    assert move(bot, "AS KS", rules=top_ranks("AK")) == move(bot, "3S 2S", rules=top_ranks("32")) == "bid-2"
    assert move(bot, "KH KD", rules=top_ranks("AK")) == "nil"
