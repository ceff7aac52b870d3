"""The benchmark: one fixed suite on which any bot is scored."""
