"""Keeping bluffs out of the advice.

In a play-out the policy also bids for the opponents, and it can be badly misled by a bid that it would never make
itself. Such a bid may then seem to win, though it would not against other players. So an unlikely number that comes
out ahead is played out again on the same deals, with opponents who bid as they would after the likeliest number. It
keeps the worse of its two margins, and the worse of its two chances of winning.
"""

import numpy as np

from spades_agents.base import Bot
from spades_agents.search.playouts import Playouts, play_out
from spades_env import Rules
from spades_env.core.state import BIDDING, BLIND_CHOICE

UNLIKELY = 0.02
"""A bid to which the policy gives less than this may be a bluff."""


class _NotMisled(Bot):
    """Plays as `bot`, except that the opponents of `seat` bid as if it had bid `usual_tricks`."""

    def __init__(self, bot: Bot, seat: int, usual_tricks: int) -> None:
        super().__init__(bot.name, bot.rules)
        self._bot = bot
        self._seat = seat
        self._usual_tricks = usual_tricks

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        tables = infostates["table"]
        is_opponent = (tables["turn"] - self._seat) % self.rules.teams != 0
        is_bidding = np.isin(tables["phase"], (BLIND_CHOICE, BIDDING))
        tables["bid"][is_opponent & is_bidding, self._seat] = self._usual_tricks
        tables["zero"][is_opponent & is_bidding, self._seat] = self._usual_tricks == 0
        return self._bot.choose(infostates)


def likeliest_number(rules: Rules, actions: np.ndarray, chances: np.ndarray) -> int | None:
    """The tricks of the number bid that has the highest chance among these actions, or None if there is none."""
    names = (rules.action_names[action] for action in actions[np.argsort(-chances, kind="stable")])
    return next((int(name.removeprefix("bid-")) for name in names if name.startswith("bid-")), None)


def play_out_without_bluffs(
    bot: Bot,
    infostate: np.ndarray,
    actions: np.ndarray,
    chances: np.ndarray,
    deals: int,
    odds: np.ndarray,
    streams: np.ndarray,
    usual_tricks: int | None,
) -> Playouts:
    """As `play_out`, but no bid gains by misleading the opponents.

    `chances` are the policy's, for each action. `usual_tricks` is the `likeliest_number` of all the seat's moves, of
    which `actions` may be only a few.
    """
    same_deals = streams.copy()
    results = play_out(bot, infostate, actions, deals, odds, streams)

    names = [bot.rules.action_names[action] for action in actions]
    is_number = np.array([name.startswith("bid-") for name in names])
    margins = results.margin.mean(axis=1)
    win_chances = results.win_chance.mean(axis=1)
    favourite = chances.argmax()
    is_ahead = (margins > margins[favourite]) | (win_chances > win_chances[favourite])
    suspects = np.flatnonzero(is_number & is_ahead & (chances < UNLIKELY))
    if usual_tricks is None or len(suspects) == 0:
        return results

    seat = int(infostate["table"]["turn"][0])
    not_misled = _NotMisled(bot, seat, usual_tricks)
    honest = play_out(not_misled, infostate, actions[suspects], deals, odds, same_deals)
    scores_less = honest.margin.mean(axis=1) < margins[suspects]
    wins_less = honest.win_chance.mean(axis=1) < win_chances[suspects]
    results.margin[suspects[scores_less]] = honest.margin[scores_less]
    results.win_chance[suspects[wins_less]] = honest.win_chance[wins_less]
    return results
