"""Records and requests as another program writes them, and deals in PBN."""

import io
import json

import pytest

import spades_env
from helpers import DATA
from spades_env import BatchEnv, Game, Rules, SpadesError, read_records, write_records
from spades_env.position import read_request
from spades_env.records.file import parse_records, record_text

OPENING = {"format": "spades-record", "version": 1, "episode": "hand"}
HANDS = ["K2.643.8652.T874", "AQ97643.8.Q.Q652", "J.K75.AT974.AJ93", "T85.AQJT92.KJ3.K"]
MOVES = (
    "3 2 1 5 AD 3D 2D QD AC KC 4C 2C KH AH 3H 8H KD 5D 5C 4D QH 4H 6C 5H JH 6H QC 7H JD 6D 3S 7D AS JS 5S 2S "
    "QS 3C 8S KS TC 4S 9C 2H 6S 9D TS 7C 9H 8C 7S TD 9S JC TH 8D"
)
HAND = {"hands": HANDS, "moves": MOVES}
"""Seat 1 dealt. Team 0 bids 4 and takes 3, and team 1 bids 7 and takes 10."""


def read_text(text):
    (record,) = parse_records(io.BytesIO(text.encode()), "the log")
    return record


def read(*lines):
    return read_text("\n".join(map(json.dumps, lines)))


def test_the_dealer_and_the_score_follow_from_the_moves():
    (hand,) = read(OPENING | {"notes": {"table": 7}}, HAND | {"notes": "late"}).hands
    assert (hand.dealer, hand.scores, hand.bags) == (1, [-40, 73], [0, 3])


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ([OPENING | {"preset": "whiz"}, HAND], "line 1: 'preset' belongs inside 'rules'"),
        ([OPENING | {"set_points": 0}, HAND], "line 1: 'set_points' belongs inside 'rules'"),
        ([OPENING | {"score": [100, 50]}, HAND], "line 1: unknown key 'score'.*did you mean 'scores'"),
        ([OPENING | HAND, HAND], "line 1: 'hands' belongs to a hand"),
        ([OPENING | {"Episode": "game"}, HAND], "line 1: 'episode' is given twice"),
        ([OPENING, HAND | {"rules": "whiz"}], "line 2: 'rules' belongs on the line that opens"),
        ([OPENING, HAND | {"deeler": 0}], "line 2: unknown key 'deeler'"),
        ([OPENING, HAND, HAND | {"end": 1}], "line 3: 'end' goes on a line of its own"),
    ],
)
def test_no_key_is_dropped(lines, named):
    with pytest.raises(SpadesError, match=named):
        read(*lines)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"hands": ["K2.643.8652.T87", *HANDS[1:]]}, "seat 0 has 12 cards"),
        ({"hands": ["K2.643.8652.T87X", *HANDS[1:]]}, "not a card"),
        ({"hands": ["A2.643.8652.T874", *HANDS[1:]]}, "AS appears 2 times"),
        ({"moves": MOVES.replace("KH AH", "KH AS")}, r"move 14: .*\(AS\) is illegal.*seat 1 as the dealer"),
        ({"scores": [0, 0]}, r"the moves give scores \[-40, 73\]"),
        ({"moves": "3 2 1 5"}, "more than one dealer"),
    ],
)
def test_with_no_dealer_the_real_fault_is_named(changes, named):
    with pytest.raises(SpadesError, match=named):
        read(OPENING, HAND | changes)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (json.dumps(OPENING, indent=2), "spread over several lines"),
        (json.dumps(OPENING).replace(", ", ",\n "), "spread over several lines"),
        (json.dumps([OPENING, HAND], indent=2), "a JSON list"),
        (json.dumps(OPENING) + ",\n" + json.dumps(HAND), "not valid JSON at column"),
        (json.dumps(OPENING)[:30] + "\n" + json.dumps(HAND), "cut short"),
        (json.dumps(OPENING | {"rules": {}})[:-1], "cut short"),
    ],
)
def test_json_of_another_shape_is_told_from_a_cut_file(text, named):
    with pytest.raises(SpadesError, match=f"line 1: .*{named}"):
        read_text(text)


def test_a_whole_number_may_have_a_point():
    assert read_text(json.dumps(OPENING) + "\n" + json.dumps(HAND | {"scores": [-40.0, 73.0]})) == read(OPENING, HAND)
    with pytest.raises(SpadesError, match="valid integer"):
        read(OPENING | {"scores": [0.5, 0]}, HAND)


@pytest.mark.parametrize("notes", ['{"ID": 1, "id": 2}', '[{"id": 1, "id": 2}]', '{"end": {"A": 1, "a": 2}}'])
def test_notes_are_skipped_whole(notes):
    lines = [json.dumps(line).removesuffix("}") + f', "Notes": {notes}}}' for line in (OPENING, HAND)]
    assert read_text("\n".join(lines)) == read(OPENING, HAND)


@pytest.mark.parametrize("rules", ['{"nil": true, "NIL": false}', '{"nil": true, "nil": false}'])
def test_a_key_that_is_repeated_outside_the_notes_is_refused(rules):
    with pytest.raises(SpadesError, match="'nil' is given twice"):
        read_text(json.dumps(OPENING).removesuffix("}") + f', "rules": {rules}}}')


