"""The answers to the page's requests. A request picks among fixed names, and never names a file or a program."""

import contextlib
import io
import itertools
import json
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from starlette.responses import Response

from spades_agents.base import OtherRulesError
from spades_agents.formats.legacy import stood_in_for
from spades_app.table.frames import Frame
from spades_app.table.help import help_for
from spades_app.table.menu import LEVELS, Menu, Player
from spades_app.table.saved import SavedGames
from spades_app.table.sessions import Lineup, RecentGames, Sitting, UnknownGameError
from spades_app.table.viewing import MAX_WATCHED_HANDS, Viewing, bots_play
from spades_env import Rules
from spades_env.errors import NotARecordError, SpadesError, VersionError, brief, one_of
from spades_env.records.file import parse_records, record_text

OFFERED_TO_RESUME = 3


class Api:
    def __init__(self, policies: Sequence[str], seed: int | None, rules: Sequence[str]) -> None:
        self._menu = Menu(policies, rules)
        self._seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
        self._saved = SavedGames()
        self._sittings: RecentGames[Sitting] = RecentGames()
        self._viewings: RecentGames[Viewing] = RecentGames()

    def options(self, _: bytes) -> Any:
        unfinished = self._saved.unfinished(OFFERED_TO_RESUME)
        return self._menu.describe() | {"help": help_for(Rules()), "unfinished": unfinished}

    def _seat(self, asked: dict[str, Any]) -> tuple[Lineup, int | None]:
        level = one_of("level", asked.get("level"), self._menu.levels)
        partner = one_of("level", asked.get("partner") or level, self._menu.levels)
        rules, seed = self._menu.chosen_rules(asked), next(self._seeds)
        return self._lineup(rules, level, partner, lambda name: self._menu.player(name, rules, seed)), seed

    def _lineup(self, rules: Rules, level: str, partner: str, player: Callable[[str], Player]) -> Lineup:
        others = player(level)
        ours = player(partner) if partner != level and rules.players > rules.teams else others
        return Lineup(rules, self._menu.title_of(rules), ours, others)

    def _saved_player(self, rules: Rules, level: str) -> Player:
        if level in (*self._menu.levels, "rollout"):
            with contextlib.suppress(OtherRulesError):
                return self._menu.player(level, rules, None)
            if level in LEVELS:
                return self._menu.player(stood_in_for(level.partition("@")[0]), rules, None)
        raise UnknownGameError(f"it needs {brief(level)}: start spades play with the same --policy")

    def _sitting(self, key: str) -> Sitting:
        with contextlib.suppress(UnknownGameError):
            return self._sittings.get(key)
        try:
            about, record = self._saved.load(key)
        except SpadesError as error:
            raise UnknownGameError(str(error)) from None
        level = str(about.get("level"))
        partner = str(about.get("partner", level))
        sitting = Sitting(self._lineup(record.rules, level, partner, partial(self._saved_player, record.rules)), None)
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
        lineup, seed = self._seat(_json(body))
        titles = [lineup.at(seat).title for seat in range(lineup.rules.players)]
        return self._offer(Viewing(lineup.rules, lineup.title, bots_play(lineup, seed), titles, lineup.others.bot), 0.7)

    def watch_record(self, body: bytes) -> Any:
        try:
            record = next(parse_records(io.BytesIO(body), "the record"))
        except SpadesError as error:
            raise SpadesError(_why_no_record(error)) from None
        if len(record.hands) > MAX_WATCHED_HANDS:
            raise SpadesError(
                f"That game has {len(record.hands)} hands, and the table shows at most {MAX_WATCHED_HANDS}."
            )
        title = self._menu.title_of(record.rules)
        return self._offer(Viewing(record.rules, title, record.positions(), record.players), math.inf)

    def _offer(self, viewing: Viewing, seconds: float) -> Any:
        viewing.play_on(1, seconds)
        return {"id": self._viewings.add(viewing), "steps": len(viewing.steps), "players": viewing.players}

    def watch_step(self, _: bytes, key: str, step: str) -> Any:
        if not re.fullmatch(r"[0-9]{1,9}", step):
            raise UnknownGameError(f"the game has no step {brief(step)}")
        return self._viewings.get(key).frame(int(step))


def _why_no_record(error: SpadesError) -> str:
    if isinstance(error, NotARecordError):
        advice = "Choose one that you saved with Download record, or with spades arena --record."
        return f"That file is not a record of a Spades game. {advice}"
    if isinstance(error, VersionError):
        return "That record was saved by another version of this program. Upgrade to open it."
    where = f", at its line {error.line}" if error.line else ""
    return f"That record is cut short, or holds a move that cannot be{where}. spades replay gives the details."


def _json(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(asked := json.loads(body), dict):
            return asked
    raise SpadesError("the request must be a JSON object")
