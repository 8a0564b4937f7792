"""``Calibration``: aligns new spectra with the model's axis, predicts, saves and loads."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import file_digest
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data import Axis, CalibrantError, Dataset, Floats, Monitor, format_list
from calibrant.data.formatting import format_title
from calibrant.data.messages import Option, Text
from calibrant.data.name_matching import require_name
from calibrant.io import as_dataset
from calibrant.io.paths import expand_home
from calibrant.io.reader import DataSource
from calibrant.io.write import require_safe_output_paths
from calibrant.model.label_aggregation import resolve_claims
from calibrant.model.prediction_table import (
    Spec,
    apply_spec,
    apply_spec_to_averages,
    average_scans,
    resolve_spec,
)
from calibrant.model.predictor import Predictor
from calibrant.model.provenance import anonymise_provenance, describe_parent_model
from calibrant.model.regressor import TargetModel
from calibrant.model.serialization.archive import read_archive, wrap_load_errors, write_archive
from calibrant.model.serialization.format import (
    FORMAT,
    pack,
    pack_target,
    require_keys,
    unpack,
    unpack_target,
)
from calibrant.model.serialization.migrations import MIGRATIONS
from calibrant.ops.filters import make_interpolation_filter

# The name of the final model in a result directory.
MODEL_FILE = "model.calibrant"


@dataclass(frozen=True, eq=False)
class Calibration:
    """Fitted models of one or more targets, for spectra on one axis.

    Get one from ``calibrant.load``, or as ``model`` of the result of ``calibrant.fit``.

    Attributes
    ----------
    axis : Axis
        The positions and unit of the channels that the model expects.
    quantity : str or None
        The signal type that it expects, such as ``"absorbance"``, or None if unknown.
    targets : mapping of str to Predictor
        The model of each target, by name.
    provenance : dict
        The date, data hash, package versions and study settings of the fit.
    source_paths : tuple of Path
        The files that the model came from. No output may overwrite them.

    Examples
    --------
    >>> model = calibrant.load("out/model.calibrant")  # doctest: +SKIP
    >>> model.predict("new_scans.csv")  # doctest: +SKIP
    """

    axis: Axis
    quantity: str | None
    targets: Mapping[str, Predictor]
    provenance: dict[str, Any] = field(default_factory=dict)
    source_paths: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"<Calibration of {', '.join(self.targets)} from {self.axis}>"

    @property
    def file(self) -> Path | None:
        """The file that this instance was loaded from, or None."""
        return vars(self).get("_file")

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of ``file`` or, if that is None, of the bytes that ``save`` would write."""
        with TemporaryDirectory() as directory:
            self.save(path := Path(directory, "model.calibrant"))
            return _compute_file_checksum(path)

    def target(self, name: str | None = None) -> Predictor:
        """Return the model of one target.

        Parameters
        ----------
        name : str, optional
            The target's name. May be omitted if the model has only one target.

        Returns
        -------
        Predictor
            A ``TargetModel`` if the target is a quantity.
        """
        if name is None and len(self.targets) > 1:
            raise CalibrantError(
                t"The model has several targets ({', '.join(self.targets)}). "
                t"Name one with {Option('target')}.",
                code="target_required",
                option="target",
            )
        name = name or next(iter(self.targets))
        return self.targets[require_name(name, self.targets, "The model", "target")]

    def get_unit(self, target: str | None = None) -> str:
        """Return the unit of the predictions for ``target``, or ``""`` if none was recorded."""
        return str(self.provenance.get("units", {}).get(self.target(target).name, ""))

    def predict(
        self,
        data: DataSource,
        average: bool = False,
        spec: Spec = None,
        resample: bool = False,
        claimed: str | None = None,
        name_pattern: str | None = None,
    ) -> pd.DataFrame:
        """Predict every target for new spectra.

        Parameters
        ----------
        data : Dataset, path, DataFrame or ndarray
            The spectra, one scan per row.
        average : bool
            Combine the scans that share a sample ID into one result.
        spec : mapping, str or list of str, optional
            Specification limits, such as ``{"fat": (10, 20)}`` or ``"fat=10:20"``. Adds the column
            ``spec``, which is ``pass``, ``fail`` or ``undecided``.
        resample : bool
            Interpolate spectra whose channel positions differ from the model's.
        claimed : str, optional
            The column that holds the class each sample claims to be, or one class for all samples.
            Adds the columns ``claimed`` and ``claim``.
        name_pattern : str, optional
            A pattern such as ``"{sample}_{scan}"`` that extracts sample IDs and other columns from
            the names of the scans.

        Returns
        -------
        DataFrame
            One row per scan and target, in input order, with the columns ``sample``, ``target``,
            ``predicted``, ``lower`` and ``upper`` (the 95% prediction interval), ``status``
            (``ok``, ``warning`` or ``outlier``) and ``reason``.

        Examples
        --------
        >>> model.predict("new_scans.csv", average=True, spec={"fat": (10, 20)})  # doctest: +SKIP
        """
        scans = as_scans(data, name_pattern=name_pattern)
        return next(self.predict_chunks([scans], average, spec, resample, claimed=claimed))

    def predict_chunks(
        self,
        chunks: Iterable[Dataset],
        average: bool = False,
        spec: Spec = None,
        resample: bool = False,
        monitor: Monitor | None = None,
        claimed: str | None = None,
    ) -> Iterator[pd.DataFrame]:
        """Yield the ``predict`` table of each chunk, holding one chunk at a time.

        With ``average``, yield one table for all chunks. ``monitor`` receives any warnings.
        """
        limits = resolve_spec(spec, self.targets)
        for name in limits:
            require_regression_model(
                self.targets[name], t"given limits. Check its label with {Option('claimed')}"
            )
        tables: Iterable[pd.DataFrame] = (
            self._predict_scans(data, resample, claimed) for data in chunks
        )
        if average:
            scans = pd.concat(tables, ignore_index=True)
            averages = average_scans(scans, monitor or Monitor())
            yield apply_spec_to_averages(averages, scans, limits)
        else:
            yield from (apply_spec(table, limits) if limits else table for table in tables)

    def _predict_scans(self, data: Dataset, resample: bool, claimed: str | None) -> pd.DataFrame:
        """Return the predictions for ``data``, ordered by scan and then by target."""
        X, is_resampled = self.align(data, resample)
        claimed_model, labels = (
            resolve_claims(claimed, self.targets, data) if claimed else (None, None)
        )
        tables = [
            claimed_model.assess(X, labels)
            if claimed_model and claimed_model is target
            else target.assess(X)
            for target in self.targets.values()
        ]
        for name, table in zip(self.targets, tables, strict=True):
            table.insert(0, "sample", data.ids)
            table.insert(1, "target", name)
        table = pd.concat(tables).sort_index(kind="stable", ignore_index=True)
        if is_resampled:
            suffix = f"resampled from {data.axis}"
            table["reason"] = [f"{text}; {suffix}" if text else suffix for text in table["reason"]]
        return table

    def align(self, data: Dataset, resample: bool = False) -> tuple[Floats, bool]:
        """Return the spectra on the model's axis, and whether they were interpolated."""
        try:
            self.require_same_signal_type(data)
            try:
                columns = self.axis.locate_in(data.axis)
            except CalibrantError:
                if not resample:
                    raise
                return make_interpolation_filter(data.axis, self.axis).apply(data.X), True
        except CalibrantError as error:
            raise error.add_source(data.source) from None
        is_identity = np.array_equal(columns, np.arange(len(data.axis)))
        return data.X if is_identity else data.X.take(columns, axis=1), False

    def get_references(self, data: Dataset) -> dict[str, Floats]:
        """Return the numeric references in ``data`` by target name. Raise if there are none.

        Missing values are NaN.
        """
        values = {}
        for name in self.targets:
            with suppress(CalibrantError):
                values[name] = data.reference(name)
        values = {name: y for name, y in values.items() if np.isfinite(y).any()}
        if not values:
            raise self.make_no_references_error(data)
        return values

    def make_no_references_error(self, data: Dataset) -> CalibrantError:
        """Return the error for ``data`` without a reference for any of the targets."""
        return CalibrantError(
            t"{data.source} has no reference values for {format_list(self.targets)}. "
            t"Add a column with that name, or give a table with {Option('references')}.",
            code="no_references",
            option="references",
        )

    def require_same_signal_type(self, data: Dataset) -> None:
        """Raise if ``data`` has another signal type than the model, where both are known."""
        if self.quantity and data.quantity and self.quantity != data.quantity:
            raise CalibrantError(
                t"The model takes {self.quantity}, but the spectra are {data.quantity}. "
                t"Export them as {self.quantity}, or correct the label with {Option('quantity')}.",
                code="quantity_mismatch",
                option="quantity",
            )

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the model file atomically. It contains no sample IDs or file names.

        Parameters
        ----------
        path : str or PathLike
            Where to write it, usually ending in ``.calibrant``.
        overwrite : bool
            Replace an existing file. The file that the model was loaded from is never replaced.
        """
        require_safe_output_paths([path], overwrite, self.source_paths)
        tree = {
            "axis": pack(self.axis),
            "quantity": self.quantity,
            "provenance": anonymise_provenance(self.provenance),
            "targets": [pack_target(target, len(self.axis)) for target in self.targets.values()],
        }
        write_archive(path, tree, FORMAT)

    def describe(self) -> str:
        """Return a text summary of the expected spectra, the targets and the provenance."""
        lines = [f"Spectra: {self.axis}" + (f", {self.quantity}" if self.quantity else "")]
        for name, target in self.targets.items():
            lines += [
                f"Target: {format_title(name, self.get_unit(name))}",
                f"  Model: {target.description}",
            ]
            lines += [f"  {line}" for line in target.describe()]
        return "\n".join(lines + [f"{label}: {text}" for label, text in self.format_provenance()])

    def format_provenance(self) -> list[tuple[str, str]]:
        """Return the provenance as (label, text) pairs, without the study's settings."""
        provenance = self.provenance
        labels = {"created": "Fitted", "source": "Data", "data_hash": "Data hash"}
        lines = [(label, provenance[key]) for key, label in labels.items() if key in provenance]
        if "versions" in provenance:
            lines += [("Versions", ", ".join(map(" ".join, provenance["versions"].items())))]
        if parent := describe_parent_model(provenance):
            lines += [("Update of", parent)]
        for row in provenance.get("left_out", ()):
            samples = row["sample"] if "sample" in row else f"{row['count']} in all"
            lines += [("Left out", f"{samples} ({row['target']}): {row['reason']}")]
        for step in provenance.get("transfers", ()):
            text = f"{step['created']}, {step['summary']} (data hash {step['data_hash']})"
            lines += [("Transferred", text)]
        return lines


