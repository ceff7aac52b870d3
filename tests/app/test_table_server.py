import json
import mimetypes
import os
import re
import shutil
import socket
import threading
import webbrowser

import pytest
import uvicorn
from starlette.testclient import TestClient

from browsing import at_end_of_hand, at_turn, saved_game
from helpers import DATA, VARIANTS, names
from spades_agents import load
from spades_agents.formats.hard_tier import SHIPPED
from spades_app.table.menu import Player
from spades_app.table.recent import MAX_HELD
from spades_app.table.server import MAX_UPLOAD, make_app, serve
from spades_app.table.sessions import Lineup, Sitting
from spades_env import Game, Rules, SpadesError, read_records
from spades_env.core.rules import FULL_SIZE_PRESETS
from spades_env.help import help_for


@pytest.fixture
def client():
    return TestClient(make_app([str(DATA / "policy-v1.safetensors")], seed=0), "http://127.0.0.1:8765")


def start(client, **choice):
    answer = client.post("/api/games", json={"level": "normal"} | choice).json()
    return f"/api/games/{answer['id']}", answer["frames"]


def cards_in(text):
    return set(re.findall(r"\b(?:[2-9TJQKA][CDHS]|[BL]J)\b", re.sub(r'"promoted": \[.*?]', "", text)))


@pytest.mark.parametrize("preset", FULL_SIZE_PRESETS)
def test_no_response_names_a_hidden_card(client, preset):
    """A twin game from the same seed says what the person may know at each moment."""
    (path, frames), twin = start(client, rules=preset), Game(preset, 0)

    def check(text):
        known = [card for _, card in twin.plays] + (twin.hand(0) if twin.seen[0] else [])
        assert cards_in(text) <= set(names(twin, known))
        return cards_in(text)

    while True:
        for frame in frames:
            if frame["last"]:
                twin.step(twin.rules.parse_action(frame["last"]["action"]))
            shown = check(json.dumps(frame))
            if twin.seen[0]:
                assert shown >= set(names(twin, twin.hand(0)))
        if frame["turn"] is None:
            break
        check(client.get(path).text)
        check(client.get(f"{path}/record").text)
        check(client.post(f"{path}/move", json={"version": frame["version"], "action": "blind-99"}).text)
        if len(twin.plays) in range(1, 5):
            check(client.get(f"{path}/hint").text)
        frames = client.post(f"{path}/move", json={"version": frame["version"], "action": frame["legal"][0]}).json()[
            "frames"
        ]
    assert frame["scores"] == twin.scores
    client.post(f"{path}/deal", json={"version": frame["version"]})
    assert json.loads(client.get(f"{path}/record").text.splitlines()[-1]) == {"end": 1}


def test_refusals_leave_the_game_unharmed(client):
    path, frames = start(client)
    good = {"version": frames[-1]["version"], "action": "bid-3"}
    before = client.get(path).json()
    refused = [
        client.post(f"{path}/move", json=good | {"action": "AS"}),
        client.post(f"{path}/move", json=good | {"action": [1]}),
        client.post(f"{path}/deal", json=good),
        client.post(f"{path}/move", content=b"\xff["),
        client.post(f"{path}/move", json=good, headers={"Origin": "http://other.invalid"}),
        client.post(f"{path}/move", json=good, headers={"Host": "other.invalid:8765"}),
        client.post("/api/watch/record", content=b" " * (MAX_UPLOAD + 1)),
    ]
    assert [response.status_code for response in refused] == [400, 400, 400, 400, 403, 403, 413]
    assert client.get(path).json() == before
    assert [client.post(f"{path}/move", json=good).status_code for _ in range(2)] == [200, 409]


@pytest.mark.parametrize(
    "choice",
    [
        {"level": "cmd:true"},
        {"level": "os:getcwd"},
        {"level": str(DATA / "policy-v1.safetensors")},
        {"rules": str(DATA / "rules-v1.toml")},
    ],
)
@pytest.mark.parametrize("path", ["/api/games", "/api/watch/bots"])
def test_a_request_cannot_name_a_file_or_a_program(client, path, choice):
    response = client.post(path, json={"level": "easy"} | choice)
    assert (response.status_code, response.json()["error"][:7]) == (400, "unknown")


