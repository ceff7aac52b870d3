"""The search bots, advice, and typed positions."""

import json

import numpy as np
import pytest

from helpers import DATA, every_kind, names, positions
from spades_agents import advise, load, play_match, playouts, review, typed_position
from spades_agents.bots.evidence import weigh_evidence
from spades_agents.search.sampler import holder_odds, sample_deals
from spades_env import Game, GameRecord, Rules, SpadesError
from spades_env.core.hidden import infostates_of
from spades_env.core.redeal import EVEN_ODDS
from spades_env.jit.rng import new_streams
from spades_env.records.record import HandRecord

HAND = "AS KS 10h 4♦ 5d 9d 2c 3c Jc Qc 7h 8h 2s"


def test_rollout_beats_the_bot_it_plays_out_with():
    assert play_match("rollout@32", "hard-scripted", hands=600).margin_ci95[0] > 0


def test_the_belief_finds_cards_better_than_uniform_sampling():
    bot, found = load("hard"), np.zeros(2)
    for seed in range(30):
        game = Game(seed=seed)
        for _ in range(20):
            game.step(bot.act(game.observe(game.turn)))
        view = infostates_of(game.packed, [0])
        for index, odds in enumerate((EVEN_ODDS, holder_odds(bot.policy, view))):
            deals = sample_deals(view, 50, odds, new_streams(seed))
            found[index] += np.bitwise_count(deals["cards"] & game.packed["cards"]).sum()
    assert found[1] > 1.03 * found[0]


def test_only_real_evidence_overrules_the_policy():
    noisy, log_odds = np.tile([80.0, -74.0], 16), np.array([-2.0])
    assert weigh_evidence(noisy[None], log_odds, 0.2)[0] < 0
    assert weigh_evidence(np.tile(noisy, 100)[None], log_odds, 0.2)[0] > 0
    assert weigh_evidence(np.zeros((1, 32)), log_odds, 0.9)[0] < 0


@pytest.mark.slow
def test_expert_repeats_from_its_seed_and_leaves_the_policy_sometimes():
    one, two = (play_match("expert@32", "hard", hands=16, workers=workers) for workers in (1, 2))
    assert one == two
    assert one.margin_ci95 is not None
    game = Game(seed=0)
    assert load("expert", seconds=0.01).act(game.observe(game.turn)) in game.legal_actions()


@every_kind
def test_a_typed_position_is_the_position(rules):
    for game in positions(rules, 150):
        seat = game.turn
        opener = (game.dealer + (1 if rules.opener == "left" else -1)) % rules.players
        if rules.blind_timing == "first" and game.phase != "play":
            continue  # Blind choices made out of turn cannot be typed as a list of bids.
        typed = typed_position(
            names(game, game.hand(seat)) if game.seen[seat] else "",
            [bid for bid in game.bids[opener:] + game.bids[:opener] if bid],
            names(game, [card for _, card in game.plays]),
            np.roll(game.scores, -seat),
            np.roll(game.bags, -seat),
            rules,
            *(names(game, game.gave(giver)) for giver in (seat, (seat + rules.teams) % rules.players)),
            seat=(seat - opener) % rules.players + 1,
            hands_left=game.hands_left,
        )
        assert np.array_equal(typed.observe(0)["observation"], game.observe(seat)["observation"])


def test_hint_lists_every_legal_move(spades):
    advice = json.loads(spades("hint", "--hand", HAND, "--deals", 32, "--json"))
    values = {move["name"]: move for move in advice["moves"]}
    assert len(values) == 14
    assert sum(move["probability"] for move in values.values()) == pytest.approx(1)
    assert advice["best"] in ("bid-2", "bid-3", "bid-4")
    assert values["bid-3"]["win_chance"] > values["nil"]["win_chance"] + 0.1
    assert "advice: " in spades("hint", "--hand", HAND, "--bids", "3 nil 4 3", "--plays", "6h")
    assert "advice: " in spades("hint", DATA / "record-v1.jsonl", "--at", "2:9", "--deals", 8)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--hand", HAND.replace("KS", "AS")], "AS appears 2 times"),
        (["--hand", HAND[3:]], "12 cards"),
        (["--hand", HAND.replace("KS", "KX")], "not a card"),
        (["--hand", HAND, "--bids", "3 14"], "not a bid"),
        (["--hand", HAND, "--bids", "blind-nil"], "not a legal bid"),
        (["--hand", HAND, "--bids", "3", "--plays", "6h"], "1 bids"),
        (["--hand", HAND[3:], "--bids", "3 3 3 3", "--plays", "6h AS 2h 3h"], "revoke"),
        (["--hand", HAND[3:], "--bids", "3 3 3 3", "--plays", "Ah 6d 2h 3h 4h 5h"], "revoke"),
        (["--hand", HAND, "--scores", "1 2 3"], "scores"),
        ([], "--hand"),
    ],
)
def test_an_impossible_position_gets_one_line(spades, arguments, named):
    assert named in spades("hint", *arguments, refused=True)


