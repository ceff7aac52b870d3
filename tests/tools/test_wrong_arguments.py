"""Whatever is passed to a public function or route, it works or says why not in one line."""

import inspect
import json
import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from starlette.testclient import TestClient

import spades_agents
import spades_env
import spades_train
from helpers import DATA, TINY
from spades_agents.envs.single import SpadesGymEnv
from spades_app.table.server import make_app
from spades_env import BatchEnv, Game, Rules, SpadesError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ODD = [
    *(None, True, -1, 0, 1.5, float("nan"), float("inf"), 10**5000, -(2**63), 2**64, 1j, "", "x", "\0"),
    *("\ud800", "9" * 5000, "x" * 5000, Path("missing"), b"x"),
    *([], [None], [[1], [1, 2]], [10**5000] * 2, {}, {"x": 1}, {1: 2}, {1}, object(), lambda *_: None),
    *(np.float32(2), np.int8(1), np.bool_(True), np.array(1), np.zeros(2), np.zeros((2, 2), int), np.array(["x", "y"])),
]  # fmt: skip
RECORD = DATA / "record-v1.jsonl"
HAND = "AS KS 10h 4d 5d 9d 2c 3c Jc Qc 7h 8h 2s"
STEPS = {"seats": [0, 1], "rewards": [[0, 0], [1, -1]], "done": [False, True]}


def started(made):
    made.reset()
    return made


def scores(_observation, mask):
    return mask


def record():
    return started(spades_env.env()).record()


def opening():
    return Game(seed=0, dealer=3)


