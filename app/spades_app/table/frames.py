"""A position as the page is sent it."""

from collections import Counter
from typing import Any

from spades_agents.advice.coach import hand_worth
from spades_app.table.help import help_for
from spades_app.table.sheet import sheet_of
from spades_env import Game

Frame = dict[str, Any]

PERSON = 0


def _passing(game: Game) -> dict[str, Any]:
    """The person's part in it. Cards that were received stay marked until the person has played."""
    rules, passed = game.rules, game.passes[PERSON]
    partner = (PERSON + rules.teams) % rules.players
    due = rules.blind_nil_pass if "blind-nil" in (game.bids[PERSON], game.bids[partner]) else rules.nil_pass
    fresh = game.passes[partner] and all(seat != PERSON for seat, _ in game.plays)
    received = Counter(game.gave(partner)) & Counter(game.hand(PERSON)) if fresh else Counter()
    names = [rules.action_names[card] for card in received.elements()]
    return {"to_pass": due - passed if game.phase == "pass" else 0, "passed": passed, "received": names}


def frame_of(game: Game, title: str, open_hands: bool) -> Frame:
    """Unless `open_hands`, it names no card that the person may not see."""
    asking = game.turn == PERSON and not open_hands
    worth = hand_worth(game, PERSON) if asking and game.phase == "bid" else None
    number = game.hands_played + (game.turn is not None)
    whole, game = game, game if open_hands else game.seen_by(PERSON)
    rules, names = game.rules, game.rules.action_names
    played, passed = Counter(seat for seat, _ in game.plays), game.passes
    seats = [
        {
            "team": seat % rules.teams,
            "bid": bid,
            "tricks": taken,
            "count": rules.tricks - played[seat] - passed[seat] + passed[(seat + rules.teams) % rules.players],
            "cards": [names[card] for card in game.hand(seat)]
            if open_hands or (seat == PERSON and game.seen[seat])
            else None,
        }
        for seat, (bid, taken) in enumerate(zip(game.bids, game.tricks, strict=True))
    ]
    sheet = sheet_of(whole) if game.turn is None else {"sheet": None}
    return (
        sheet
        | _passing(game)
        | {
            "rules": {
                "name": title,
                "help": help_for(rules),
                "target": rules.target,
                "bag_warning": rules.bag_limit - 2,
                "promoted": rules.promoted,
                "tricks": rules.tricks,
                "break_spades": rules.break_spades,
            },
            "phase": game.phase,
            "turn": game.turn,
            "dealer": game.dealer,
            "hand_number": number,
            "seats": seats,
            "trick": [{"seat": seat, "card": names[card]} for seat, card in game.trick],
            "trick_winner": game.trick_winner if len(game.trick) == rules.players else None,
            "broken": game.spades_broken,
            "scores": game.scores,
            "bags": game.bags,
            "legal": [rules.action_names[action] for action in game.legal_actions()] if asking else [],
            "evaluation": {"tricks": worth[0], "safe_nil": worth[1] and rules.nil} if worth else None,
            "winner": game.winner,
        }
    )
