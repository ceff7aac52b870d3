"""What only the critic is told: the other hands, who holds each seat, and how the hand might end."""

import functools

import numpy as np

from spades_agents.evaluation import evaluate, length, nil_risk
from spades_agents.neural.facts import depth, ladder
from spades_agents.neural.features import Ramps, RampTable, build_ramps
from spades_agents.scripted import HARD, NORMAL, move_at_level
from spades_env.bits import has, lowest
from spades_env.engine import apply_action, seat_after
from spades_env.jit import helper
from spades_env.rules import MAX_PLAYERS, Rules
from spades_env.scoring import tricks_needed
from spades_env.state import NOBODY, SCORED, Record

_BY_SEAT = ("strength", "nil_risk", "stranger", "weak", "final_tricks", "final_nil", "final_nil_failed")
SECRETS = np.dtype(
    [
        ("held", "i4", (MAX_PLAYERS - 1, 4, 13)),
        ("length", "i4", (MAX_PLAYERS - 1, 4)),
        *((name, "i4", (MAX_PLAYERS,)) for name in (*_BY_SEAT, "final_surplus", "final_points", "final_win")),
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
        **dict.fromkeys(("stranger", "weak", "final_nil", "final_nil_failed"), (seats, flag)),
        "final_tricks": (seats, (0, 1, 8)),
        "final_surplus": (rules.teams, (-3, -2, -1, 0, 1, 2, 5)),
        "final_points": (rules.teams, (-200, 0, 250)),
        "final_win": (rules.teams, flag),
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


@helper
def note_playout(copy: Record, secrets: Record) -> None:
    """Plays a copy of the game to the end of its hand with `hard-scripted` in every seat."""
    table = copy.table
    turn = table.turn
    while table.phase != SCORED:
        apply_action(copy, move_at_level(HARD, copy, copy.chance))
    for place in range(table.rules.players):
        seat = seat_after(table, turn, place)
        secrets.final_tricks[place] = table.tricks[seat]
        secrets.final_nil[place] = table.bid[seat] == 0 and table.tricks[seat] == 0
        secrets.final_nil_failed[place] = table.bid[seat] == 0 and table.tricks[seat] > 0
    for place in range(table.rules.teams):
        team = (turn + place) % table.rules.teams
        secrets.final_surplus[place] = -tricks_needed(table, team)
        secrets.final_points[place] = table.points[team]
        secrets.final_win[place] = table.winner == team
