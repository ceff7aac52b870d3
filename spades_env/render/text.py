"""The table as text."""

from spades_env.game import Game
from spades_env.seat import DOING


def headline(game: Game) -> str:
    if game.winner is not None:
        return f"Team {game.winner} wins the game"
    if game.turn is None:
        return f"Hand {game.hands_played} is over"
    return f"Hand {game.hands_played + 1}: seat {game.turn} {DOING[game.phase]}"


def describe(game: Game) -> str:
    """The whole table, every hand included."""
    rules = game.rules
    lines = [headline(game) + (" (spades broken)" if game.spades_broken else "")]
    for team in range(rules.teams):
        change = f" ({game.points[team]:+} this hand)" if game.points else ""
        lines.append(f"team {team}: {game.scores[team]} points{change}, {game.bags[team]} bags")
    for seat, bid in enumerate(game.bids):
        cards = " ".join(rules.action_names[card] for card in game.hand(seat))
        notes = (" (dealer)" if seat == game.dealer else "") + ("" if game.seen[seat] else " (unseen)")
        if game.phase != "scored" and not game.plays and (given := game.gave(seat)):
            notes += f" (passed {' '.join(rules.action_names[card] for card in given)})"
        pointer = ">" if seat == game.turn else " "
        lines.append(f"{pointer} seat {seat}  {bid or '-':9} took {game.tricks[seat]:<2}  {cards}{notes}".rstrip())
    if game.trick:
        cards = "  ".join(f"{seat}:{rules.action_names[card]}" for seat, card in game.trick)
        taken = f"  won by seat {game.trick_winner}" if len(game.trick) == rules.players else ""
        lines.append(f"trick: {cards}{taken}")
    return "\n".join(lines)
