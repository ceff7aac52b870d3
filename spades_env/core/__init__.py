"""The game itself: cards, rules, state, engine and scoring. Nothing here imports a framework."""
