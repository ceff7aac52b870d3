"""The options of a match, checked."""

import math
from dataclasses import dataclass

from spades_agents.referee import ILLEGAL_CHOICES
from spades_env import Rules
from spades_env.core.episode import MAX_HANDS
from spades_env.core.rules import RulesLike
from spades_env.errors import SpadesError, flag, one_of, whole_number

DEFAULT_GAMES = 1000
MAX_MATCH_GAMES = 2_000_000
MAX_SEED = 2**63 - 1
MAX_WORKERS = 1024
MAX_CONCURRENCY = 256


@dataclass(frozen=True)
class Terms:
    """How a match is played. `play_match` explains the options."""

    rules: Rules
    unit: str
    """`"games"`, or `"hands"` when each game is a single hand."""
    deals: int
    seed: int
    max_hands: int
    """The hands after which a game is stopped. For single hands it is 1."""
    workers: int | None
    progress: bool
    distinct: bool
    illegal: str
    concurrency: int | None

    @classmethod
    def checked(
        cls,
        *,
        rules: RulesLike,
        games: int | None,
        seed: int,
        workers: int | None,
        progress: bool,
        illegal: str,
        concurrency: int | None,
        hands: int | None = None,
        max_hands: int | None = None,
        distinct: bool = False,
    ) -> "Terms":
        """The terms that a user's options ask for. A bad one is refused."""
        rules = Rules.load(rules)
        unit, length = _checked_length(games, hands)
        return cls(
            rules=rules,
            unit=unit,
            deals=math.ceil(length / rules.teams),
            seed=whole_number("seed", seed, 0, MAX_SEED),
            max_hands=_checked_max_hands(rules, unit, max_hands),
            workers=None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS),
            progress=flag("progress", progress),
            distinct=flag("distinct", distinct),
            illegal=checked_illegal(illegal),
            concurrency=checked_concurrency(concurrency),
        )

    @property
    def single_hands(self) -> bool:
        """Whether each game is one hand from 0-0."""
        return self.unit == "hands"


def checked_illegal(illegal: object) -> str:
    """What a bad answer is to do, as one of ILLEGAL_CHOICES."""
    return one_of("choice for illegal", illegal, ILLEGAL_CHOICES)


def checked_concurrency(concurrency: object) -> int | None:
    """The user's limit on the games that a bot is asked about at once, or None if there is none."""
    return None if concurrency is None else whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY)


def _checked_length(games: int | None, hands: int | None) -> tuple[str, int]:
    """The unit in which a match is counted, and how many of them were asked for."""
    if games is not None and hands is not None:
        raise SpadesError("give games or hands, not both")
    if hands is not None:
        return "hands", whole_number("hands", hands, 1, MAX_MATCH_GAMES)
    if games is not None:
        return "games", whole_number("games", games, 1, MAX_MATCH_GAMES)
    return "games", DEFAULT_GAMES


def _checked_max_hands(rules: Rules, unit: str, max_hands: int | None) -> int:
    """The hands after which a game is stopped."""
    if unit == "hands":
        if max_hands is not None:
            raise SpadesError("max_hands is for whole games, and does not go with hands")
        return 1
    if max_hands is not None:
        return whole_number("max_hands", max_hands, 1, MAX_HANDS)
    # This is far more than a game that can end needs.
    return rules.hand_limit + max(1000, (rules.target - rules.floor) // 10)
