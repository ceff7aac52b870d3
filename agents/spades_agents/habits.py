"""Habits of choosing among touching cards, which all play alike but tell the other seats different things.

Cards of one suit in one hand *touch* if they win and lose the same tricks, as a king and a queen do.
"""

from spades_env.core.engine import hand_of
from spades_env.core.state import PLAYING
from spades_env.jit.compiler import Record, helper
from spades_env.jit.rng import draw_member
from spades_env.views.canonical.choices import HIGHEST, LOWEST, representative

AS_OFFERED = 0
"""The seat plays the card that the view offers."""
CONVENTIONAL = 1
"""The seat leads the highest of its touching cards, and otherwise plays the lowest."""
NO_HABIT = 2
"""The seat plays any of its touching cards, at random."""


@helper
def conventional_move(game: Record, move: int) -> int:
    """Returns the card that a card player would choose among those that touch this one. Other moves stay."""
    table = game.table
    end_of_sequence = LOWEST if table.trick_size else HIGHEST
    return representative(table, hand_of(game, table.turn), move, end_of_sequence)


@helper
def by_habit(game: Record, move: int, habit: int, stream: Record) -> int:
    """Returns the move that a seat with this habit makes in place of a legal one."""
    table = game.table
    if habit == AS_OFFERED or table.phase != PLAYING:
        return move
    if habit == CONVENTIONAL:
        return conventional_move(game, move)
    # NO_HABIT: draw one of the held cards from `bottom` to `top`. `hand[0]` is the set of held cards, a bit for each.
    hand = hand_of(game, table.turn)
    top = representative(table, hand, move, HIGHEST)
    bottom = representative(table, hand, move, LOWEST)
    up_to_top = (2 << top) - 1
    below_bottom = (1 << bottom) - 1
    return draw_member(stream, hand[0] & up_to_top & ~below_bottom)
