"""The moves that a policy chooses among, and how its outputs score them.

Of a run of touching cards only the lowest is offered, since they all play alike. A choice's score is the
sum of three network outputs, its tags. For a card these are its depth, its place in the holding, and its
role in the trick, so what is learned about "the cheapest winner" holds at every depth.
"""

import numpy as np

from spades_agents.neural.facts import depth, ladder
from spades_agents.scripted.tactics import winners
from spades_env.compiled.bits import above, below, has, highest, lowest, whole_suit
from spades_env.compiled.jit import helper
from spades_env.core.engine import legal_actions
from spades_env.core.hidden import unseen_cards
from spades_env.core.rules import Rules
from spades_env.core.state import NIL, PLAYING, Hand, Record

TAGS = 3
PLACE_TAGS = 52
ROLE_TAGS = PLACE_TAGS + 16
BID_FILLER = ROLE_TAGS + 16
BID_TAGS = BID_FILLER + 1


def most_choices(rules: Rules) -> int:
    return rules.tricks + 2


def output_size(rules: Rules) -> int:
    """Room for every tag, blind numbers included, rounded up for the matrix products."""
    return -(-(BID_TAGS + 2 * rules.tricks + 3) // 16) * 16


@helper
def stand_in(table: Record, hand: Hand, action: int) -> int:
    """The choice that is offered for a legal action: for a card, the lowest of its run."""
    if action >= NIL:
        return action
    breaks = unseen_cards(table, hand)[0] | (1 << table.best_card if table.trick_size else 0)
    if has(breaks, action):
        return action
    gap = highest(breaks & below(action)) + 1
    return lowest((hand[0] & whole_suit(action // 13)) >> gap << gap)


@helper
def offered(table: Record, hand: Hand) -> tuple[int, int]:
    """The choices, in the form of `legal_actions`."""
    first, legal = legal_actions(table, hand[0])
    if table.phase != PLAYING:
        return first, legal
    choices = 0
    while legal:
        choices |= 1 << stand_in(table, hand, lowest(legal))
        legal &= legal - 1
    return 0, choices


@helper
def list_choices(table: Record, hand: Hand, slots: np.ndarray, actions: np.ndarray, tags: np.ndarray) -> int:
    """Writes each choice's action and tags, and returns how many there are."""
    first, choices = offered(table, hand)
    taking = winners(table, choices)
    size = 0
    rest = choices
    while rest:
        action = first + lowest(rest)
        rest &= rest - 1
        actions[size] = action
        if action >= NIL:
            tags[size, 0] = BID_TAGS + action - NIL
            tags[size, 1] = tags[size, 2] = BID_FILLER
        else:
            slot, wins = slots[action // 13], has(taking, action)
            place = int(choices & below(action) == 0) + 2 * int(choices & above(action) == 0)
            # The cheapest winner and the highest loser stand out from the others.
            closest = taking & below(action) == 0 if wins else choices & ~taking & above(action) == 0
            tags[size, 0] = 13 * slot + depth(ladder(table), action)
            tags[size, 1] = PLACE_TAGS + 4 * slot + place
            tags[size, 2] = ROLE_TAGS + 4 * slot + 2 * wins + closest
        size += 1
    for unused in range(size, len(actions)):
        actions[unused] = tags[unused, 0] = tags[unused, 1] = tags[unused, 2] = 0
    return size


@helper
def choice_score(outputs: np.ndarray, tags: np.ndarray) -> float:
    return float(outputs[tags[0]] + outputs[tags[1]] + outputs[tags[2]])
