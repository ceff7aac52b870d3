"""Every entrant against every other, and beside every other."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import Any

from spades_agents.arena.intervals import Interval
from spades_agents.arena.match import as_recorder, load_team, play_match
from spades_agents.arena.ratings import Matches, fit_ratings
from spades_agents.arena.results import MatchResult, distinct_names
from spades_agents.arena.signals import exit_on_signal
from spades_agents.base import Bot
from spades_agents.bots.foreign import DEFAULT_TIMEOUT
from spades_env import Rules, __version__
from spades_env.errors import SpadesError, check_options, import_extra, listed, whole_number
from spades_env.files import FilePath

MAX_ENTRANTS = 32


@dataclass(frozen=True)
class Tournament:
    """The result of `play_tournament`. Each list of entrants' figures is in the order that they were given.

    Attributes:
        entrants: Their names.
        ratings: Their Bradley-Terry ratings, on the Elo scale and with a mean of zero.
        win_rates: `win_rates[a][b]` is a's rate against b. It is None where a is b.
        matches: Every match between two entrants.
        rating_ci95: The 95% interval of each rating. All are None if some entrants never beat the rest.
        cross_play: `cross_play[a][b]` is the win rate of a and b as partners. It is None unless it was asked for.
        cross_matches: The matches behind `cross_play`.
        seed: The seed of every match.
        bots: Each bot's `identity`, by name.
        version: The version of this package.
    """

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
        """The result as plain data, ready for JSON.

        Args:
            per_deal: Whether each match includes the result of each deal.
        """
        return vars(self) | {
            "matches": [match.to_dict(per_deal) for match in self.matches],
            "cross_matches": [match.to_dict(per_deal) for match in self.cross_matches],
        }

    def plot(self, path: FilePath) -> None:
        """Draws the ratings and the win rates. It needs the `plot` extra.

        Args:
            path: The picture to write, which ends in `.png`, `.svg` or `.pdf`.
        """
        import_extra("spades_agents.arena.charts", "plot").draw_tournament(self, path)


def _play_opponents(teams: list[list[Bot]], rules: Rules, options: dict[str, Any]) -> Matches:
    pairs = list(combinations(range(len(teams)), 2))
    if rules.teams > 2:  # One then plays against many, so a match the other way round is another match.
        pairs += [(second, first) for first, second in pairs]
    return {(first, second): play_match(teams[first], teams[second], **options) for first, second in pairs}


def _play_partners(teams: list[list[Bot]], opponent: list[Bot], options: dict[str, Any]) -> Matches:
    pairs = combinations_with_replacement(range(len(teams)), 2)
    return {(first, second): play_match(teams[first] + teams[second], opponent, **options) for first, second in pairs}


def _win_rates(size: int, matches: Matches, as_partners: bool) -> list[list[float | None]]:
    """The rate of each entrant with or against each. A match that was played one way round fills both places."""
    rates: list[list[float | None]] = [[None] * size for _ in range(size)]
    for (first, second), match in matches.items():
        rates[first][second] = match.win_rate
        if (second, first) not in matches:
            rates[second][first] = match.win_rate if as_partners else 1 - match.win_rate
    return rates


def _check_cross_play(rules: Rules, teams: list[list[Bot]]) -> None:
    seats = rules.players // rules.teams
    if seats % 2 != 0 or any(len(team) > 1 for team in teams):
        raise SpadesError("cross-play needs teams of two, and entrants that are single bots")


def play_tournament(entrants: Sequence[Any], *, cross_play: Any = None, **options: Any) -> Tournament:
    """Plays every entrant against every other on the same deals, and rates them.

    Args:
        entrants: From 2 to 32 entrants, each in any form that `play_match` takes.
        cross_play: An opponent, which each pair of entrants then also plays as partners.
        **options: Any options of `play_match`, such as `games`, `rules` and `seed`. They hold for every match.

    Returns:
        The ratings, the win rates and every match.
    """
    check_options(options, play_match, but=("first", "second"))
    entrants = listed("entrants", entrants)
    rules = Rules.load(options.get("rules", "standard"))
    size = whole_number("the number of entrants", len(entrants), 2, MAX_ENTRANTS)
    seed = options.get("seed", 0)
    timeout = options.get("timeout", DEFAULT_TIMEOUT)
    options["record"] = as_recorder(options.get("record"))
    with ExitStack() as stack:
        if options["record"]:
            stack.enter_context(exit_on_signal())
        teams = [load_team(entrant, rules, seed, timeout, stack) for entrant in entrants]
        opponent = []
        if cross_play is not None:
            _check_cross_play(rules, teams)
            opponent = load_team(cross_play, rules, seed, timeout, stack)
        matches = _play_opponents(teams, rules, options)
        cross_matches = _play_partners(teams, opponent, options) if opponent else {}

    ratings, intervals = fit_ratings(size, matches)
    bots = [bot for team in (*teams, opponent) for bot in team]
    names = dict(zip(bots, distinct_names(bots), strict=True))
    return Tournament(
        entrants=["+".join(names[bot] for bot in team) for team in teams],
        seed=int(seed),
        bots={name: bot.identity() for bot, name in names.items()},
        ratings=ratings,
        win_rates=_win_rates(size, matches, as_partners=False),
        matches=list(matches.values()),
        rating_ci95=intervals,
        cross_play=_win_rates(size, cross_matches, as_partners=True) if cross_matches else None,
        cross_matches=list(cross_matches.values()),
    )
