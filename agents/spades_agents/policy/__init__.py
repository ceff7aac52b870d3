"""A policy: a view, a scoring function and its metadata. Nothing here needs torch."""
