"""Targets that are amounts, such as fat in per cent."""