@pytest.mark.parametrize("closing", ['{"end": 1.0}', '{ "END" : 1e0 }', '{"end": 1}' + "\n" * 5000, ""], ids=len)
def test_a_file_that_reads_can_be_added_to(tmp_path, closing):
    path = tmp_path / "log.jsonl"
    path.write_text("\n".join([json.dumps(OPENING), json.dumps(HAND), closing]))
    record = read(OPENING, HAND)
    write_records(path, [record], append=True)
    assert list(read_records(path)) == [record, record]


def test_an_optional_key_of_a_record_may_be_null():
    opening = {"format": "spades-record", "version": 1}
    unused_in_opening = dict.fromkeys(["rules", "episode", "players", "scores", "bags", "notes"])
    unused_in_hand = dict.fromkeys(["hand", "dealer", "scores", "bags", "notes"])
    assert read(opening | unused_in_opening, HAND | unused_in_hand, {"end": 1}) == read(opening, HAND, {"end": 1})


def test_an_optional_key_of_a_request_may_be_null():
    request = {"seat": 0, "dealer": 3, "scores": [0, 0], "bags": [0, 0], "hand": HANDS[0]}
    request |= {"bids": [None] * 4, "plays": []}
    optional = ["rules", "gave", "received", "hands_left", "tiebreak", "phase", "passes", "tricks", "legal"]
    with_nulls = read_request(request | dict.fromkeys(optional), Rules())
    assert with_nulls.describe(0) == read_request(request, Rules()).describe(0)
    with pytest.raises(SpadesError, match="hand: expected a list of cards"):
        read_request(request | {"hand": None}, Rules())
    with pytest.raises(SpadesError, match="unknown key 'gaev'"):
        read_request(request | {"gaev": None}, Rules())


def test_an_unfinished_game_is_told_how_to_close():
    with pytest.raises(SpadesError, match=r'close it with \{"end": 1}'):
        read(OPENING | {"episode": "game"}, HAND)


def test_bags_that_cost_nothing_may_go_on_counting():
    free = OPENING | {"rules": {"bag_penalty": 0}, "bags": [12, 19]}
    assert read(free, HAND | {"bags": [12, 22]}).hands[0].bags == [2, 2]
    with pytest.raises(SpadesError, match="the moves give bags"):
        read(free, HAND | {"bags": [12, 21]})
    with pytest.raises(SpadesError, match="bag_limit = 10"):
        read(OPENING | {"bags": [2, 9]}, HAND | {"bags": [2, 12]})
    env, batch = spades_env.env(Rules(bag_penalty=0)), BatchEnv(1, rules=Rules(bag_penalty=0))
    env.reset(options={"bags": [12, 3]})
    batch.reset(bags=[12, 3])
    assert env.bags == batch.bags[0].tolist() == [2, 3]


def test_a_log_that_goes_past_a_limit_is_told_which():
    with pytest.raises(SpadesError, match=r"line 1: the game is over.*target = 500"):
        read(OPENING | {"scores": [510, 183]}, HAND)
    with pytest.raises(SpadesError, match=r"line 1: the game is over.*target = 300"):
        read(OPENING | {"rules": {"target": 300, "floor": None}, "scores": [310, 183]}, HAND)
    falling = OPENING | {"episode": "game", "scores": [-180, -180]}
    with pytest.raises(SpadesError, match=r"line 3: the game is over.*floor = -201"):
        read(falling, HAND, HAND)
    assert read(falling | {"rules": {"floor": None}}, HAND, {"end": 1}).hands[0].scores == [-220, -107]


def test_the_record_of_an_environment_that_started_past_a_limit_opens():
    env = spades_env.env()
    env.reset(seed=0, options={"scores": [510, 183]})
    assert read_text(record_text(env.record())) == env.record()


def test_so_does_such_a_record_of_the_first_release():
    opening = json.loads((DATA / "record-v1.jsonl").read_text().splitlines()[0])
    opening["scores"] = [510, 183]
    assert read(opening, {"dealer": 1, "hands": HANDS, "moves": ""}, {"end": 1}).scores == [510, 183]


@pytest.mark.parametrize(
    "deal",
    [
        " ".join(HANDS),
        "N:" + " ".join(HANDS),
        "e: " + " ".join(HANDS[1:] + HANDS[:1]),
        '[Deal "S:' + " ".join(HANDS[2:] + HANDS[:2]) + '"]',
        ["W:" + HANDS[3], *HANDS[:3]],
        [f"{label}:{hand}" for label, hand in zip("NESW", HANDS, strict=True)],
    ],
)
def test_a_pbn_deal_starts_at_the_seat_of_its_label(deal):
    env = spades_env.env()
    env.reset(options={"hands": deal})
    assert env.game.dealt() == Game(hands=HANDS).dealt()
    assert read(OPENING, HAND | {"hands": deal}) == read(OPENING, HAND)


def test_labels_that_do_not_go_clockwise_are_refused():
    with pytest.raises(SpadesError, match="clockwise"):
        Game(hands=[f"{label}:{hand}" for label, hand in zip("NSEW", HANDS, strict=True)])
