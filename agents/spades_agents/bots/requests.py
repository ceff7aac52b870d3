"""The lines that a `cmd:` bot is sent.

Each is `seat_json` with the key `game`, as `json.dumps` would write it. They are put together here from whole columns
of the information states and from pieces of text that are kept, which is many times faster than reading a `Game` for
each. A test keeps the two in agreement.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from spades_agents.bots.foreign import Questions
from spades_env import Rules
from spades_env.core.state import engine_cards


class _Table(NamedTuple):
    """Those fields of a packed game's table that a request shows, as plain Python."""

    turn: int
    dealer: int
    scores: list[int]
    bags: list[int]
    hands_played: int
    tiebreak: bool
    phase: int
    bid: list[int]
    blind: list[int]
    zero: list[int]
    passed: list[int]
    plays: int
    play_seat: list[int]
    play_card: list[int]
    tricks: list[int]


def _array(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


class RequestWriter:
    """Writes requests under one set of rules. Each of its tables of text holds pieces of JSON."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._rules_text = json.dumps(rules.to_dict())
        self._action_text = [json.dumps(name) for name in rules.action_names]
        self._card_text = {card: json.dumps(name) for name, card in engine_cards(rules).items()}
        self._play_text = {
            (seat, card): f"[{seat}, {text}]" for seat in range(rules.players) for card, text in self._card_text.items()
        }
        # These two are filled in as they are met, with the names that `Game` gives.
        self._phase_text: dict[int, str] = {}
        self._bid_text: dict[tuple[int, int, int], str] = {}

    def lines(self, questions: Questions) -> list[bytes]:
        """Each question's request, as a line of JSON."""
        rules = self._rules
        infostates = questions.infostates
        tables = map(_Table, *(infostates["table"][field].tolist() for field in _Table._fields))
        private_columns = (infostates[field].tolist() for field in ("cards", "twins", "gave"))
        lines = []
        for index, (table, cards, twins, gave) in enumerate(zip(tables, *private_columns, strict=True)):
            seat = table.turn
            partner = (seat + rules.teams) % rules.players
            bids = list(zip(table.bid[: rules.players], table.blind, table.zero, strict=False))
            if table.phase not in self._phase_text or not all(bid in self._bid_text for bid in bids):
                game = questions.position(index)
                self._bid_text.update(zip(bids, map(json.dumps, game.bids), strict=True))
                self._phase_text[table.phase] = json.dumps(game.phase)
            hands_left = max(rules.hand_limit - table.hands_played, 0) if rules.hand_limit else "null"
            plays = zip(table.play_seat[: table.plays], table.play_card, strict=False)
            legal = questions.action_mask[index].nonzero()[0].tolist()
            line = (
                f'{{"rules": {self._rules_text}, "game": "{questions.sitting(index).name}", '
                f'"seat": {seat}, "dealer": {table.dealer}, '
                f'"scores": {table.scores[: rules.teams]}, "bags": {table.bags[: rules.teams]}, '
                f'"hands_left": {hands_left}, "tiebreak": {"true" if table.tiebreak else "false"}, '
                f'"phase": {self._phase_text[table.phase]}, '
                f'"hand": {self._hand(cards[seat], twins[seat])}, '
                f'"bids": {_array(map(self._bid_text.__getitem__, bids))}, '
                f'"passes": {table.passed[: rules.players]}, '
                f'"gave": {self._cards(gave[seat][: table.passed[seat]])}, '
                f'"received": {self._cards(gave[partner][: table.passed[partner]])}, '
                f'"plays": {_array(map(self._play_text.__getitem__, plays))}, '
                f'"tricks": {table.tricks[: rules.players]}, '
                f'"legal": {_array(map(self._action_text.__getitem__, legal))}}}\n'
            )
            lines.append(line.encode())
        return lines

    def _cards(self, cards: list[int]) -> str:
        return _array(map(self._card_text.__getitem__, cards))

    def _hand(self, cards: int, twins: int) -> str:
        """The cards of a hand, weakest first. The two sets have a bit for each card held, and each held twice."""
        held = []
        while cards:
            lowest_bit = cards & -cards
            card = lowest_bit.bit_length() - 1
            held.append(card)
            if twins & lowest_bit:
                held.append(card)
            cards ^= lowest_bit
        return self._cards(held)
