"""What every bot offers, and the one place where its move is checked and made."""

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from spades_agents.nearest import nearest_move
from spades_env import Game, Rules
from spades_env.core import kernels
from spades_env.core.hidden import infostates_of
from spades_env.errors import IllegalActionError, OptionError, SpadesError, brief
from spades_env.position import read_decision
from spades_env.views.reading import read_infostates

if TYPE_CHECKING:
    from spades_agents.bots.description import Description

MAX_DEALS = 100_000
"""The most deals that a search may sample for one move."""
RULES_KEPT = 64
"""A bot that is asked under other rules keeps the bots that it loaded for this many of them."""
ASKED = -1
"""The `tier` of a bot that is not scripted, so that compiled code must stop and ask it for its move."""
_NOT_AN_ACTION = -1
_ACTION_LIMIT = 256
"""Every action is below this, under any rules."""
_LOADING = threading.RLock()


class BotError(SpadesError):
    """A bot crashed, hung or chose an illegal move."""


class OtherRulesError(OptionError):
    """A bot cannot play the rules that it was asked to."""


class Bot:
    """A player. A subclass overrides `act`, or `choose` to work on packed games. Its every move is checked.

    Args:
        name: What results call it.
        rules: The rules that it plays.
    """

    tier = ASKED
    """The tier of a scripted bot, whose moves compiled code makes without asking."""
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
        """Chooses moves in packed games, which are the engine's NumPy records.

        Args:
            infostates: An array of information states. Each is a game with only what the seat to act can see.

        Returns:
            One legal action for each.
        """
        raise BotError(f"{type(self).__name__} defines neither act nor choose")

    def act(self, observation: Mapping[str, Any]) -> Any:
        """Chooses a move from an environment's observation.

        Args:
            observation: The `observation` and `action_mask` of the seat to act, in the raw view. Both may have a
                leading batch axis.

        Returns:
            The action, or an array of actions for a batch.
        """
        infostates, batched = read_infostates(self.rules, observation)
        actions = _ask(self, infostates, np.arange(len(infostates)), kernels.first_illegal)
        return actions if batched else int(actions[0])

    def move(self, request: Mapping[str, Any]) -> str:
        """Chooses a move for a game of your own, under any rules that the bot can play.

        Args:
            request: The position, as a `cmd:` bot is sent it. If it names no rules, they are the bot's own.

        Returns:
            The move's name, such as `"bid-3"` or `"QS"`. It is never one that the request lists in `exclude`.
        """
        game, allowed = read_decision(request, self.rules)
        bot = bot_under(self, game.rules)
        excludes_a_move = allowed != game.legal_actions()
        action = bot._choose_among(game, allowed) if excludes_a_move else _checked_act(bot, game)
        return game.rules.action_names[action]

    def _choose_among(self, game: Game, allowed: list[int]) -> int:
        """Its move if that is allowed, or else the nearest that is. A bot that ranks its moves overrides this."""
        return nearest_move(game, _checked_act(self, game), allowed)

    def _cached_under(self, rules: Rules) -> "Bot":
        """As `under`, but the bot is kept for later requests. The one that was used longest ago is dropped."""
        key = (rules, *self.current_settings().values())
        with _LOADING:
            # The cache is made here, since a subclass need not have called `__init__`.
            cache: dict[tuple[Any, ...], Bot] = vars(self).setdefault("_bots_for_other_rules", {})
            bot = cache.pop(key, None) or self.under(rules)
            cache[key] = bot
            if len(cache) > RULES_KEPT:
                oldest_key = next(iter(cache))
                del cache[oldest_key]
            return bot

    def _forget_other_rules(self) -> None:
        """Drops the bots that `_cached_under` kept, as a copy that plays differently must."""
        vars(self).pop("_bots_for_other_rules", None)

    def under(self, rules: Rules) -> "Bot":
        """Loads the same player for other rules, with the same name, settings and seed.

        Args:
            rules: The rules that the new bot is to play. If it cannot, a `SpadesError` says why.

        Returns:
            A new bot.
        """
        if self.loaded_from is None:
            raise OtherRulesError(f"bot {self.name} plays only the rules that it was made for")
        bot = self.loaded_from.changed(**self.current_settings()).load(rules)
        bot.name = self.name
        return bot

    def current_settings(self) -> dict[str, Any]:
        """Those of `load`'s settings that it keeps as attributes, which may have been assigned since it was loaded."""
        return {}

    def identity(self) -> dict[str, Any]:
        """What a result records of the bot.

        Returns:
            A dict of three keys. `sha256` is the hash of any weights, and `installed` says whether they are the user's
            own `hard`. `settings` has each of `load`'s settings that changes its play, whether or not it was given.
        """
        return {"sha256": None, "installed": False, "settings": {}}

    def reseed(self, seed: int | None) -> None:
        """Restarts the bot's random choices, if it makes any.

        Args:
            seed: The new seed. None draws one.
        """

    def close(self) -> None:
        """Releases any process that the bot holds."""


def bot_under(bot: Bot, rules: Rules) -> Bot:
    """The bot itself if these are its rules, and otherwise the same player for them, which it keeps."""
    return bot if rules == bot.rules else bot._cached_under(rules)


def _checked_act(bot: Bot, game: Game) -> int:
    """The legal action with which the bot's `act` answers. The game is left as it is."""
    try:
        action = bot.act(game.observe(game.turn or 0))
        game.copy().step(action)
    except IllegalActionError as error:
        raise BotError(f"bot {bot.name} made an illegal move: {error}") from None
    return game.rules.find_action(action) or 0


def make_moves(bot: Bot, games: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Has the bot move in these rows of the games, showing it only what that seat knows. Returns its actions."""
    return _ask(bot, games, rows, kernels.try_actions)


def bot_action(bot: Bot, game: Game) -> int:
    """The bot's checked action in one game, which is left as it is."""
    only_row = np.zeros(1, np.int64)
    return int(_ask(bot, game.packed, only_row, kernels.first_illegal)[0])


def _ask(bot: Bot, games: np.ndarray, rows: np.ndarray, check: Callable[..., int]) -> np.ndarray:
    """The bot's legal actions. `check` is a kernel that finds the first illegal one, and may also make the moves."""
    answers = _one_for_each(bot, bot.choose(infostates_of(games, rows)), len(rows))
    actions = _as_actions(bot.rules, answers)
    first_illegal = check(games, rows, actions)
    if first_illegal != kernels.ALL_LEGAL:
        game = Game.unpack(bot.rules, games[rows[first_illegal]].tobytes())
        raise BotError(f"bot {bot.name} made an illegal move: {game.refusal(answers[first_illegal])}")
    return actions


def _one_for_each(bot: Bot, answers: Any, positions: int) -> Any:
    """The answers as a list or an array, if there is one for each position."""
    if np.iterable(answers):
        if not isinstance(answers, np.ndarray):
            answers = list(answers)
        if len(answers) == positions:
            return answers
    raise BotError(f"bot {bot.name} answered {brief(answers)}, not one action for each of {positions} positions")


def _as_actions(rules: Rules, answers: Any) -> np.ndarray:
    """A new array that a kernel can read. An answer that names no action becomes one that is never legal."""
    if isinstance(answers, np.ndarray) and answers.dtype == np.int64 and answers.ndim == 1:
        return np.array(answers)
    actions = np.full(len(answers), _NOT_AN_ACTION, np.int64)
    for index, answer in enumerate(answers):
        action = rules.find_action(answer)
        if action is not None and 0 <= action < _ACTION_LIMIT:
            actions[index] = action
    return actions
