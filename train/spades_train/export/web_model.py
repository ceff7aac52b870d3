"""A policy as one graph for the web package, which takes the rules as an input and plays all that the policy covers.

`spades_agents.policy.rule_row` explains that input, and the *layout* that fixes the graph's shapes.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import onnx

from spades_agents.formats.onnx_file import OnnxNetwork, wrap
from spades_agents.policy.networks import Network
from spades_agents.policy.policy import Policy
from spades_env import Rules
from spades_env.core.cards import CARD_NAMES, FACE_NAMES, FACES, JOKERS, SIDE_CARDS, SUIT_SIZE
from spades_env.core.rules import OPTIONS, TABLE_OPTIONS
from spades_env.errors import instance
from spades_env.views.view import SPADE_ROOM
from spades_train.export.modules import as_onnx

_DECK_OPTIONS = {"jokers", "high_twos", "removed"}
_TWOS = tuple(card for card in CARD_NAMES if card[0] == "2")
_KEPT_FIRST = tuple(dict.fromkeys((*_TWOS, *JOKERS, *reversed(CARD_NAMES))))
"""The order in which cards join the deck of a layout: those that can be promoted, the other spades, and the rest."""


class WebModel(NamedTuple):
    """A graph's bytes, and its entry in `bot.json`."""

    graph: bytes
    description: dict[str, Any]


def has_long_hands(rules: Rules) -> bool:
    """Whether the canonical view has its further columns for long hands. One graph has them or lacks them."""
    return rules.tricks > SUIT_SIZE


def _option_values(rules: Rules) -> dict[str, Any]:
    return {name: rules.value_of(name) for name in OPTIONS}


def _with_every_bid_and_part(rules: Rules) -> Rules:
    """Rules for the same table and deck, with every bid and every part of the raw observation that those allow."""
    cards_passed = 1 if rules.team_size == 2 else 0
    table_and_deck = {name: getattr(rules, name) for name in (*TABLE_OPTIONS, *_DECK_OPTIONS)}
    return Rules(**table_and_deck, blind_numbers=True, zero_bid=True, hand_limit=1, nil_pass=cards_passed)


def _layout(policy: Policy, long_hands: bool) -> Rules:
    """Rules with room for all that the policy covers, with `long_hands` or without."""
    if not policy.covers:
        return policy.rules
    layout = _with_every_bid_and_part(policy.rules)
    if not _DECK_OPTIONS & policy.covers.keys():
        return layout
    most_cards = FACES if long_hands else min(FACES, SUIT_SIZE * layout.players // layout.decks)
    deck_size = max(size for size in range(most_cards + 1) if size * layout.decks % layout.players == 0)
    return replace(layout, jokers=True, high_twos=_TWOS, removed=_KEPT_FIRST[deck_size:])


def _widened(policy: Policy, layout: Rules) -> Policy:
    """The policy with its network on as much of the layout as it can take. `Policy.under` would do the same."""
    network = policy.scores
    if not isinstance(network, Network) or not policy.covers:
        return policy
    # Only the residual network can gain places for more spades.
    rules = layout if network.architecture == "residual" else _with_every_bid_and_part(policy.rules)
    view = policy.view.under(rules)
    return replace(policy, view=view, scores=network.on(view), rules=rules)


def _room(policy: Policy, layout: Rules) -> dict[str, Any]:
    """The actions, and the least and most tricks and spades, that a `_widened` policy has a place for."""
    view = policy.view
    spade_places = view.cards - SIDE_CARDS
    is_residual = isinstance(policy.scores, Network) and policy.scores.architecture == "residual"
    takes_fewer_spades = is_residual or spade_places == SPADE_ROOM
    return {
        "actions": [name for name in layout.action_names if name in FACE_NAMES or name in view.action_names],
        "tricks": [SUIT_SIZE + 1 if has_long_hands(layout) else 1, layout.tricks],
        "spades": [0 if takes_fewer_spades else spade_places, spade_places],
    }


def _graph(policy: Policy, layout: Rules) -> onnx.ModelProto:
    network = instance("the policy's network", as_onnx(policy).scores, OnnxNetwork)
    model = onnx.load_model_from_string(network.data)
    if network.whole:  # It has its one set of rules inside it.
        del model.metadata_props[:]
        return model
    return wrap(model, policy, layout)


def web_model(policy: Policy, named: Sequence[Rules]) -> WebModel:
    """The graph of a policy as it is stored, and what the package must know of it.

    Args:
        policy: It must not have been put `under` other rules, which drops the weights that those do not use.
        named: The rules that it is exported for. All of them have long hands, or none has.
    """
    layout = _layout(policy, has_long_hands(named[0]))
    # The package has no search, and it chooses among touching cards itself.
    bare_policy = replace(policy, belief=None, endgame=0, card_conventions=False)
    widened = _widened(bare_policy, layout)
    description = {
        "sha256": policy.sha256,
        "card_conventions": policy.card_conventions,
        "exported_for": [_option_values(rules) for rules in named],
        "trained_for": _option_values(policy.rules) | {"tricks": policy.rules.tricks},
        "covers": policy.covers,
        "layout": layout.to_dict(),
        "room": _room(widened, layout) if policy.covers else None,
    }
    return WebModel(_graph(widened, layout).SerializeToString(), description)
