"""One update: from the hands to a step of the optimizer, for any method."""
