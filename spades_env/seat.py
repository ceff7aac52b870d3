"""What one seat knows, by name: as JSON for programs and the table, and as text for people and language models."""

from typing import TYPE_CHECKING, Any

from spades_env.core.rules import Rules

if TYPE_CHECKING:
    from spades_env.game import Game

DOING = {"blind": "to bid blind or look", "bid": "to bid", "pass": "to pass a card", "play": "to play"}


def seat_json(game: "Game", seat: int) -> dict[str, Any]:
    """Read from a copy that holds no secrets, so it cannot leak one."""
    known, rules = game.seen_by(seat), game.rules
    names = rules.action_names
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
        "received": [names[card] for card in known.gave((seat + rules.teams) % rules.players)],
        "plays": [[player, names[card]] for player, card in known.plays],
        "tricks": known.tricks,
        "legal": [names[action] for action in known.legal_actions()] if known.turn == seat else [],
    }


def seat_text(game: "Game", seat: int) -> str:
    known, rules = seat_json(game, seat), game.rules
    changes = ", ".join(f"{name} = {known['rules'][name]}" for name in rules.differences(Rules()))
    lines = [
        f"You are seat {seat}, in team {seat % rules.teams}. Seat {known['dealer']} dealt.",
        f"Rules: {rules.name}" + (f" ({changes})" if changes else "") + f", to {rules.target} points.",
    ]
    for team, (score, bags) in enumerate(zip(known["scores"], known["bags"], strict=True)):
        seats = ", ".join(map(str, range(team, rules.players, rules.teams)))
        lines.append(f"Team {team} (seats {seats}): {score} points, {bags} bags.")
    if known["hands_left"] is not None:
        lines.append(f"Hands left: {known['hands_left']}.")
    for player, (bid, taken, passed) in enumerate(zip(known["bids"], known["tricks"], known["passes"], strict=True)):
        lines.append(f"Seat {player}: {bid or 'no bid yet'}, took {taken}" + (f", passed {passed}." if passed else "."))
    lines += [f"You {verb}: {' '.join(known[verb])}" for verb in ("gave", "received") if known[verb]]
    for number, start in enumerate(range(0, len(known["plays"]), rules.players), 1):
        cards = ", ".join(f"seat {player} {card}" for player, card in known["plays"][start : start + rules.players])
        lines.append(f"Trick {number}: {cards}")
    lines.append(f"Your cards: {' '.join(known['hand']) or ('none' if game.seen[seat] else 'face down')}")
    if game.turn is None:
        lines.append("The hand is over." if game.winner is None else f"Team {game.winner} has won the game.")
    else:
        lines.append(f"Seat {game.turn} is {DOING[game.phase]}.")
    return "\n".join(lines + [f"Your legal moves: {' '.join(known['legal'])}"] * bool(known["legal"]))
