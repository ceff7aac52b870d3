"""Why a move is advised, in a line. Each says only what the seat to act can see to be true."""

from spades_agents.scripted.evaluation import evaluate_seat
from spades_env import Game
from spades_env.core.scoring import TRICK_POINTS


def _lacking(game: Game, seat: int) -> int:
    """The tricks that the seat's team still needs for the bids made so far."""
    teams, counts = game.rules.teams, game.rules.nil_tricks_count
    return sum(
        -taken * counts if bid.endswith("nil") else int(bid.partition("-")[2]) - taken
        for bid, taken in zip(game.bids[seat % teams :: teams], game.tricks[seat % teams :: teams], strict=True)
        if bid
    )


def _on_nil(game: Game, seat: int) -> bool:
    return (game.bids[seat] or "").endswith("nil") and game.tricks[seat] == 0


def _after(game: Game, action: int) -> Game:
    (after := game.copy()).step(action)
    return after


def _for_a_bid(game: Game, seat: int, action: int) -> str:
    (worth, safe), name = evaluate_seat(game.packed, seat), game.rules.action_names[action]
    if name == "nil":
        return "Your cards look low enough to lose every trick." if safe else "It is a risk, for the nil's bonus."
    contract, team = _lacking(_after(game, action), seat), seat % game.rules.teams
    count = f"Your hand is worth about {worth:.1f} tricks"
    if game.scores[team] + TRICK_POINTS * contract >= game.rules.target:
        return f"{count}, and a contract of {contract} is worth enough to reach the target."
    return f"{count}, and this brings your side's contract to {contract}."


def _for_a_lead(game: Game, seat: int, card: str) -> str:
    rules = game.rules
    suit = {one: "S" if one in rules.promoted else one[1] for one in rules.deck}
    gone = [rules.action_names[one] for one in (*(one for _, one in game.plays), *game.hand(seat))]
    higher = [one for one in rules.deck[rules.deck.index(card) + 1 :] if suit[one] == suit[card]]
    beaten_by = sum(rules.decks - gone.count(one) for one in higher)
    if beaten_by == 0:
        return "No other player has a higher card of this suit."
    out = f"Other hands hold {beaten_by} higher in this suit"
    return f"{out}, and one of them may take it from your nil." if _on_nil(game, seat) else f"{out}, to be drawn out."


def _for_following(game: Game, seat: int, action: int) -> str:
    ahead, takes = game.trick_winner or 0, _after(game, action).trick_winner == seat
    partner_ahead, need = (ahead - seat) % game.rules.teams == 0, _lacking(game, seat)
    if takes:
        wins = "It wins the trick" if len(game.trick) == game.rules.players - 1 else "It beats the cards so far"
        if partner_ahead and _on_nil(game, ahead):
            return f"{wins}, which covers your partner's nil."
        return f"{wins}, and your side needs {need} more." if need > 0 else f"{wins}."
    if _on_nil(game, seat):
        return "It loses the trick, which keeps your nil alive."
    if partner_ahead:
        return "Your partner has the best card so far."
    if _on_nil(game, ahead):
        return "It leaves a nil bidder winning the trick."
    if all(_after(game, other).trick_winner != seat for other in game.legal_actions()):
        return "None of your cards can win this trick."
    return "It lets this trick go, and keeps a winner." if need > 0 else "You need no more, and this avoids a bag."


def reason_for(game: Game, action: int) -> str:
    seat, name = game.turn or 0, game.rules.action_names[action]
    if len(game.legal_actions()) == 1:
        return "It is your only legal move."
    if game.phase == "blind":
        return "Looking gives up only the blind bids." if name == "look" else "It is a gamble, for the blind bonus."
    if game.phase == "bid":
        return _for_a_bid(game, seat, action)
    if game.phase == "pass":
        return "It cannot then win a trick for your nil." if _on_nil(game, seat) else "It goes to your partner's nil."
    leads = len(game.plays) % game.rules.players == 0
    return _for_a_lead(game, seat, name) if leads else _for_following(game, seat, action)
