"""A policy as an npm package. Each set of rules has a small graph, and all of them share the weights."""

import itertools
import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import external_data_helper

from spades_agents.bots.names import load
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.skill import WEAK_MOVE_CHANCES, weak_moves_in
from spades_agents.formats.onnx_file import onnx_bytes
from spades_agents.policy.conventions import conventional_moves
from spades_agents.policy.policy import Policy, Scores
from spades_env import Game, Rules, __version__, get_view
from spades_env.core.cards import FACE_NAMES, SPADES, SUIT_SIZE
from spades_env.core.hidden import infostates_of
from spades_env.core.options import Cards, Number, Option
from spades_env.core.rules import OPTIONS, PRESETS
from spades_env.core.state import engine_cards, take_games
from spades_env.files import write_together
from spades_env.seat import seat_json
from spades_train.export.modules import as_onnx

TEMPLATES = Path(__file__).parent / "web_package"
WEB_VERSION = 1
WEIGHTS = "weights.bin"
SHARED_BYTES = 256
"""A tensor of this size or more is kept in WEIGHTS, once."""
ALIGNMENT = 16
VECTORS = 600
LEAST_VECTORS = 10
"""The package's own check has about VECTORS positions in all, and at least LEAST_VECTORS for each set of rules."""
NEAR_TIE = 1e-3


class _SharedWeights:
    """The contents of WEIGHTS."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._offsets: dict[bytes, int] = {}

    def take_from(self, model: onnx.ModelProto) -> None:
        """Moves the model's large tensors here, and leaves their places in the model."""
        for tensor in model.graph.initializer:
            content = tensor.raw_data
            if len(content) < SHARED_BYTES:
                continue
            if content not in self._offsets:
                self._offsets[content] = len(self.data)
                self.data += content + bytes(-len(content) % ALIGNMENT)
            external_data_helper.set_external_data(tensor, WEIGHTS, self._offsets[content], len(content))
            tensor.ClearField("raw_data")


def _graphs(policies: Sequence[Policy]) -> Iterator[onnx.ModelProto]:
    """Each policy's graph, without the belief, which only search reads.

    A network is traced once for all the rules that lay it out alike.
    """
    traced: dict[Any, Scores] = {}
    for policy in policies:
        layout = policy.sha256, policy.view.feature_names, policy.view.action_names
        if layout not in traced:
            traced[layout] = as_onnx(policy).scores
        model = onnx.load_model_from_string(onnx_bytes(replace(policy, scores=traced[layout], belief=None, endgame=0)))
        del model.metadata_props[:]
        yield model


def _described_option(declared: Option) -> dict[str, Any]:
    """What the package must know of an option to tell whether two ways of writing rules mean the same."""
    values = declared.values
    described = {"default": declared.default}
    if isinstance(values, Number):
        described |= {"no_limit": values.no_limit, "follows": values.follows}
    if isinstance(values, Cards):
        described["cards"] = "list" if values.ordered else "set"
    return described


