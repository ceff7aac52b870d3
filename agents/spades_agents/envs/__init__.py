"""One learning seat among bots, for Gymnasium and Stable-Baselines3."""
