import numpy as np
import pandas as pd

EVEN = np.arange(1000.0, 1200, 2)
UNEVEN = 1e7 / np.linspace(9000, 5000, 100)
GAPPED = np.r_[UNEVEN[:40], UNEVEN[60:]]
AXES = {"even": EVEN, "descending": EVEN[::-1], "uneven": UNEVEN, "gapped": GAPPED[::-1]}


def make_frame(positions, *rows, unit=""):
    return pd.DataFrame(
        np.array(rows), columns=[f"{float(position)!r}{unit}" for position in positions]
    )


def apply_pretreatment(method, positions, *rows):
    return method.fit_transform(make_frame(positions, *rows)).to_numpy()


def make_peaks(positions, n=4):
    """Return ``n`` spectra with two Gaussian bands, a sloping baseline and noise."""
    rng = np.random.default_rng(0)
    x = (positions - positions.min()) / np.ptp(positions)
    bands = np.exp(-(((x - [[0.2], [0.8]]) / 0.04) ** 2))
    return rng.random((n, 4)) @ [*bands, x, x**0] + 0.01 * rng.normal(size=(n, len(x)))
