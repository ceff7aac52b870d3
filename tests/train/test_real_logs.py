"""A real game's log mixes rules, and has people in only some seats."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

from helpers import DATA, TINY, tiny, weights
from spades_agents import load, review, review_file
from spades_agents.formats.policy_file import open_policy
from spades_env import Game, GameRecord, Rules, SpadesError, read_dataset, read_records, write_records
from spades_env.records.record import HandRecord
from spades_train import Config, resume, train
from spades_train.overlay import laid_over
from spades_train.rollout.recorded import Recorded

TO_300 = Rules(target=300, break_spades=False)
WIDER = Rules(blind_numbers=True, blind="always", zero_bid=True, nil_penalty=40)
JOKERS = Rules.preset("joker-deuce")
MANY_TRUMPS = Rules(jokers=True, high_twos="2C 2D 2H 2S", removed="3C 4C")
SHORT = Rules(removed="2C 2D 2H 2S")


def hand(rules, seed, anns_bid="bid-3", ann="Ann"):
    """One hand in which Ann's seat follows from the seed. The others bid 2, and every card is a random one."""
    game = Game(rules, seed, dealer=0)
    draw = random.Random(seed)
    players = ["bot"] * rules.players
    players[seed % rules.players] = ann
    while game.turn is not None:
        bid = rules.find_action(anns_bid if players[game.turn] == ann else "bid-2")
        legal = game.legal_actions()
        if game.phase == "blind":
            game.step("look" if bid not in legal else bid)
        else:
            game.step(bid if bid in legal else draw.choice(legal))
    start = [0] * rules.teams
    return GameRecord(rules, start, start, [HandRecord.of(game)], players, single_hand=True)


@pytest.fixture
def log(tmp_path):
    def write(*records):
        path = tmp_path / f"log-{len(list(tmp_path.iterdir()))}.jsonl"
        write_records(path, records)
        return str(path)

    return write


def imitating(path, **settings):
    """A small run that does nothing but imitate the file."""
    base = {key: TINY[key] for key in ("network", "evaluation_games", "threads")}
    ppo = {"teacher": path, "hands": 16, "minibatches": 1, "belief_share": 0.0}
    sizes = {} if "init" in settings else {"width": 32, "layers": 2, "critic_width": 32}
    return Config(**laid_over(base | {"network": sizes, "updates": 1, "ppo": ppo}, settings))


def test_only_the_named_player_is_imitated_and_each_game_under_its_own_rules(tmp_path, log, caplog):
    """The deals are the same under each set of rules, so only the rules say what Ann bids."""
    bids = {Rules(): "bid-7", TO_300: "bid-5", WIDER: "blind-9"}
    anns = [hand(rules, seed, bid) for seed in range(5) for rules, bid in bids.items()]
    unfinished = replace(anns[0], hands=[replace(anns[0].hands[0], moves=[], scores=None, bags=None)])
    path = log(*anns, hand(Rules.preset("three"), 0, ann="Bob"), unfinished)
    settings = {"teacher_players": "ann", "learning_rate": 0.02, "keep_share": 1.0}
    outcome = train(imitating(path, updates=80, ppo=settings), tmp_path / "run", progress=False)

    assert "games without any of ppo.teacher_players (1) and unfinished hands (1)" in caplog.text
    for record in anns[3:]:  # The first deal is held out.
        anns_turns = (game for game, _ in record.positions() if game.turn == record.players.index("Ann"))
        game = next(anns_turns)
        move = load(outcome.policy, record.rules).act(game.observe(game.turn))
        assert record.rules.action_names[move] == bids[record.rules]


def test_agreement_counts_only_the_named_players_choices(log):
    """Ann plays as the policy does, among seats that play at random."""
    bot = load("hard-shipped@endgame=0")
    records = []
    for seed in range(2):
        game = Game(seed=seed)
        while game.turn is not None:
            game.step(bot.act(game.observe(0)) if game.turn == 0 else random.Random(seed).choice(game.legal_actions()))
        records.append(GameRecord(Rules(), [0, 0], [0, 0], [HandRecord.of(game)], ["Ann", "", "", ""], True))
    path = log(*records)
    assert Recorded(path, ["Ann"]).agreement(bot.policy) == 1 > Recorded(path).agreement(bot.policy) + 0.2


def test_no_rules_are_held_out_altogether_and_the_run_takes_those_with_the_most_tricks(tmp_path, log):
    path = log(hand(JOKERS, 0), hand(SHORT, 1), hand(SHORT, 2), hand(SHORT, 3))
    assert len(Recorded(path).hands.dealt) == 3
    outcome = train(imitating(path), tmp_path / "run", progress=False)
    assert open_policy(outcome.policy).rules == JOKERS
    assert load(outcome.policy, SHORT) and outcome.agreement is not None
    assert Recorded(log(hand(JOKERS, 0), hand(SHORT, 1))).agreement(open_policy(outcome.policy)) is None


def test_too_few_games_are_told_apart_from_too_few_deals(log):
    with pytest.raises(SpadesError, match="needs two games or more"):
        Recorded(log(hand(Rules(), 0)))
    with pytest.raises(SpadesError, match=r"the 2 games in .* all open with the same deal"):
        Recorded(log(hand(Rules(), 0), hand(Rules(), 0, "bid-4")))


