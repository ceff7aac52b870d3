"""Every entrant against every other, and beside every other."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import Any

from spades_agents.arena.contest import load_team, play_match
from spades_agents.arena.intervals import Interval
from spades_agents.arena.ratings import fit_ratings
from spades_agents.arena.results import MatchResult, distinct_names
from spades_agents.bots.watch import DEFAULT_TIMEOUT
from spades_env import Rules, __version__
from spades_env.errors import SpadesError, check_options, import_extra, listed, whole_number
from spades_env.files import FilePath

MAX_ENTRANTS = 32


@dataclass(frozen=True)
class Tournament:
    """`win_rates[a][b]` is a's rate against b, and `cross_play[a][b]` that of a and b as partners."""

    entrants: list[str]
    ratings: list[float]
    win_rates: list[list[float | None]]
    matches: list[MatchResult]
    rating_ci95: list[Interval | None]
    cross_play: list[list[float | None]] | None
    cross_matches: list[MatchResult]
    seed: int
    bots: dict[str, dict[str, Any]]
    version: str = __version__

    def to_dict(self, per_deal: bool = False) -> dict[str, Any]:
        played = {name: [one.to_dict(per_deal) for one in getattr(self, name)] for name in ("matches", "cross_matches")}
        return vars(self) | played

    def plot(self, path: FilePath) -> None:
        """Draws the ratings and the tables, as PNG, SVG or PDF. It needs the `plot` extra."""
        import_extra("spades_agents.arena.charts", "plot").draw_tournament(self, path)


def _grid(size: int, rates: dict[tuple[int, int], float]) -> list[list[float | None]]:
    return [[rates.get((one, other)) for other in range(size)] for one in range(size)]


def play_tournament(entrants: Sequence[Any], *, cross_play: Any = None, **options: Any) -> Tournament:
    """Every entrant against every other on the same seed. The options are those of `play_match`.

    `cross_play` names an opponent, which each pair of entrants then also plays as partners.
    """
    check_options(options, play_match, but=("first", "second"))
    entrants, rules = listed("entrants", entrants), Rules.load(options.get("rules", "standard"))
    size = whole_number("the number of entrants", len(entrants), 2, MAX_ENTRANTS)
    with ExitStack() as stack:
        seed, timeout = options.get("seed", 0), options.get("timeout", DEFAULT_TIMEOUT)
        teams = [load_team(entrant, rules, seed, timeout, stack) for entrant in entrants]
        if cross_play is not None and (rules.players // rules.teams % 2 or any(len(team) > 1 for team in teams)):
            raise SpadesError("cross-play needs teams of two, and entrants that are single bots")
        opponent = None if cross_play is None else load_team(cross_play, rules, seed, timeout, stack)
        # With more than two teams one plays against many, so a match the other way round is another match.
        pairs = list(combinations(range(size), 2))
        pairs += [(other, one) for one, other in pairs if rules.teams > 2]
        matches = {(one, other): play_match(teams[one], teams[other], **options) for one, other in pairs}
        partners = combinations_with_replacement(range(size), 2) if opponent else ()
        crossed = {(one, other): play_match(teams[one] + teams[other], opponent, **options) for one, other in partners}
    rates = {(other, one): 1 - match.win_rate for (one, other), match in matches.items()}
    rates |= {pair: match.win_rate for pair, match in matches.items()}
    together = {order: match.win_rate for pair, match in crossed.items() for order in (pair, (pair[1], pair[0]))}
    ratings, intervals = fit_ratings(size, matches)
    bots = [bot for team in (*teams, opponent or []) for bot in team]
    names = dict(zip(bots, distinct_names(bots), strict=True))
    return Tournament(
        entrants=["+".join(names[bot] for bot in team) for team in teams],
        seed=int(seed),
        bots={name: bot.identity() for bot, name in names.items()},
        ratings=ratings,
        win_rates=_grid(size, rates),
        matches=list(matches.values()),
        rating_ci95=intervals,
        cross_play=_grid(size, together) if crossed else None,
        cross_matches=list(crossed.values()),
    )
