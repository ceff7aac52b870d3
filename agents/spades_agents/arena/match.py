"""A match on duplicate deals.

The deals are cut into pieces, each with its own copies of the bots. A piece is seeded from the match's seed and its
first deal, so the result does not depend on which thread plays it, nor on which pieces are played in step with it.

The games of a piece move in step, and so finish together. A bot that is asked one position at a time may take hours
over a large piece, and a match that stopped would then have finished nothing. So its pieces start small, and grow.

So there are three runs of deals. A *block* shares the seed of its cards. A *piece* lies in one block, and shares its
bots' seeds. A *group* is some pieces that are played in step, and is the only one that `concurrency` changes.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import pairwise
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from spades_agents.arena.deals import DEAL_BLOCK, PlayedDeals, play_deals
from spades_agents.arena.recording import Recorder
from spades_agents.arena.results import MatchResult, summarise
from spades_agents.arena.signals import exit_on_signal
from spades_agents.arena.terms import Terms
from spades_agents.base import Bot
from spades_agents.bots.command import CommandBot
from spades_agents.bots.foreign import DEFAULT_TIMEOUT, ForeignBot
from spades_agents.bots.names import borrowed
from spades_agents.bots.spelling import split_team
from spades_agents.bots.text import told_goal
from spades_env import GameRecord, Rules
from spades_env.core.rules import RulesLike
from spades_env.errors import SpadesError, function, log
from spades_env.prompts import Goal

PIECE_SHARE = 4
"""A growing piece has the number of deals before it divided by this, and at least one."""
LARGEST_GROWN_PIECE = 32


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its cgroup's quota."""
    from joblib import cpu_count

    return int(cpu_count())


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


def _whole_pieces(deals: int, largest: int) -> list[range]:
    """Cuts the deals into pieces of work, none of which spans two blocks of seeds."""
    cuts = sorted({*range(0, deals, largest), *range(0, deals, DEAL_BLOCK), deals})
    return [range(start, stop) for start, stop in pairwise(cuts)]


