"""From counts to win rates and intervals."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from spades_agents.arena.deals import TALLY, PlayedDeals, Sides
from spades_agents.arena.intervals import ratio_interval, win_interval
from spades_agents.arena.terms import Terms
from spades_agents.base import Bot
from spades_env import __version__

_PER_DEAL = ("deal_wins", "deal_margins", "deal_hands")


@dataclass(frozen=True)
class Style:
    """How an entrant, or one of its members, played. A rate is None if there was nothing to count.

    Attributes:
        mean_bid: The mean of its bids, other than nil and blind nil.
        set_rate: The share of its team's contracts that were missed.
        nil_rate: The share of its bids that were nil.
        nil_success: The share of those that were made.
        blind_nil_rate: The share of its bids that were blind nil.
        blind_nil_success: The share of those that were made.
        bags_per_hand: The bags that its team took in a hand.
        tricks_per_hand: The tricks that one of its seats took in a hand.
    """

    mean_bid: float | None
    set_rate: float | None
    nil_rate: float | None
    nil_success: float | None
    blind_nil_rate: float | None
    blind_nil_success: float | None
    bags_per_hand: float | None
    tricks_per_hand: float | None

    @classmethod
    def of(cls, tallies: np.ndarray) -> "Style":
        """The style that some seats' tallies show together."""
        total = {name: int(tallies[name].sum()) for name in TALLY.names or ()}
        total["bids"] = total["number_bids"] + total["nils"] + total["blind_nils"]

        def share(part: str, whole: str) -> float | None:
            return total[part] / total[whole] if total[whole] else None

        return cls(
            mean_bid=share("bid_total", "number_bids"),
            set_rate=share("sets", "contracts"),
            nil_rate=share("nils", "bids"),
            nil_success=share("nils_made", "nils"),
            blind_nil_rate=share("blind_nils", "bids"),
            blind_nil_success=share("blind_nils_made", "blind_nils"),
            bags_per_hand=share("bags", "hands"),
            tricks_per_hand=share("tricks", "hands"),
        )


@dataclass(frozen=True)
class MatchResult:
    """A match, from the first entrant's side.

    Attributes:
        entrants: The two names. The members of a mixed team are joined by `+`.
        rules: The name of the rules.
        unit: `"games"`, or `"hands"` when each game is a single hand.
        games: How many games were played.
        hands: How many hands those had in all. A hand that was forfeited does not count, here or in the margin.
        truncated: How many games were stopped at `max_hands`, and given to the team ahead.
        win_rate: The share of the games that the first entrant won.
        ci95: The 95% interval of `win_rate`.
        chance_win_rate: The win rate between equals, which is one over the number of teams.
        margin_per_hand: The first entrant's points in a hand, less the mean of the other teams'. If every game was
            forfeited in its first hand it is NaN, and `to_dict` gives None.
        margin_ci95: The 95% interval of `margin_per_hand`, or None if every deal gave the same.
        styles: How each entrant bid and played.
        seats: For each entrant, the style of each member by name.
        sources: The file behind each policy, by the bot's name.
        seed: The seed of the deals and of the bots.
        bots: Each bot's `identity`, by name.
        version: The version of this package.
        deal_wins: For each deal, the share of its games that were won. Deals are independent, and their games are not.
        deal_margins: For each deal, the points over the other teams in all of its games.
        deal_hands: For each deal, the hands in all of its games.
        illegal: What an answer that was not a legal move did: `"raise"`, `"random"` or `"forfeit"`.
        illegal_moves: How many such answers each entrant gave. With `"forfeit"`, each lost it a game.
    """

    entrants: tuple[str, str]
    rules: str
    unit: str
    games: int
    hands: int
    truncated: int
    win_rate: float
    ci95: tuple[float, float]
    chance_win_rate: float
    margin_per_hand: float
    margin_ci95: tuple[float, float] | None
    styles: tuple[Style, Style]
    seats: tuple[dict[str, Style], dict[str, Style]]
    sources: dict[str, str]
    seed: int
    bots: dict[str, dict[str, Any]]
    version: str = __version__
    deal_wins: tuple[float, ...] = field(default=(), repr=False)
    deal_margins: tuple[float, ...] = field(default=(), repr=False)
    deal_hands: tuple[int, ...] = field(default=(), repr=False)
    illegal: str = "raise"
    illegal_moves: tuple[int, int] = (0, 0)

    def to_dict(self, per_deal: bool = False) -> dict[str, Any]:
        """The result as plain data, ready for JSON.

        Args:
            per_deal: Whether to include `deal_wins`, `deal_margins` and `deal_hands`, which may be long.
        """
        # `asdict` would copy those three number by number.
        result = asdict(replace(self, deal_wins=(), deal_margins=(), deal_hands=()))
        if not self.hands:
            result["margin_per_hand"] = None  # JSON has no NaN.
        for name in _PER_DEAL:
            if per_deal:
                result[name] = getattr(self, name)
            else:
                del result[name]
        return result


