"""What is learned from the hands: the base of every method, its batches, and the built-in methods."""
