"""The canonical view, and `ladder-1`, the earlier form of it that policies of format 1 read.

Suits are in slots: the side suits sorted with the led suit first and then by holding, and spades last. A card is known
by its depth on the ladder, the cards that still matter, so the master card of a suit is always at depth 0.
"""