def test_only_the_named_players_games_count_towards_the_limit(log, monkeypatch):
    path = log(hand(Rules(), 0), hand(Rules(), 1), hand(Rules(), 2, ann="Bob"))
    monkeypatch.setattr("spades_train.rollout.recorded.MAX_DECISIONS", 2 * 56)
    assert len(Recorded(path, ["Ann"]).hands.dealt) == 1
    for players in ([], ["Ann", "Bob"]):
        with pytest.raises(SpadesError, match="more than 112 decisions"):
            Recorded(path, players)


def test_hard_keeps_its_rules_and_gains_those_of_the_log(tmp_path, log):
    path = log(hand(TO_300, 0), hand(TO_300, 1), hand(TO_300, 2), hand(WIDER, 3))
    policy = open_policy(train(imitating(path, init="hard-shipped"), tmp_path / "run", progress=False).policy)
    assert policy.rules == TO_300
    assert policy.covers == load("hard-shipped").policy.covers | {"nil_penalty": [-60, 0]}


def test_self_play_after_a_log_is_under_the_runs_rules_and_resumes_to_the_same_weights(tmp_path, log):
    path = log(*(hand(rules, seed) for seed in range(2) for rules in (TO_300, WIDER)))
    config = tiny(updates=4, rules="whiz", ppo={"teacher": path, "hands": 8})
    train(config, tmp_path / "whole", progress=False)
    train(config, tmp_path / "cut", progress=False, callback=lambda progress: progress.updates < 2)
    assert weights(resume(tmp_path / "cut", progress=False).policy) == weights(tmp_path / "whole")


@pytest.mark.parametrize(
    ("other", "settings", "cause"),
    [
        ("three", {}, "game 3 of .* players = 3, and the run has 4"),
        ("solo", {"init": "hard-shipped"}, "game 3 of .* teams = 4, and the run has 2"),
        (TO_300, {"network": {"view": "raw"}}, "game 3 of .* raw view shows no rules"),
        (MANY_TRUMPS, {}, "game 3 of .* no place .* high_twos"),
        (SHORT, {"rules": SHORT}, "game 1 of .* 13 tricks"),
        (TO_300, {"rules": "whiz"}, "teaches its own rules"),
        (TO_300, {"variety": {"house_rules": 0.5}}, "variety.house_rules has no effect"),
        (TO_300, {"ppo": {"teacher_players": ["Ann", "Anne"]}}, "no player 'Anne': the nearest name is 'Ann'"),
        (TO_300, {"ppo": {"teacher": "normal", "teacher_players": "Ann"}}, "needs a file of records"),
    ],
)
def test_what_cannot_be_learned_from_is_refused_before_anything_is_written(tmp_path, log, other, settings, cause):
    path = log(hand(Rules(), 0), hand(Rules(), 1), hand(Rules.load(other), 2))
    with pytest.raises(SpadesError, match=cause):
        train(imitating(path, **settings), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_review_takes_every_game_under_its_own_rules_and_keeps_to_the_named_players(log, spades):
    records = [hand(Rules(), 0, "bid-13"), hand(Rules(nil_bonus=900), 0, ann="Bob"), hand(TO_300, 1, "bid-13")]
    for record in records:  # The bids are enough.
        record.hands[0] = replace(record.hands[0], moves=record.hands[0].moves[:4], scores=None, bags=None)
    path = log(*records)

    mistakes = review_file(path, deals=16, players="ann")
    found = {(mistake.game, mistake.seat, mistake.player, mistake.played) for mistake in mistakes}
    assert found == {(1, 0, "Ann", "bid-13"), (3, 1, "Ann", "bid-13")}
    assert [replace(mistake, game=3) for mistake in review(records[2], deals=16, players=["Ann"])] == [
        mistake for mistake in mistakes if mistake.game == 3
    ]

    command = ["replay", path, "--review", "--deals", 16]
    assert spades(*command, "--player", "Ann").count("'Ann'") == 2
    assert "game 3, hand 1" in spades(*command, "--player", "Ann", "--game", 3)
    assert "game 2: no hard policy covers" in spades(*command, refused=True)
    assert "has no player 'Bob'" in spades(*command, "--player", "Bob", "--game", 1, refused=True)
    assert "names no players" in spades(
        "replay", log(replace(records[0], players=None)), "--review", "--player", "Ann", refused=True
    )


def test_a_dataset_keeps_to_the_named_players_and_mixes_rules_only_where_its_view_shows_them(log):
    path = log(hand(Rules(), 0), hand(Rules(), 0, ann="Bob"), hand(TO_300, 1))
    everyone, anns = (read_dataset(path, view="canonical", players=players) for players in (None, "Ann"))
    is_anns = (everyone["game"] != 1) & (everyone["seat"] == everyone["game"] // 2)
    assert all(np.array_equal(anns[key], everyone[key][is_anns]) for key in anns.keys() - {"hand"})
    with pytest.raises(SpadesError, match=r"game 3 .* raw view does not show the rules"):
        read_dataset(path)
    with pytest.raises(SpadesError, match=r"game 2 .* other features or actions"):
        read_dataset(log(hand(Rules(), 0), hand(WIDER, 0)), view="canonical")


def test_a_seat_may_have_no_name(tmp_path):
    opening, *lines = (DATA / "record-v1.jsonl").read_text().splitlines()
    opening = json.dumps(json.loads(opening) | {"players": ["Zoe\u0301 ", None, None, None]})
    (path := tmp_path / "log.jsonl").write_text("\n".join([opening, *lines]))
    assert next(read_records(path)).players[1:] == [""] * 3
    assert set(read_dataset(path, players="ZO\u00c9")["seat"]) == {0}
