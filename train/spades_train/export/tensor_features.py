"""The facts and choices of `spades_agents.neural`, in tensor operations on the raw observation, for ONNX.

A set of cards is a (batch, 4, 13) tensor of counts. A test holds this to the compiled form, input for input.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spades_agents.neural.choices import BID_FILLER, BID_TAGS, PLACE_TAGS, ROLE_TAGS
from spades_agents.neural.facts import FACTS, FAR, LOW_RUNGS
from spades_agents.neural.features import FULL, policy_ramps
from spades_env.core.cards import CARD_NAMES, CARDS
from spades_env.core.rules import Rules
from spades_env.views.raw import SCORE_SCALE, SEAT_FIELDS, STATUS_FIELDS, layout

ILLEGAL_SCORE = -1e9
REDUNDANT_SCORE = -1e4
"""For a legal card that plays just like a lower one."""

_RANK = torch.arange(13.0)
_HIGHER = (_RANK[:, None] > _RANK).float()  # cards @ _HIGHER counts, for each rank, the cards above it
_LOWER = _HIGHER.T.contiguous()
_IS_SPADE = torch.tensor([0.0, 0.0, 0.0, 1.0])


def _any(counts: Tensor) -> Tensor:
    return (counts > 0).float()


def _none(counts: Tensor) -> Tensor:
    return (counts == 0).float()


class Position(NamedTuple):
    """An observation, unpacked, with what follows from it."""

    seats: dict[str, Tensor]  # (batch, seats) each
    status: dict[str, Tensor]  # (batch,) each
    scores: Tensor
    bags: Tensor
    hand: Tensor
    unseen: Tensor
    legal: Tensor
    shown: Tensor  # (batch, seats, 4, 13)
    led: Tensor  # the same, for cards that led a trick
    trick_size: Tensor
    led_suit: Tensor  # one-hot
    best: Tensor  # the card that is winning the trick
    best_seat: Tensor  # one-hot
    beating: Tensor
    ladder: Tensor


def unpack(rules: Rules, observation: Tensor, mask: Tensor) -> Position:
    part = {name: observation[:, where] for name, where in layout(rules).items()}
    hand = part["hand"].reshape(-1, 4, 13)
    played_by = part["played_by"].reshape(-1, rules.decks, rules.players, 4, 13)
    order = (part["play_order"] * (rules.players * rules.tricks)).round().reshape(-1, rules.decks, 4, 13)
    deck = torch.tensor([rules.decks * float(name not in rules.removed) for name in CARD_NAMES]).reshape(4, 13)
    live = deck - played_by.sum((1, 2))

    trick_size = part["trick"].sum(1)
    in_trick = _any(order - (played_by.sum((1, 2, 3, 4)) - trick_size)[:, None, None, None])
    leads = _any(order) * _none((order.long() + rules.players - 1) % rules.players)
    led_suit = (in_trick * leads).sum((1, 3))
    may_win = in_trick * _any(led_suit + _IS_SPADE)[:, None, :, None]
    tie_break = order if rules.twin_winner == "last" else 127 - order
    power = may_win * ((13 * _IS_SPADE[:, None] + _RANK) * 128 + tie_break)
    best_copy = may_win * (power == power.amax((1, 2, 3), keepdim=True))
    best = best_copy.sum(1)
    trumps = _IS_SPADE[:, None] * _none(best[:, 3].sum(1))[:, None, None]
    beating = _any(
        best @ _LOWER + trumps + best * float(rules.twin_winner == "last") + _none(trick_size)[:, None, None]
    )

    seats = dict(zip(SEAT_FIELDS, part["seats"].reshape(-1, rules.players, len(SEAT_FIELDS)).unbind(2), strict=True))
    seats |= {name: (seats[name] * rules.tricks).round() for name in ("bid", "tricks")}
    return Position(
        seats=seats,
        status=dict(zip(STATUS_FIELDS, part["status"].unbind(1), strict=True)),
        scores=(part["scores"] * SCORE_SCALE).round(),
        bags=(part["bags"] * rules.bag_limit).round(),
        hand=hand,
        unseen=live - hand,
        legal=mask[:, :CARDS].float().reshape(-1, 4, 13),
        shown=played_by.sum(1),
        led=(played_by * leads[:, :, None]).sum(1),
        trick_size=trick_size,
        led_suit=led_suit,
        best=best,
        best_seat=(played_by * best_copy[:, :, None]).sum((1, 3, 4)),
        beating=beating,
        ladder=_any(live + best),
    )


def _by_rung(cards: Tensor, rung: Tensor, rungs: int) -> Tensor:
    return (cards[..., None] * (rung[..., None] == _RANK[:rungs])).sum(2)


def suit_slots(position: Position) -> Tensor:
    """(batch, 4): each suit's slot."""
    holding = (_any(_by_rung(position.hand, position.ladder @ _HIGHER, 13)) * 2 ** (12 - _RANK)).sum(2)
    parts = {24: position.led_suit, 19: position.hand.sum(2), 6: holding, 2: position.ladder.sum(2)}
    keys = sum((part[:, :3].long() * 2**shift for shift, part in parts.items()), torch.tensor([2, 1, 0]))
    return functional.pad((keys[:, None, :] > keys[:, :, None]).float().sum(2), (0, 1), value=3.0)


