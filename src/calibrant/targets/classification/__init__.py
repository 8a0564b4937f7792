"""Targets that are one of several classes, and what one-class targets share with them."""
