"""What the belief draws from the others' moves, and the manners that search keeps."""

import itertools
import zlib

import numpy as np
import pytest

from helpers import EVERY_KIND, names, positions
from spades_agents import advise, load, policy_bot, typed_position
from spades_agents.policy.clue_inputs import INPUT_NAMES
from spades_agents.policy.clues import find_clues
from spades_agents.search.courtesy import are_discourteous
from spades_agents.search.sampler import holder_odds, sample_deals
from spades_env import Game, Rules
from spades_env.core.hidden import infostates_of
from spades_env.core.redeal import EVEN_ODDS
from spades_env.jit.rng import new_streams

CARD = Rules().action_names.index


def share_holding(game, seat, cards, odds=None):
    view = infostates_of(game.packed, [0])
    odds = holder_odds(load("hard").policy, view) if odds is None else odds
    held = sample_deals(view, 3000, odds, new_streams(0))["cards"][:, seat]
    return np.mean(held & sum(1 << CARD(card) for card in cards.split()) != 0)


def test_a_seat_that_let_a_needed_trick_go_lacks_the_winner():
    game = typed_position("2C 3C 4C 5C 3S 3D 4D 5D 2H 3H 4H 2S", "2 4 3 4", "2D 6D KD 7D 8H 9H")
    assert share_holding(game, 3, "AD") < 0.1 < 0.25 < share_holding(game, 3, "AD", EVEN_ODDS)


def test_a_nil_bidder_holds_no_high_spade():
    game = typed_position("2C 3C 4C 5C 2D 3D 4D 5D 2H 3H 4H 2S 3S", "nil 5 5")
    assert share_holding(game, 1, "AS KS") < 0.1 < 0.5 < share_holding(game, 1, "AS KS", EVEN_ODDS)


@pytest.mark.parametrize("name", ["standard", "joker-deuce", "passing", "whiz-passing"])
def test_clues_come_only_from_what_the_seat_knows(name):
    for game in itertools.islice(positions(EVERY_KIND[name], 200), 0, None, 7):
        (clues, inputs), (others, again) = (find_clues(one.packed) for one in (game, game.resample(game.turn, 1)))
        assert np.array_equal(inputs, again) and np.array_equal(clues["sets"], others["sets"])


def test_a_clues_inputs_mean_what_their_names_say():
    """The opponent on the right, who bid 4, trumps the partner's ace in the first trick."""
    game = typed_position("2C 3C 4C 5C 3S 3D 4D 5D 2H 3H 4H 2S KD", "3 nil 4 2", "2D AD 9S")
    clues, inputs = find_clues(game.packed)
    truths = {name for name, value in zip(INPUT_NAMES, inputs[-1], strict=True) if value and ">=" not in name}
    assert clues[-1]["seat"] == 3
    assert truths == {
        "card.plays_last_but_one",
        "card.is_off_suit",
        "card.is_spade",
        "card.takes_the_lead",
        "card.best_card_is_master",
        "card.opposing_nil",
        "card.opposing_nil_is_winning",
        "shared.nil_allowed",
    }
    values = dict(zip(INPUT_NAMES, inputs[-1], strict=True))
    assert (values["shared.bid>=4"], values["shared.bid>=5"]) == (1, 0)
    assert (values["card.unplayed_above>=5"], values["card.unplayed_above>=8"]) == (1, 0)
    assert not any(value for name, value in values.items() if name.startswith("bid."))


def test_the_layout_that_trained_beliefs_read_is_frozen():
    checksum = 0
    for name in ("standard", "joker-deuce", "whiz-passing"):
        for game in itertools.islice(positions(EVERY_KIND[name], 200), 0, None, 7):
            clues, inputs = find_clues(game.packed)
            for array in (inputs, clues["sets"], clues["least"]):
                checksum = zlib.crc32(array.tobytes(), checksum)
    assert checksum == 3868266101


def test_sets_weigh_whole_hands_as_their_odds_say():
    """Two tricks are left, so every deal can be counted."""
    game = next(
        game
        for game in positions("standard", 5000)
        if len(game.plays) == 44 and sum(game.packed["table"]["voids"][0, (game.turn + 1) % 4 :][:1]) == 0
    )
    view, seat, odds = infostates_of(game.packed, [0]), (game.turn + 1) % 4, EVEN_ODDS.copy()
    pair = sum(1 << card for card in game.hand(seat))
    odds["weighted"], odds["cards"], odds["set_count"][0, seat] = True, 1, 1
    odds["sets"][0, seat, 0], odds["least"][0, seat, 0], odds["log_odds"][0, seat, 0] = pair, 2, np.log(3)
    even, weighted = (
        np.mean(sample_deals(view, 20_000, one, new_streams(0))["cards"][:, seat] == pair) for one in (EVEN_ODDS, odds)
    )
    assert weighted == pytest.approx(3 * even / (1 + 2 * even), rel=0.15)


FAR_AHEAD = (
    "4D 7D KD JH AH 3S 6S 8S TS",
    "4 2 1 3",
    "5C QC TC JC 6H 7H KH 3H KC 2C AC 4C 9H TH 2H QH 3C 6C 8H",
    [480, 0],
)


def test_hard_leaves_its_partners_winner_alone():
    game = typed_position(*FAR_AHEAD)
    legal = np.array(game.legal_actions())
    rude = are_discourteous(np.repeat(game.packed, len(legal)), legal)
    assert names(game, legal[rude > 0]) == ["3S", "6S", "8S", "TS"]
    assert load("hard").act(game.observe(0)) not in legal[rude > 0]


@pytest.mark.parametrize(
    ("bids", "discourteous"),
    [("3 3 nil 3", ["KD"]), ("nil 3 1 3", ["4D"]), ("3 3 3 3", []), ("3 3 nil nil", [])],
    ids=["rescues a nil", "concedes a contract", "nothing at stake", "keeps its own nil"],
)
def test_the_last_seats_discourteous_cards(bids, discourteous):
    game = typed_position("4D KD JH AH 3S 6S 8S TS 2C 3C 4C 5C 6C", bids, "5D 6D 7D")
    legal = np.array(game.legal_actions())
    flags = are_discourteous(np.repeat(game.packed, len(legal)), legal)
    assert names(game, legal[flags > 0]) == discourteous


def test_early_in_a_hand_a_near_tie_goes_to_the_card_that_a_partner_expects():
    game = typed_position(*FAR_AHEAD)
    likes_spades = lambda by: lambda _, mask: by * (np.arange(mask.shape[1]) >= CARD("2S")) + 0.0 * mask  # noqa: E731
    moves = [policy_bot(likes_spades(by), view="raw", endgame=5).act(game.observe(0)) for by in (1, 2)]
    assert [name[1] == "S" for name in names(game, moves)] == [False, True]


def test_advice_is_named_for_the_policy_whose_numbers_it_gives():
    assert [advise(Game(seed=0), bot, deals=1).adviser for bot in ("expert@8", "hard-shipped@30%")] == [
        "hard",
        "hard-shipped",
    ]