def load(path: str | PathLike[str]) -> Calibration:
    """Load a model file, and verify that it reproduces the results saved for its check spectra.

    Parameters
    ----------
    path : str or PathLike
        A ``.calibrant`` file written by this or any earlier release.

    Returns
    -------
    Calibration
        The model.

    Raises
    ------
    CalibrantError
        If the file is corrupt or needs a newer version of calibrant.

    Examples
    --------
    >>> model = calibrant.load("out/model.calibrant")  # doctest: +SKIP
    >>> print(model.describe())  # doctest: +SKIP
    """
    path = _resolve_model_path(path)
    logging.getLogger(__name__).info("Reading model %s", path)
    format_version, tree = read_archive(path, FORMAT)
    with wrap_load_errors(path), np.errstate(all="ignore"):
        require_keys(tree, ("axis", "quantity", "provenance", "targets"))
        for migrate in MIGRATIONS[format_version - 1 :]:
            migrate(tree)
        axis = unpack(Axis, tree["axis"], "axis")
        targets = [unpack_target(target, len(axis)) for target in tree["targets"]]
        if not targets:
            raise ValueError("it has no targets")
        model = Calibration(
            axis,
            unpack(str | None, tree["quantity"], "quantity"),
            {target.name: target for target in targets},
            unpack(dict, tree["provenance"], "provenance"),
            (path.absolute(),),
        )
        # Exercise the model, so that a corrupt value fails here rather than during a job.
        model.describe()
        anonymise_provenance(model.provenance)
        for target in targets:
            if isinstance(target, TargetModel):
                target.compute_leverage(target.guard.make_synthetic_spectra(len(axis)))
        # These are not dataclass fields, so a copy made by replace() does not inherit them.
        vars(model).update(_file=path.absolute(), checksum=_compute_file_checksum(path))
        return model


