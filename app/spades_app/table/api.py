"""The answers to the page's calls. A call picks among fixed names, and never names a file or a program."""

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
from spades_app.table.menu import LEVELS, Menu, Player
from spades_app.table.recent import RecentGames, UnknownGameError
from spades_app.table.saved import SavedGames
from spades_app.table.sessions import Lineup, Sitting
from spades_app.table.viewing import MAX_WATCHED_HANDS, Viewing, bots_play
from spades_env import Rules
from spades_env.errors import NotARecordError, SpadesError, VersionError, brief, one_of
from spades_env.help import help_for
from spades_env.records.file import parse_records, record_text

OFFERED_TO_RESUME = 3
HEAD_START_SECONDS = 0.7
"""How long bots play before their game is shown. A slow bot's other moves are made as they are watched."""


class Api:
    """Each public method answers one route. It takes the call's body and the parts of its path.

    Args:
        policies: The policies that the command line offers as levels.
        seed: The seed of the first game, and each later game has the next. With None, every game is random.
        rules: The rules that the command line offers.
    """

    def __init__(self, policies: Sequence[str], seed: int | None, rules: Sequence[str]) -> None:
        self._menu = Menu(policies, rules)
        self._seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
        self._saved = SavedGames()
        self._sittings: RecentGames[Sitting] = RecentGames()
        self._viewings: RecentGames[Viewing] = RecentGames()

    def options(self, _body: bytes) -> Any:
        """What the first screen offers: the levels, the rules and the games to resume."""
        unfinished = self._saved.unfinished(OFFERED_TO_RESUME)
        return self._menu.describe() | {"help": help_for(Rules()), "unfinished": unfinished}

    def start(self, body: bytes) -> Any:
        """Starts a game with the chosen levels and rules."""
        lineup, seed = self._chosen_lineup(_json_object(body))
        sitting = Sitting(lineup, seed)
        key = self._sittings.add(sitting)
        return self._save_and_answer(key, sitting.resume())

    def resume(self, _body: bytes, key: str) -> Any:
        """Goes on with a game, from memory or from its file."""
        return self._save_and_answer(key, self._sitting(key).resume())

    def move(self, body: bytes, key: str) -> Any:
        """Makes the person's move."""
        sent = _json_object(body)
        frames = self._sitting(key).move(sent.get("version"), sent.get("action"))
        return self._save_and_answer(key, frames)

    def deal(self, body: bytes, key: str) -> Any:
        """Deals the next hand."""
        sitting = self._sitting(key)
        frames = sitting.deal(_json_object(body).get("version"))
        return self._save_and_answer(key, frames)

    def hint(self, _body: bytes, key: str) -> Any:
        """Advises the person."""
        return self._sitting(key).hint()

    def record(self, _body: bytes, key: str) -> Any:
        """The game's finished hands, as a file to download."""
        text = record_text(self._sitting(key).record())
        headers = {"Content-Disposition": 'attachment; filename="spades-game.jsonl"'}
        return Response(text, headers=headers, media_type="application/jsonl")

    def watch_bots(self, body: bytes) -> Any:
        """Starts a game between bots, with the chosen levels and rules."""
        lineup, seed = self._chosen_lineup(_json_object(body))
        players = [lineup.at(seat).title for seat in range(lineup.rules.players)]
        viewing = Viewing(lineup.rules, lineup.title, bots_play(lineup, seed), players, lineup.others.bot)
        return self._open_viewing(viewing, HEAD_START_SECONDS)

    def watch_record(self, body: bytes) -> Any:
        """Opens the first game of an uploaded file of records."""
        try:
            record = next(parse_records(io.BytesIO(body), "the record"))
        except SpadesError as error:
            raise SpadesError(_why_no_record(error)) from None
        if len(record.hands) > MAX_WATCHED_HANDS:
            raise SpadesError(
                f"That game has {len(record.hands)} hands, and the table shows at most {MAX_WATCHED_HANDS}."
            )
        viewing = Viewing(record.rules, self._menu.title_of(record.rules), record.positions(), record.players)
        return self._open_viewing(viewing, seconds=math.inf)

    def watch_step(self, _body: bytes, key: str, step: str) -> Any:
        """One position of a game that is being watched."""
        if not re.fullmatch(r"[0-9]{1,9}", step):
            raise UnknownGameError(f"the game has no step {brief(step)}")
        return self._viewings.get(key).frame(int(step))

    def _chosen_lineup(self, choice: dict[str, Any]) -> tuple[Lineup, int | None]:
        """The lineup that the page chose for a new game, and that game's seed."""
        level = one_of("level", choice.get("level"), self._menu.levels)
        partner_level = one_of("level", choice.get("partner") or level, self._menu.levels)
        rules = self._menu.chosen_rules(choice)
        seed = next(self._seeds)
        return self._lineup(rules, level, partner_level, lambda name: self._menu.player(name, rules, seed)), seed

    def _lineup(self, rules: Rules, level: str, partner_level: str, player_at: Callable[[str], Player]) -> Lineup:
        """`player_at` makes the player of a level."""
        others = player_at(level)
        has_partners = rules.players > rules.teams
        ours = player_at(partner_level) if has_partners and partner_level != level else others
        return Lineup(rules, self._menu.title_of(rules), ours, others)

    def _saved_player(self, rules: Rules, level: str) -> Player:
        """The player of a level that a saved game names, which may be one that an earlier release offered."""
        if level in (*self._menu.levels, "rollout"):
            with contextlib.suppress(OtherRulesError):
                return self._menu.player(level, rules, None)
            if level in LEVELS:  # Under rules with no policy, another bot once played under this name.
                name, _, _skill = level.partition("@")
                return self._menu.player(stood_in_for(name), rules, None)
        raise UnknownGameError(f"it needs {brief(level)}: start spades play with the same --policy")

    def _sitting(self, key: str) -> Sitting:
        """The game with this key. If it is not in memory, it is taken up from its file."""
        with contextlib.suppress(UnknownGameError):
            return self._sittings.get(key)
        try:
            heading, record = self._saved.load(key)
        except SpadesError as error:
            raise UnknownGameError(str(error)) from None
        level = str(heading.get("level"))
        partner_level = str(heading.get("partner", level))
        lineup = self._lineup(record.rules, level, partner_level, partial(self._saved_player, record.rules))
        sitting = Sitting(lineup, seed=None)
        sitting.take_up(record)
        self._sittings.add(sitting, key)
        return self._sittings.get(key)  # Another thread may have taken it up first.

    def _save_and_answer(self, key: str, frames: list[Frame]) -> dict[str, Any]:
        """A game that cannot be saved goes on, and the page says so."""
        try:
            self._sitting(key).save(self._saved, key)
        except SpadesError:
            return {"id": key, "frames": frames, "saved": False}
        return {"id": key, "frames": frames, "saved": True}

    def _open_viewing(self, viewing: Viewing, seconds: float) -> Any:
        """Plays it on for so long, and tells the page how to ask for its steps."""
        viewing.play_on(steps=1, seconds=seconds)
        return {"id": self._viewings.add(viewing), "steps": len(viewing.steps), "players": viewing.players}


def _why_no_record(error: SpadesError) -> str:
    if isinstance(error, NotARecordError):
        advice = "Choose one that you saved with Download record, or with spades arena --record."
        return f"That file is not a record of a Spades game. {advice}"
    if isinstance(error, VersionError):
        return "That record was saved by another version of this program. Upgrade to open it."
    where = f", at its line {error.line}" if error.line else ""
    return f"That record is cut short, or holds a move that cannot be{where}. spades replay gives the details."


def _json_object(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        sent = json.loads(body)
        if isinstance(sent, dict):
            return sent
    raise SpadesError("the request must be a JSON object")