def test_advice_ignores_the_hidden_cards():
    *_, game = positions("standard", 20)
    assert advise(game, deals=8) == advise(game.resample(game.turn, 1), deals=8)


def test_review_finds_the_blunder(spades):
    game, bot = Game(seed=0), load("hard")
    for _ in range(3):  # The blunder is the last bid, so that no other bid answers it.
        game.step(bot.act(game.observe(game.turn)))
    seat = game.turn
    game.step(52 + 13)
    while game.turn is not None:
        game.step(bot.act(game.observe(game.turn)))
    worst = review(GameRecord(Rules(), [0, 0], [0, 0], [HandRecord.of(game)]), deals=32)[0]
    assert (worst.hand, worst.move, worst.seat, worst.played) == (1, 4, seat, "bid-13")
    assert "win chance lost" in spades("replay", DATA / "record-v1.jsonl", "--review", "--deals", 8)


@pytest.mark.parametrize("bot", ["hard-scripted", "hard"])
def test_playouts_try_every_move_and_ignore_the_hidden_cards(bot):
    game = typed_position(HAND)
    result = playouts(game, bot, deals=40, seed=1)
    assert (result.actions.tolist(), result.margin.shape) == (game.legal_actions(), (14, 40))
    assert names(game, [result.actions[result.margin.mean(axis=1).argmax()]])[0] in ("bid-2", "bid-3", "bid-4")
    assert np.array_equal(playouts(game.resample(0, 5), bot, deals=40, seed=1).margin, result.margin)


def test_advice_leaves_the_policy_only_on_clear_evidence_and_names_what_is_as_good():
    bot, game, left = load("hard"), Game(seed=3), 0
    while game.turn is not None:
        advice, usual = advise(game, deals=48), bot.act(game.observe(game.turn))
        best, *others = advice.moves
        left += best.action != usual
        assert best.as_good and ("would play otherwise" in advice.summary) == (best.action != usual)
        assert all(move.as_good for move in others if move.win_chance >= best.win_chance and move.margin >= best.margin)
        game.step(usual)
    assert left <= 1


def test_the_bags_are_read_from_the_scores_or_asked_for():
    assert typed_position(HAND, scores="498 -47").bags == [8, 3]
    assert typed_position(HAND, scores="498 448", bags="0 1").bags == [0, 1]
    for rules in ("classic", Rules(bag_limit=5), Rules(nil_bonus=75), Rules(overtrick_points=-1)):
        with pytest.raises(SpadesError, match="--bags"):
            typed_position(HAND, scores="498 448", rules=rules)


def test_a_seat_or_a_count_of_hands_that_is_in_doubt_is_asked_for(tmp_path, spades):
    (rules := tmp_path / "house.toml").write_text("nil_pass = 2\nhand_limit = 4")
    hint = "hint", "--hand", HAND, "--bids", "3 nil 4 3", "--rules", rules, "--deals", 2, "--json"
    assert "bidder 1 or 2: say which, as with --seat" in spades(*hint, refused=True)
    assert [len(json.loads(spades(*hint, "--seat", seat))["moves"]) for seat in (1, 2)] == [10, 13]
    assert "--hands-left" in spades(*hint, "--seat", 1, "--scores", "50 60", refused=True)
    assert typed_position(HAND, scores="50 60", rules=rules, hands_left=1).hands_left == 1
