"""Targets that say whether a sample is genuine, learned from genuine samples alone."""
