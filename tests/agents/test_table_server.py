import json
import re

import pytest
from starlette.testclient import TestClient

from helpers import DATA
from spades_agents.table.server import MAX_UPLOAD, make_app
from spades_agents.table.sessions import MAX_HELD
from spades_env import Game
from spades_env.core.cards import CARD_NAMES
from spades_env.core.rules import PRESETS


@pytest.fixture
def client():
    return TestClient(make_app([str(DATA / "policy-v1.safetensors")], seed=0), "http://127.0.0.1:8765")


def start(client, **choice):
    answer = client.post("/api/games", json={"level": "normal"} | choice).json()
    return f"/api/games/{answer['id']}", answer["frames"]


def cards_in(text):
    return set(re.findall(r"\b[2-9TJQKA][CDHS]\b", text))


@pytest.mark.parametrize("preset", PRESETS)
def test_no_response_names_a_hidden_card(client, preset):
    """A twin game from the same seed says what the person may know at each moment."""
    (path, frames), twin = start(client, rules=preset), Game(preset, 0)

    def check(text):
        known = [card for _, card in twin.plays] + (twin.hand(0) if twin.seen[0] else [])
        assert cards_in(text) <= {CARD_NAMES[card] for card in known}

    while True:
        for frame in frames:
            if frame["last"]:
                twin.step(twin.rules.parse_action(frame["last"]["action"]))
            check(json.dumps(frame))
        if frame["turn"] is None:
            break
        check(client.get(path).text)
        check(client.get(f"{path}/record").text)
        check(client.post(f"{path}/move", json={"version": frame["version"], "action": "blind-99"}).text)
        if len(twin.plays) < 5:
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


def test_a_policy_from_the_command_line_is_a_level(client):
    level = client.get("/api/options").json()["levels"][-1]["name"]
    assert start(client, level=level)[1][0]["level"] == level


def test_the_games_held_are_bounded(client):
    paths = [start(client)[0] for _ in range(MAX_HELD + 1)]
    assert [client.get(path).status_code for path in paths[:2]] == [404, 200]


def test_watching_shows_all_hands_and_the_policys_view(client):
    offer = client.post("/api/watch/record", content=(DATA / "record-v1.jsonl").read_bytes()).json()
    frame = client.get(f"/api/watch/{offer['id']}/0").json()
    assert sum(len(seat["cards"]) for seat in frame["seats"]) == 52
    assert sum(move["probability"] for move in frame["advice"]["moves"]) == pytest.approx(1)
    assert client.get(f"/api/watch/{offer['id']}/{offer['steps']}").status_code == 400
    assert "line 1" in client.post("/api/watch/record", content=b"hello").json()["error"]
