"""Migrations from each released format of the model file to the next. None is ever removed."""

from hashlib import blake2b
from typing import Any

import numpy as np

from calibrant.model.fingerprints import Fingerprints
from calibrant.model.linear import summarise_leverage
from calibrant.model.outlier_detection.subspace import Subspace
from calibrant.model.serialization.format import require_keys, unpack
from calibrant.model.summary import LimitExceedance, summarise_calibration


def _migrate_format_1(content: dict[str, Any]) -> None:
    """Convert format 1 to format 2 in place, replacing its per-scan rows by summaries.

    The outlier detector keeps its per-scan neighbours until the model is saved again, so that
    loading changes no status.
    """
    for target in content["targets"]:
        rows, detector = target.pop("rows"), target["guard"]
        require_keys(rows, ("ids", "sample", "reference", "fitted"))
        sample_codes, fitted, q = rows["sample"], rows["fitted"], detector.pop("calibration")["q"]
        subspace = detector["subspace"]
        require_keys(subspace, ("mean", "loadings", "deviations", "neighbours"))
        subspace["centres"] = subspace.pop("neighbours")
        # If the neighbours are a subsample of the scans, consecutive blocks approximate samples.
        block_codes = np.arange(len(subspace["centres"])) // np.bincount(sample_codes).max()
        arrays = {key: unpack(np.ndarray, value, key) for key, value in subspace.items()}
        detector["subspace"] = Subspace(
            **arrays, groups=sample_codes if len(block_codes) == len(sample_codes) else block_codes
        )
        if linear := target["linear"]:
            leverage = linear["calibration_leverage"]
            linear |= summarise_leverage(leverage, fitted, sample_codes, linear["n_components"])
            if linear["technique"] is None:
                linear |= {"mean": None, "rotation": None}
        target["interval"].setdefault("dissent_weight", 0.0)
        salt, no_hashes = (
            blake2b(fitted.tobytes(), digest_size=16).hexdigest(),
            np.zeros(0, dtype=int),
        )
        fingerprints = Fingerprints(
            "calibration", salt, 0, np.zeros(0), no_hashes, fitted=np.sort(fitted)
        )
        target |= {
            "kind": "quantity",
            "summary": summarise_calibration(rows["reference"], fitted, sample_codes),
            "spectral_residual": LimitExceedance.from_values(
                q, detector["outlier"]["q"], sample_codes
            ),
            "fingerprints": (fingerprints.with_samples(rows["ids"], rows["reference"]),),
            "verdict": None,
        }


# Entry i converts format i + 1 to format i + 2, in place.
MIGRATIONS = [_migrate_format_1]
