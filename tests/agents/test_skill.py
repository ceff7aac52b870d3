"""A lower skill level makes a weak player's mistakes, and never a gift of a nil."""

import numpy as np
import pytest

from helpers import positions, stacked
from spades_agents import load, typed_position


def stands(game, seat):
    return game.bids[seat].endswith("nil") and game.tricks[seat] == 0


def overtakes(game, action):
    after = game.copy()
    after.step(action)
    return after.trick_winner == game.turn


def stake_in(game, action):
    """Which nil this card could decide, if any."""
    seats = range(game.rules.players)
    nils = [seat for seat in seats if stands(game, seat)]
    if game.turn in nils:
        return "its own"
    if any((seat - game.turn) % game.rules.teams == 0 for seat in nils):
        return "its partner's"
    if len(game.plays) % len(seats) == 0 or not overtakes(game, action):
        return None
    if game.trick_winner in nils:
        return "one that is winning"
    have_played = [seat for seat, _ in game.trick]
    return "one that has yet to play" if set(nils) - set(have_played) else None


def test_no_level_trumps_the_winning_king_of_an_opposing_nil():
    game = typed_position("Q95.AT542..Q9873", "3 4 nil 3", "5D 7D KD")
    seen = game.observe(0)
    spades = [action for action in game.legal_actions() if overtakes(game, action)]
    assert load("normal").act(seen) in spades
    for name in ("hard@0%", "hard@30%"):
        bot = load(name, seed=0)
        assert all(bot.act(seen) not in spades for _ in range(10))


@pytest.mark.parametrize("rules", ["standard", "solo"])
def test_the_lowest_level_plays_as_normal_except_where_a_nil_is_at_stake(rules):
    games = [game for game in positions(rules, 1500) if game.phase == "play"]
    seen = stacked(games)
    weakest, best = (load("hard-network", rules, 0, skill=skill, card_conventions=False).act(seen) for skill in (0, 1))
    normal = load("normal", rules).act(seen)
    stakes = [stake_in(game, action) for game, action in zip(games, normal, strict=True)]
    is_at_stake = np.array([stake is not None for stake in stakes])
    assert np.array_equal(weakest, np.where(is_at_stake, best, normal))
    gifts_avoided = {stakes[row] for row in np.flatnonzero(weakest != normal)}
    assert gifts_avoided >= {"its own", "one that is winning", "one that has yet to play"}