def distinct_names(bots: Sequence[Bot]) -> list[str]:
    """The name of each bot. Different bots that share a name are numbered from the second on, as in `hard (2)`."""
    identities_by_name: dict[str, list[dict[str, Any]]] = defaultdict(list)
    names = []
    for bot in bots:
        identity = bot.identity()
        namesakes = identities_by_name[bot.name]
        if identity not in namesakes:
            namesakes.append(identity)
        number = namesakes.index(identity) + 1
        names.append(bot.name if number == 1 else f"{bot.name} ({number})")
    return names


def _styles_by_member(played: PlayedDeals, names: list[str], is_sides_seat: np.ndarray) -> dict[str, Style]:
    """The style of each of one side's members, whose names these are. Members with the same name count as one."""
    styles = {}
    for name in names:
        places = [place for place, other in enumerate(names) if other == name]
        styles[name] = Style.of(played.tally[is_sides_seat & np.isin(played.member, places)])
    return styles


def summarise(played: PlayedDeals, sides: Sides, terms: Terms) -> MatchResult:
    """The result of a match in which these deals were played."""
    rules = terms.rules
    entered = [bot for side in sides for bot in side]
    names = distinct_names(entered)
    bots = dict(zip(names, entered, strict=True))
    first_names = names[: len(sides[0])]
    second_names = names[len(sides[0]) :]

    is_firsts_team = played.side == 0
    is_firsts_seat = np.tile(is_firsts_team, rules.players // rules.teams)
    deal_wins = (played.credit * is_firsts_team).sum(axis=2).mean(axis=1)
    margin_weights = np.where(is_firsts_team, 1, -1 / (rules.teams - 1))
    deal_margins = (played.points * margin_weights).sum(axis=(1, 2))
    deal_hands = played.tally["hands"][:, :, 0].sum(axis=1)
    hands = int(deal_hands.sum())
    return MatchResult(
        entrants=("+".join(first_names), "+".join(second_names)),
        rules=rules.name,
        unit=terms.unit,
        games=len(deal_wins) * rules.teams,
        hands=hands,
        truncated=int(played.truncated[:, :, 0].sum()),
        win_rate=float(deal_wins.mean()),
        ci95=win_interval(deal_wins),
        chance_win_rate=1 / rules.teams,
        margin_per_hand=float(deal_margins.sum() / hands) if hands else math.nan,
        margin_ci95=ratio_interval(deal_margins, deal_hands),
        styles=(Style.of(played.tally[is_firsts_seat]), Style.of(played.tally[~is_firsts_seat])),
        seats=(
            _styles_by_member(played, first_names, is_firsts_seat),
            _styles_by_member(played, second_names, ~is_firsts_seat),
        ),
        sources={name: bot.source for name, bot in bots.items() if bot.source},
        seed=terms.seed,
        bots={name: bot.identity() for name, bot in bots.items()},
        illegal=terms.illegal,
        illegal_moves=(
            int(played.illegal_moves[is_firsts_team].sum()),
            int(played.illegal_moves[~is_firsts_team].sum()),
        ),
        deal_wins=tuple(deal_wins.tolist()),
        deal_margins=tuple(deal_margins.tolist()),
        deal_hands=tuple(deal_hands.tolist()),
    )
