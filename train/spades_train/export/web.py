"""A policy as an npm package. Each set of rules has a small graph, and all of them share the weights."""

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
from spades_agents.bots.skill import LAPSES, lapses
from spades_agents.formats.onnx_file import onnx_bytes
from spades_agents.policy.conventions import conventional_moves
from spades_agents.policy.policy import Policy, Scores
from spades_env import Game, Rules, __version__, get_view
from spades_env.core.cards import FACE_NAMES, SPADES, SUIT_SIZE
from spades_env.core.hidden import infostates_of
from spades_env.core.rules import PRESETS
from spades_env.core.state import engine_cards, take_games
from spades_env.files import write_together
from spades_env.seat import seat_json
from spades_train.export.modules import as_onnx

TEMPLATES = Path(__file__).parent / "web_package"
WEB_VERSION = 1
WEIGHTS = "weights.bin"
SHARED_BYTES = 256
"""A tensor of this size or more is kept in WEIGHTS, once."""
VECTORS = 600
NEAR_TIE = 1e-3


def _share(model: onnx.ModelProto, places: dict[bytes, int], weights: bytearray) -> bytes:
    for tensor in model.graph.initializer:
        if len(data := tensor.raw_data) >= SHARED_BYTES:
            if data not in places:
                places[data] = len(weights)
                weights += data + bytes(-len(data) % 16)
            external_data_helper.set_external_data(tensor, WEIGHTS, places[data], len(data))
            tensor.ClearField("raw_data")
    return bytes(model.SerializeToString())


def _graphs(policies: Sequence[Policy]) -> Iterator[onnx.ModelProto]:
    """Without the belief, which only search reads. A network is traced once for all the rules that lay it out alike."""
    traced: dict[Any, Scores] = {}
    for policy in policies:
        layout = policy.sha256, policy.view.feature_names, policy.view.action_names
        traced[layout] = traced.get(layout) or as_onnx(policy).scores
        model = onnx.load_model_from_string(onnx_bytes(replace(policy, scores=traced[layout], belief=None, endgame=0)))
        del model.metadata_props[:]
        yield model


def _described(policy: Policy, file: str) -> dict[str, Any]:
    rules, view = policy.rules, get_view("raw", policy.rules)
    suits = {name: min(card // SUIT_SIZE, SPADES) for name, card in engine_cards(rules).items()}
    return {
        "file": file,
        "sha256": policy.sha256,
        "card_conventions": policy.card_conventions,
        "options": rules.to_dict(),
        "tricks": rules.tricks,
        "promoted": len(rules.promoted),
        "cards": {
            name: [suits[name], card - SUIT_SIZE * suits[name], FACE_NAMES.index(name)]
            for name, card in engine_cards(rules).items()
        },
        "actions": rules.action_names,
        "starts": {name: part.slice.start for name, part in view.parts.items()},
        "size": view.size,
    }


def least_request(game: Game) -> dict[str, Any]:
    """The request for the seat to act, with only the keys that it needs."""
    whole, rules = seat_json(game, game.turn or 0), game.rules
    needed = ["seat", "dealer", "scores", "bags", "hand", "bids", "plays"]
    needed += [key for key in ("gave", "received") if whole[key]] + ["hands_left"] * bool(rules.hand_limit)
    changes = {name: whole["rules"][name] for name in rules.differences(Rules())}
    return {"rules": changes if rules.name == "house" else rules.name} | {key: whole[key] for key in needed}


def _positions(rules: Rules, count: int) -> Iterator[Game]:
    """From all through hands at varied scores, with a nil in some, and more of the moves before the first card."""
    draw, bot = random.Random(0), load("hard-scripted", rules)
    while count:
        scores, bags = (
            [draw.randrange(rules.floor + 1, rules.target) for _ in range(rules.teams)],
            [draw.randrange(rules.bag_limit) for _ in range(rules.teams)],
        )
        game = Game(
            rules,
            draw.getrandbits(32),
            scores=scores,
            bags=bags,
            hands_left=draw.randint(1, rules.hand_limit) if rules.hand_limit else None,
        )
        while game.turn is not None and count:
            if draw.random() < (0.1 if game.phase == "play" else 0.3):
                yield game.copy()
                count -= 1
            game.step(
                draw.choice(game.legal_actions()[:4]) if draw.random() < 0.2 else bot.act(game.observe(game.turn))
            )


def _vectors(policy: Policy, count: int) -> Iterator[dict[str, Any]]:
    names, bot = policy.rules.action_names, NeuralBot("", replace(policy, endgame=0))
    for game in _positions(policy.rules, count):
        seen, infostate = game.observe(game.turn or 0), infostates_of(game.packed, [0])
        scores = bot.scores(infostate)
        (weak,), (allowed,) = lapses(policy.rules, infostate, scores)
        best = np.flatnonzero(scores[0] > scores.max() - NEAR_TIE)
        if policy.card_conventions:
            best = conventional_moves(take_games(infostate, [0] * len(best)), best)
            (weak,) = conventional_moves(infostate, np.array([weak]))
        yield {
            "request": least_request(game),
            "observation": {
                int(index): round(float(seen["observation"][index]), 6) for index in np.flatnonzero(seen["observation"])
            },
            "legal": [names[action] for action in game.legal_actions()],
            "best": [names[action] for action in best],
            "lapse": names[weak] if allowed else None,
        }


def export_web(policies: Sequence[Policy], folder: Path) -> None:
    """Replaces any package in the folder, wholly or not at all.

    The first policy's rules are those of a request that names none.
    """
    files = {template.name: template.read_bytes() for template in TEMPLATES.iterdir() if template.is_file()}
    places, weights, described = dict[bytes, int](), bytearray(), []
    for number, (policy, model) in enumerate(zip(policies, _graphs(policies), strict=True), 1):
        files[name := f"rules-{number}.onnx"] = _share(model, places, weights)
        described.append(_described(policy, name))
    presets = {name: Rules.preset(name).to_dict() for name in PRESETS}
    manifest = {
        "format_version": WEB_VERSION,
        "version": __version__,
        "lapses": LAPSES,
        "presets": presets,
        "games": described,
    }
    vectors = [vector for policy in policies for vector in _vectors(policy, max(VECTORS // len(policies), 10))]
    files |= {WEIGHTS: bytes(weights), "bot.json": json.dumps(manifest).encode()}
    files["vectors.json"] = (
        "[\n" + ",\n".join(json.dumps(vector, separators=(",", ":")) for vector in vectors) + "\n]\n"
    ).encode()
    old_graphs = [file.name for file in folder.glob("*.onnx") if re.fullmatch(r"rules-\d+\.onnx", file.name)]
    write_together(folder, files, outdated=old_graphs)
