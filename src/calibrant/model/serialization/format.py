"""The schema of the model file. A released key never changes its meaning."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from types import UnionType
from typing import Any, Literal, get_args, get_origin

import numpy as np

from calibrant.data import Axis, CalibrantError, Floats, format_list
from calibrant.data.messages import Text
from calibrant.model.classifier import ClassModel, OneClassPredictor
from calibrant.model.fingerprints import Fingerprints
from calibrant.model.interval import Interval
from calibrant.model.linear import LinearModelStatistics
from calibrant.model.outlier_detection import OutlierDetector
from calibrant.model.outlier_detection.roughness import Roughness
from calibrant.model.outlier_detection.subspace import Subspace
from calibrant.model.predictor import ModelVerdict, Predictor
from calibrant.model.regressor import Adaptation, TargetModel
from calibrant.model.summary import CalibrationSummary, LimitExceedance
from calibrant.ops import Operation

FORMAT = 2
# Tolerances for the check spectra: far above the rounding differences between processors, and far
# below any difference that matters in a result.
_CHECK_INTERVAL_TOLERANCE = 3e-4
_CHECK_RELATIVE_TOLERANCE = 1e-6


def _make_uniform_schema(value_type: Any, keys: str) -> dict[str, Any]:
    """Return a schema that gives ``value_type`` to each of the space-separated ``keys``."""
    return dict.fromkeys(keys.split(), value_type)


# A type is a built-in type, a numeric array, an operation or a record class of this table; or else
# ``T | None``, ``tuple[T, ...]``, ``dict[str, T]`` or a ``Literal``.
_SCHEMAS: dict[type, Mapping[str, Any]] = {
    Axis: {"values": np.ndarray, "unit": str | None, "bare": bool},
    Subspace: _make_uniform_schema(np.ndarray, "mean loadings deviations centres")
    | _make_uniform_schema(float, "gap_scale gap_power"),
    Roughness: _make_uniform_schema(np.ndarray, "mean variance"),
    OutlierDetector: {"subspace": Subspace, "roughness": Roughness, "least_span": float}
    | {"kept": np.ndarray | None}
    | _make_uniform_schema(dict[str, float], "typical warning outlier"),
    Interval: _make_uniform_schema(float, "base slope origin novelty_weight dissent_weight rmsecv")
    | {"n_samples": int, "parametric": bool},
    CalibrationSummary: _make_uniform_schema(float, "low high sd rmsec")
    | {"n_samples": int, "repeatability": float | None, "n_replicated": int},
    LimitExceedance: {"largest": float, "limit": float, "n_above": int},
    LinearModelStatistics: {"technique": str | None, "n_components": int, "noise_sd": float}
    | _make_uniform_schema(np.ndarray | None, "mean rotation")
    | _make_uniform_schema(float | None, "nearest_blank farthest_blank")
    | {"calibration_leverage": LimitExceedance},
    Adaptation: {"spectra": Operation, "slope": float, "offset": float},
    Fingerprints: {"role": str, "salt": str, "width": int, "n_marks": int}
    | _make_uniform_schema(np.ndarray, "steps spectra samples"),
    ModelVerdict: {"grade": Literal["good", "rough", "unusable"]}
    | {"figures": dict[str, float], "counts": dict[str, int]},
}
# Keys that a file may omit. Their defaults reproduce the results of files without them.
_OPTIONAL_KEYS = {OutlierDetector: ("kept",), Fingerprints: ("samples", "n_marks")}
_PREDICTORS: dict[str, type[Predictor]] = {}


def register_predictor[P: type[Predictor]](cls: P) -> P:
    """Register a predictor class, so that its instances can be saved and loaded.

    Parameters
    ----------
    cls : type
        A class that satisfies ``Predictor``. Its ``kind`` identifies it in the model file.

    Returns
    -------
    type
        ``cls`` itself, so that the function can be used as a class decorator.
    """
    _PREDICTORS[cls.kind] = cls
    _SCHEMAS[cls] = {"name": str, "description": str, "guard": OutlierDetector, **cls.saved}
    return cls


register_predictor(TargetModel)
register_predictor(ClassModel)
register_predictor(OneClassPredictor)


def pack_target(target: Predictor, channel_count: int) -> dict[str, Any]:
    """Convert ``target`` to plain data, with check spectra and their results."""
    if _PREDICTORS.get(target.kind) is not type(target):
        raise CalibrantError(
            t"Cannot save a {type(target).__name__}. Pass the class to register_predictor first.",
            code="unregistered_predictor",
        )
    X = target.guard.make_synthetic_spectra(channel_count)
    checks = {"check_spectra": X, "check_results": _predict_check_spectra(target, X)}
    return {"kind": target.kind} | pack(target) | checks


def unpack_target(tree: dict[str, Any], channel_count: int) -> Predictor:
    """Rebuild a predictor from ``tree``, and verify that it reproduces its check results."""
    kind, X, expected = (tree.pop(key) for key in ("kind", "check_spectra", "check_results"))
    if kind not in _PREDICTORS:
        raise _make_upgrade_error(t"a target of unknown kind '{kind}'")
    target: Predictor = unpack(_PREDICTORS[kind], tree, "targets")
    results = _predict_check_spectra(target, X)
    if X.shape[1] != channel_count or results.shape != expected.shape:
        raise ValueError("its check spectra do not match its axis or their saved results in shape")
    finite_expected = np.nan_to_num(expected)
    tolerance = _CHECK_RELATIVE_TOLERANCE * np.abs(finite_expected).max(initial=0)
    if kind == TargetModel.kind:
        tolerance += _CHECK_INTERVAL_TOLERANCE * np.ptp(finite_expected, axis=1).min()
    if not np.allclose(results, expected, rtol=0, atol=tolerance, equal_nan=True):
        raise CalibrantError(
            t"its check spectra no longer give the saved results for '{target.name}' "
            t"(off by {np.abs(results - expected).max():.3g}). Restore the file from a backup.",
            code="check_spectra_mismatch",
        )
    return target


def _predict_check_spectra(target: Predictor, X: Floats) -> Floats:
    return target.assess(X).select_dtypes("number").to_numpy(float)


def pack(value: Any) -> Any:
    """Convert the records in ``value`` to dicts of their stored keys, recursively."""
    if isinstance(value, OutlierDetector):
        value = replace(value, subspace=value.subspace.replace_scans_with_cluster_means())
    if type(value) in _SCHEMAS:
        return {key: pack(getattr(value, key)) for key in _SCHEMAS[type(value)]}
    return tuple(map(pack, value)) if isinstance(value, tuple) else value


def unpack(value_type: Any, value: Any, key: str) -> Any:
    """Validate ``value`` against ``value_type`` and build its records. Errors name ``key``.

    A record that a migration has already built is returned unchanged.
    """
    origin, arguments = get_origin(value_type), get_args(value_type)
    if origin is UnionType:
        return None if value is None else unpack(arguments[0], value, key)
    if origin is tuple and isinstance(value, tuple):
        return tuple(unpack(arguments[0], item, key) for item in value)
    if origin is dict and isinstance(value, dict):
        return {name: unpack(arguments[1], item, key) for name, item in value.items()}
    if value_type in _SCHEMAS and isinstance(value, dict):
        require_keys(value, _SCHEMAS[value_type], _OPTIONAL_KEYS.get(value_type, ()))
        return value_type(
            **{name: unpack(_SCHEMAS[value_type][name], item, name) for name, item in value.items()}
        )
    if value_type is float and type(value) is int:
        return float(value)
    if origin is Literal and value in arguments:
        return value
    if origin is None and isinstance(value, value_type):
        is_numeric = value_type is not np.ndarray or value.dtype.kind in "biuf"
        if is_numeric and (value_type is not int or 0 <= value < 2**53):
            return value
    raise ValueError(f"'{key}' cannot be {value!r:.40}")


def require_keys(
    tree: dict[str, Any], keys: Collection[str], optional: Collection[str] = ()
) -> None:
    """Raise if ``tree`` has a key outside ``keys``, or lacks one that is not ``optional``."""
    if unknown := [f"'{key}'" for key in tree if key not in keys]:
        raise _make_upgrade_error(t"the unknown key {format_list(unknown)}")
    if missing := [f"'{key}'" for key in keys if key not in (*tree, *optional)]:
        raise ValueError(f"it lacks {format_list(missing)}")


def _make_upgrade_error(content: Text) -> CalibrantError:
    return CalibrantError(
        t"it holds {content}. Upgrade calibrant to the version that wrote it.", code="upgrade"
    )
