"""What every bot offers, and the one place where its move is checked and made."""

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from spades_env import Game, Rules
from spades_env.core import kernels
from spades_env.core.hidden import infostates_of
from spades_env.errors import IllegalActionError, OptionError, SpadesError, brief
from spades_env.position import read_request
from spades_env.views.reading import read_infostates

if TYPE_CHECKING:
    from spades_agents.bots.description import Description

MAX_DEALS = 100_000
RULES_KEPT = 64
"""A bot that is asked under other rules keeps its players for so many."""
_MAKING = threading.RLock()
ASKED = -1
"""The `level` of a bot that compiled code must stop and ask."""


class BotError(SpadesError):
    """A bot crashed, hung or chose an illegal move."""


class OtherRulesError(OptionError):
    """A bot cannot play the rules that it was asked to."""


class Bot:
    """A player. A subclass overrides `act`, or `choose` to work on packed games. Its every move is checked."""

    level = ASKED
    deals_at_once = 500
    """How many deals the arena plays as one piece of work."""
    loaded_from: "Description | None" = None
    """The name, settings and seed that `load` made it from."""

    def __init__(self, name: str, rules: Rules) -> None:
        self.name = name
        self.rules = rules
        self.source: str | None = None
        """The file behind a policy."""

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """One legal action for each information state: a game with only what the seat to act can see."""
        raise BotError(f"{type(self).__name__} defines neither act nor choose")

    def act(self, observation: Mapping[str, Any]) -> Any:
        """The action for one observation, or an array of them for a batch."""
        infostates, batched = read_infostates(self.rules, observation)
        actions = _ask(self, infostates, np.arange(len(infostates)), kernels.first_illegal)
        return actions if batched else int(actions[0])

    def move(self, request: Mapping[str, Any]) -> str:
        """The name of its move, for a request as a `cmd:` bot is sent. It serves any rules that it can play."""
        game = read_request(request, self.rules)
        bot = self if game.rules == self.rules else self._for_rules(game.rules)
        try:
            game.step(action := bot.act(game.observe(game.turn or 0)))
        except IllegalActionError as error:
            raise BotError(f"bot {self.name} made an illegal move: {error}") from None
        return game.rules.action_names[game.rules.find_action(action) or 0]

    def _for_rules(self, rules: Rules) -> "Bot":
        with _MAKING:
            made = vars(self).setdefault("_made_for", {})
            made[rules] = made.pop(rules, None) or self.under(rules)
            if len(made) > RULES_KEPT:
                del made[next(iter(made))]
            return cast(Bot, made[rules])

    def under(self, rules: Rules) -> "Bot":
        """The same player for other rules, loaded afresh from its description."""
        if self.loaded_from is None:
            raise OtherRulesError(f"bot {self.name} plays only the rules that it was made for")
        bot = self.loaded_from.load(rules)
        bot.name = self.name
        return bot

    def identity(self) -> dict[str, Any]:
        """What a result records of the bot.

        `sha256` is the hash of any weights, and `installed` says whether they are the user's own `hard`. `settings`
        has the value of each of `load`'s settings that changes its play, whether or not it was given.
        """
        return {"sha256": None, "installed": False, "settings": {}}

    def reseed(self, seed: int | None) -> None:
        """Restarts the bot's random choices, if it makes any."""

    def close(self) -> None:
        """Releases any process that the bot holds."""


def make_moves(bot: Bot, games: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Asks the bot to move in each of these games, showing it only what that seat knows. Returns its actions."""
    return _ask(bot, games, rows, kernels.try_actions)


def _ask(bot: Bot, games: np.ndarray, rows: np.ndarray, check: Callable[..., int]) -> np.ndarray:
    answers: Any = bot.choose(infostates_of(games, rows))
    many = bool(np.iterable(answers))
    if many and not isinstance(answers, np.ndarray):
        answers = list(answers)
    if not many or len(answers) != len(rows):
        raise BotError(f"bot {bot.name} answered {brief(answers)}, not one action for each of {len(rows)} positions")
    if isinstance(answers, np.ndarray) and answers.dtype == np.int64 and answers.ndim == 1:
        actions = np.array(answers)
    else:
        numbers = (bot.rules.find_action(answer) for answer in answers)
        actions = np.array([n if n is not None and 0 <= n < 256 else -1 for n in numbers], np.int64)
    if (index := check(games, rows, actions)) != kernels.ALL_LEGAL:
        refusal = Game.unpack(bot.rules, games[rows[index]].tobytes()).refusal(answers[index])
        raise BotError(f"bot {bot.name} made an illegal move: {refusal}")
    return actions


def bot_action(bot: Bot, game: Game) -> int:
    """The bot's checked action in one game, which is left as it is."""
    return int(_ask(bot, game.packed, np.zeros(1, np.int64), kernels.first_illegal)[0])