def test_the_command_lines_policy_and_rules_are_both_honoured_under_their_own_names(tmp_path):
    (run := tmp_path / "Night-Run").mkdir()
    shutil.copy(SHIPPED / "partnership.safetensors", run / "policy.safetensors")
    (rules := tmp_path / "Grandma.toml").write_text("bag_limit = 5")
    client = TestClient(make_app([str(run / "policy.safetensors")], rules=[str(rules)]), "http://127.0.0.1")
    choice = client.get("/api/options").json()["preselected"]
    frame = start(client, **choice)[1][0]
    assert (frame["level"], frame["rules"]["name"]) == ("Night-Run", "Grandma")
    assert "Every 5 bags" in frame["rules"]["help"]["Scoring"]
    assert start(client, **choice, options={"target": 300})[1][0]["rules"]["target"] == 300
    with pytest.raises(SpadesError, match="bag_limit is 10, not 5"):
        make_app([str(DATA / "policy-v1.safetensors")], rules=[str(rules)])


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"rules": "whiz", "options": {"minimum_contract": 4}}, "no place for the least team bid"),
        ({"rules": "solo", "options": {"blind_nil_pass": 1}}, "no place for cards passed on blind nil"),
        ({"options": {"minimum_contract": 14}}, "only 13 tricks"),
        ({"options": {"target": -300}}, "must be above -201"),
        ({"level": "expert", "options": {"target": 10}}, "expert has not learned to play with the target score at 10"),
        ({"partner": "policy 1: policy-v1.safetensors", "rules": "whiz"}, "'blind' at never, only behind"),
        ({"level": "policy 1: policy-v1.safetensors", "rules": "three"}, "'players' at 3, only 4"),
        ({"level": "policy 1: policy-v1.safetensors", "rules": "jokers"}, "'removed' set to 2C 2H"),
        ({"level": "policy 1: policy-v1.safetensors", "rules": "classic"}, "'opener' at right, only left"),
    ],
)
def test_refusals_use_a_players_words(client, choice, words):
    error = client.post("/api/games", json={"level": "easy"} | choice).json()["error"]
    assert words in error and not re.search(r"[_=/]", error)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[72, 40]", "[73, 40]", "line 2: the moves give scores [72, 40], not those recorded"),
        ("nil_bonus", "nil_bonsu", "line 1: unknown option 'nil_bonsu': did you mean 'nil_bonus'?"),
        ('"version": 1, ', "", 'line 1: the version is missing: add "version": 1'),
        ('"version": 1', '"version": "1"', "must be a number such as 1, with no quotes"),
        ('"version": 1', '"version": 2', "it needs a newer spades-env"),
        ("AD 3D", "AD 3C", "line 2: move 6: "),
        ('"bags": [2, 0]}', "", "line 2: the line is cut short"),
        ('{"hand": 2', '["hand": 2', "The file, line 3: this is a JSON list"),
        ("spades-record", "other", "not a record of a Spades game"),
    ],
)
def test_a_damaged_record_is_refused_with_its_cause(client, old, new, cause):
    damaged = (DATA / "record-v1.jsonl").read_text().replace(old, new, 1)
    error = client.post("/api/watch/record", content=damaged).json()["error"]
    assert cause in error
    assert ("not a record" in error) == ("not a record" in cause)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_game_of_a_file_opens_or_is_refused_at_its_own_line(client, encoding):
    """A game that is over needs no closing line. Here the first has none, and the third has lost its opening."""
    opening, hand, *_ = (DATA / "record-v1.jsonl").read_text().splitlines()
    over = [json.dumps(json.loads(opening) | {"episode": "hand"}), hand]
    one_hand = [opening, hand, '{"end": 1}']
    text = "\r\n".join([*over, "", *one_hand, *one_hand[1:], *one_hand])
    file = client.post("/api/watch/record", content=text.encode(encoding)).json()["file"]
    answers = [client.post(f"/api/watch/record/{file['id']}", json={"number": n}).json() for n in (2, 3, 4, 5)]
    assert (file["games"], answers[0]["steps"], answers[2]["steps"]) == (4, 57, 57)
    assert answers[1]["error"].startswith("Game 3 of the file, line 7: expected a game to start")
    assert "from 1 to 4" in answers[3]["error"]


def test_a_saved_game_says_why_its_policy_cannot_resume_it(client):
    key = saved_game(Rules(bag_limit=5), at_turn("bid"), level="policy 1: policy-v1.safetensors")
    assert "'bag limit' at 5, only 10" in client.get(f"/api/games/{key}").json()["error"]
    assert "the same --policy" in TestClient(make_app(), "http://127.0.0.1").get(f"/api/games/{key}").json()["error"]


