"""`suite-1`. Its bots, rules, sizes and seeds never change: a changed suite gets a new name."""

import itertools
import os
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spades_agents.arena.contest import play_match
from spades_agents.arena.intervals import Interval, win_interval
from spades_agents.base import Bot, OtherRulesError
from spades_agents.bots.description import Description
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.names import as_bot
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.python import FactoryError
from spades_agents.evaluation.mistakes import KINDS, wrong_bids
from spades_agents.evaluation.partners import PARTNERS, Partner
from spades_env import Rules, __version__
from spades_env.errors import flag, import_extra, log
from spades_env.files import FilePath

SUITE = "suite-1"
SEED = 1 << 50
"""Each row has the next. They are far from those that people type, and from the trainer's."""
QUICK_SHARE = 10
LADDER = {"random": 500, "easy": 1000, "normal": 2000, "hard-scripted": 4000, "rollout": 600}
PARTNER_GAMES, HOUSE_GAMES, POSITIONS = 2000, 1000, 2500
OPPONENT = "hard-scripted"
HOUSE_RULES = {
    "short game": Rules(target=270, floor=-130),
    "cheap nil, dear bags": Rules(nil_bonus=40, blind_nil_bonus=80, bag_limit=9, bag_penalty=120),
    "passing": Rules(nil_pass=2, blind_nil_pass=2, nil_bonus=70, target=450),
    "five hands": Rules(hand_limit=5, overtrick_points=-2, bag_penalty=0),
    "joker-deuce, mild sets": Rules.preset("joker-deuce", set_points=-7, target=550),
    "whiz, rich nil": Rules.preset("whiz", nil_bonus=130, target=350),
}
"""Each has a value that the trainer never draws."""


@dataclass(frozen=True)
class Row:
    name: str
    score: float
    """The share of games won, or of positions with no mistake."""
    ci95: Interval
    count: int
    margin_per_hand: float | None = None


@dataclass(frozen=True)
class Track:
    score: float
    """The mean of its rows."""
    ci95: Interval
    rows: list[Row]

    @classmethod
    def of(cls, rows: list[Row]) -> "Track":
        """The rows are independent, so the distances to each end of their intervals add as squares."""
        scores, ends = np.array([row.score for row in rows]), np.array([row.ci95 for row in rows])
        low, high = np.linalg.norm(ends - scores[:, None], axis=0) / len(rows)
        return cls(float(scores.mean()), (float(scores.mean() - low), float(scores.mean() + high)), rows)


@dataclass(frozen=True)
class Evaluation:
    bot: str
    quick: bool
    tracks: dict[str, Track | None]
    """None for one whose rules the bot cannot play."""
    bots: dict[str, dict[str, Any]]
    suite: str = SUITE
    seed: int = SEED
    version: str = __version__

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def plot(self, path: FilePath) -> None:
        """Draws every row, as PNG, SVG or PDF. It needs the `plot` extra."""
        import_extra("spades_agents.arena.charts", "plot").draw_evaluation(self, path)


class _Entrant:
    """The bot that is scored, under each of the suite's rules.

    A bot that is given as an object plays its own rules itself. A policy keeps one set of weights throughout: the name
    `hard` stands for the policy that plays the standard rules, even where another is installed for other rules.
    """

    def __init__(self, bot: Any, stack: ExitStack) -> None:
        self.factory_errors: list[FactoryError] = []
        self._stack = stack
        self._given = bot
        self._is_name = isinstance(bot, str | os.PathLike)
        self._description: Description | None = None
        if self._is_name:
            self.name = os.fsdecode(bot)
            self._description = Description.parse(bot, seed=0).with_fixed_weights(Rules())
            return
        self.name = str(getattr(bot, "name", type(bot).__name__))
        if isinstance(bot, NeuralBot | ExpertBot):
            self._description = Description.of(bot, seed=0)
        elif isinstance(bot, Bot) and bot.loaded_from:
            self._description = bot.loaded_from.changed(**bot.current_settings())

    def _load(self, rules: Rules) -> Bot | None:
        # An object that names no rules is taken to play the standard ones.
        if not self._is_name and rules == getattr(self._given, "rules", Rules()):
            return as_bot(self._given, rules, 0)
        if self._description:
            player = self._stack.enter_context(closing(self._description.load(rules)))
            player.name = self.name
            return player
        if isinstance(self._given, Bot):
            return as_bot(self._given.under(rules), rules, 0)
        return None

    def under(self, rules: Rules) -> Bot | None:
        """None if it cannot play these rules."""
        try:
            return self._load(rules)
        except FactoryError as error:
            self.factory_errors.append(error)
        except OtherRulesError:
            pass
        return None


def evaluate(bot: Any, quick: bool = False, *, workers: int | None = None, progress: bool = False) -> Evaluation:
    """Scores a bot, in any form that `play_match` takes, on the suite. `quick` plays a tenth of each row."""
    share, seeds, bots = QUICK_SHARE if flag("quick", quick) else 1, itertools.count(SEED), dict[str, Any]()
    tracks: dict[str, Track | None] = dict.fromkeys(("ladder", "partners", "house_rules", "mistakes"))

    def played(name: str, team: list[Bot], opponent: str, games: int, seed: int) -> Row:
        match = play_match(
            team, opponent, games=games // share, rules=team[0].rules, seed=seed, workers=workers, progress=progress
        )
        for bot_name, identity in match.bots.items():
            # A factory may make another bot for other rules, and each is cited.
            is_another = bots.get(bot_name, identity) != identity
            bots[f"{bot_name} ({name})" if is_another else bot_name] = identity
        return Row(name, match.win_rate, match.ci95, match.games, match.margin_per_hand)

    def sound(player: Bot, kind: Any, size: int) -> Row:
        player.reseed(SEED)
        right = np.arange(size) >= wrong_bids(player, kind, size)
        return Row(kind.__name__.replace("_", " "), float(right.mean()), win_interval(right), size)

    ladder, partners, house = (list(zip(rows, seeds, strict=False)) for rows in (LADDER, PARTNERS, HOUSE_RULES))
    with ExitStack() as stack:
        entrant = _Entrant(bot, stack)
        player = entrant.under(Rules())
        housed = {name: one for name, rules in HOUSE_RULES.items() if (one := entrant.under(rules))}
        if entrant.factory_errors:
            if not (player or housed):
                raise entrant.factory_errors[0]
            log.warning(f"a track gets no score, since under its rules {entrant.factory_errors[0]}")
        if player:
            tracks["ladder"] = Track.of([played(name, [player], name, LADDER[name], seed) for name, seed in ladder])
            tracks["partners"] = Track.of(
                [
                    played(name, [player, Partner(name, Rules())], OPPONENT, PARTNER_GAMES, seed)
                    for name, seed in partners
                ]
            )
            tracks["mistakes"] = Track.of([sound(player, kind, POSITIONS // share) for kind in KINDS])
        if len(housed) == len(HOUSE_RULES):
            tracks["house_rules"] = Track.of(
                [played(name, [housed[name]], OPPONENT, HOUSE_GAMES, seed) for name, seed in house]
            )
    return Evaluation(entrant.name, share > 1, tracks, bots)
