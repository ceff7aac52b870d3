"""Policies as an npm package. Each has one graph, which plays every set of rules that the policy covers."""

import itertools
import json
import random
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spades_agents.bots.names import load
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.skill import WEAK_MOVE_CHANCES, weak_moves_in
from spades_agents.policy.conventions import HABIT, conventional_moves
from spades_agents.policy.policy import Policy
from spades_agents.policy.rule_row import NUMBER_NAMES
from spades_env import Game, Rules, __version__
from spades_env.core.chance import FIT
from spades_env.core.hidden import infostates_of
from spades_env.core.options import Cards, Choice, Number, Option
from spades_env.core.rules import OPTIONS, PRESETS
from spades_env.core.state import take_games
from spades_env.files import write_together
from spades_env.seat import seat_json
from spades_train.export.web_model import WebModel, has_long_hands, web_model

TEMPLATES = Path(__file__).parent / "web_package"
WEB_VERSION = 2
VECTORS = 600
LEAST_VECTORS = 10
"""The package's own check has about VECTORS positions in all, and at least LEAST_VECTORS for each set of rules."""
NEAR_TIE = 1e-3
"""The check accepts any move whose score is this near the best, since the two runtimes round differently."""
_FILES_OF_VERSION_1 = re.compile(r"rules-\d+\.onnx|weights\.bin|lapse\.mjs")


class Exported(NamedTuple):
    """Rules that an export names, and the policy that is to play them, under the rules that it is stored with."""

    rules: Rules
    policy: Policy


def _described_option(declared: Option) -> dict[str, Any]:
    """What the package must know of an option to read and check its value."""
    values = declared.values
    described: dict[str, Any] = {"default": declared.default}
    if isinstance(values, Number):
        limits = {"low": values.low, "high": values.high, "no_limit": values.no_limit, "follows": values.follows}
        return described | {"kind": "number"} | limits
    if isinstance(values, Choice):
        return described | {"kind": "choice", "words": values.words}
    if isinstance(values, Cards):
        return described | {"kind": "cards", "ordered": values.ordered}
    return described | {"kind": "flag"}


def _models(exported: Sequence[Exported]) -> list[WebModel]:
    """One model for each policy, or two if it is named for rules both with long hands and without.

    Rules that were not named are played by the first model that covers them, so installed policies come last.
    """
    named: dict[tuple[Policy, bool], list[Rules]] = {}
    for rules, policy in sorted(exported, key=lambda entry: entry.policy.installed):
        named.setdefault((policy, has_long_hands(rules)), []).append(rules)
    return [web_model(policy, all_rules) for (policy, _), all_rules in named.items()]


def _manifest(models: Sequence[WebModel], graphs: bytes, default_rules: Rules) -> dict[str, Any]:
    """The contents of `bot.json`. Each model's `bytes` say where it lies in `graphs`, which is `models.bin`."""
    places = itertools.pairwise(itertools.accumulate((len(model.graph) for model in models), initial=0))
    return {
        "format_version": WEB_VERSION,
        "version": __version__,
        "default_rules": default_rules.to_written(),
        "models": [model.description | {"bytes": place} for model, place in zip(models, places, strict=True)],
        "models_crc32": zlib.crc32(graphs),
        "options": {name: _described_option(declared) for name, declared in OPTIONS.items()},
        "presets": PRESETS,
        "rule_numbers": NUMBER_NAMES,
        "lapses": WEAK_MOVE_CHANCES,  # A lapse is this format's word for a weak move.
        "habit": HABIT,
        "win_chance": FIT._asdict(),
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


def export_web(exported: Sequence[Exported], folder: Path) -> None:
    """Writes the package. It replaces any that is in the folder, wholly or not at all.

    Args:
        exported: The rules that were named, with their policies. The first are those of a request that names none.
        folder: Where the package goes.
    """
    files = {template.name: template.read_bytes() for template in TEMPLATES.iterdir() if template.is_file()}
    models = _models(exported)
    files["models.bin"] = b"".join(model.graph for model in models)
    files["bot.json"] = json.dumps(_manifest(models, files["models.bin"], exported[0].rules)).encode()

    vectors_each = max(VECTORS // len(exported), LEAST_VECTORS)
    vectors = [vector for rules, policy in exported for vector in _vectors(policy.under(rules), vectors_each)]
    lines = ",\n".join(json.dumps(vector, separators=(",", ":")) for vector in vectors)
    files["vectors.json"] = f"[\n{lines}\n]\n".encode()

    outdated = [file.name for file in folder.glob("*") if _FILES_OF_VERSION_1.fullmatch(file.name)]
    write_together(folder, files, outdated)
