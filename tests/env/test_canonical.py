"""The canonical view, against what the manual says of it."""

import random
import re

import numpy as np
import pytest

import spades_env
from helpers import ROOT, every_kind, names, pick, positions, stacked
from spades_env import Game, IllegalActionError, Rules, get_view


def plain_choices(game):
    """For each legal card, its depth and the highest of the cards that touch it, from the game's lists alone."""
    rules, seat = game.rules, game.turn
    held = [card for other in range(rules.players) if other != seat for card in names(game, game.hand(other))]
    best = [card for player, card in game.trick if player == game.trick_winner and len(game.trick) < rules.players]
    breaks, own, found = {*held, *names(game, best)}, names(game, game.hand(seat)), {}

    def suit(card):
        return "S" if card in rules.promoted else card[1]

    for card in names(game, game.legal_actions()):
        higher = [
            one
            for one in rules.deck[rules.deck.index(card) + 1 :]
            if suit(one) == suit(card) and one in {*breaks, *own}
        ]
        top = card
        for one in higher if game.phase == "play" and card not in breaks else ():
            if one in breaks:
                break
            top = one
        found[card] = len(higher), top, suit(card)
    return found


@every_kind
def test_an_action_is_a_slot_and_a_depth_and_stands_for_touching_cards(rules):
    env, draw = spades_env.env(rules, view="canonical", max_hands=2), random.Random(1)
    env.reset(seed=1)
    for _ in env.agent_iter():
        seen, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            break
        offered = {
            rules.action_names[env.raw_action(a)]: env.action_names[a] for a in np.flatnonzero(seen["action_mask"])
        }
        if env.game.phase in ("bid", "blind"):
            assert offered == {name: name for name in names(env.game, env.game.legal_actions())}
        else:
            plain = plain_choices(env.game)
            assert set(offered) == {top for _, top, _ in plain.values()}
            for card, (_, top, suit) in plain.items():
                assert env.action_names[env.view_action(card)] == offered[top]
                assert re.fullmatch(f"{'spades' if suit == 'S' else 'side[012]'}-{plain[top][0]}", offered[top])
        env.step(pick(seen["action_mask"], draw))


@every_kind
def test_it_follows_from_the_raw_observation_alone(rules):
    games = list(positions(rules, 300))
    converted = get_view("canonical", rules).convert(stacked(games))
    for key in ("observation", "action_mask"):
        assert np.array_equal(converted[key], [game.observe(game.turn, "canonical")[key] for game in games])


def test_swapping_side_suits_changes_nothing():
    for seed in range(20):
        game = Game(seed=seed)
        hands = [[card.translate(str.maketrans("CDH", "HCD")) for card in names(game, hand)] for hand in game.dealt()]
        one, other = (one.observe(game.turn, "canonical") for one in (game, Game(hands=hands, dealer=game.dealer)))
        assert np.array_equal(one["observation"], other["observation"])


def test_features_mean_what_they_are_called():
    env = spades_env.env(view="canonical")
    deck = Rules().deck
    env.reset(options={"hands": [deck[seat::4] for seat in range(4)], "dealer": 3, "scores": [430, 100]})
    for move in ("bid-2", "look", "nil", "bid-3", "look", "bid-4", "AC"):
        env.step(move)
    seen = dict(zip(env.feature_names, env.last()[0]["observation"], strict=True))
    wanted = {"nil_alive[0]": 1, "winning[3]": 1, "can_win": 0, "can_duck": 1, "held[0,3]": 1, "held[0,0]": 0}
    wanted |= {"need[1]:4..6": 0.5, "to_target[1]:40..70": 1, "to_target[1]:70..110": 0, "length[0]:2..3": 1}
    assert {name: seen[name] for name in wanted} == wanted
    with pytest.raises(IllegalActionError, match=r"\(side0-3\)"):
        env.step(0)


def test_the_manual_lists_every_feature():
    page = (ROOT / "docs" / "reference" / "views.md").read_text()
    view = get_view("canonical")
    facts = [re.match(r"rule_|\w+", name)[0] for name in view.feature_names]
    listed = {}
    for row, count in re.findall(r"^\| ((?:`\w+\*?`(?:, )?)+) \| (\d+) \|", page, re.MULTILINE):
        listed[tuple(re.findall(r"\w+", row))] = int(count)
    assert sorted(fact for row in listed for fact in row) == sorted(set(facts))
    assert listed == {row: sum(map(facts.count, row)) for row in listed}
    assert f"{view.size} features and {view.actions} actions" in page
    assert len(set(view.feature_names)) == view.size
