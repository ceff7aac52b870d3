"""What one seat knows: as JSON for programs and the browser table, and as text for people and language models."""

from typing import TYPE_CHECKING, Any

from spades_env.core.rules import Rules

if TYPE_CHECKING:
    from spades_env.game import Game

DOING = {"blind": "to bid blind or look", "bid": "to bid", "pass": "to pass a card", "play": "to play"}


def seat_json(game: "Game", seat: int) -> dict[str, Any]:
    """Returns what the seat knows, as a *request*: the JSON position about which a bot is asked for a move.

    It is read from a copy of the game without the hidden cards, so it cannot leak them.
    """
    known = game.seen_by(seat)
    rules = game.rules
    names = rules.action_names
    partner = (seat + rules.teams) % rules.players  # With no partnerships, this is the seat itself.
    return {
        "rules": rules.to_dict(),
        "seat": seat,
        "dealer": known.dealer,
        "scores": known.scores,
        "bags": known.bags,
        "hands_left": known.hands_left,
        "tiebreak": bool(known.packed["table"]["tiebreak"][0]),
        "phase": known.phase,
        "hand": [names[card] for card in known.hand(seat)],
        "bids": known.bids,
        "passes": known.passes,
        "gave": [names[card] for card in known.gave(seat)],
        "received": [names[card] for card in known.gave(partner)],
        "plays": [[player, names[card]] for player, card in known.plays],
        "tricks": known.tricks,
        "legal": [names[action] for action in known.legal_actions()] if known.turn == seat else [],
    }


def _rules_line(rules: Rules) -> str:
    options = rules.to_dict()
    changes = ", ".join(f"{name} = {options[name]}" for name in rules.differences(Rules()))
    described = f"{rules.name} ({changes})" if changes else rules.name
    return f"Rules: {described}, to {rules.target} points."


def _standing_lines(known: dict[str, Any], rules: Rules) -> list[str]:
    lines = []
    for team in range(rules.teams):
        seats = ", ".join(map(str, range(team, rules.players, rules.teams)))
        lines.append(f"Team {team} (seats {seats}): {known['scores'][team]} points, {known['bags'][team]} bags.")
    if known["hands_left"] is not None:
        lines.append(f"Hands left: {known['hands_left']}.")
    return lines


def _history_lines(known: dict[str, Any], rules: Rules) -> list[str]:
    """The bids, passes and tricks of this hand."""
    lines = []
    for seat in range(rules.players):
        bid = known["bids"][seat] or "no bid yet"
        passed = f", passed {known['passes'][seat]}" if known["passes"][seat] else ""
        lines.append(f"Seat {seat}: {bid}, took {known['tricks'][seat]}{passed}.")
    for verb in ("gave", "received"):
        if known[verb]:
            lines.append(f"You {verb}: {' '.join(known[verb])}")
    for number, start in enumerate(range(0, len(known["plays"]), rules.players), 1):
        trick = known["plays"][start : start + rules.players]
        cards = ", ".join(f"seat {seat} {card}" for seat, card in trick)
        lines.append(f"Trick {number}: {cards}")
    return lines


def _turn_line(game: "Game") -> str:
    if game.turn is not None:
        return f"Seat {game.turn} is {DOING[game.phase]}."
    if game.winner is not None:
        return f"Team {game.winner} has won the game."
    return "The hand is over."


def seat_text(game: "Game", seat: int, with_rules: bool = True) -> str:
    """Returns what the seat knows, as lines of text that are addressed to it. One of them may name the rules."""
    known = seat_json(game, seat)
    rules = game.rules
    no_cards = "none" if game.seen[seat] else "face down"
    lines = [f"You are seat {seat}, in team {seat % rules.teams}. Seat {known['dealer']} dealt."]
    if with_rules:
        lines.append(_rules_line(rules))
    lines += [
        *_standing_lines(known, rules),
        *_history_lines(known, rules),
        f"Your cards: {' '.join(known['hand']) or no_cards}",
        _turn_line(game),
    ]
    if known["legal"]:
        lines.append(f"Your legal moves: {' '.join(known['legal'])}")
    return "\n".join(lines)