FUNCTIONS = {
    spades_env.env: {},
    spades_env.text_env: {},
    BatchEnv: {"num_games": 2},
    BatchEnv.from_games: {"games": [opening()]},
    Game: dict.fromkeys(("hands", "dealer", "scores", "bags")),
    Rules: {},
    Rules.load: {"rules": "standard"},
    Rules.preset: {"target": 300},
    Rules.from_dict: {"table": {}},
    spades_env.observation.layout: {"rules": Rules()},
    spades_env.get_view: {},
    spades_env.credit_turns: STEPS,
    spades_env.turn_advantages: STEPS | {"values": [0, 0]},
    spades_env.read_dataset: {"path": RECORD},
    Game.from_observation: {"observation": opening().observe(0)},
    spades_env.read_records: {"path": RECORD},
    spades_env.read_transitions: {"path": RECORD},
    spades_env.write_records: {"path": "games.jsonl", "records": [record()], "append": True},
    spades_agents.load: {"name": "expert"},
    spades_agents.play_match: {"first": "easy", "second": "easy", "games": 2},
    spades_agents.play_tournament: {"entrants": ["easy", "easy"], "games": 2, "seed": 0, "rules": "standard"},
    spades_agents.evaluate: {"bot": DATA / "policy-v2.safetensors"},  # It can play no track.
    spades_agents.nash_conv: {"bot": "easy", "rules": Rules.preset("tiny", bidding="mirror")},
    spades_agents.advise: {"game": opening(), "deals": 1},
    spades_agents.playouts: {"game": opening(), "deals": 1},
    spades_agents.review: {"record": record(), "deals": 1},
    spades_agents.review_file: {"path": "missing.jsonl"},  # It hands the rest of its arguments to `review`.
    spades_agents.typed_position: {"hand": HAND},
    spades_agents.demonstrations: {"hands": 1},
    spades_agents.policy_bot: {"scores": scores},
    spades_agents.text_bot: {"ask": str},
    spades_agents.sb3_vec_env: {"num_envs": 2, "view": "raw"},
    spades_agents.SpadesVectorEnv: {"num_envs": 2},
    SpadesGymEnv: {},
    spades_train.Config: {},
    spades_train.load_config: {"path": DATA / "config-v1.toml"},
    spades_train.export_module: {"module": torch.nn.Linear(1, 1), "path": "never.onnx"},
    spades_train.load_module: {"name": DATA / "policy-v1.safetensors"},
    # These two are refused late, by a folder that is in use and by another seed, so that nothing trains.
    spades_train.train: {"config": spades_train.Config(**TINY), "out": DATA},
    spades_train.resume: {
        "out": DATA / "run-v1",
        "seed": 5,
        "ppo": {},
        "network": {},
        "rules": "classic",
        "minutes": 1,
    },
}
OBJECTS = {
    "aec": spades_env.env,
    "canonical aec": lambda: spades_env.env(view="canonical"),
    "parallel": spades_env.parallel_env,
    "text": spades_env.text_env,
    "batch": lambda: BatchEnv(2),
    "canonical batch": lambda: BatchEnv(2, view="canonical"),
    "gym": SpadesGymEnv,
    "vector": lambda: spades_agents.SpadesVectorEnv(2),
    "game": opening,
    "rules": Rules,
    "record": record,
    "policy": lambda: spades_agents.load(DATA / "policy-v1.safetensors"),
    "scripted": lambda: spades_agents.load("easy"),
    "view": spades_env.get_view,
}
PACKED = {
    "choose",
    "move_chances",
    "scores",
    "unpack",
    "set_hands",
    "open",
    "empty",
    "forced",
    "from_raw",
    "other_hands",
    "shows",
    "under",
}
"""These work on packed games, for the other packages, and the manual does not offer them."""


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fault(call, *arguments, **options):
    """What is wrong with the way that the call ends, if anything."""
    try:
        result = call(*arguments, **options)
        if inspect.isgenerator(result):
            next(result, None)
    except SpadesError as error:
        return "more than one line" if "\n" in str(error) or len(str(error)) > 6000 else None
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:150]
    return None


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [one.name for one in found if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_functions(function):
    good, draw = FUNCTIONS[function], random.Random(0)
    names = sorted(
        {*parameters(function), *good} - {"out"} if function is spades_train.train else {*parameters(function), *good}
    )
    wrong = [{name: value} for name in names for value in ODD]
    wrong += [{draw.choice(names): draw.choice(ODD) for _ in range(3)} for _ in range(20)]
    assert {(*change, found) for change in wrong if (found := fault(function, **good | change))} == set()


@pytest.mark.parametrize("kind", OBJECTS)
@pytest.mark.parametrize("fresh", [True, False])
def test_methods(kind, fresh):
    def make():
        made = OBJECTS[kind]()
        return made if fresh or not hasattr(made, "reset") else started(made)

    faults, draw, cls = set(), random.Random(0), type(make())
    for name, member in inspect.getmembers(cls):
        ours = getattr(getattr(member, "fget", member), "__module__", None) or ""
        if (
            name.startswith("_")
            or not ours.startswith("spades_")
            or name in PACKED
            or (kind, name) == ("view", "observe")
        ):
            continue
        made = make()
        if isinstance(member, property):
            faults.add((name, fault(getattr, made, name)))
        elif inspect.isfunction(member):
            names = parameters(getattr(made, name))
            needed = [
                one for one in names if inspect.signature(member).parameters[one].default is inspect.Parameter.empty
            ]
            for changed, value in [(one, value) for one in names for value in ODD] or [(None, None)]:
                options = {one: draw.choice([0, "player_0"]) for one in needed} | ({changed: value} if changed else {})
                faults.add((f"{name}({changed})", fault(getattr(made, name), **options)))
    assert {found for found in faults if found[1]} == set()


def test_every_public_name_is_tried():
    tried = {*FUNCTIONS, spades_env.parallel_env}
    results = {
        "Step",
        "GameRecord",
        "Bot",
        "MatchResult",
        "Tournament",
        "Outcome",
        "Progress",
        "Spec",
        "Batch",
        "Hands",
        "Evaluation",
        "NashConv",
    }
    results |= {"Method", "PPO", "PlayoutMethod", "Decisions", "Settings"}  # The trainer makes these.
    for package in (spades_env, spades_agents, spades_train):
        for name in set(package.__all__) - results:
            assert not callable(member := getattr(package, name)) or member in tried or name.endswith("Error"), name


def test_numpy_scalars_are_numbers():
    assert Rules(target=np.int16(300), nil=np.bool_(False)) == Rules(target=300, nil=False)
    assert spades_agents.load("expert", seed=np.uint8(1), seconds=np.float32(0.5)).seconds == 0.5
    assert spades_agents.play_match("easy", "easy", games=np.int32(2), timeout=np.int64(5), seed=np.int8(1)).games == 2
    assert gymnasium.make("spades_agents:Spades-v0", max_hands=np.int64(1)).unwrapped.reset(seed=np.int64(1))


def test_routes():
    app, draw = make_app(seed=0), random.Random(0)
    client = TestClient(app, "http://127.0.0.1", raise_server_exceptions=False)
    keys = [client.post(f"/api/{path}", json={"level": "easy"}).json()["id"] for path in ("games", "watch/bots")]
    values = [
        "null",
        "true",
        "-1",
        "1.5",
        "1e999",
        "NaN",
        "9" * 5000,
        '""',
        '"\\ud800"',
        '"\\u0000"',
        "[]",
        "[[1]]",
        "{}",
        '"easy"',
    ]
    bodies = [*values, "[" * 50_000, b"\xff\xfe\x00", b"\x00\x00\x00", b"", RECORD.read_bytes()[:500]]
    fields = ("level", "rules", "version", "action")
    bodies += ["{" + ",".join(f'"{name}": {draw.choice(values)}' for name in fields) + "}" for _ in range(25)]
    bodies += [f'{{"level": "easy", "rules": {value}, "version": 0, "action": {value}}}' for value in values]
    opening, hand, *rest = RECORD.read_text().splitlines()
    for index, line in enumerate((opening, hand)):
        for name in json.loads(line):
            changed = json.dumps(json.loads(line) | {name: "@"}).replace('"@"', draw.choice(values))
            bodies.append("\n".join([*(opening, hand)[:index], changed, *(opening, hand)[index + 1 :], *rest]))
    for route in app.routes[:-1]:
        (method,) = route.methods - {"HEAD"}
        for body in bodies if method == "POST" else bodies[:12]:
            key, step = draw.choice([*keys * 3, "%00", "x" * 5000]), draw.choice(["9" * 5000, "-1", "²", "99999"])
            response = client.request(method, route.path.format(key=key, step=step), content=body)
            assert response.status_code == 200 or "\n" not in response.json()["error"], (route.path, body[:80])
    assert [client.get(path).status_code for path in ("/%00", "/" + "x" * 5000, "/..%2fserver.py")] == [404] * 3
