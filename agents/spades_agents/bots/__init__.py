"""The bots that are not scripted, and how any bot is made from its name."""
