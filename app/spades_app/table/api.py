"""The answers to the page's calls. A call picks among fixed names, and never names a file or a program."""

import contextlib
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
from spades_app.table.saved import Origin, SavedGames, origins_in
from spades_app.table.sessions import Lineup, Sitting
from spades_app.table.uploads import Upload
from spades_app.table.viewing import Viewing
from spades_env import GameRecord, Rules
from spades_env.errors import SpadesError, brief, one_of
from spades_env.help import help_for
from spades_env.records.file import record_text

OFFERED_TO_RESUME = 3
CHANGED = " (changed since the game was saved)"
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
        self._uploads: RecentGames[Upload] = RecentGames()

    def options(self, _body: bytes) -> Any:
        """What the first screen offers: the levels, the rules, the help for each of those, and the games to resume."""
        return self._menu.describe() | {
            "help": {name: help_for(rules) for name, rules in self._menu.rules.items()},
            "unfinished": self._saved.unfinished(OFFERED_TO_RESUME),
        }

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

    def finish(self, _body: bytes, key: str) -> Any:
        """Stops offering to resume a game, once the page has shown its result."""
        self._sitting(key).finish()
        return self._save_and_answer(key, frames=[])

    def hint(self, _body: bytes, key: str) -> Any:
        """Advises the person."""
        return self._sitting(key).hint()

    def record(self, _body: bytes, key: str) -> Any:
        """The game's finished hands, as a file to download."""
        return _download(self._sitting(key).record())

    def watch_bots(self, body: bytes) -> Any:
        """Starts a game between bots, with the chosen levels and rules."""
        lineup, seed = self._chosen_lineup(_json_object(body))
        return self._open_viewing(Viewing.of_bots(lineup, seed), HEAD_START_SECONDS)

    def watch_record(self, body: bytes) -> Any:
        """Opens the first game that can be shown of an uploaded file, and holds the file for its other games."""
        upload = Upload(body)
        first = upload.first_game()
        file = {"id": self._uploads.add(upload), "games": upload.games, "number": first.number}
        return self._open_record(first.record, file) | {"passed_over": first.passed_over}

    def watch_other_record(self, body: bytes, key: str) -> Any:
        """Opens another game of a file that was uploaded."""
        upload = self._uploads.get(key)
        number = _json_object(body).get("number")
        return self._open_record(upload.record(number), {"id": key, "games": upload.games, "number": number})

    def watched_record(self, _body: bytes, key: str) -> Any:
        """A game that is being watched, as a file to download."""
        return _download(self._viewings.get(key).record())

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
        try:
            return self._lineup(rules, level, partner_level, lambda name: self._menu.player(name, rules, seed)), seed
        except OtherRulesError as error:
            raise SpadesError(f"{error} Choose hard-scripted, which plays any rules.") from None

    def _lineup(self, rules: Rules, level: str, partner_level: str, player_at: Callable[[str], Player]) -> Lineup:
        """`player_at` makes the player of a level."""
        others = player_at(level)
        has_partners = rules.players > rules.teams
        ours = player_at(partner_level) if has_partners and partner_level != level else others
        return Lineup(rules, self._menu.title_of(rules), ours, others)

    def _saved_player(self, rules: Rules, origins: dict[str, Origin], level: str) -> Player:
        """The player of a level that a saved game names, which may be one that an earlier release offered."""
        if level not in (*self._menu.levels, "rollout"):
            raise UnknownGameError(f"it needs {brief(level)}: start spades play with the same --policy")
        try:
            return _as_saved(self._menu.player(level, rules, None), origins.get(level))
        except OtherRulesError:
            if level not in LEVELS:
                raise
        # Under rules with no policy, another bot once played under this name.
        name, _, _skill = level.partition("@")
        return self._menu.player(stood_in_for(name), rules, None)

    def _sitting(self, key: str) -> Sitting:
        """The game with this key. If it is not in memory, it is taken up from its file."""
        with contextlib.suppress(UnknownGameError):
            return self._sittings.get(key)
        try:
            heading, record = self._saved.load(key)
            origins = origins_in(heading)
        except SpadesError as error:
            raise UnknownGameError(str(error)) from None
        level = str(heading.get("level"))
        partner_level = str(heading.get("partner", level))
        lineup = self._lineup(record.rules, level, partner_level, partial(self._saved_player, record.rules, origins))
        sitting = Sitting(lineup, seed=None)
        sitting.take_up(record, result_was_seen=bool(heading.get("over")))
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

    def _open_record(self, record: GameRecord, file: dict[str, Any]) -> Any:
        """`file` tells the page which game of which upload this is."""
        return self._open_viewing(Viewing.of_record(record, self._menu), seconds=math.inf) | {"file": file}


def _as_saved(player: Player, saved: Origin | None) -> Player:
    """The player, if its policy is the one that was saved. A file that has been trained on since is marked."""
    if saved is None or player.origin is None or player.origin.sha256 == saved.sha256:
        return player
    if player.origin.path == saved.path:
        return player._replace(title=player.title + CHANGED)
    raise UnknownGameError(f"it needs {saved.path}, not {player.origin.path}: start spades play with the same --policy")


def _download(record: GameRecord) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="spades-game.jsonl"'}
    return Response(record_text(record), headers=headers, media_type="application/jsonl")


def _json_object(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        sent = json.loads(body)
        if isinstance(sent, dict):
            return sent
    raise SpadesError("the request must be a JSON object")