def _described_game(policy: Policy, file: str) -> dict[str, Any]:
    """One set of rules, and the graph that plays them."""
    rules = policy.rules
    view = get_view("raw", rules)
    cards = {}
    for name, card in engine_cards(rules).items():
        suit = min(card // SUIT_SIZE, SPADES)
        rank = card - SUIT_SIZE * suit
        cards[name] = [suit, rank, FACE_NAMES.index(name)]
    return {
        "file": file,
        "sha256": policy.sha256,
        "card_conventions": policy.card_conventions,
        "options": {name: rules.value_of(name) for name in OPTIONS},
        "tricks": rules.tricks,
        "promoted": len(rules.promoted),
        "cards": cards,
        "actions": rules.action_names,
        "starts": {name: part.slice.start for name, part in view.parts.items()},
        "size": view.size,
    }


def least_request(game: Game) -> dict[str, Any]:
    """The request for the seat to act, with only the keys that it needs."""
    whole = seat_json(game, game.turn or 0)
    needed = ["seat", "dealer", "scores", "bags", "hand", "bids", "plays"]
    needed += [key for key in ("gave", "received") if whole[key]]
    if game.rules.hand_limit:
        needed.append("hands_left")
    return {"rules": game.rules.to_written()} | {key: whole[key] for key in needed}


def _game_in_progress(rules: Rules, draw: random.Random) -> Game:
    scores = [draw.randrange(rules.floor + 1, rules.target) for _ in range(rules.teams)]
    bags = [draw.randrange(rules.bag_limit) for _ in range(rules.teams)]
    seed = draw.getrandbits(32)
    hands_left = draw.randint(1, rules.hand_limit) if rules.hand_limit else None
    return Game(rules, seed, scores=scores, bags=bags, hands_left=hands_left)


def _positions(rules: Rules) -> Iterator[Game]:
    """Positions without end, from all through hands at varied scores, with more from before the first card."""
    draw = random.Random(0)
    bot = load("hard-scripted", rules)
    while True:
        game = _game_in_progress(rules, draw)
        while game.turn is not None:
            chance_to_keep = 0.1 if game.phase == "play" else 0.3
            if draw.random() < chance_to_keep:
                yield game.copy()
            if draw.random() < 0.2:  # One of the first few moves, so that some hands have a nil.
                game.step(draw.choice(game.legal_actions()[:4]))
            else:
                game.step(bot.act(game.observe(game.turn)))


def _vectors(policy: Policy, count: int) -> Iterator[dict[str, Any]]:
    """Positions with the answers that Python gives, for `check.mjs`."""
    names = policy.rules.action_names
    bot = NeuralBot("", replace(policy, endgame=0))
    for game in itertools.islice(_positions(policy.rules), count):
        observation = game.observe(game.turn or 0)["observation"]
        infostate = infostates_of(game.packed, [0])
        scores = bot.scores(infostate)
        (weak,), (allowed,) = weak_moves_in(policy.rules, infostate, scores)
        best = np.flatnonzero(scores[0] > scores.max() - NEAR_TIE)
        if policy.card_conventions:
            best = conventional_moves(take_games(infostate, [0] * len(best)), best)
            (weak,) = conventional_moves(infostate, np.array([weak]))
        yield {
            "request": least_request(game),
            "observation": {int(index): round(float(observation[index]), 6) for index in np.flatnonzero(observation)},
            "legal": [names[action] for action in game.legal_actions()],
            "best": [names[action] for action in best],
            "lapse": names[weak] if allowed else None,
        }


def export_web(policies: Sequence[Policy], folder: Path) -> None:
    """Writes the package. It replaces any that is in the folder, wholly or not at all.

    Args:
        policies: One for each set of rules. The first one's rules are those of a request that names none.
        folder: Where the package goes.
    """
    files = {template.name: template.read_bytes() for template in TEMPLATES.iterdir() if template.is_file()}
    weights = _SharedWeights()
    games = []
    for number, (policy, model) in enumerate(zip(policies, _graphs(policies), strict=True), 1):
        name = f"rules-{number}.onnx"
        weights.take_from(model)
        files[name] = model.SerializeToString()
        games.append(_described_game(policy, name))
    files[WEIGHTS] = bytes(weights.data)

    manifest = {
        "format_version": WEB_VERSION,
        "version": __version__,
        "lapses": WEAK_MOVE_CHANCES,
        "options": {name: _described_option(declared) for name, declared in OPTIONS.items()},
        "presets": {name: Rules.preset(name).to_dict() for name in PRESETS},
        "games": games,
    }
    files["bot.json"] = json.dumps(manifest).encode()

    vectors_each = max(VECTORS // len(policies), LEAST_VECTORS)
    vectors = [vector for policy in policies for vector in _vectors(policy, vectors_each)]
    lines = ",\n".join(json.dumps(vector, separators=(",", ":")) for vector in vectors)
    files["vectors.json"] = f"[\n{lines}\n]\n".encode()

    old_graphs = [file.name for file in folder.glob("*.onnx") if re.fullmatch(r"rules-\d+\.onnx", file.name)]
    write_together(folder, files, outdated=old_graphs)
