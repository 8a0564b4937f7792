"""Generators of defective scans. Each takes a spectrum and a random generator."""

import numpy as np


def _make_range_mask(x, start_fraction, stop_fraction):
    return (np.arange(len(x)) >= start_fraction * len(x)) & (
        np.arange(len(x)) < stop_fraction * len(x)
    )


DEFECT_GENERATORS = {
    "flat": lambda x, rng: np.full(len(x), x.mean()),
    "dark": lambda x, rng: rng.normal(0, 0.01 * np.ptp(x), len(x)),
    "spike": lambda x, rng: x + 0.3 * np.ptp(x) * (np.arange(len(x)) == len(x) // 2),
    "step": lambda x, rng: x + 0.2 * np.ptp(x) * _make_range_mask(x, 0.5, 1),
    "dropout": lambda x, rng: x * ~_make_range_mask(x, 0.45, 0.55),
    "noise": lambda x, rng: x + rng.normal(0, 0.05 * np.ptp(x), len(x)),
    "clipped": lambda x, rng: np.minimum(x, np.quantile(x, 0.7)),
    "percent": lambda x, rng: 100 * x,
    "reversed": lambda x, rng: x[::-1],
    "gap": lambda x, rng: np.where(_make_range_mask(x, 0.5, 0.52), np.nan, x),
}
