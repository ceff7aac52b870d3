"""The canonical view, and `ladder-1`, the earlier form of it that policies of format 1 read.

Positions that play alike look alike in it. Suits are in *slots*: the side suits sorted with the led suit first and
then by holding, and spades last. A suit's *ranked cards* are those that still matter: the unplayed ones, and the one
that is winning the trick. A card is known by its *depth*, the number of ranked cards above it, so the master card of a
suit is always at depth 0.

`choices` sorts the suits and lists the moves. `facts` works out whole numbers about the position, `features` says
how each is scaled, and `ramps` does the scaling. `encoding` puts these steps together.
"""
