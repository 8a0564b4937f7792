"""The design of a study: its inputs, target datasets, outer folds and candidates."""
