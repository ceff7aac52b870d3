import json
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import spades_env
from helpers import DATA, VARIANTS, every_kind, play_on
from spades_agents import play_match
from spades_env import Rules, SpadesError, read_dataset, read_records, read_transitions, write_records
from spades_env.records import dataset


def played(rules="standard", steps=10**4, **settings):
    env = spades_env.env(rules, max_hands=3, **settings)
    env.reset(seed=2, options={"scores": [100 * team for team in range(env.rules.teams)]})
    return env, play_on(env, steps)


@every_kind
def test_a_record_gives_back_the_games_observations_and_rewards(tmp_path, rules):
    env, trace = played(rules, reward="points")
    write_records(path := tmp_path / "game.jsonl", [env.record()])
    assert list(read_records(path)) == [env.record()]
    observations = [observation.tobytes() for observation, *_ in read_transitions(path)]
    assert observations == [step[1] for step in trace[: -env.rules.players]]
    own = list(read_transitions(path, "points", seat=1))
    assert 100 * sum(step.reward for step in own) == pytest.approx(env.scores[1] - 100)
    assert all(step.mask[step.action] for step in own)


@pytest.mark.parametrize("steps", [0, 1, 3, 5, 30])
def test_an_unfinished_game_can_be_recorded(tmp_path, steps):
    env, _ = played("classic", steps)
    write_records(path := tmp_path / "game.jsonl", [env.record()])
    *_, (last, _) = next(read_records(path)).positions()
    assert np.array_equal(last.state(), env.state())


def changed(key, value):
    return lambda line: json.dumps(json.loads(line) | {key: value})


@pytest.mark.parametrize(
    ("offset", "damage"),
    [
        (0, changed("version", 2)),
        (0, changed("rules", {"players": 9})),
        (0, changed("players", [1, 2, 3, 4])),
        (1, lambda line: line[:40]),
        (1, lambda _: "[" * 70_000),
        (1, changed("moves", "AS AS")),
        (1, changed("scores", [1, 2])),
        (1, changed("hands", [5])),
        (1, changed("dealer", 11)),
        (2, changed("dealer", 11)),
        (2, changed("hand", 3)),
    ],
)
def test_damage_is_refused_by_line_and_earlier_games_survive(tmp_path, offset, damage):
    lines = (DATA / "record-v1.jsonl").read_text().splitlines()
    second = lines.copy()
    second[offset] = damage(second[offset])
    (path := tmp_path / "games.jsonl").write_text("\n".join(lines + second))
    games = read_records(path)
    assert next(games).hands
    with pytest.raises(SpadesError, match=f"line {len(lines) + offset + 1}:"):
        next(games)