def _suit_facts(position: Position, slots: Tensor) -> dict[str, Tensor]:
    to_slots = (slots[:, :, None] == _RANK[:4]).float()  # (batch, suit, slot)
    shown, out = _any(position.shown[:, 1:]), _any(position.unseen)[:, None]
    voids = torch.stack([position.seats[name] for name in SEAT_FIELDS if name.startswith("void")], 2)
    by_seat = {
        "void": voids[:, 1:],
        "shown": position.shown[:, 1:].sum(3),
        "led": position.led[:, 1:].sum(3),
        "over_highest": _any(shown.sum(3)) * (1 + (out * _none(shown @ _HIGHER + shown)).sum(3)),
        "under_lowest": _any(shown.sum(3)) * (out * _none(shown @ _LOWER + shown)).sum(3),
        "length": position.hand.sum(2)[:, None],
        "unseen": position.unseen.sum(2)[:, None],
    }
    return {name: values @ to_slots for name, values in by_seat.items()} | {
        "held": to_slots.mT @ _by_rung(position.hand, position.ladder @ _HIGHER, 13),
        "held_low": to_slots.mT @ _by_rung(position.hand, position.ladder @ _LOWER, LOW_RUNGS),
    }


def _table_facts(rules: Rules, position: Position) -> dict[str, Tensor]:
    def by_team(values: Tensor) -> Tensor:
        return values.reshape(-1, rules.players // rules.teams, rules.teams).sum(1)

    seats, scores = position.seats, position.scores
    nil_alive, nil_failed = seats["nil"] * _none(seats["tricks"]), seats["nil"] * _any(seats["tricks"])
    left = rules.tricks - seats["tricks"].sum(1, keepdim=True)
    contract = by_team(seats["bid"])
    need = contract - by_team(seats["tricks"] * (1 - seats["nil"] * float(not rules.nil_tricks_count)))
    bonus = rules.nil_bonus + seats["blind"] * (rules.blind_nil_bonus - rules.nil_bonus)
    expected = scores + contract * (10 - 20 * _any(need - left)) + by_team(bonus * (nil_alive - nil_failed))
    points = {
        "to_target": rules.target - scores,
        "to_floor": scores - rules.floor,
        "lead": scores[:, :1] - scores,
        "next_to_target": rules.target - expected,
        "next_lead": expected[:, :1] - expected,
    }
    following = _any(position.trick_size)
    return {
        **{name: seats[name] for name in ("has_bid", "blind", "bid", "tricks", "dealer")},
        **{name: position.status[name] for name in ("blind_choice", "bidding", "tiebreak")},
        **{name: values.clamp(-FAR, FAR) for name, values in points.items()},
        "nil_alive": nil_alive,
        "nil_failed": nil_failed,
        "winning": position.best_seat,
        "need": need,
        "spare": left - need,
        "bag_room": rules.bag_limit - position.bags + need.clamp(max=0),
        "tricks_left": left,
        "free_tricks": left - need.clamp(min=0).sum(1, keepdim=True),
        "broken": position.status["spades_broken"],
        "trick_size": position.trick_size,
        "spades_led": position.led_suit[:, 3],
        "trumped": position.best[:, 3].sum(1) * (1 - position.led_suit[:, 3]),
        "best_depth": (position.best * (1 + position.ladder @ _HIGHER)).sum((1, 2)),
        "can_win": following * _any((position.legal * position.beating).sum((1, 2))),
        "can_duck": following * _any((position.legal * (1 - position.beating)).sum((1, 2))),
    }


def inputs(rules: Rules, position: Position, slots: Tensor) -> Tensor:
    facts = _suit_facts(position, slots) | _table_facts(rules, position)
    columns = []
    for name in FACTS.names or ():
        values = facts[name][:, None] if facts[name].dim() == 1 else facts[name].flatten(1)
        columns.append(functional.pad(values, (0, FACTS[name].itemsize // 4 - values.shape[1])))
    source, low, gain = (torch.tensor(values.tolist()) for values in policy_ramps(rules)[0])
    return ((torch.cat(columns, 1).index_select(1, source) - low) * gain).clamp(0, FULL).floor()


def action_scores(position: Position, slots: Tensor, outputs: Tensor, mask: Tensor) -> Tensor:
    """(batch, actions), from the network's outputs."""
    breaks = _any(position.unseen + position.best)
    run, plain = breaks @ _LOWER + breaks, position.legal * (1 - breaks)
    lower_in_run = (plain[..., None] * (run[..., None] == run[..., None, :]) * _LOWER).sum(2)
    offered = position.legal * _any(breaks + _none(lower_in_run))
    wins = position.beating
    place = _none(offered @ _LOWER) + 2 * _none(offered @ _HIGHER)
    closest = wins * _none((offered * wins) @ _LOWER) + (1 - wins) * _none((offered * (1 - wins)) @ _HIGHER)
    slot = slots[:, :, None]
    tags = (
        13 * slot + position.ladder @ _HIGHER,
        PLACE_TAGS + 4 * slot + place,
        ROLE_TAGS + 4 * slot + 2 * wins + closest,
    )
    first, second, third = (outputs.gather(1, tag.flatten(1).long()) for tag in tags)
    cards = torch.where(offered.flatten(1) > 0, first + second + third, REDUNDANT_SCORE)
    bids = outputs[:, BID_TAGS : BID_TAGS + mask.shape[1] - CARDS] + 2 * outputs[:, BID_FILLER, None]
    return torch.where(mask.float() > 0, torch.cat([cards, bids], 1), ILLEGAL_SCORE)
