"""The answers to the page's requests. A request picks among fixed names, and never names a file or a program."""

import contextlib
import io
import itertools
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from starlette.responses import Response

from spades_agents.base import Bot, OtherRulesError
from spades_agents.bots.names import load
from spades_agents.bots.neural import NeuralBot
from spades_agents.formats.hard_tier import named_policy
from spades_agents.formats.legacy import stood_in_for
from spades_app.table.frames import Frame
from spades_app.table.saved import SavedGames
from spades_app.table.sessions import RecentGames, Sitting, UnknownGameError
from spades_app.table.viewing import MAX_WATCHED_HANDS, Viewing, bots_play
from spades_env import Rules
from spades_env.errors import SpadesError, brief, instance, one_of
from spades_env.packed import PRESETS, parse_records, record_text

LEVELS = ("easy", "normal", "hard-scripted", *(f"hard@{skill}%" for skill in (20, 40, 60, 80)), "hard", "expert")
ADJUSTABLE = ("target", "nil_pass", "blind_nil_pass", "minimum_contract")
OFFERED_TO_RESUME = 3


class Api:
    def __init__(self, policies: Sequence[str], seed: int | None, rules: Sequence[str]) -> None:
        self._policies = {
            f"policy {number}: {Path(name).name.lower()}": named_policy(name, Rules())
            for number, name in enumerate(policies, 1)
        }
        own = {}
        for number, name in enumerate(rules, 1):
            house = Rules.load(name)
            own[house.name if house.name in PRESETS else f"house {number}: {Path(name).name.lower()}"] = house
        self._rules = {name: Rules.preset(name) for name in PRESETS} | own
        self._preselected = {"level": next(iter(self._policies), None), "rules": next(iter(own), None)}
        self._seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
        self._saved = SavedGames()
        self._sittings: RecentGames[Sitting] = RecentGames()
        self._viewings: RecentGames[Viewing] = RecentGames()

    def options(self, _: bytes) -> Any:
        def adjustable(rules: Rules) -> dict[str, int]:
            return {name: getattr(rules, name) for name in ADJUSTABLE}

        own = [
            {"name": name, "rules": policy.rules.name, "options": adjustable(policy.rules)}
            for name, policy in self._policies.items()
        ]
        return {
            "levels": [{"name": name, "rules": None} for name in LEVELS] + own,
            "presets": list(self._rules),
            "options": {name: adjustable(rules) for name, rules in self._rules.items()},
            "preselected": self._preselected,
            "unfinished": self._saved.unfinished(OFFERED_TO_RESUME),
        }

    def _bot(self, level: str, rules: Rules, seed: int | None) -> tuple[Bot, str]:
        """With the name that the page shows for it."""
        if level in self._policies:
            return NeuralBot(level, self._policies[level]), level
        bot = load(level, rules, seed)
        return bot, level + " (your installed policy)" * bot.identity()["installed"]

    def _seat(self, asked: dict[str, Any]) -> tuple[Bot, str, int | None]:
        level, rules = one_of("level", asked.get("level"), (*LEVELS, *self._policies)), Rules()
        if level not in self._policies:
            chosen = self._rules[one_of("preset", asked.get("rules", "standard"), self._rules)]
            changes = instance("options", asked.get("options", {}), dict)
            rules = Rules.from_dict(
                chosen.to_dict() | {one_of("option", name, ADJUSTABLE): changes[name] for name in changes}
            )
        seed = next(self._seeds)
        try:
            return *self._bot(level, rules, seed), seed
        except OtherRulesError as error:
            raise SpadesError(f"Choose hard-scripted, which plays any rules: {error}") from None

    def _sitting(self, key: str) -> Sitting:
        with contextlib.suppress(UnknownGameError):
            return self._sittings.get(key)
        try:
            about, record = self._saved.load(key)
        except SpadesError as error:
            raise UnknownGameError(str(error)) from None
        level = str(about.get("level"))
        if level not in (*LEVELS, "rollout") and (
            level not in self._policies or self._policies[level].rules != record.rules
        ):
            raise UnknownGameError(f"that game needs {brief(level)}: start spades play with the same --policy")
        try:
            seated = self._bot(level, record.rules, None)
        except OtherRulesError:
            seated = self._bot(stood_in_for(level), record.rules, None)
        sitting = Sitting(*seated, None)
        sitting.take_up(record)
        return self._sittings.get(self._sittings.add(sitting, key))

    def _keep(self, key: str, frames: list[Frame]) -> dict[str, Any]:
        """A game that cannot be saved goes on, and the page says so."""
        try:
            self._sitting(key).save(self._saved, key)
        except SpadesError:
            return {"id": key, "frames": frames, "saved": False}
        return {"id": key, "frames": frames, "saved": True}

    def start(self, body: bytes) -> Any:
        sitting = Sitting(*self._seat(_json(body)))
        return self._keep(self._sittings.add(sitting), sitting.resume())

    def resume(self, _: bytes, key: str) -> Any:
        return self._keep(key, self._sitting(key).resume())

    def move(self, body: bytes, key: str) -> Any:
        asked = _json(body)
        return self._keep(key, self._sitting(key).move(asked.get("version"), asked.get("action")))

    def deal(self, body: bytes, key: str) -> Any:
        return self._keep(key, self._sitting(key).deal(_json(body).get("version")))

    def hint(self, _: bytes, key: str) -> Any:
        return self._sitting(key).hint()

    def record(self, _: bytes, key: str) -> Any:
        headers = {"Content-Disposition": 'attachment; filename="spades-game.jsonl"'}
        return Response(record_text(self._sitting(key).record()), 200, headers, "application/jsonl")

    def watch_bots(self, body: bytes) -> Any:
        """A slow bot's moves are made as they are asked for."""
        bot, level, seed = self._seat(_json(body))
        viewing = Viewing(bot.rules, bots_play(bot, seed), [level] * bot.rules.players, bot)
        return self._offer(viewing, 0.7)

    def watch_record(self, body: bytes) -> Any:
        try:
            record = next(parse_records(io.BytesIO(body), "the record"))
        except SpadesError as error:
            if re.search(r"not a Spades record|game to start here|no game|longer than", str(error)):
                advice = "Choose one that you saved with Download record, or with spades arena --record."
                raise SpadesError(f"That file is not a record of a Spades game. {advice}") from None
            raise SpadesError(f"That game cannot be shown. There is a fault in {error}.") from None
        if len(record.hands) > MAX_WATCHED_HANDS:
            raise SpadesError(
                f"the game has {len(record.hands)} hands, and the table shows at most {MAX_WATCHED_HANDS}"
            )
        return self._offer(Viewing(record.rules, record.positions(), record.players), math.inf)

    def _offer(self, viewing: Viewing, seconds: float) -> Any:
        viewing.play_on(1, seconds)
        return {"id": self._viewings.add(viewing), "steps": len(viewing.steps), "players": viewing.players}

    def watch_step(self, _: bytes, key: str, step: str) -> Any:
        if not re.fullmatch(r"[0-9]{1,9}", step):
            raise UnknownGameError(f"the game has no step {brief(step)}")
        return self._viewings.get(key).frame(int(step))


def _json(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(asked := json.loads(body), dict):
            return asked
    raise SpadesError("the request must be a JSON object")
