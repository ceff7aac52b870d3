"""How a bot that ranks its moves keeps to those that a request allows.

A view may offer just one of some touching cards, and that may be the excluded one. So such a bot ranks every move that
has a *stand-in*, which is the move itself or an allowed card that touches it, and plays the stand-in of the best.
"""

from collections.abc import Sequence

import numpy as np

from spades_agents.nearest import nearest_move
from spades_agents.search.playouts import representatives
from spades_env import Game
from spades_env.core.hidden import infostates_of
from spades_env.views.canonical.choices import HIGHEST

NO_STAND_IN = -1


def stand_ins(game: Game, allowed: Sequence[int]) -> np.ndarray:
    """Returns, for each raw action, the allowed action that is played for it, or NO_STAND_IN."""
    legal = game.legal_actions()
    highest_touching = representatives(infostates_of(game.packed, [0]), legal, HIGHEST)
    sequence_of = dict(zip(legal, highest_touching.tolist(), strict=True))
    played_for = np.full(len(game.rules.action_names), NO_STAND_IN)
    for action in legal:
        touching = [other for other in allowed if sequence_of[other] == sequence_of[action]]
        if touching:
            played_for[action] = nearest_move(game, action, touching)
    return played_for