def test_a_saved_game_does_not_take_another_runs_policy_for_its_own(tmp_path):
    def table(run):
        return TestClient(make_app([str(tmp_path / run / "policy.safetensors")]), "http://127.0.0.1")

    for run, version in (("a", 1), ("b", 4), ("moved", 1)):
        (tmp_path / run).mkdir()
        shutil.copy(DATA / f"policy-v{version}.safetensors", tmp_path / run / "policy.safetensors")
    path, _ = start(table("a"), partner="policy 1: policy.safetensors")
    assert f"it needs {tmp_path / 'a'}" in table("b").get(path).json()["error"]
    assert table("moved").get(path).json()["frames"][0]["level"] == "normal, with moved as partner"
    shutil.copy(tmp_path / "b" / "policy.safetensors", tmp_path / "moved")
    assert "moved (changed since" in table("moved").get(path).json()["frames"][0]["level"]


def test_a_first_game_that_cannot_be_shown_does_not_block_the_others(client, monkeypatch):
    whole = (DATA / "record-v1.jsonl").read_text()
    opening, hand, *_ = whole.splitlines()
    one_hand = "\n".join([opening, hand, '{"end": 1}', ""])
    monkeypatch.setattr("spades_app.table.uploads.MAX_WATCHED_HANDS", 1)
    for first, cause in ((whole, "has 2 hands"), (one_hand.replace("AD 3D", "AD 3C"), "move 6"), ("hello\n", "line 1")):
        answer = client.post("/api/watch/record", content=first + one_hand).json()
        assert (answer["file"]["number"], answer["steps"]) == (2, 57)
        assert answer["passed_over"].startswith("Game 1 of the file") and cause in answer["passed_over"]
    assert "Game 1 of the file has 2 hands" in client.post("/api/watch/record", content=whole * 2).json()["error"]


def test_a_watched_game_whose_bot_fails_says_so_each_time_and_is_never_complete(client, monkeypatch):
    monkeypatch.setattr("spades_app.table.api.HEAD_START_SECONDS", 0)
    path = f"/api/watch/{client.post('/api/watch/bots', json={'level': 'normal'}).json()['id']}"
    client.get(f"{path}/0")
    monkeypatch.setattr(Lineup, "move", lambda *_: 1 / 0)
    for route in ("1", "1", "record"):
        response = client.get(f"{path}/{route}")
        assert response.status_code == 500 and "ZeroDivisionError" in response.json()["error"]
    assert client.get(f"{path}/0").json()["complete"] is False


def test_only_a_game_that_is_over_can_be_finished_and_it_stays_so(client):
    playing = saved_game(Rules(hand_limit=1), at_turn("bid"))
    over = saved_game(Rules(hand_limit=1), at_end_of_hand)
    assert [client.post(f"/api/games/{key}/finish").status_code for key in (playing, over)] == [400, 200]
    restarted = TestClient(make_app(), "http://127.0.0.1")
    assert restarted.get(f"/api/games/{over}").status_code == 200
    assert [game["id"] for game in restarted.get("/api/options").json()["unfinished"]] == [playing]


def test_hard_plays_every_preset_on_the_menu(client):
    offered = [rules["name"] for rules in client.get("/api/options").json()["rules"]]
    assert [load("hard", name).rules.name for name in offered] == offered


def test_a_partner_of_another_level_plays_is_named_and_is_saved(client):
    path, frames = start(client, level="normal", partner="hard-scripted")
    twin, bots = Game(seed=0), [load("hard-scripted"), load("normal")]
    while frames[-1]["turn"] is not None:
        move = {"version": frames[-1]["version"], "action": frames[-1]["legal"][0]}
        frames += client.post(f"{path}/move", json=move).json()["frames"]
    for last in filter(None, (frame["last"] for frame in frames)):
        if last["seat"]:
            assert names(twin, [bots[last["seat"] % 2].act(twin.observe(twin.turn))]) == [last["action"]]
        twin.step(last["action"])
    resumed = TestClient(make_app(), "http://127.0.0.1").get(path).json()["frames"][0]
    assert resumed["level"] == "normal, with hard-scripted as partner"


def test_tiny_is_played_when_the_command_line_names_it():
    client = TestClient(make_app(rules=["tiny"], seed=0), "http://127.0.0.1")
    choice = client.get("/api/options").json()["preselected"]
    assert "Choose hard-scripted" in client.post("/api/games", json=choice | {"level": "hard"}).json()["error"]
    path, frames = start(client, **choice)
    while frames[-1]["turn"] is not None:
        move = {"version": frames[-1]["version"], "action": client.get(f"{path}/hint").json()["best"]}
        frames = client.post(f"{path}/move", json=move).json()["frames"]
    assert sum(seat["tricks"] for seat in frames[-1]["seats"]) == 2


