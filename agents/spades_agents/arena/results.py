"""From counts to win rates, intervals and ratings."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spades_agents.arena.deals import TALLY, Outcomes
from spades_env.core.rules import Rules

Z95 = 1.959964


@dataclass(frozen=True)
class Style:
    """How one entrant played. Nil rates are a share of its bids; a rate with nothing to count is None."""

    mean_bid: float | None
    set_rate: float | None
    nil_rate: float
    nil_success: float | None
    blind_nil_rate: float
    blind_nil_success: float | None
    bags_per_hand: float

    @classmethod
    def of(cls, tallies: np.ndarray) -> "Style":
        total = {name: int(tallies[name].sum()) for name in TALLY.names or ()}
        bids = total["number_bids"] + total["nils"] + total["blind_nils"]

        def share(part: str, whole: str) -> float | None:
            return total[part] / total[whole] if total[whole] else None

        return cls(
            mean_bid=share("bid_total", "number_bids"),
            set_rate=share("sets", "contracts"),
            nil_rate=total["nils"] / max(bids, 1),
            nil_success=share("nils_made", "nils"),
            blind_nil_rate=total["blind_nils"] / max(bids, 1),
            blind_nil_success=share("blind_nils_made", "blind_nils"),
            bags_per_hand=total["bags"] / max(total["hands"], 1),
        )


@dataclass(frozen=True)
class MatchResult:
    """A match, from the first entrant's side."""

    entrants: tuple[str, str]
    rules: str
    unit: str  # "games", or "hands" when each game is a single hand
    games: int
    hands: int
    truncated: int
    win_rate: float
    ci95: tuple[float, float]
    chance_win_rate: float
    margin_per_hand: float
    margin_ci95: tuple[float, float] | None  # one deal gives no interval
    styles: tuple[Style, Style]
    sources: dict[str, str]  # the file behind each policy

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def win_interval(shares: np.ndarray) -> tuple[float, float]:
    """A Wilson interval over deals, for as many independent trials as their spread is worth."""
    rate, deals = float(shares.mean()), len(shares)
    # Two imagined deals, one won and one lost, keep a small or one-sided sample from claiming certainty.
    padded = np.append(shares, (0.0, 1.0))
    trials = deals * padded.mean() * (1 - padded.mean()) / padded.var()
    pull = Z95**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(rate, float(centre - half))), min(1.0, max(rate, float(centre + half)))


def ratio_interval(totals: np.ndarray, counts: np.ndarray) -> tuple[float, float] | None:
    """An interval for sum(totals) / sum(counts) over independent rows, by the delta method."""
    if len(totals) < 2:
        return None
    ratio = totals.sum() / counts.sum()
    half = Z95 * (totals - ratio * counts).std(ddof=1) / counts.mean() / math.sqrt(len(totals))
    return float(ratio - half), float(ratio + half)


def summarise(
    outcomes: Outcomes, rules: Rules, entrants: tuple[str, str], unit: str, sources: dict[str, str]
) -> MatchResult:
    first = outcomes.side == 0
    shares = (outcomes.credit * first).sum(axis=2).mean(axis=1)
    margins = (outcomes.points * np.where(first, 1, -1 / (rules.teams - 1))).sum(axis=(1, 2))
    hands = outcomes.tally["hands"][:, :, 0].sum(axis=1)
    return MatchResult(
        entrants=entrants,
        rules=rules.name,
        unit=unit,
        games=len(shares) * rules.teams,
        hands=int(hands.sum()),
        truncated=int(outcomes.truncated[:, :, 0].sum()),
        win_rate=float(shares.mean()),
        ci95=win_interval(shares),
        chance_win_rate=1 / rules.teams,
        margin_per_hand=float(margins.sum() / hands.sum()),
        margin_ci95=ratio_interval(margins, hands),
        styles=(Style.of(outcomes.tally[first]), Style.of(outcomes.tally[~first])),
        sources=sources,
    )


def fit_ratings(size: int, matches: dict[tuple[int, int], MatchResult]) -> list[float]:
    """Bradley-Terry strengths on the Elo scale, with a mean of zero."""
    wins = np.zeros((size, size))
    for (one, other), match in matches.items():
        # A lone entrant faces several teams, so its losses are shared among them. Half a game each
        # way keeps the rating of an unbeaten entrant finite.
        rivals = 1 / match.chance_win_rate - 1
        wins[one, other] += match.win_rate * match.games + 0.5
        wins[other, one] += (1 - match.win_rate) * match.games / rivals + 0.5
    played = wins + wins.T
    strength = np.zeros(size)
    for _ in range(100):
        expected = 1 / (1 + np.exp(strength[None, :] - strength[:, None]))
        weight = played * expected * (1 - expected)
        curvature = np.diag(weight.sum(axis=1)) - weight
        strength += np.clip(np.linalg.pinv(curvature) @ (wins - played * expected).sum(axis=1), -1, 1)
    return list(((strength - strength.mean()) * 400 / math.log(10)).tolist())
