"""Why a move is advised, in a line. Each says only what the seat to act can see to be true."""

from spades_agents.scripted.evaluation import evaluate_seat
from spades_env import Game
from spades_env.core.points import TRICK_POINTS


def _tricks_needed(game: Game, seat: int) -> int:
    """The tricks that the seat's team still needs for the bids made so far."""
    rules = game.rules
    needed = 0
    for member in range(seat % rules.teams, rules.players, rules.teams):
        bid = game.bids[member]
        if not bid:
            continue
        if not bid.endswith("nil"):
            tricks_bid = int(bid.partition("-")[2])
            needed += tricks_bid - game.tricks[member]
        elif rules.nil_tricks_count:
            needed -= game.tricks[member]
    return needed


def _is_on_nil(game: Game, seat: int) -> bool:
    """Whether the seat has bid nil, and has not yet failed."""
    return (game.bids[seat] or "").endswith("nil") and game.tricks[seat] == 0


def _after(game: Game, action: int) -> Game:
    after = game.copy()
    after.step(action)
    return after


def _for_a_bid(game: Game, seat: int, action: int) -> str:
    tricks, safe_nil = evaluate_seat(game.packed, seat)
    if game.rules.action_names[action] == "nil":
        return "Your cards look low enough to lose every trick." if safe_nil else "It is a risk, for the nil's bonus."
    contract = _tricks_needed(_after(game, action), seat)
    team = seat % game.rules.teams
    estimate = f"Your hand is worth about {tricks:.1f} tricks"
    if game.scores[team] + TRICK_POINTS * contract >= game.rules.target:
        return f"{estimate}, and a contract of {contract} is worth enough to reach the target."
    return f"{estimate}, and this brings your side's contract to {contract}."


def _higher_cards_out(game: Game, seat: int, card: str) -> int:
    """How many cards of this one's suit are above it, and in other hands."""
    rules = game.rules

    def suit_of(name: str) -> str:
        return "S" if name in rules.promoted else name[1]

    played = [action for _, action in game.plays]
    accounted_for = [rules.action_names[action] for action in (*played, *game.hand(seat))]
    later_in_deck = rules.deck[rules.deck.index(card) + 1 :]
    higher = [other for other in later_in_deck if suit_of(other) == suit_of(card)]
    return sum(rules.decks - accounted_for.count(other) for other in higher)


def _for_a_lead(game: Game, seat: int, card: str) -> str:
    higher = _higher_cards_out(game, seat, card)
    if higher == 0:
        return "No other player has a higher card of this suit."
    if _is_on_nil(game, seat):
        return f"Other hands hold {higher} higher in this suit, and one of them may take it from your nil."
    return f"Other hands hold {higher} higher in this suit, to be drawn out."


def _for_following(game: Game, seat: int, action: int) -> str:
    winning_seat = game.trick_winner or 0
    partner_is_winning = winning_seat % game.rules.teams == seat % game.rules.teams
    needed = _tricks_needed(game, seat)

    def takes_the_lead(card: int) -> bool:
        return _after(game, card).trick_winner == seat

    if takes_the_lead(action):
        plays_last = len(game.trick) == game.rules.players - 1
        wins = "It wins the trick" if plays_last else "It beats the cards so far"
        if partner_is_winning and _is_on_nil(game, winning_seat):
            return f"{wins}, which covers your partner's nil."
        return f"{wins}, and your side needs {needed} more." if needed > 0 else f"{wins}."
    if _is_on_nil(game, seat):
        return "It loses the trick, which keeps your nil alive."
    if partner_is_winning:
        return "Your partner has the best card so far."
    if _is_on_nil(game, winning_seat):
        return "It leaves a nil bidder winning the trick."
    if not any(takes_the_lead(card) for card in game.legal_actions()):
        return "None of your cards can win this trick."
    return "It lets this trick go, and keeps a winner." if needed > 0 else "You need no more, and this avoids a bag."


def reason_for(game: Game, action: int) -> str:
    """A sentence that tells the seat to act what this legal action does."""
    seat = game.turn or 0
    name = game.rules.action_names[action]
    if len(game.legal_actions()) == 1:
        return "It is your only legal move."
    if game.phase == "blind":
        return "Looking gives up only the blind bids." if name == "look" else "It is a gamble, for the blind bonus."
    if game.phase == "bid":
        return _for_a_bid(game, seat, action)
    if game.phase == "pass":
        if _is_on_nil(game, seat):
            return "It cannot then win a trick for your nil."
        return "It goes to your partner's nil."
    is_leading = len(game.plays) % game.rules.players == 0
    return _for_a_lead(game, seat, name) if is_leading else _for_following(game, seat, action)
