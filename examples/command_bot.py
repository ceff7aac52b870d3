"""A bot as a program, which could be in any language: spades arena "cmd:python examples/command_bot.py" easy"""

import json
import sys

RANKS = "23456789TJQKA"


def tricks_of(bid: str) -> int:
    """The tricks that a bid such as "bid-3" or "nil" promises."""
    return int(bid.removeprefix("bid-")) if bid.startswith("bid-") else 0


def choose(request: dict) -> str:
    """Bids its aces, kings and long spades, and always plays its highest card. A card is a rank and a suit, as "4D"."""
    legal = request["legal"]
    bidding_is_over = None not in request["bids"]
    if bidding_is_over:
        return max(legal, key=lambda card: RANKS.index(card[0]))
    if "look" in legal:
        return "look"

    aces_and_kings = [card for card in request["hand"] if card[0] in "AK"]
    spades = [card for card in request["hand"] if card[1] == "S"]
    long_spades = max(len(spades) - 3, 0)
    wanted_tricks = max(len(aces_and_kings) + long_spades, 1)
    return min(legal, key=lambda bid: abs(wanted_tricks - tricks_of(bid)))


for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps({"action": choose(request)}), flush=True)
