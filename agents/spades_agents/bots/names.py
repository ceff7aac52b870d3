"""From whatever a user gives as a bot to the bot."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from spades_agents.base import Bot
from spades_agents.bots.description import Description, bot_of
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.foreign import DEFAULT_TIMEOUT, AdaptableBot
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.python import check_methods, differing_option, from_factory, from_object, is_factory
from spades_agents.policy.policy import Scores, function_policy
from spades_agents.referee import GameFollower, is_stateful
from spades_env import Rules, get_view
from spades_env.core.rules import RulesLike
from spades_env.errors import SpadesError, function, instance
from spades_env.files import FilePath


def load(
    name: FilePath,
    rules: RulesLike = "standard",
    seed: int | None = None,
    *,
    temperature: float | None = None,
    skill: float | None = None,
    endgame: int | None = None,
    sound_bids: bool | None = None,
    card_conventions: bool | None = None,
    deals: int | None = None,
    seconds: float | None = None,
    timeout: float | None = None,
    policy: Any = None,
) -> Bot:
    """Makes the bot of this name. `BOTS` lists the built-in names.

    Each setting may be written in the name instead, as in `hard@endgame=0,skill=0.6`. A setting that the bot has no
    use for is refused. Asked to `move` under other rules, the bot is loaded for them with the same settings and seed.

    Args:
        name: A built-in name, a policy's file or run, `module:factory` or `cmd:PROGRAM`.
        rules: A preset, a rules file or a `Rules`.
        seed: For the bot's random choices. None draws one.
        temperature: Above 0, a policy samples its moves. At 1 it plays its own mixed strategy.
        skill: From 0, about `normal`, to 1, the policy itself. `hard@60%` is short for 0.6.
        endgame: How many last tricks a policy searches, in place of the number stored with it.
        sound_bids: Whether a policy's surely wrong bids are ruled out, in place of what is stored with it.
        card_conventions: Whether a policy leads the highest of touching cards and otherwise plays the lowest, in place
            of what is stored with it.
        deals: The deals that `expert` or `rollout` samples for a move. `expert@64` is short for 64.
        seconds: The time that `expert` takes for a move, in place of `deals`. `expert@0.5s` is short for 0.5.
        timeout: The seconds that a `module:factory` or `cmd:` bot may take for a move. The default is 60.
        policy: What `expert` searches over in place of `hard`: a name, or a bot that plays a policy.

    Returns:
        A new bot. Call its `close` when you are done with a `cmd:` bot.
    """
    rules = Rules.load(rules)
    description = Description.parse(
        name,
        seed,
        temperature=temperature,
        skill=skill,
        endgame=endgame,
        sound_bids=sound_bids,
        card_conventions=card_conventions,
        deals=deals,
        seconds=seconds,
        timeout=timeout,
        policy=policy,
    )
    return description.load(rules)


def policy_bot(
    scores: Scores,
    rules: RulesLike = "standard",
    view: str = "canonical",
    *,
    name: str = "policy",
    seed: int | None = None,
    temperature: float = 0.0,
    endgame: int = 0,
    sound_bids: bool = False,
    card_conventions: bool = False,
) -> NeuralBot:
    """Makes a bot from a function that scores actions, such as a network that was trained with another library.

    Args:
        scores: Called as `scores(observation, action_mask)` with a batch of each. It returns the log-odds of every
            action, in an array or a tensor of the mask's shape.
        rules: A preset, a rules file or a `Rules`.
        view: The view whose features the function reads, and whose actions it scores.
        name: What results call the bot.
        seed: For the bot's random choices. None draws one.
        temperature: At 0 the bot plays the move with the highest score. Above 0 it samples.
        endgame: How many last tricks it searches.
        sound_bids: Whether bids that are surely wrong are ruled out.
        card_conventions: Whether it leads the highest of touching cards, and otherwise plays the lowest.

    Returns:
        A bot that takes the raw observation, as every bot does, and has `probabilities`.
    """
    policy = function_policy(get_view(view, rules), function("scores", scores))
    return bot_of(
        policy,
        instance("name", name, str),
        seed,
        temperature=temperature,
        endgame=endgame,
        sound_bids=sound_bids,
        card_conventions=card_conventions,
    )


def policy_of(bot: Any, rules: Rules) -> NeuralBot | ExpertBot:
    """As `as_bot`, but it refuses a bot that has no policy."""
    loaded = as_bot(bot, rules, 0)
    if not isinstance(loaded, NeuralBot | ExpertBot):
        raise SpadesError(f"this needs a policy, and {loaded.name} is not one")
    return loaded


@contextmanager
def borrowed(bot: Any, rules: Rules, seed: int | None, timeout: float = DEFAULT_TIMEOUT) -> Iterator[Bot]:
    """As `as_bot`, but a bot that was made here is closed afterwards. The caller's own is left open."""
    player = as_bot(bot, rules, seed, timeout)
    if player is bot:
        yield player
    else:
        with closing(player):
            yield player


def name_of(player: Any) -> str:
    """What results call an object that plays: its `name`, or else that of its class, or of the factory that it is."""
    default = getattr(player, "__name__", type(player).__name__)
    return str(getattr(player, "name", default))


def as_bot(bot: Any, rules: Rules, seed: int | None, timeout: float = DEFAULT_TIMEOUT) -> Bot:
    """A Bot from a name, a Bot, an object with `act` or its factory. `timeout` serves one that names none."""
    if isinstance(bot, str | os.PathLike):
        return Description.parse(bot, seed).with_default_timeout(timeout).load(Rules.load(rules))
    name = name_of(bot)
    if is_factory(bot):
        return from_factory(name, bot, rules, seed, timeout)
    if option := differing_option(bot, rules):
        raise SpadesError(f"bot {name} was loaded for rules with another {option}")
    defines_choose = isinstance(bot, Bot) and type(bot).choose is not Bot.choose
    needs_copies = is_stateful(bot) and not isinstance(bot, GameFollower)
    if needs_copies or not defines_choose or isinstance(bot, AdaptableBot):
        return from_object(name, bot, rules, timeout)
    if not hasattr(bot, "source"):
        raise SpadesError(f"bot {name} must call Bot.__init__(name, rules)")
    check_methods(name, bot)
    return bot