def test_a_cut_file_is_noticed(tmp_path):
    (path := tmp_path / "cut.jsonl").write_text("\n".join((DATA / "record-v1.jsonl").read_text().splitlines()[:-1]))
    with pytest.raises(SpadesError, match="ends inside a game"):
        list(read_records(path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_resaved_record_reads_the_same(tmp_path, encoding):
    text = (DATA / "record-v1.jsonl").read_text()
    (path := tmp_path / "saved.jsonl").write_bytes(text.lower().replace("\n", "\r\n\r\n").encode(encoding))
    assert list(read_records(path)) == list(read_records(DATA / "record-v1.jsonl"))


def test_reading_streams(tmp_path):
    def peak(games):
        (path := tmp_path / "many.jsonl").write_text((DATA / "record-v1.jsonl").read_text() * games)
        tracemalloc.start()
        assert sum(1 for _ in read_transitions(path)) > 100 * games
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(30) < 1.5 * peak(3)


def test_records_never_overwrite(tmp_path):
    records = list(read_records(DATA / "record-v1.jsonl"))
    write_records(path := tmp_path / "games.jsonl", records)
    with pytest.raises(SpadesError, match="exists"):
        write_records(path, records)
    write_records(path, records, append=True)
    assert list(read_records(path)) == 2 * records


def test_replay_prints_each_move_and_makes_an_animation(tmp_path, spades):
    env, _ = played(episode="hand")
    write_records(path := tmp_path / "hand.jsonl", [env.record()])
    moves = env.record().hands[0].moves
    assert [line.split()[-1] for line in spades("replay", path).splitlines() if line.startswith("seat")] == moves
    spades("replay", path, "--gif", tmp_path / "hand.gif")
    assert Image.open(tmp_path / "hand.gif").n_frames == len(moves) + 1
    assert "fewer than 2" in spades("replay", path, "--game", 2, refused=True)


@pytest.mark.parametrize("preset", ["three", "standard", "five", "six"])
def test_pictures_follow_the_game(preset):
    env, _ = played(preset, 9, render_mode="rgb_array")
    before = env.render()
    play_on(env, 1)
    assert (before.shape, before.dtype) == ((640, 960, 3), np.uint8)
    assert 0 < (env.render() != before).mean() < 0.2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["", "\r\n"])
def test_appending_keeps_a_resaved_file_whole(tmp_path, encoding, ending):
    records = list(read_records(DATA / "record-v1.jsonl"))
    (path := tmp_path / "games.jsonl").write_bytes(
        ((DATA / "record-v1.jsonl").read_text().strip() + ending).encode(encoding)
    )
    write_records(path, read_records(path), append=True)
    assert list(read_records(path)) == 2 * records


def test_a_cut_file_is_named_as_such_and_not_added_to(tmp_path):
    (path := tmp_path / "cut.jsonl").write_text(cut := (DATA / "record-v1.jsonl").read_text()[:700])
    with pytest.raises(SpadesError, match="cut short"):
        list(read_records(path))
    with pytest.raises(SpadesError, match="nothing was added"):
        write_records(path, read_records(DATA / "record-v1.jsonl"), append=True)
    assert path.read_text() == cut


def test_a_dataset_pays_each_hand_once_and_links_each_decision_to_its_seats_next(tmp_path):
    env, _ = played(Rules(floor=-9999), steps=130, reward="points")
    write_records(path := tmp_path / "games.jsonl", [env.record(), env.record()])
    data = read_dataset(path, reward="points")
    assert sorted(set(data["hand"])) == [0, 1, 2, 3]  # Each game's third hand is unfinished.
    assert not data["terminated"].any()
    for seat in range(4):
        rows = np.flatnonzero((data["seat"] == seat) & (data["game"] == 1))
        team = seat % 2
        assert 100 * data["reward"][rows].sum() == pytest.approx(env.scores[team] - 100 * team, abs=1e-3)
        assert np.array_equal(data["next_observation"][rows[:-1]], data["observation"][rows[1:]])
        assert np.flatnonzero(data["truncated"][rows]).tolist() == [len(rows) - 1]


def test_a_seat_that_does_not_exist_is_refused():
    with pytest.raises(SpadesError, match="seat must be"):
        list(read_transitions(DATA / "record-v1.jsonl", seat=9))


def test_a_dataset_that_is_too_large_is_refused_before_any_game_is_replayed(monkeypatch):
    monkeypatch.setattr(dataset, "MAX_DECISIONS", len(read_dataset(DATA / "record-v1.jsonl")["seat"]))
    read_dataset(DATA / "record-v1.jsonl")
    monkeypatch.setattr(dataset, "MAX_DECISIONS", dataset.MAX_DECISIONS - 1)
    monkeypatch.setattr(dataset, "read_records", None)
    with pytest.raises(SpadesError, match="stream it"):
        read_dataset(DATA / "record-v1.jsonl")


def least_log(records):
    """As another program might write them: the deals and the moves, with the bids by seat and as numbers."""
    for record in records:
        rules = record.rules
        changes = {name: rules.to_dict()[name] for name in rules.differences(Rules())}
        yield {"format": "spades-record", "version": 1, "rules": changes if rules.name == "house" else rules.name}
        for hand, (game, _) in zip(record.hands, (end for end in record.positions() if end[1] is None), strict=True):
            bids = [game.bids[seat].removeprefix("bid-") for seat in rules.bidders(game.dealer)]
            cards = [move for move in hand.moves if move in rules.deck]
            yield {"hands": ["".join(held) for held in hand.hands], "moves": bids + cards}


@pytest.mark.parametrize("rules", [Rules(), Rules.preset("classic"), Rules(blind_timing="first"), VARIANTS["passing"]])
def test_another_program_need_log_only_the_deals_and_the_moves(tmp_path, rules):
    records = []
    play_match("random+normal", "hard-scripted", games=6, rules=rules, record=records.append)
    assert any("blind-nil" in hand.moves for record in records for hand in record.hands)
    (path := tmp_path / "theirs.jsonl").write_text("\n".join(map(json.dumps, least_log(records))))
    assert [record.hands for record in read_records(path)] == [record.hands for record in records]
    write_records(ours := tmp_path / "ours.jsonl", records)
    assert list(read_records(ours)) == records
