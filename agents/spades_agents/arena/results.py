"""From counts to win rates and intervals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from spades_agents.arena.deals import TALLY, Outcomes
from spades_agents.arena.intervals import ratio_interval, win_interval
from spades_agents.base import Bot
from spades_env import Rules, __version__


@dataclass(frozen=True)
class Style:
    """How an entrant or one member played. Nil rates are a share of its bids; with nothing to count, a rate is None."""

    mean_bid: float | None
    set_rate: float | None
    nil_rate: float
    nil_success: float | None
    blind_nil_rate: float
    blind_nil_success: float | None
    bags_per_hand: float
    tricks_per_hand: float  # for one seat; sets and bags are the team's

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
            tricks_per_hand=total["tricks"] / max(total["hands"], 1),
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
    margin_ci95: tuple[float, float] | None
    styles: tuple[Style, Style]
    seats: tuple[dict[str, Style], dict[str, Style]]  # the same for each member of each entrant
    sources: dict[str, str]  # the file behind each policy
    seed: int
    bots: dict[str, dict[str, Any]]  # each one's `identity`
    version: str = __version__
    deal_wins: tuple[float, ...] = field(default=(), repr=False)
    """For each deal, the share of its games that were won. Deals are independent, and their games are not."""
    deal_margins: tuple[float, ...] = field(default=(), repr=False)
    """The points over the other teams, in all of a deal's games."""
    deal_hands: tuple[int, ...] = field(default=(), repr=False)

    def to_dict(self, per_deal: bool = False) -> dict[str, Any]:
        deals = {name: getattr(self, name) for name in ("deal_wins", "deal_margins", "deal_hands")}
        whole = asdict(replace(self, deal_wins=(), deal_margins=(), deal_hands=()))
        return whole | deals if per_deal else {name: value for name, value in whole.items() if name not in deals}


def distinct_names(bots: Sequence[Bot]) -> list[str]:
    """Different policies under one name are numbered from the second on."""
    kinds: dict[str, list[Any]] = defaultdict(list)
    for bot in bots:
        kinds[bot.name] += [bot.identity()] * (bot.identity() not in kinds[bot.name])
    return [bot.name + (f" ({n + 1})" if (n := kinds[bot.name].index(bot.identity())) else "") for bot in bots]


def summarise(outcomes: Outcomes, rules: Rules, sides: Sequence[Sequence[Bot]], unit: str, seed: int) -> MatchResult:
    names = distinct_names(seated := [bot for side in sides for bot in side])
    bots = dict(zip(names, seated, strict=True))
    first, split = outcomes.side == 0, len(sides[0])
    firsts_seat = np.tile(first, rules.players // rules.teams)
    named = np.array([names.index(name) for name in names])[outcomes.member + ~firsts_seat * split]

    def by_member(own: list[str], seats: np.ndarray) -> dict[str, Style]:
        return {name: Style.of(outcomes.tally[seats & (named == names.index(name))]) for name in own}

    shares = (outcomes.credit * first).sum(axis=2).mean(axis=1)
    margins = (outcomes.points * np.where(first, 1, -1 / (rules.teams - 1))).sum(axis=(1, 2))
    hands = outcomes.tally["hands"][:, :, 0].sum(axis=1)
    return MatchResult(
        entrants=("+".join(names[:split]), "+".join(names[split:])),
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
        styles=(Style.of(outcomes.tally[firsts_seat]), Style.of(outcomes.tally[~firsts_seat])),
        seats=(by_member(names[:split], firsts_seat), by_member(names[split:], ~firsts_seat)),
        sources={name: bot.source for name, bot in bots.items() if bot.source},
        seed=seed,
        bots={name: bot.identity() for name, bot in bots.items()},
        deal_wins=tuple(shares.tolist()),
        deal_margins=tuple(margins.tolist()),
        deal_hands=tuple(hands.tolist()),
    )
