"""The table as text."""

from spades_env.game import Game
from spades_env.seat import DOING


def headline(game: Game) -> str:
    """Returns one line that says whose turn it is, or what has ended."""
    if game.winner is not None:
        return f"Team {game.winner} wins the game"
    if game.turn is None:
        return f"Hand {game.hands_played} is over"
    return f"Hand {game.hands_played + 1}: seat {game.turn} {DOING[game.phase]}"


def _seat_line(game: Game, seat: int) -> str:
    names = game.rules.action_names
    pointer = ">" if seat == game.turn else " "
    bid = game.bids[seat] or "-"
    cards = " ".join(names[card] for card in game.hand(seat))
    line = f"{pointer} seat {seat}  {bid:9} took {game.tricks[seat]:<2}  {cards}"
    if seat == game.dealer:
        line += " (dealer)"
    if not game.seen[seat]:
        line += " (unseen)"
    passed = " ".join(names[card] for card in game.gave(seat))
    if passed and not game.plays:
        line += f" (passed {passed})"
    return line.rstrip()


def describe(game: Game) -> str:
    """Returns the whole table as text, every hand included.

    `>` marks the seat to act, and `(unseen)` a seat that has not looked at its cards, as when it may still bid blind.
    """
    rules = game.rules
    broken = " (spades broken)" if game.spades_broken else ""
    lines = [headline(game) + broken]
    for team in range(rules.teams):
        change = f" ({game.points[team]:+} this hand)" if game.points else ""
        lines.append(f"team {team}: {game.scores[team]} points{change}, {game.bags[team]} bags")
    lines += [_seat_line(game, seat) for seat in range(rules.players)]
    if game.trick:
        cards = "  ".join(f"{seat}:{rules.action_names[card]}" for seat, card in game.trick)
        taken = f"  won by seat {game.trick_winner}" if len(game.trick) == rules.players else ""
        lines.append(f"trick: {cards}{taken}")
    return "\n".join(lines)
