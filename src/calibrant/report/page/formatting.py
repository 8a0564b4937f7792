"""Number formats for report tables."""

import math

from calibrant.data.formatting import UNDEFINED, format_number


def format_to_precision(value: float, error: float) -> str:
    """Format ``value`` with as many decimals as ``error`` has at three significant digits."""
    if not 0 < error < math.inf or not math.isfinite(value):
        return format_number(value)
    exponent = math.floor(math.log10(error))
    rounded = round(value, 2 - exponent)
    return (
        format_number(rounded, math.floor(math.log10(abs(rounded))) - exponent + 3)
        if rounded
        else "0"
    )


def format_r2(value: float) -> str:
    """Format R² or a similar ratio with enough decimals that a value below 1 never rounds to 1."""
    if not math.isfinite(value):
        return UNDEFINED
    decimals = min(max(3, -math.floor(math.log10(1 - value))), 6) if value < 1 else 3
    return f"{value:.{decimals}f}".replace("-", "−")


def format_p_value(value: float) -> str:
    """Format a p-value with three decimals."""
    if not math.isfinite(value):
        return UNDEFINED
    return "< 0.001" if value < 0.001 else f"{value:.3f}"
