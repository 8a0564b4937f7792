"""Metrics, statistical comparisons of models, and the checks of the standards."""
