"""Playing a trained policy, without torch."""
