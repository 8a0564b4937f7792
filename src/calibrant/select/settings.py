"""The functions with which a selector declares its parameters."""

from calibrant.base.parameters import parameters, within

__all__ = ["parameters", "within"]
