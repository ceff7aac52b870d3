"""Why a bid is advised.

The hand's worth in tricks is a rule of thumb, and the policy knows more than it does. So it is quoted only beside a
bid that it supports. Any other bid is put down to the rules, the score or the other bids if one of those explains it.
"""

from spades_agents.advice.situation import Situation, counted
from spades_agents.scripted.evaluation import USUAL_SPADES, evaluate_seat
from spades_env.core.cards import RANKS, SPADES, SUIT_SIZE
from spades_env.core.points import BIG_CONTRACT, BIG_CONTRACT_BONUS, contract_points
from spades_env.core.rules import SUICIDE_BID
from spades_env.core.scoring import best_other_score
from spades_env.core.state import rule_numbers

NEAR = 0.5
"""A hand's worth supports a bid that is within this many tricks of it."""
SMALL_STRETCH = 2.0
"""The other bids can explain a bid that is up to this many tricks from the hand's worth."""
LOW_SIDE_RANK = RANKS.index("6")
LOW_SPADE_RANK = RANKS.index("9")
"""For a nil, a card is low up to these ranks."""


def for_a_blind_choice(situation: Situation, move: str) -> str | None:
    """What looking keeps, or what a blind bid plays for."""
    rules = situation.rules
    if move == "look":
        return "A blind bid is a gamble, and looking lets you bid on the cards that you hold."
    if move == "blind-nil":
        stake = rules.blind_nil_bonus
        gamble = f"A blind nil is a gamble for {counted(stake, 'point')}"
    else:
        stake = rules.blind_bonus
        gamble = f"A blind bid is a gamble for {counted(stake, 'extra point')} if the contract is made exactly"
    if not stake:
        return None
    deficit = int(best_other_score(situation.table, situation.team)) - situation.game.scores[situation.team]
    if deficit >= stake / 2:
        return f"{gamble}, and you are {counted(deficit, 'point')} behind."
    if move == "blind-nil" and rules.blind_nil_pass:
        return f"{gamble}, and you then exchange {counted(rules.blind_nil_pass, 'card')} with your partner."
    return f"{gamble}."


def _can_duck_in_every_suit(situation: Situation) -> bool:
    spade_ranks = [card - SPADES * SUIT_SIZE for card in situation.held_in(SPADES)]
    if len(spade_ranks) > USUAL_SPADES or any(rank > LOW_SPADE_RANK for rank in spade_ranks):
        return False
    side_suits = filter(None, map(situation.held_in, range(SPADES)))
    return all(min(cards) % SUIT_SIZE <= LOW_SIDE_RANK for cards in side_suits)


def _for_nil(situation: Situation, worth: float, is_safe: bool) -> str | None:
    rules = situation.rules
    if is_safe:
        return "With no ace, no king and no high spade, your hand suits a nil."
    if _can_duck_in_every_suit(situation):
        return "You have no high spade, and a low card in each of your other suits, which gives a nil a good start."
    if rules.bidding == "suicide" and worth < SUICIDE_BID - NEAR:
        return f"Your other choice is to bid {SUICIDE_BID} or more, and your hand is worth about {worth:.1f} tricks."
    if rules.bidding == "whiz":
        (spades,) = _legal_numbers(situation)
        if worth < spades - NEAR:
            return f"Your other choice is to bid {spades}, and your hand is worth about {worth:.1f} tricks."
    if not rules.nil_bonus:
        return None
    bonus = counted(rules.nil_bonus, "point")
    if rules.nil_pass and not any(situation.game.bids[seat] in ("nil", "blind-nil") for seat in situation.partners):
        return f"A nil plays for {bonus}, and passing {counted(rules.nil_pass, 'card')} can make it safer."
    return f"It plays for {bonus}, which you win if you can lose every trick."


def _legal_numbers(situation: Situation) -> list[int]:
    names = [situation.rules.action_names[action] for action in situation.game.legal_actions()]
    return sorted(int(name.removeprefix("bid-")) for name in names if name != "nil")


