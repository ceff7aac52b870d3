"""What compiled code is built from: Numba's cache, bit tricks and random streams. It knows nothing of Spades."""
