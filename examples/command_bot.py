"""A bot as a program, which could be in any language: spades arena "cmd:python examples/command_bot.py" easy"""

import json
import sys


def choose(request: dict) -> str:
    """Bids its aces, kings and long spades, and always plays its highest card."""
    hand, legal = request["hand"], request["legal"]
    if None not in request["bids"]:
        return max(legal, key=lambda card: "23456789TJQKA".index(card[0]))
    if "look" in legal:
        return "look"
    tricks = sum(card[0] in "AK" for card in hand) + max(sum(card[1] == "S" for card in hand) - 3, 0)
    return min(legal, key=lambda bid: abs(max(tricks, 1) - int(bid[4:] if bid.startswith("bid-") else 0)))


for line in sys.stdin:
    print(json.dumps({"action": choose(json.loads(line))}), flush=True)