def _score_if_exact(situation: Situation, team: int, further_tricks: int = 0) -> int:
    """The team's score if it takes just its contract, with these tricks added to that."""
    contract = situation.contract(team) + further_tricks
    return situation.game.scores[team] + int(contract_points(rule_numbers(situation.rules), contract, 1))


def _have_bid_plainly(situation: Situation, seats: list[int]) -> bool:
    """Whether each has bid a number after looking, so that no bonus rides on the bids."""
    return all((situation.game.bids[seat] or "").startswith("bid-") for seat in seats)


def _for_the_score(situation: Situation, tricks: int) -> str | None:
    """The bid is the lowest that wins the game, or that reaches the target."""
    rules = situation.rules
    if not _have_bid_plainly(situation, situation.partners):
        return None
    scores = {bid: _score_if_exact(situation, situation.team, bid) for bid in _legal_numbers(situation)}
    reaching = [bid for bid, score in scores.items() if score >= rules.target]
    other_teams = [team for team in range(rules.teams) if team != situation.team]
    best_other = max(_score_if_exact(situation, team) for team in other_teams)
    if _have_bid_plainly(situation, situation.opponents):
        ends_anyway = best_other >= rules.target or situation.is_last_hand
        winning = [bid for bid, score in scores.items() if score > best_other and (ends_anyway or bid in reaching)]
        contracts_fit = sum(map(situation.contract, range(rules.teams))) + tricks <= rules.tricks
        if contracts_fit and winning[:1] == [tricks]:
            return "It is the lowest bid that wins the game if every contract is made, not counting bags."
    if reaching[:1] == [tricks] and scores[tricks] > best_other:
        return f"It is the lowest bid that reaches the target of {rules.target} if it is made, not counting bags."
    return None


def _for_the_other_bids(situation: Situation, tricks: int, worth: float) -> str | None:
    """The bid is a little above or below the hand's worth, in the direction that the other bids suggest."""
    rules = situation.rules
    if abs(tricks - worth) > SMALL_STRETCH:
        return None
    is_higher = tricks > worth
    if is_higher and any(map(situation.has_live_nil, situation.partners)):
        return "Your partner bid nil, and covering it tends to win more tricks than your cards would alone."
    if situation.game.bids.count(None) > 1:
        return None
    claimed = sum(map(situation.contract, range(rules.teams)))
    unclaimed = rules.tricks - claimed
    if is_higher and tricks < unclaimed:
        return f"The other bids claim only {claimed} of the {rules.tricks} tricks, which leaves room for a bold bid."
    if not is_higher and worth > unclaimed - 1:
        return f"The other bids already claim {claimed} of the {rules.tricks} tricks, which calls for a cautious bid."
    return None


def _for_a_number(situation: Situation, tricks: int, worth: float) -> str | None:
    rules = situation.rules
    numbers = _legal_numbers(situation)
    contract = situation.contract(situation.team) + tricks
    had_a_choice = len(numbers) > 1
    if had_a_choice and (reason := _for_the_score(situation, tricks)):
        return reason
    if abs(tricks - worth) <= NEAR:
        estimate = f"Your hand is worth about {worth:.1f} tricks"
        return f"{estimate}, and this brings your contract to {contract}." if contract > tricks else f"{estimate}."
    if not had_a_choice:
        return "It is the only number that you may bid."
    if tricks > worth and tricks == numbers[0]:
        return "It is the lowest number that you may bid."
    if tricks > worth and rules.ten_for_200 and contract == BIG_CONTRACT:
        return f"It brings your contract to {BIG_CONTRACT}, which plays for {BIG_CONTRACT_BONUS} extra points."
    return _for_the_other_bids(situation, tricks, worth)


def for_a_bid(situation: Situation, move: str) -> str | None:
    """What in the hand, the rules, the score or the other bids calls for this bid."""
    worth, is_safe_for_nil = evaluate_seat(situation.game.packed, situation.seat)
    if move == "nil":
        return _for_nil(situation, worth, is_safe_for_nil)
    return _for_a_number(situation, int(move.removeprefix("bid-")), worth)