def advice_by_team(client, offer):
    """The advice that is shown with each team's first bid."""
    frames = [client.get(f"/api/watch/{offer['id']}/{step}").json() for step in (0, 1)]
    return [frame["advice"] for frame in sorted(frames, key=lambda frame: frame["turn"] % 2)]


@pytest.mark.parametrize(
    ("level", "caveat"),
    [("expert", "may overrule the favourite"), ("hard@40%", "a weaker move"), ("normal", "does not use these numbers")],
)
def test_each_watched_seat_has_its_own_policys_numbers(client, monkeypatch, level, caveat):
    monkeypatch.setattr("spades_app.table.api.HEAD_START_SECONDS", 0)
    choice = {"level": level, "partner": "policy 1: policy-v1.safetensors"}
    ours, theirs = advice_by_team(client, client.post("/api/watch/bots", json=choice).json())
    assert (ours["adviser"], ours["caveat"]) == ("policy-v1", "")
    assert ours["bots"]["policy-v1"]["sha256"] == load(DATA / "policy-v1.safetensors").identity()["sha256"]
    assert theirs["adviser"] == "hard" and caveat in theirs["caveat"]


@pytest.mark.parametrize("name", ["policy-v1", f"{DATA / 'policy-v1.safetensors'}@60%"])
def test_a_records_seat_has_its_own_policys_numbers_only_if_that_is_loaded(client, name):
    opening, hand, *_ = (DATA / "record-v1.jsonl").read_text().splitlines()
    players = [name, str(DATA / "policy-v2.safetensors")] * 2
    record = "\n".join([json.dumps(json.loads(opening) | {"players": players}), hand, '{"end": 1}'])
    offer = client.post("/api/watch/record", content=record).json()
    assert [advice["adviser"] for advice in advice_by_team(client, offer)] == ["policy-v1", "hard"]


def test_a_watched_game_is_downloaded_whole(client, monkeypatch, tmp_path):
    monkeypatch.setattr("spades_app.table.api.HEAD_START_SECONDS", 0)
    bots = client.post("/api/watch/bots", json={"level": "normal", "options": {"target": 100}}).json()
    upload = client.post("/api/watch/record", content=(DATA / "record-v1.jsonl").read_bytes()).json()
    downloads = [client.get(f"/api/watch/{offer['id']}/record").text for offer in (bots, upload)]
    (tmp_path / "both.jsonl").write_text("".join(downloads))
    played, uploaded = read_records(tmp_path / "both.jsonl")
    *_, (end, _) = played.positions()
    assert bots["steps"] == 1 and end.winner is not None
    assert [uploaded] == list(read_records(DATA / "record-v1.jsonl"))


def test_help_has_only_the_games_own_rules():
    whiz, trios, deuce = (
        " ".join(help_for(Rules.preset(name)).values()) for name in ("whiz", "six-trios", "joker-deuce")
    )
    assert "number of spades" in whiz and "lind" not in whiz and "may not lead a spade" in whiz
    assert "nil" not in trios.lower() and "two decks" in trios and "led at any time" in trios
    assert "the big joker, the little joker, 2♠, 2♦" in deuce and "at least 4" in deuce


def test_no_game_is_ever_deleted(client, tmp_path):
    first = start(client)[0]
    (file,) = tmp_path.glob("user-data/*/games/*")
    for number in range(300):
        shutil.copy(file, file.with_stem(f"{number:032}"))
    for _ in range(MAX_HELD + 1):
        start(client)
    assert (client.get(first).status_code, len(os.listdir(file.parent))) == (200, 302 + MAX_HELD)


def test_rules_with_no_policy_offer_the_scripted_bot_by_its_own_name(client, tmp_path):
    choice = {"options": {"target": 10}}
    assert "Choose hard-scripted" in client.post("/api/games", json=choice | {"level": "hard"}).json()["error"]
    path, _ = start(client, level="hard-scripted", **choice)
    (file,) = tmp_path.glob("user-data/*/games/*")
    file.write_text(file.read_text().replace('"level": "hard-scripted"', '"level": "hard"'))  # as version 0.1 saved it
    assert TestClient(make_app(), "http://127.0.0.1").get(path).json()["frames"][0]["level"] == "hard-scripted"


