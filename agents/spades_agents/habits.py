"""Habits of choosing among touching cards, which all play alike but tell the table different things."""

from spades_env.core.engine import hand_of
from spades_env.core.state import PLAYING
from spades_env.jit.compiler import Record, helper
from spades_env.jit.rng import draw_member
from spades_env.views.canonical.choices import HIGHEST, LOWEST, representative

AS_OFFERED, CONVENTIONAL, NO_HABIT = range(3)
"""The card that the view offers; the top of a run on lead and otherwise the lowest; any card of the run."""


@helper
def conventional_move(game: Record, move: int) -> int:
    """The card of this move's run that a card player would choose. A bid or a pass stays as it is."""
    table = game.table
    end_of_run = LOWEST if table.trick_size else HIGHEST
    return representative(table, hand_of(game, table.turn), move, end_of_run)


@helper
def by_habit(game: Record, move: int, habit: int, stream: Record) -> int:
    """The move that a seat with this habit makes in place of a legal one."""
    table = game.table
    if habit == AS_OFFERED or table.phase != PLAYING:
        return move
    if habit == CONVENTIONAL:
        return conventional_move(game, move)
    hand = hand_of(game, table.turn)
    top, bottom = representative(table, hand, move, HIGHEST), representative(table, hand, move, LOWEST)
    up_to_top, below_bottom = (2 << top) - 1, (1 << bottom) - 1
    return draw_member(stream, hand[0] & up_to_top & ~below_bottom)
