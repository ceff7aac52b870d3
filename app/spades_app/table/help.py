"""How to play, written from the rules."""

import functools

from spades_env import Rules
from spades_env.core.scoring import BIG_CONTRACT, BIG_CONTRACT_BONUS, TRICK_POINTS

_NAMES = {"BJ": "the big joker", "LJ": "the little joker"}
_SUITS = str.maketrans({"C": "♣", "D": "♦", "H": "♥", "S": "♠", "T": "10"})
_STYLES = {
    "free": "Bid the tricks that you expect to take. Count aces, guarded kings, long spades and suits you can trump.",
    "whiz": "Bid the number of spades that you hold, or nil.",
    "mirror": "Bid the number of spades that you hold, which is nil with none.",
    "suicide": "One partner must bid nil, and the other 4 or more. The first to bid chooses which.",
}


def _cards(cards: tuple[str, ...]) -> str:
    return ", ".join(_NAMES.get(card) or card.translate(_SUITS) for card in cards)


def _points(points: int) -> str:
    return f"{'scores' if points >= 0 else 'costs'} {abs(points) or 'nothing'}"


def _sentences(rules: Rules) -> dict[str, list[tuple[object, str]]]:
    """By topic, each with whether it applies."""
    members, blind = rules.players // rules.teams, rules.blind != "never" and (rules.nil or rules.blind_numbers)
    sides = f"in {rules.teams} teams of {members}" if members > 1 else "each alone"
    when = f"When you are {rules.blind_deficit} or more behind, you" if rules.blind == "behind" else "You"
    return {
        "The deal": [
            (True, f"{rules.players} play, {sides}, with {rules.tricks} cards each."),
            (rules.decks > 1, f"There are two decks, and of two equal cards the {rules.twin_winner} played wins."),
            (rules.removed, f"Left out: {_cards(rules.removed)}."),
            (True, f"The player on the dealer's {rules.opener} bids and leads first."),
        ],
        "Bidding": [
            (True, _STYLES[rules.bidding]),
            (True, "Partners' bids add up to a contract." if members > 1 else "Your bid is your contract."),
            (rules.minimum_contract, f"A contract must be at least {rules.minimum_contract}."),
            (rules.cap_contract, f"A contract cannot be more than {rules.tricks}."),
            (rules.zero_bid, "A bid of 0 promises nothing, and risks nothing."),
        ],
        "Play": [
            (True, "Follow suit if you can. The highest spade wins a trick, or else the highest card of the suit led."),
            (rules.promoted, f"These count as spades, above the ace and from the top: {_cards(rules.promoted[::-1])}."),
            (rules.break_spades, "You may not lead a spade until one has been played, unless you have nothing else."),
            (not rules.break_spades, "Spades may be led at any time."),
        ],
        "Scoring": [
            (True, f"A contract that is made scores {TRICK_POINTS} a trick."),
            (True, f"One that is missed {_points(rules.set_points)}{' a trick' * bool(rules.set_points)}."),
            (True, f"Each extra trick is a bag, and {_points(rules.overtrick_points)}."),
            (rules.bag_penalty, f"Every {rules.bag_limit} bags cost {rules.bag_penalty}."),
            (rules.ten_for_200, f"A contract of {BIG_CONTRACT} or more plays for a further {BIG_CONTRACT_BONUS}."),
            (rules.boston_bonus, f"Taking every trick scores a further {rules.boston_bonus}."),
        ],
        "Nil": [
            (True, f"Nil promises to take no trick, for {rules.nil_bonus} won or lost."),
            (rules.nil_tricks_count and members > 1, "The tricks of a failed nil count for the contract."),
            (
                not rules.nil_tricks_count,
                f"A failed nil's trick is a bag, and {_points(rules.nil_trick_points)}.",
            ),
            (rules.double_nil == "doubled" and members > 1, "If a whole team makes nil, the bonuses are doubled."),
            (rules.double_nil == "wins" and members > 1, "A whole team that makes nil wins the game at once."),
            (rules.nil_pass, f"After a nil, its bidder and their partner pass {rules.nil_pass} each to one another."),
        ]
        * rules.nil,
        "Blind bids": [
            (True, f"{when} may bid before you look."),
            (rules.nil, f"Blind nil wins or loses {rules.blind_nil_bonus}."),
            (rules.nil and rules.blind_nil_pass, f"After it, the partners pass {rules.blind_nil_pass} each."),
            (rules.blind_numbers, f"A blind number wins {rules.blind_bonus} more if the contract is made exactly."),
            (rules.blind_numbers, "It loses as much if the contract is missed."),
        ]
        * blind,
        "The end": [
            (True, f"The game ends when a score reaches {rules.target}, or falls to {rules.floor}."),
            (rules.hand_limit, f"At the latest, it ends after hand {rules.hand_limit}."),
            (True, "The highest score wins, and a tie is played off."),
        ],
    }


@functools.lru_cache(maxsize=32)
def help_for(rules: Rules) -> dict[str, str]:
    topics = _sentences(rules).items()
    return {topic: " ".join(text for applies, text in lines if applies) for topic, lines in topics if lines}
