"""How `easy` and `normal` play their cards."""

from spades_agents.scripted.tactics import cheapest, duck, highest_side, is_partner, own_need
from spades_env.core.card_sets import lowest_rank
from spades_env.core.engine import winners
from spades_env.core.scoring import on_nil
from spades_env.core.state import FREE
from spades_env.jit.compiler import Record, helper
from spades_env.jit.rng import draw_below, draw_member


@helper
def easy_tosses_a_coin(rules: Record) -> bool:
    """Says whether `easy` plays half of its cards as `normal` does.

    Where the rules do the bidding, careless play alone would be no better than `random`.
    """
    return bool(rules.bidding != FREE)


@helper
def easy_card(table: Record, legal: int, stream: Record) -> int:
    """Returns the card of `easy`, which is any of the `legal` ones at random, unless it has a nil to keep."""
    if on_nil(table, table.turn):
        losers = legal & ~winners(table, legal)
        return lowest_rank(losers if losers else legal)
    if easy_tosses_a_coin(table.rules) and draw_below(stream, 2) == 1:
        return normal_card(table, legal)
    return draw_member(stream, legal)


@helper
def normal_card(table: Record, legal: int) -> int:
    """Returns the card of `normal`, which wins tricks cheaply until its contract is made, and then ducks."""
    if on_nil(table, table.turn) or own_need(table) <= 0:
        return duck(table, legal)
    if table.trick_size == 0:
        return highest_side(legal)
    if is_partner(table, table.best_seat) and not on_nil(table, table.best_seat):
        return cheapest(legal)
    winning = winners(table, legal)
    return cheapest(winning if winning else legal)
