"""Who advises at the table, and what a hint says."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spades_agents.advice.coach import advise, adviser
from spades_agents.advice.reasons import reason_for
from spades_agents.base import Bot, OtherRulesError
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.names import load
from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.conventions import conventional_moves
from spades_app.table.frames import PERSON
from spades_app.table.menu import INSTALLED
from spades_env import Game, Rules
from spades_env.core.hidden import infostates_of

NO_POLICY = "No bot has learned these rules, so this comes from trying each move with a scripted bot."


def coach_for(rules: Rules, bot: Bot | None = None) -> NeuralBot | None:
    """The policy of this bot if it has one, or else `hard`. It is None where no `hard` plays the rules."""
    has_policy = isinstance(bot, NeuralBot | ExpertBot)
    try:
        coach = adviser(bot if has_policy else "hard", rules)
    except OtherRulesError:
        return None
    if coach.policy.installed:
        coach.name += INSTALLED
    return coach


def hint_for(game: Game, opponent: Bot) -> dict[str, Any]:
    """Advice for the person, whose turn it is. With no policy for the rules, it has a move and no numbers."""
    if coach := coach_for(game.rules, opponent):
        hint = asdict(advise(game, coach))
        for move in hint["moves"]:  # The page draws `probability`, which would favour a move that was overruled.
            move["probability"] = move["preference"]
        return hint
    rollouts_move = load("rollout", game.rules, 0).act(game.observe(PERSON))
    best = int(conventional_moves(infostates_of(game.packed, [0]), np.array([rollouts_move]))[0])
    return {
        "best": game.rules.action_names[best],
        "moves": [],
        "reason": reason_for(game, best),
        "summary": NO_POLICY,
    }
