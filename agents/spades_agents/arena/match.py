"""A match on duplicate deals.

The deals are cut into pieces, which threads play with their own copies of the bots. Each piece is seeded from the
match's seed and its first deal, so the result does not depend on which thread plays it.
"""

import copy
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from spades_agents.arena.deals import DEAL_BLOCK, PlayedDeals, play_deals
from spades_agents.arena.results import MatchResult, summarise
from spades_agents.base import Bot
from spades_agents.bots.foreign import DEFAULT_TIMEOUT, ForeignBot
from spades_agents.bots.names import borrowed
from spades_agents.bots.spelling import split_team
from spades_env import GameRecord, Rules
from spades_env.core.episode import MAX_HANDS
from spades_env.core.rules import RulesLike
from spades_env.errors import SpadesError, flag, function, log, whole_number
from spades_env.records.record import HandRecord

DEFAULT_GAMES = 1000
MAX_MATCH_GAMES = 2_000_000
MAX_SEED = 2**63 - 1
MAX_WORKERS = 1024


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its cgroup's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def _checked_length(games: int | None, hands: int | None) -> tuple[str, int]:
    """The unit in which a match is counted, and how many of them were asked for."""
    if games is not None and hands is not None:
        raise SpadesError("give games or hands, not both")
    if hands is not None:
        return "hands", whole_number("hands", hands, 1, MAX_MATCH_GAMES)
    if games is not None:
        return "games", whole_number("games", games, 1, MAX_MATCH_GAMES)
    return "games", DEFAULT_GAMES


def _checked_max_hands(rules: Rules, unit: str, max_hands: int | None) -> int | None:
    """The hands after which a game is truncated, or None in a match of single hands."""
    if unit == "hands":
        if max_hands is not None:
            raise SpadesError("max_hands is for whole games, and does not go with hands")
        return None
    if max_hands is not None:
        return whole_number("max_hands", max_hands, 1, MAX_HANDS)
    # This is far more than a game that can end needs.
    return rules.hand_limit + max(1000, (rules.target - rules.floor) // 10)


def load_team(entrant: Any, rules: Rules, seed: int, timeout: float, stack: ExitStack) -> list[Bot]:
    """An entrant's members. Those loaded here are closed when the stack unwinds."""
    if isinstance(entrant, str):
        members = split_team(entrant)
    elif isinstance(entrant, list | tuple):
        members = list(entrant)
    else:
        members = [entrant]
    seats = rules.players // rules.teams
    if not members or seats % len(members) != 0:
        raise SpadesError(f"a team has {seats} seat(s) under these rules, which {len(members)} bots cannot share")
    return [stack.enter_context(borrowed(member, rules, seed, timeout)) for member in members]


def private_copy(bot: Bot) -> Bot:
    """A bot that can be reseeded without touching the original. A user's own bot cannot be copied, and is shared."""
    return bot if isinstance(bot, ForeignBot) else copy.copy(bot)


def _pieces(deals: int, largest: int) -> list[range]:
    """Cuts the deals into pieces of work, none of which spans two blocks of seeds."""
    cuts = sorted({*range(0, deals, largest), *range(0, deals, DEAL_BLOCK), deals})
    return [range(start, stop) for start, stop in pairwise(cuts)]


@contextmanager
def _mapper(workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """`map`, on threads if there are several. Compiled code and matrix products release the interpreter."""
    if workers == 1:
        yield map
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool.map
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Recorder:
    """Passes games on to the user's function, and counts those that are the same as the one before."""

    def __init__(self, record: Callable[[GameRecord], None]) -> None:
        self.repeats = 0
        self._record = record
        self._last_hands: list[HandRecord] = []

    def __call__(self, game: GameRecord) -> None:
        if game.hands == self._last_hands:
            self.repeats += 1
        self._last_hands = list(game.hands)
        self._record(game)


def play_match(
    first: Any,
    second: Any,
    *,
    games: int | None = None,
    hands: int | None = None,
    rules: RulesLike = "standard",
    seed: int = 0,
    max_hands: int | None = None,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    record: Callable[[GameRecord], None] | None = None,
    progress: bool = False,
    distinct: bool = False,
) -> MatchResult:
    """Plays two entrants against each other on duplicate deals.

    Each deal is played once with `first` in each team's seats, so `games` and `hands` are rounded up to whole deals.

    Args:
        first: The entrant whose side the result takes: a bot's name, `A+B` for a mixed team, any object with `act`,
            or a list of a team's members.
        second: The entrant that holds all the other teams, in any of the same forms.
        games: How many whole games to play. The default is 1,000.
        hands: How many single hands to play from 0-0, in place of games.
        rules: A preset, a rules file or a `Rules`.
        seed: For the deals and for the bots' random choices.
        max_hands: A game that lasts this many hands goes to the team ahead. By default games are played out.
        workers: How many threads play. The default is one for each core. The result does not depend on it.
        timeout: The seconds that a bot of your own may take for a move, unless it has a timeout already.
        record: A function that is called with each game's `GameRecord`.
        progress: Whether to show a progress bar at a terminal.
        distinct: Whether every game has a deal of its own. That suits a dataset, and makes a noisier match.

    Returns:
        The win rate and the margin with their intervals, and how each side played.
    """
    rules = Rules.load(rules)
    unit, length = _checked_length(games, hands)
    deals = math.ceil(length / rules.teams)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    max_hands = _checked_max_hands(rules, unit, max_hands)
    workers = usable_cores() if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
    hide_bar = None if flag("progress", progress) else True  # With None, tqdm shows it only at a terminal.
    distinct = flag("distinct", distinct)
    recorder = None if record is None else _Recorder(function("record", record))

    with ExitStack() as stack:
        sides = [
            load_team(first, rules, 2 * seed, timeout, stack),
            load_team(second, rules, 2 * seed + 1, timeout, stack),
        ]
        bots = sides[0] + sides[1]
        pieces = _pieces(deals, largest=min(bot.deals_at_once for bot in bots))

        def play(piece: range) -> PlayedDeals:
            copies = [[private_copy(bot) for bot in side] for side in sides]
            return play_deals(rules, copies, piece, seed, max_hands, recorder, distinct)

        # The user's code is called in order, from one thread.
        calls_users_code = recorder is not None or any(isinstance(bot, ForeignBot) for bot in bots)
        threads = 1 if calls_users_code else min(workers, len(pieces))
        # The products are too small to share, and waiting BLAS threads stall badly on a busy machine.
        stack.enter_context(threadpool_limits(1, "blas"))
        map_pieces = stack.enter_context(_mapper(threads))
        bar = tqdm(total=deals * rules.teams, unit=unit.removesuffix("s"), disable=hide_bar, leave=False)
        stack.enter_context(bar)
        parts = []
        for piece, played in zip(pieces, map_pieces(play, pieces), strict=True):
            parts.append(played)
            bar.update(len(piece) * rules.teams)

    if recorder and recorder.repeats:
        advice = "--distinct, or distinct=True, gives every game its own deal"
        log.warning(f"{recorder.repeats:,} recorded games repeat another, move for move; {advice}")
    return summarise(PlayedDeals.join(parts), rules, sides, unit, seed)
