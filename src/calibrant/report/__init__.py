"""Figures and self-contained HTML reports of results."""