def test_watching_shows_all_hands_and_the_policys_view(client):
    offer = client.post("/api/watch/record", content=(DATA / "record-v1.jsonl").read_bytes()).json()
    frame = client.get(f"/api/watch/{offer['id']}/0").json()
    assert sum(len(seat["cards"]) for seat in frame["seats"]) == 52
    assert sum(move["probability"] for move in frame["advice"]["moves"]) == pytest.approx(1)
    assert client.get(f"/api/watch/{offer['id']}/{offer['steps']}").status_code == 400
    assert "not a record of a Spades game" in client.post("/api/watch/record", content=b"hello").json()["error"]


def test_only_the_partners_passes_are_shown():
    shown, bot = set(), Player("bot", load("hard-scripted", VARIANTS["passing"]), "bot")
    for seed in range(12):
        sitting = Sitting(Lineup(bot.bot.rules, "passing", bot, bot), seed)
        frames = sitting.resume()
        while frames[-1]["phase"] != "play":
            frames += sitting.move(frames[-1]["version"], frames[-1]["legal"][0])
        told = [frame["last"] for frame in frames if frame["last"] and frame["last"]["action"] == "pass"]
        shown |= {(last["seat"], last["card"] is not None) for last in told}
    assert shown == {(0, True), (1, False), (2, True), (3, False)}


def test_scripts_are_scripts_whatever_the_registry_says():
    """Windows, by simulation."""
    mimetypes.add_type("text/plain", ".js")
    response = TestClient(make_app(), "http://127.0.0.1").get("/main.js")
    assert response.headers["content-type"].startswith("text/javascript")


def test_serving_waits_neither_for_the_browser_nor_for_nagle(monkeypatch):
    serving, opened, delays = threading.Event(), threading.Event(), []

    def run(_server, listeners):
        serving.set()
        with socket.create_connection(listeners[0].getsockname()), listeners[0].accept()[0] as accepted:
            delays.append(not accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))

    monkeypatch.setattr(webbrowser, "open", lambda _: serving.wait(20) and opened.set())
    monkeypatch.setattr(uvicorn.Server, "run", run)
    serve(0)
    assert opened.wait(20) and delays == [False]


def test_a_game_outlives_the_server_and_then_has_fresh_deals(client):
    path, frames = start(client, rules="jokers", options={"nil_pass": 2, "target": 250})
    while frames[-1]["turn"] is not None:
        again = TestClient(make_app(), "http://127.0.0.1")
        assert again.get(path).json()["frames"] == [frames[-1] | {"last": None}]
        frames = again.post(
            f"{path}/move", json={"version": frames[-1]["version"], "action": frames[-1]["legal"][0]}
        ).json()["frames"]
    (line, _), servers = frames[-1]["sheet"], [TestClient(make_app(), "http://127.0.0.1") for _ in range(2)]
    assert line["nils"] == (100 if line["tricks"][0] == 0 else -100) and line["bag_penalty"] == 0
    assert [game["id"] for game in servers[0].get("/api/options").json()["unfinished"]] == [path[-32:]]
    assert all(server.get(path).status_code == 200 for server in servers)
    dealt = [
        server.post(f"{path}/deal", json={"version": frames[-1]["version"]}).json()["frames"][-1] for server in servers
    ]
    looked = [
        server.post(f"{path}/move", json={"version": frame["version"], "action": frame["legal"][0]})
        for server, frame in zip(servers, dealt, strict=True)
    ]
    assert len({str(answer.json()["frames"][0]["seats"][0]["cards"]) for answer in looked}) == 2


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_game_resumes(client, tmp_path, version):
    (folder := tmp_path / "user-data" / "spades-env" / "games").mkdir(parents=True)
    shutil.copy(DATA / f"table-game-v{version}.jsonl", folder / f"{'0' * 32}.jsonl")
    assert len(client.get(f"/api/games/{'0' * 32}").json()["frames"][-1]["seats"][0]["cards"]) == 12


def test_a_game_that_cannot_be_saved_goes_on(client, tmp_path):
    (tmp_path / "user-data").write_text("a file is in the way")
    answer = client.post("/api/games", json={"level": "easy"}).json()
    assert (answer["saved"], client.get(f"/api/games/{answer['id']}").status_code) == (False, 200)


def test_a_slow_bots_game_is_made_as_it_is_watched(client):
    offer = client.post("/api/watch/bots", json={"level": "expert"}).json()
    frame = client.get(f"/api/watch/{offer['id']}/{offer['steps'] - 1}").json()
    assert (frame["complete"], frame["steps"]) == (False, offer["steps"] + 1)
