"""What several test files need."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from spades_agents.formats.policy_file import as_stored, open_policy
from spades_env import Game, Rules
from spades_env.core.rules import FULL_SIZE_PRESETS
from spades_train import Config

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
VARIANTS = {
    "passing": Rules(nil_pass=2, blind_nil_pass=3, blind="always"),
    "whiz-passing": Rules.preset("whiz", nil_pass=2, jokers=True, removed=["2C", "2D"]),
    "zero-limit": Rules.preset("classic", zero_bid=True, hand_limit=3, minimum_contract=4, set_points=-8),
    "two-deck-jokers": Rules.preset("six-pairs", jokers=True, removed=[], high_twos="2H 2S 2C", nil=True, nil_pass=3),
}
EVERY_KIND = {name: Rules.preset(name) for name in FULL_SIZE_PRESETS} | VARIANTS
every_kind = pytest.mark.parametrize("rules", EVERY_KIND.values(), ids=EVERY_KIND)
TINY = {
    "network": {"width": 32, "layers": 2, "critic_width": 32, "belief_width": 32},
    "ppo": {"hands": 32, "minibatches": 2, "imitation_updates": 2},
    "league": {"snapshot_updates": 2, "size": 2, "past_opponents": 0.3},
    "evaluation_games": 0,
    "threads": 1,
}
NO_PAST_SELVES = {key: getattr(Config().league, key) for key in TINY["league"]}
"""Undoes TINY's league, which would have no effect beside `league.opponent`."""
OWN_POLICY = {key: getattr(Config().network, key) for key in ("width", "layers")}
OWN_CRITIC = {"critic_width": Config().network.critic_width}
"""These undo TINY's sizes, which would have no effect on a network of the test's own."""


def pick(mask, draw):
    """A random legal action, with a leaning to low bids so that games last."""
    legal = np.flatnonzero(mask).tolist()
    return draw.choice(legal[:4] if legal[0] >= 52 else legal)


def positions(rules, count, seed=0):
    """Copies of successive positions from random play, from varied scores."""
    rules, draw = Rules.load(rules), random.Random(seed)
    while True:
        scores = [draw.randint(-150, 480) for _ in range(rules.teams)]
        game = Game(rules, draw.getrandbits(32), scores=scores, bags=[draw.randrange(rules.bag_limit) for _ in scores])
        while game.turn is not None:
            yield game.copy()
            if (count := count - 1) == 0:
                return
            game.step(pick(game.observe(game.turn)["action_mask"], draw))


def names(game, actions):
    return [game.rules.action_names[action] for action in actions]


def stacked(games):
    """One batch of the observations of the seats to act."""
    seen = [game.observe(game.turn) for game in games]
    return {key: np.stack([one[key] for one in seen]) for key in seen[0]}


def play_on(env, steps, seed=0):
    """Random play in an AEC environment. Returns all that each step showed."""
    draw, trace = random.Random(seed), []
    for agent in env.agent_iter(steps):
        seen, reward, terminated, truncated, _ = env.last()
        trace.append((agent, seen["observation"].tobytes(), reward, terminated, truncated))
        env.step(None if terminated or truncated else pick(seen["action_mask"], draw))
    return trace