def _resolve_model_path(source: str | PathLike[str]) -> Path:
    """Return ``source`` as a path. Raise if it is a directory or another object, like a result."""
    if not isinstance(source, str | PathLike):
        type_name = type(source).__name__
        raise CalibrantError(
            t"Expected a model or the path of a model file, got a {type_name}. "
            t"A result has its model in the attribute `model`.",
            code="not_a_model",
        )
    path = expand_home(source)
    if path.is_dir():
        model_file = path / MODEL_FILE
        hint = t"Give {model_file}." if model_file.is_file() else t"Give a .calibrant file."
        raise CalibrantError(
            t"{path} is a directory, not a model file. {hint}", code="not_a_model", source=str(path)
        )
    return path


def _compute_file_checksum(path: str | PathLike[str]) -> str:
    with open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()


def as_scans(data: DataSource, **read_options: Any) -> Dataset:
    """Convert ``data`` like ``as_dataset``, using a DataFrame's index if it has no ID column."""
    scans = as_dataset(data, **read_options)
    if isinstance(data, pd.DataFrame) and not data.index.equals(pd.RangeIndex(len(data))):
        has_default_ids = scans.ids.tolist() == [str(row + 1) for row in range(len(data))]
        if has_default_ids and scans.id_column not in data.columns:
            return replace(scans, ids=data.index.to_numpy())
    return scans


def as_calibration(model: Calibration | str | PathLike[str]) -> Calibration:
    """Return ``model``, loading it first if it is a path."""
    return model if isinstance(model, Calibration) else load(model)


def require_regression_model(target: Predictor, action: Text) -> TargetModel:
    """Return ``target`` if it predicts a quantity, else raise. ``action`` is a past participle."""
    if not isinstance(target, TargetModel):
        raise CalibrantError(
            t"'{target.name}' is not a quantity, so it cannot be {action}.", code="not_a_quantity"
        )
    return target
