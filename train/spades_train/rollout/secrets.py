"""What only the critic is told: the other hands, and who holds each seat."""

import functools

import numpy as np

from spades_agents.neural.facts import depth, ladder
from spades_agents.neural.features import Ramps, RampTable, build_ramps
from spades_agents.scripted.bot import NORMAL
from spades_agents.scripted.evaluation import evaluate, length, nil_risk
from spades_env.compiled.bits import has, lowest
from spades_env.compiled.jit import helper
from spades_env.core.engine import seat_after
from spades_env.core.rules import MAX_PLAYERS, Rules
from spades_env.core.state import NOBODY, Record

_BY_SEAT = ("strength", "nil_risk", "stranger", "weak")
SECRETS = np.dtype(
    [
        ("held", "i4", (MAX_PLAYERS - 1, 4, 13)),
        ("length", "i4", (MAX_PLAYERS - 1, 4)),
        *((name, "i4", (MAX_PLAYERS,)) for name in _BY_SEAT),
    ]
)


@functools.lru_cache(maxsize=64)
def critic_ramps(rules: Rules) -> Ramps:
    others, seats, flag = rules.players - 1, rules.players, (0, 1)
    table: RampTable = {
        "held": (52 * others, (0, rules.decks)),
        "length": (4 * others, (0, 1, 2, 3, 7)),
        "strength": (seats, (0, 70)),
        "nil_risk": (seats, (0, 40, 150)),
        **dict.fromkeys(("stranger", "weak"), (seats, flag)),
    }
    return build_ramps(SECRETS, table)[0]


@helper
def note_secrets(game: Record, slots: np.ndarray, seats: np.ndarray, levels: np.ndarray, secrets: Record) -> None:
    table = game.table
    rungs = ladder(table)
    for place in range(table.rules.players):
        seat = seat_after(table, table.turn, place)
        hand = game.cards[seat], game.twins[seat]
        secrets.strength[place] = 10 * evaluate(table.rules, hand)
        secrets.nil_risk[place] = 100 * nil_risk(hand)
        secrets.stranger[place] = seats[seat] != NOBODY
        secrets.weak[place] = levels[seat] == NORMAL
        if place > 0:
            for suit in range(4):
                secrets.length[place - 1, slots[suit]] = length(hand, suit)
            cards = hand[0]
            while cards:
                card = lowest(cards)
                cards &= cards - 1
                secrets.held[place - 1, slots[card // 13], depth(rungs, card)] = 1 + has(hand[1], card)
