"""Demonstrations in words, for the supervised fine-tuning of a language model."""

import json
from collections.abc import Iterable, Iterator

import numpy as np

from spades_env import Game, Rules
from spades_env.files import FilePath, replacing
from spades_env.prompts import Goal, chat_of, prompt_for, reply_for

PlayedHand = tuple[np.ndarray, list[int]]
"""A packed game before its hand's first move, and the hand's raw actions."""


def _chat_lines(game: Game, actions: list[int], goal: Goal) -> Iterator[str]:
    """Plays a hand again. A turn with only one legal move gets no line, since a model is not asked for it."""
    for action in actions:
        if len(game.legal_actions()) > 1:
            chat = chat_of(prompt_for(game, game.turn or 0, goal), reply_for(game.rules, action))
            yield json.dumps(chat) + "\n"
        game.step(action)


def write_chats(path: FilePath, rules: Rules, hands: Iterable[PlayedHand], goal: Goal) -> None:
    """Writes a JSON line with the prompt and the reply for each choice in these hands, wholly or not at all."""
    with replacing(path) as file:
        for dealt, actions in hands:
            game = Game.unpack(rules, dealt.tobytes())
            file.writelines(line.encode() for line in _chat_lines(game, actions, goal))
