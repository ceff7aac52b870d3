"""The lines that a `cmd:` bot is sent.

Each is `seat_json` with the key `game`. They are written here from whole columns of the information states, which is
several times faster than reading a `Game` for each. A test keeps the two in agreement.
"""

import functools
import json
from collections.abc import Iterator
from typing import Any

from spades_agents.bots.foreign import Questions
from spades_env import Rules
from spades_env.core.state import engine_cards

_TABLE_FIELDS = (
    *("turn", "dealer", "scores", "bags", "hands_played", "tiebreak", "phase", "bid", "blind", "zero", "passed"),
    *("plays", "play_seat", "play_card", "tricks"),
)


class RequestWriter:
    """Writes requests under one set of rules. It keeps what many of them share."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._card_names = {card: name for name, card in engine_cards(rules).items()}
        self._phase_names: dict[int, str] = {}
        self._bid_names: dict[tuple[int, int, int], str | None] = {}

    @functools.cached_property
    def _opening(self) -> str:
        return '{"rules": ' + json.dumps(self._rules.to_dict()) + ", "

    def lines(self, questions: Questions) -> Iterator[bytes]:
        """Yields each question's request, as a line of JSON."""
        tables = questions.infostates["table"]
        columns = {field: tables[field].tolist() for field in _TABLE_FIELDS}
        columns |= {field: questions.infostates[field].tolist() for field in ("cards", "twins", "gave")}
        for index, values in enumerate(zip(*columns.values(), strict=True)):
            request = self._request(questions, index, dict(zip(columns, values, strict=True)))
            yield (self._opening + json.dumps(request).removeprefix("{") + "\n").encode()

    def _request(self, questions: Questions, index: int, state: dict[str, Any]) -> dict[str, Any]:
        """All of a request but its rules. `state` has the fields of its information state."""
        rules = self._rules
        card_names = self._card_names
        seat = state["turn"]
        partner = (seat + rules.teams) % rules.players
        bids = list(zip(state["bid"], state["blind"], state["zero"], strict=True))[: rules.players]
        if state["phase"] not in self._phase_names or not all(bid in self._bid_names for bid in bids):
            game = questions.position(index)
            self._bid_names.update(zip(bids, game.bids, strict=True))
            self._phase_names[state["phase"]] = game.phase
        plays = zip(state["play_seat"][: state["plays"]], state["play_card"], strict=False)
        return {
            "game": questions.sitting(index).name,
            "seat": seat,
            "dealer": state["dealer"],
            "scores": state["scores"][: rules.teams],
            "bags": state["bags"][: rules.teams],
            "hands_left": max(rules.hand_limit - state["hands_played"], 0) if rules.hand_limit else None,
            "tiebreak": state["tiebreak"],
            "phase": self._phase_names[state["phase"]],
            "hand": self._hand(state["cards"][seat], state["twins"][seat]),
            "bids": [self._bid_names[bid] for bid in bids],
            "passes": state["passed"][: rules.players],
            "gave": [card_names[card] for card in state["gave"][seat][: state["passed"][seat]]],
            "received": [card_names[card] for card in state["gave"][partner][: state["passed"][partner]]],
            "plays": [(player, card_names[card]) for player, card in plays],
            "tricks": state["tricks"][: rules.players],
            "legal": [rules.action_names[action] for action in questions.action_mask[index].nonzero()[0].tolist()],
        }

    def _hand(self, cards: int, twins: int) -> list[str]:
        """The names of the cards in these two sets, which have a bit for each."""
        hand = []
        for card, name in self._card_names.items():
            if cards >> card & 1:
                hand.append(name)
                if twins >> card & 1:
                    hand.append(name)
        return hand
