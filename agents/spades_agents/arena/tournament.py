"""Every entrant against every other, and beside every other."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from spades_agents.arena.contest import load_team, play_match
from spades_agents.arena.results import MatchResult
from spades_agents.external.watch import DEFAULT_TIMEOUT
from spades_env.core.rules import Rules
from spades_env.errors import SpadesError, check_options, import_extra, listed, whole_number
from spades_env.files import FilePath

MAX_ENTRANTS = 32
RESAMPLES = 400

Matches = dict[tuple[int, int], MatchResult]


@dataclass(frozen=True)
class Tournament:
    """`win_rates[a][b]` is a's rate against b, and `cross_play[a][b]` that of a and b as partners."""

    entrants: list[str]
    ratings: list[float]
    win_rates: list[list[float | None]]
    matches: list[MatchResult]
    rating_ci95: list[tuple[float, float]] = field(default_factory=list)
    cross_play: list[list[float | None]] | None = None
    cross_matches: list[MatchResult] = field(default_factory=list)

    def to_dict(self, per_deal: bool = False) -> dict[str, Any]:
        played = {name: [one.to_dict(per_deal) for one in getattr(self, name)] for name in ("matches", "cross_matches")}
        return vars(self) | played

    def plot(self, path: FilePath) -> None:
        """Draws the ratings and the tables, as PNG, SVG or PDF. It needs the `plot` extra."""
        import_extra("spades_agents.arena.charts", "plot").draw_tournament(self, path)


def _fit_ratings(size: int, matches: Matches, rates: Sequence[float]) -> np.ndarray:
    """Bradley-Terry strengths on the Elo scale, with a mean of zero."""
    wins = np.zeros((size, size))
    for ((one, other), match), rate in zip(matches.items(), rates, strict=True):
        # A lone entrant faces several teams, so its losses are shared among them. Half a game each
        # way keeps the rating of an unbeaten entrant finite.
        wins[one, other] += rate * match.games + 0.5
        wins[other, one] += (1 - rate) * match.games / (1 / match.chance_win_rate - 1) + 0.5
    played, strength = wins + wins.T, np.zeros(size)
    for _ in range(100):
        expected = 1 / (1 + np.exp(strength[None, :] - strength[:, None]))
        weight = played * expected * (1 - expected)
        curvature = np.diag(weight.sum(axis=1)) - weight + 1 / size  # The constant pins the mean.
        strength += (step := np.clip(np.linalg.solve(curvature, (wins - played * expected).sum(axis=1)), -1, 1))
        if np.abs(step).max() < 1e-9:
            break
    return np.asarray((strength - strength.mean()) * 400 / math.log(10))


def _rating_intervals(size: int, matches: Matches) -> list[tuple[float, float]]:
    """A Bayesian bootstrap over deals. Half a deal won and half a deal lost keep a clean sweep from looking certain."""
    wins, random = np.array([(*match.deal_wins, 0, 1) for match in matches.values()]), np.random.default_rng(0)
    prior = np.append(np.ones(wins.shape[1] - 2), (0.5, 0.5))
    ratings = [_fit_ratings(size, matches, wins @ random.dirichlet(prior)) for _ in range(RESAMPLES)]
    return [(low, high) for low, high in np.quantile(ratings, (0.025, 0.975), axis=0).T.tolist()]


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
    return Tournament(
        entrants=["+".join(bot.name for bot in team) for team in teams],
        ratings=_fit_ratings(size, matches, [match.win_rate for match in matches.values()]).tolist(),
        win_rates=_grid(size, rates),
        matches=list(matches.values()),
        rating_ci95=_rating_intervals(size, matches),
        cross_play=_grid(size, together) if crossed else None,
        cross_matches=list(crossed.values()),
    )