def python(*arguments, interpreter=sys.executable, **options):
    """Runs Python, which must succeed, and returns its output."""
    done = subprocess.run([interpreter, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def weights(policy):
    """The bytes of all the networks in a run's policy."""
    return b"".join(tensor.tobytes() for tensor in as_stored(open_policy(policy))[0].values())


def tiny(**changes):
    """A small config, with each section changed only in the keys that are given."""
    base = TINY | {"network": {}} if "init" in changes else TINY  # A size below that of `init` is refused.
    merged = {key: base[key] | value for key, value in changes.items() if isinstance(base.get(key), dict)}
    return Config(**base | changes | merged)


REQUEST = {
    "seat": 1,
    "dealer": 3,
    "scores": [0, 0],
    "bags": [0, 0],
    "hand": "Q9.AT54.75.Q9873",
    "bids": [4, None, None, None],
    "plays": [],
}
_PLAYING = {"bids": [4, 3, 3, 3], "hand": "Q9.AT54.75.Q987"}
IMPOSSIBLE = [
    ({"hand": "Q9.AT54.75.Q9877"}, "7C appears 2 times"),
    ({"hand": "Q9.AT54.75.Q987"}, "12 cards"),
    ({"hand": "Q9.AT54.75.Q987X"}, "not a card"),
    ({"hand": "BJ Q9.AT54.75.Q987"}, "not in the deck"),
    ({"seat": 2}, "seat 1's turn"),
    ({"seat": 9}, "seat"),
    ({"seat": "1"}, "seat"),
    ({"bids": [4, None, 3, None]}, "out of turn"),
    ({"bids": [4]}, "bids must"),
    ({"bids": ["blind-nil", None, None, None]}, "not a legal bid"),
    ({"bids": ["AS", None, None, None]}, "not a bid"),
    ({"bags": [10, 0]}, "below bag_limit = 10"),
    ({"scores": [510, 183]}, "game is over.*target = 500"),
    ({"scores": [183, 500]}, "game is over.*target = 500"),
    ({"scores": [-70, -210]}, "game is over.*floor = -201"),
    ({"scores": [-200, -150], "rules": "classic"}, "game is over.*floor = -200"),
    ({"scores": [40, 30], "tiebreak": True}, "game is over.*tiebreak"),
    ({"hand": "N:Q9.AT54.75.Q9873 AKJ.KQJ.AKQ.AKJT"}, "several hands"),
    ({"hand": "Q9.AT54H.75.Q9873"}, "not a card"),
    ({"hand": "C Q9873 D 75 S Q9 AH"}, "mixes ways"),
    ({"scores": [0]}, "scores"),
    ({"scores": [0.5, 0]}, "scores"),
    ({"legal": ["nil"]}, "legal is not what the rules give"),
    ({"phase": "play"}, "phase is"),
    ({"tricks": [1, 0, 0, 0]}, "tricks is"),
    ({"hands_left": 2}, "hand_limit"),
    ({"gave": "2C"}, "do not fit the bids"),
    ({"plays": [[0, "2C"]]}, "every seat bids"),
    ({"rule": "whiz"}, "unknown key"),
    ({"rules": {"targit": 1}}, "unknown option"),
    ({"rules": "../rules.toml"}, "unknown preset"),
    ({"rules": "whiz", "bids": [12, None, None, None]}, "no deal"),
    (_PLAYING | {"plays": [[1, "2C"]]}, "seat 0's play"),
    (_PLAYING | {"plays": [[0, "AD"], [1, "3C"], [2, "2D"], [3, "3D"], [0, "KD"]]}, "revoke"),
    (_PLAYING | {"plays": [[0, "AC"], [1, "3C"], [2, "2D"], [3, "2H"], [0, "AS"]]}, "no deal"),
]
"""Changes to REQUEST, each with the cause that its refusal names."""

OPEN_ENDED = {"floor": None, "bag_penalty": 0}
SAME_POSITION = [
    ({"hand": "N:Q9.AT54.75.Q9873"}, {}),
    ({"hand": "e: - Q9.AT54.75.Q9873 - -"}, {}),
    ({"hand": "Q9C.AT54S.75H.Q9873D"}, {"hand": "AT54.75.Q9873.Q9"}),
    (
        {"rules": {"target": 500.0}, "seat": 1.0, "bids": [4.0, 2, 3, 3], "plays": [[0.0, "KH"]]},
        {"bids": [4, 2, 3, 3], "plays": [[0, "KH"]]},
    ),
    ({"scores": [510, 510]}, {"scores": [510, 510], "tiebreak": True}),
    ({"rules": OPEN_ENDED, "bags": [12, 3]}, {"rules": OPEN_ENDED, "bags": [2, 3]}),
    (
        {"rules": OPEN_ENDED, "scores": [-270, -210]},
        {"rules": OPEN_ENDED | {"floor": -100_000}, "scores": [-270, -210]},
    ),
]
"""Pairs of changes to REQUEST that mean the same."""
