"""Spades in words: the prompt that a language model is given, and the move that its reply names.

A prompt starts with the rules, which are the same for every seat and every move, so that a model's server can cache
them. What the seat knows comes next, and the question last. Scores depend on the wording: see PROMPT_VERSION.
"""

import enum
import functools
import re

from spades_env.core.cards import SPADES, SUIT_NAMES, SUITS
from spades_env.core.episode import EPISODES, REWARDS
from spades_env.core.rules import Rules
from spades_env.errors import IllegalActionError, brief, one_of
from spades_env.game import Game
from spades_env.help import help_for
from spades_env.seat import seat_text

PROMPT_VERSION = 2
"""Results cite this. It goes up with any change to the words of a prompt, or to how a reply is read."""
MAX_PROMPT = 10_000
MAX_REPLY = 1_000_000
"""These two are in characters."""
HOW_TO_REPLY = "You may reason first. Then write exactly one of your legal moves between <move> and </move>."

_TAGGED = re.compile(r"<move>([^<>]*)</move>", re.IGNORECASE)
_QUOTED_TAGS = re.compile(r"<move>[\s`'\".…]*(?:and[\s`'\"]*)?</move>", re.IGNORECASE)
"""The tags as a model writes them when it restates the instruction. They name no move."""


class Goal(enum.Enum):
    """What a seat is scored on. For a single hand, the value is the sentence that tells it so."""

    GAME = ""
    POINTS = "Your aim is to score as many points in it as you can."
    WIN = "The team that scores the most points in it wins."
    MARGIN = "Your aim is to score more points in it than your opponents, by as many as you can."
    CHARGED_MARGIN = f"{WIN} The size of the lead is measured too."
    """That of the arena's single hands, in which each bag is charged its share of the penalty."""

    @classmethod
    def of_episode(cls, episode: str, reward: str) -> "Goal":
        """The goal in an environment with these arguments. The chance of winning is that of a whole game."""
        reward = one_of("reward", reward, REWARDS)
        if one_of("episode", episode, EPISODES) == "game" or reward == "win-chance":
            return cls.GAME
        return cls[reward.upper()]


def _notation(rules: Rules) -> str:
    sentences = [
        f"Seats are numbered from 0 to {rules.players - 1}. Turns go to the left, which is to the next number.",
        "A card is written as its rank (2 to 9, T for ten, J, Q, K, A) and then its suit "
        "(C for clubs, D for diamonds, H for hearts, S for spades).",
    ]
    if rules.jokers:
        sentences.append("BJ is the big joker, and LJ is the little joker.")
    sentences.append("The move bid-N bids N tricks.")
    return " ".join(sentences)


def _end_of_single_hand(rules: Rules, goal: Goal) -> str:
    sentences = ["Only this one hand is played, and only its points count.", goal.value]
    if goal is Goal.CHARGED_MARGIN and rules.bag_penalty:
        share = rules.bag_penalty / rules.bag_limit
        sentences.append(f"Each bag is charged its share of the penalty at once, which is {share:g} points.")
    return " ".join(sentences)


@functools.lru_cache(maxsize=32)
def _rules_text(rules: Rules, goal: Goal) -> str:
    topics = help_for(rules, write_card=str) | {"Notation": _notation(rules)}
    if goal is not Goal.GAME:
        topics["The end"] = _end_of_single_hand(rules, goal)
    paragraphs = [f"{topic}: {paragraph}" for topic, paragraph in topics.items()]
    return "\n".join(["You are playing the card game Spades, under these rules.", *paragraphs])


def _card_question(game: Game) -> str:
    rules = game.rules
    tricks_done, cards_in_trick = divmod(len(game.plays), rules.players)
    if cards_in_trick == 0:
        return f"Lead a card to trick {tricks_done + 1}."
    _, first_card = game.trick[0]
    card_led = rules.action_names[first_card]
    suit_led = SPADES if card_led in rules.promoted else SUITS.index(card_led[1])
    standing = f"The suit led is {SUIT_NAMES[suit_led]}, and seat {game.trick_winner} has the best card so far."
    return f"Play a card to trick {tricks_done + 1}. {standing}"


def _question(game: Game) -> str:
    """What the seat to act has to decide. It reads nothing but the public table."""
    if game.phase == "blind":
        return "Choose look to pick up your cards and bid as usual, or make a blind bid without seeing them."
    if game.phase == "bid":
        return "Make your bid."
    if game.phase == "pass":
        return "Choose a card to pass to your partner. Cards are passed one at a time, and the nil bidder's go first."
    return _card_question(game)


def prompt_for(game: Game, seat: int, goal: Goal = Goal.GAME) -> str:
    """Returns the rules and what the seat knows. If the seat is to act, it also asks for a move."""
    parts = [_rules_text(game.rules, goal)]
    if goal is Goal.GAME and game.winner is None and game.packed["table"]["tiebreak"][0]:
        parts.append("A tie is being played off: the first team to lead alone after a hand wins the game.")
    parts.append(seat_text(game, seat, with_rules=False))
    if game.turn == seat:
        parts.append(f"{_question(game)}\n{HOW_TO_REPLY}")
    return "\n\n".join(parts)


def reply_for(rules: Rules, action: int) -> str:
    """Returns the shortest reply that makes this move in the stated form."""
    return f"<move>{rules.action_names[action]}</move>"


def chat_of(prompt: str, reply: str) -> dict[str, list[dict[str, str]]]:
    """Returns a prompt and its reply in the form that libraries for fine-tuning read."""
    return {"messages": [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]}


def read_reply(game: Game, reply: object) -> int:
    """Returns the legal action that a reply names, in its tags or as the whole of its text.

    Any other reply raises an `IllegalActionError`, whose message can be shown to the model.
    """
    rules = game.rules
    legal_actions = game.legal_actions()

    def refusal(fault: str) -> IllegalActionError:
        legal_moves = " ".join(rules.action_names[action] for action in legal_actions)
        return IllegalActionError(f"{fault}; the legal moves are {legal_moves}")

    if not isinstance(reply, str):
        raise refusal(f"the reply must be text, not {brief(reply)}")
    if len(reply) > MAX_REPLY:
        raise refusal(f"the reply is longer than the limit of {MAX_REPLY:,} characters")
    unquoted = _QUOTED_TAGS.sub("", reply)
    tagged = _TAGGED.findall(unquoted)
    if tagged and "<move>" in _TAGGED.split(unquoted)[-1].lower():  # It may have been taking its move back.
        raise refusal("the reply's last move has no closing tag")
    actions = {rules.find_action(name) for name in set(tagged or [reply])}
    if len(actions) > 1:
        raise refusal("the reply has several different moves between <move> and </move>")
    (action,) = actions
    if action is None and not tagged:
        raise refusal("the reply has no move between <move> and </move>")
    if action is None:
        raise refusal(f"{brief(tagged[0])} is not the name of one move")
    if action not in legal_actions:
        raise refusal(f"{rules.action_names[action]} is not legal now")
    return action
