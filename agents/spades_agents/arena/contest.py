"""Matches on duplicate deals."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from spades_agents.arena.deals import DEAL_BLOCK, Outcomes, play_deals
from spades_agents.arena.results import MatchResult, summarise
from spades_agents.base import Bot
from spades_agents.bots.names import borrowed
from spades_agents.bots.spelling import split_team
from spades_agents.bots.watch import DEFAULT_TIMEOUT, ForeignBot
from spades_env import GameRecord, Rules
from spades_env.core.episode import MAX_HANDS
from spades_env.core.rules import RulesLike
from spades_env.errors import SpadesError, flag, function, log, whole_number
from spades_env.records.record import HandRecord

DEFAULT_GAMES = 1000
MAX_MATCH_GAMES = 2_000_000


def usable_cores() -> int:
    """Within the process's affinity and its cgroup's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def _most_hands(rules: Rules) -> int:
    """Far more than a game that can end needs."""
    return rules.hand_limit + max(1000, (rules.target - rules.floor) // 10)


def load_team(entrant: Any, rules: Rules, seed: int, timeout: float, stack: ExitStack) -> list[Bot]:
    """An entrant's members. Those loaded here are closed when the stack unwinds."""
    members = split_team(entrant) if isinstance(entrant, str) else entrant
    members = members if isinstance(members, list | tuple) else [members]
    size = rules.players // rules.teams
    if not members or size % len(members):
        raise SpadesError(f"a team has {size} seat(s) under these rules, which {len(members)} bots cannot share")
    return [stack.enter_context(borrowed(member, rules, seed, timeout)) for member in members]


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


class _Repeats:
    """Passes games on, and counts those that are the same as the one before."""

    def __init__(self, record: Callable[[GameRecord], None]) -> None:
        self._record, self.repeats = record, 0
        self._last: list[HandRecord] = []

    def __call__(self, game: GameRecord) -> None:
        self.repeats += game.hands == self._last
        self._last = list(game.hands)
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
    """Plays whole `games`, or single `hands`, rounded up so that `first` holds each team's cards of every deal.

    An entrant is a bot's name, `A+B`, any object with `act`, or a list of a team's members. The result does not
    depend on `workers`. `record` is called with each game. With `distinct`, every game has a deal of its own, which
    suits a dataset and makes a noisier match.
    """
    rules = Rules.load(rules)
    if games is not None and hands is not None:
        raise SpadesError("give games or hands, not both")
    unit, wanted = ("games", DEFAULT_GAMES if games is None else games) if hands is None else ("hands", hands)
    deals = -(-whole_number(unit, wanted, 1, MAX_MATCH_GAMES) // rules.teams)
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    if hands is not None and max_hands is not None:
        raise SpadesError("max_hands is for whole games, and does not go with hands")
    limit = _most_hands(rules) if max_hands is None else whole_number("max_hands", max_hands, 1, MAX_HANDS)
    workers = usable_cores() if workers is None else whole_number("workers", workers, 1, 1024)
    progress, distinct = flag("progress", progress), flag("distinct", distinct)
    keep = None if record is None else _Repeats(function("record", record))
    with ExitStack() as stack:
        sides = [load_team(entrant, rules, 2 * seed + i, timeout, stack) for i, entrant in enumerate((first, second))]
        bots = [bot for side in sides for bot in side]
        size = min(bot.deals_at_once for bot in bots)
        cuts = sorted({*range(0, deals, size), *range(0, deals, DEAL_BLOCK), deals})
        chunks = [range(*ends) for ends in pairwise(cuts)]

        def play(chunk: range) -> Outcomes:
            own = [[bot if isinstance(bot, ForeignBot) else copy.copy(bot) for bot in side] for side in sides]
            return play_deals(rules, own, chunk, seed, limit if hands is None else None, keep, distinct)

        alone = record is not None or any(isinstance(bot, ForeignBot) for bot in bots)
        # The products are too small to share, and waiting BLAS threads stall badly on a busy machine.
        stack.enter_context(threadpool_limits(1, "blas"))
        mapper = stack.enter_context(_mapper(1 if alone else min(workers, len(chunks))))
        bar = stack.enter_context(
            tqdm(total=deals * rules.teams, unit=unit[:-1], disable=None if progress else True, leave=False)
        )
        parts = []
        for chunk, outcomes in zip(chunks, mapper(play, chunks), strict=True):
            parts.append(outcomes)
            bar.update(len(chunk) * rules.teams)
    if keep and keep.repeats:
        advice = "--distinct, or distinct=True, gives every game its own deal"
        log.warning(f"{keep.repeats:,} recorded games repeat another, move for move; {advice}")
    return summarise(Outcomes.join(parts), rules, sides, unit, seed)