def _growing_pieces(deals: int, largest: int) -> list[range]:
    """As `_whole_pieces`, but the first have one deal each."""
    pieces = []
    start = 0
    while start < deals:
        size = min(max(start // PIECE_SHARE, 1), largest, LARGEST_GROWN_PIECE)
        end_of_block = start - start % DEAL_BLOCK + DEAL_BLOCK
        pieces.append(range(start, min(start + size, end_of_block, deals)))
        start = pieces[-1].stop
    return pieces


def _least_deals_in_step(slow_bots: list[ForeignBot], terms: Terms, is_recorded: bool) -> int:
    """How many deals to play in step, if one piece has fewer."""
    if not slow_bots:
        return 1
    if not is_recorded and all(isinstance(bot, CommandBot) for bot in slow_bots):
        return DEAL_BLOCK  # No record can be lost, and a step of a few games costs more than a quick program does.
    # A deal is several games, so each of the bot's threads has another to ask about while one waits for other seats.
    return terms.concurrency or 1


def _in_groups(pieces: list[range], least_deals: int) -> list[list[range]]:
    """Joins pieces of one block into groups that are played in step, and have at least so many deals if they can."""
    groups: list[list[range]] = []
    for piece in pieces:
        starts_a_block = piece.start % DEAL_BLOCK == 0
        if starts_a_block or piece.start - groups[-1][0].start >= least_deals:
            groups.append([])
        groups[-1].append(piece)
    return groups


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


def as_recorder(record: Any) -> Recorder | None:
    """A user's `record` option as a `Recorder`. One that is a recorder already goes on counting."""
    if record is None or isinstance(record, Recorder):
        return record
    return Recorder(function("record", record))


def play_sides(
    sides: Sequence[list[Bot]], terms: Terms, recorder: Recorder | None = None, pieces_may_grow: bool = True
) -> MatchResult:
    """Plays a match between bots that are loaded.

    The suite turns `pieces_may_grow` off. Other pieces would give the bots other seeds, and its scores must not change.
    """
    goal = Goal.CHARGED_MARGIN if terms.single_hands else Goal.GAME
    sides = [[told_goal(bot, goal) for bot in side] for side in sides]
    bots = sides[0] + sides[1]
    users_bots = [bot for bot in bots if isinstance(bot, ForeignBot)]
    slow_bots = [bot for bot in users_bots if not bot.batched]
    cut = _growing_pieces if slow_bots and pieces_may_grow else _whole_pieces
    pieces = cut(terms.deals, largest=min(bot.deals_at_once for bot in bots))
    groups = _in_groups(pieces, _least_deals_in_step(slow_bots, terms, is_recorded=recorder is not None))

    # The user's code is called in order, from one thread, unless `concurrency` allows more.
    calls_users_code = recorder is not None or bool(users_bots)
    threads = 1 if calls_users_code else min(terms.workers or usable_cores(), len(groups))
    teams = terms.rules.teams
    hide_bar = None if terms.progress else True  # With None, tqdm shows it only at a terminal.
    has_programs = any(isinstance(bot, CommandBot) for bot in bots)
    parts = []
    with (
        exit_on_signal() if has_programs else nullcontext(),  # A program that hangs would outlive a sudden end.
        threadpool_limits(1, "blas"),  # The products are too small to share, and waiting BLAS threads stall badly.
        _mapper(threads) as map_groups,
        tqdm(total=terms.deals * teams, unit=terms.unit.removesuffix("s"), disable=hide_bar, leave=False) as bar,
    ):
        for played in map_groups(lambda group: play_deals(sides, group, terms, recorder), groups):
            parts.append(played)
            bar.update(len(played.side) * teams)
    return summarise(PlayedDeals.join(parts), sides, terms)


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
    illegal: str = "raise",
    concurrency: int | None = None,
) -> MatchResult:
    """Plays two entrants against each other on duplicate deals.

    Each deal is played once with `first` in each team's seats, so `games` and `hands` are rounded up to whole deals.

    Args:
        first: The entrant whose side the result takes: a bot's name, `A+B` for a mixed team, any object with `act`,
            the factory of one, or a list of a team's members.
        second: The entrant that holds all the other teams, in any of the same forms.
        games: How many whole games to play. The default is 1,000.
        hands: How many single hands to play from 0-0, in place of games.
        rules: A preset, a rules file or a `Rules`.
        seed: For the deals and for the bots' random choices.
        max_hands: A game that lasts this many hands goes to the team ahead. By default games are played out.
        workers: How many threads play. The default is one for each core. The result does not depend on it. A match
            with `record`, or with a bot of your own, uses just one.
        timeout: The seconds that a bot of your own may take for a move, unless it has a timeout already.
        record: A function that is called with each game's `GameRecord`. If the match stops early, it has still been
            given every game that was finished.
        progress: Whether to show a progress bar at a terminal.
        distinct: Whether every game has a deal of its own. That suits a dataset, and makes a noisier match.
        illegal: What an answer that is not a legal move does. `"raise"` stops the match, `"random"` puts a random
            legal move in its place, and `"forfeit"` ends that game as a loss.
        concurrency: The most games that a bot of your own is asked about at once. The result does not depend on it.
            By default it is 1, and a `batched` bot has no limit.

    Returns:
        The win rate and the margin with their intervals, and how each side played.
    """
    terms = Terms.checked(
        rules=rules,
        games=games,
        hands=hands,
        seed=seed,
        max_hands=max_hands,
        workers=workers,
        progress=progress,
        distinct=distinct,
        illegal=illegal,
        concurrency=concurrency,
    )
    recorder = as_recorder(record)
    earlier_repeats = recorder.repeats if recorder else 0
    with ExitStack() as stack:
        if recorder:
            stack.enter_context(exit_on_signal())
        sides = [
            load_team(first, terms.rules, 2 * terms.seed, timeout, stack),
            load_team(second, terms.rules, 2 * terms.seed + 1, timeout, stack),
        ]
        result = play_sides(sides, terms, recorder)

    if recorder and (repeats := recorder.repeats - earlier_repeats):
        advice = "--distinct, or distinct=True, gives every game its own deal"
        log.warning(f"{repeats:,} recorded games repeat another, move for move; {advice}")
    return result
