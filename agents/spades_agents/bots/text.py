"""A bot that is a function from a prompt to a reply, such as a call to a language model."""

import copy
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

from spades_agents.base import BadAnswer, Bot, BotError
from spades_agents.bots.foreign import DEFAULT_TIMEOUT, AdaptableBot, Questions
from spades_agents.bots.transcript import Transcript
from spades_env import Game, Rules
from spades_env.core.rules import RulesLike
from spades_env.errors import IllegalActionError, SpadesError, brief, function, instance, real_number, whole_number
from spades_env.files import FilePath
from spades_env.prompts import PROMPT_VERSION, Goal, prompt_for, read_reply

MAX_RETRIES = 100
DEFAULT_NAME = "text"

Ask = Callable[[str], str | None]


class TextBot(AdaptableBot):
    """What `text_bot` returns. Its copies for other rules share its counts and its transcript."""

    def __init__(
        self, ask: Ask, rules: Rules, name: str, retries: int, timeout: float | None, transcript: Transcript
    ) -> None:
        super().__init__(name, rules, DEFAULT_TIMEOUT if timeout is None else timeout)
        self._ask = ask
        self._retries = retries
        self._has_own_timeout = timeout is not None
        self._transcript = transcript
        self._times_closed = 0
        self.goal = Goal.GAME

    @property
    def replies(self) -> int:
        """How many replies it has been given, counting each retry."""
        return self._transcript.replies

    @property
    def illegal_replies(self) -> int:
        """How many of those did not name exactly one legal move."""
        return self._transcript.illegal_replies

    def under(self, rules: Rules) -> "TextBot":
        """The same player, for other rules."""
        bot = copy.copy(self)
        bot.rules = rules
        bot._forget_other_rules()
        return bot

    def adapted(self, name: str, rules: Rules, timeout: float) -> "TextBot":
        """The same player, for a match. It keeps any name that it was given."""
        bot = self.under(rules)
        if self.name == DEFAULT_NAME:
            bot.name = name
        if not self._has_own_timeout:
            bot.timeout = real_number("timeout", timeout, 0, math.inf, above=True)
            bot._has_own_timeout = True
        return bot

    def identity(self) -> dict[str, Any]:
        """Its settings are its retries and the version of the prompts. The model is known only by the bot's name."""
        return super().identity() | {"settings": {"prompt_version": PROMPT_VERSION, "retries": self._retries}}

    def game_recorded(self, name: str, place: int) -> None:
        """Notes in the transcript which record the game became."""
        self._transcript.add_record(name, place)

    def close(self) -> None:
        """Gives up the moves that it is working on, so that no retry is paid for after a match has stopped."""
        self._times_closed += 1

    def _answers(self, questions: Questions, lane: int) -> Iterator[int | BadAnswer]:
        times_closed = self._times_closed  # This is read before any thread starts, so no `close` is missed.
        return (
            self._answer(questions.position(index), questions.sitting(index).name, times_closed)
            for index in range(len(questions))
        )

    def _answer(self, position: Game, game_name: str, times_closed: int) -> int | BadAnswer:
        """Asks until a reply is legal or the retries are used up. Each bad reply adds its fault to the prompt."""
        seat = position.turn or 0
        prompt = prompt_for(position, seat, self.goal)
        tries = self._retries + 1
        for _ in range(tries):
            if self._times_closed != times_closed:
                raise BotError(f"bot {self.name} was closed before it had answered")
            reply = self._reply_to(prompt)
            try:
                action = read_reply(position, reply)
            except IllegalActionError as error:
                fault = str(error)
                self._transcript.add_reply(game_name, seat, prompt, reply, fault=fault)
                prompt += f"\n\nYour reply was refused, because {fault}. Reply again."
            else:
                self._transcript.add_reply(game_name, seat, prompt, reply, move=self.rules.action_names[action])
                return action
        return BadAnswer(f"gave no legal reply with retries={self._retries}. Its last was {brief(reply)}: {fault}")

    def _reply_to(self, prompt: str) -> str:
        reply = self._ask(prompt)
        if reply is None:  # Chat services give this when a model says nothing.
            return ""
        if not isinstance(reply, str):
            raise BotError(f"the ask of bot {self.name} must return text, not {brief(reply)}")
        return reply


def told_goal(bot: Bot, goal: Goal) -> Bot:
    """A copy of a text bot whose prompts state this goal. Any other bot is returned as it is."""
    if not isinstance(bot, TextBot):
        return bot
    told = bot.under(bot.rules)
    told.goal = goal
    return told


def text_bot(
    ask: Ask,
    rules: RulesLike = "standard",
    *,
    name: str = DEFAULT_NAME,
    retries: int = 2,
    timeout: float | None = None,
    transcript: FilePath | None = None,
) -> TextBot:
    """Makes a bot from a function that answers the prompts of `spades_env.text_env`, such as a language model.

    The function is not asked when only one move is legal. A match with `concurrency` calls it from several threads.

    Args:
        ask: Called as `ask(prompt)`, it returns the reply. Each prompt is complete in itself.
        rules: The rules of the observations that `act` is given. In a match, in the suite and in an environment, the
            bot plays whatever rules are in play.
        name: What results call the bot. Name the model here. Without one, a bot from a factory has the factory's name.
        retries: How many times it is told what was wrong with a reply, and asked again. If every reply is bad, the
            move is illegal, and the match's `illegal` says what follows.
        timeout: The seconds that a move may take, with its retries. By default it is the match's, or else 60.
        transcript: A file to which each prompt and its reply are added at once, as a JSON line.

    Returns:
        A bot whose attributes `replies` and `illegal_replies` count all that it has been answered.
    """
    if inspect.iscoroutinefunction(function("ask", ask)):
        raise SpadesError("ask must be a plain function, not an async one: a match's concurrency calls it from threads")
    rules = Rules.load(rules)
    name = instance("name", name, str)
    retries = whole_number("retries", retries, 0, MAX_RETRIES)
    return TextBot(ask, rules, name, retries, timeout, Transcript(transcript))
