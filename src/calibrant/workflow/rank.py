"""The ``rank`` command: the sum of ranking differences (SRD) of a table's columns."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
lazy from plotly.graph_objects import Figure

from calibrant.data import (
    CalibrantError,
    Columns,
    Message,
    Option,
    format_list,
    join_messages,
    make_info,
    make_warning,
)
from calibrant.data.compact_repr import CompactRepr
from calibrant.evaluate.srd import (
    CONSENSUS_RULES,
    MIN_ROWS,
    Ranking,
    compute_consensus,
    rank_columns,
)
from calibrant.io import read_table
from calibrant.io.paths import expand_home
from calibrant.io.write import FilePath, require_safe_output_paths, write_csv, write_text
from calibrant.report.pages import ranking as report
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.types import ReadOption

logger = logging.getLogger(__name__)

MAX_COLUMNS = 500
_LAYOUT_HINT = t"Put the methods to compare in columns and the samples in rows."
# A blank header is read as "column 1".
_ID_HEADERS = ("column 1", "id", "sample", "sample id", "sample_id", "name", "object", "row")


@dataclass(frozen=True, eq=False)
class RankResult(CompactRepr):
    """A table's columns, ranked by their sum of ranking differences (SRD).

    Attributes
    ----------
    ranking : Ranking
        The SRD of each column, overall and in each fold.
    source : str
        The name of the table.
    reference : str
        The reference column, or a description of the consensus.
    notes : tuple of Message
        The rows and columns that were left out, and caveats.
    input_file : Path or None
        The file that was read, which ``save`` does not replace.
    """

    ranking: Ranking
    source: str
    reference: str
    notes: tuple[Message, ...]
    input_file: Path | None = None

    @property
    def table(self) -> pd.DataFrame:
        """One row per ranked column, closest to the reference first."""
        names = {"p_next": "p_next_descriptive"}
        return self.ranking.table.rename(columns=names).rename_axis("column").reset_index()

    def build_figure(self) -> Figure:
        """Return a Plotly box plot of each column's SRD over the folds."""
        return report.plot_srd_boxes(self.ranking, "SRD of each column").to_figure()

    def save(self, out: FilePath, overwrite: bool = False) -> None:
        """Write ranking.html, ranking.csv, ranking_folds.csv and ranking_pairs.csv to ``out``."""
        directory = Path(out)
        tables = {
            "ranking.csv": self.table,
            "ranking_folds.csv": self.ranking.folds,
            "ranking_pairs.csv": self.ranking.compare_pairs(),
        }
        names = ("ranking.html", *tables)
        require_safe_output_paths(
            (directory / name for name in names), overwrite, [self.input_file]
        )
        page = report.render_ranking_report(self.ranking, self.source, self.reference, self.notes)
        for name, table in tables.items():
            write_csv(table, directory / name, overwrite=overwrite)
        write_text(page, directory / "ranking.html")


@log_job(logger, "rank")
def rank(
    table: pd.DataFrame | FilePath,
    reference: str,
    *,
    id: str | None = None,
    folds: int | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    **read_options: ReadOption,
) -> RankResult:
    """Rank a table's numeric columns by how closely they order its rows like the reference.

    Parameters
    ----------
    table : DataFrame or path
        Samples in rows, and the methods to compare in columns.
    reference : str
        A column, or else each row's ``"mean"``, ``"median"``, ``"min"`` or ``"max"``.
    id : str, optional
        A column of row names. It is needed only if the names are numbers.
    folds : int, optional
        The number of folds for the box plots. The default is 7, or one per row below 14 rows.
    out : path, optional
        The directory for the page and tables.
    overwrite : bool
        Replace those files if they exist. An input file is never replaced.
    **read_options
        ``sheet``, ``decimal`` and ``encoding``, as in `calibrant.read`.

    Returns
    -------
    RankResult
        ``table`` has a row for each column, the closest to the reference first.

    Examples
    --------
    >>> import calibrant
    >>> import pandas as pd
    >>> lab = pd.Series([3.1, 1.2, 4.7, 2.5, 9.0, 6.3, 5.4, 8.8])
    >>> table = pd.DataFrame({"lab": lab, "reversed": -lab, "scaled": 2 * lab})
    >>> calibrant.rank(table, "lab").table["column"].tolist()
    ['scaled', 'reversed']
    """
    if unsupported_options := set(read_options) - {"sheet", "decimal", "encoding"}:
        options = join_messages((t"{Option(name)}" for name in sorted(unsupported_options)), ", ")
        raise CalibrantError(
            t"A table to rank holds no spectra. Leave out {options}.",
            code="unsupported_read_option",
        )
    if isinstance(table, pd.DataFrame):
        data, path = _validate_table(table, "the table"), None
    else:
        path = expand_home(table).absolute()
        data = _validate_table(read_table(table, **read_options), path.name)
    headers = {name.strip().casefold() for name in data.frame}
    consensus_rule = (
        reference.lower() if reference.lower() in set(CONSENSUS_RULES) - headers else None
    )
    reference_column = None if consensus_rule else data.resolve_name(reference)
    numbers, notes = _select_numeric_columns(
        data, reference_column, data.resolve_name(id) if id else None
    )
    is_complete = numbers.notna().all(axis=1).to_numpy()
    if not is_complete.all():
        rows = format_list(np.flatnonzero(~is_complete) + 1)
        text = t"Rows without a number in every column are left out: {rows}."
        notes.append(make_warning("incomplete_rows", text))
    numbers = numbers[is_complete]
    if (row_count := len(numbers)) < MIN_ROWS:
        raise CalibrantError(
            t"{data.source} has {row_count} rows with a number in every column, and ranking "
            t"needs {MIN_ROWS}. Fill in the gaps, or remove the columns that have them.",
            code="too_few_rows",
        )
    if consensus_rule:
        text = t"Each column is part of the reference, so it beats chance more easily."
        notes.append(make_info("consensus_reference", text))
    values = (
        compute_consensus(numbers, consensus_rule)
        if consensus_rule
        else numbers.pop(reference_column).to_numpy()
    )
    if not np.ptp(values):
        raise CalibrantError(
            t"{data.source}: the reference never varies. Choose another one.",
            code="constant_reference",
        )
    ranking = rank_columns(numbers, values, folds)
    result = RankResult(
        ranking,
        data.source,
        reference_column or f"{consensus_rule} of each row",
        tuple(notes),
        path,
    )
    if out is not None:
        result.save(out, overwrite)
    return result


def _validate_table(frame: pd.DataFrame, source: str) -> Columns:
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        duplicate_names = format_list(frame.columns[frame.columns.duplicated()].unique())
        raise CalibrantError(
            t"{source} has several columns named {duplicate_names}. Rename them.",
            code="duplicate_columns",
        )
    if (column_count := frame.shape[1]) > MAX_COLUMNS:
        raise CalibrantError(
            t"{source} has {column_count} columns, and up to {MAX_COLUMNS} can be ranked. "
            t"{_LAYOUT_HINT}",
            code="too_many_columns",
        )
    return Columns(frame, source)


def _select_numeric_columns(
    data: Columns, reference_column: str | None, id_column: str | None
) -> tuple[pd.DataFrame, list[Message]]:
    """Return the reference and the columns to rank, and a note that names the other columns."""
    columns = {name: data.reference(name) for name in data.frame}
    first_column = next(iter(columns))
    # Numbered rows would otherwise be ranked too, and would distort a consensus.
    is_row_counter = np.array_equal(np.diff(columns[first_column]), np.ones(len(data.frame) - 1))
    if (
        id_column is None
        and first_column != reference_column
        and (is_row_counter or first_column.strip().lower() in _ID_HEADERS)
    ):
        id_column = first_column
    label_columns = [
        name
        for name, values in columns.items()
        if name == id_column or np.isfinite(values).sum() <= data.find_unreadable_rows(name).sum()
    ]
    if reference_column in label_columns:
        raise CalibrantError(
            t"{data.source}: '{reference_column}' holds no reference values. Choose another.",
            code="non_numeric_reference",
        )
    if len(columns) - len(label_columns) < 2:
        raise CalibrantError(
            t"{data.source} needs two or more columns of numbers. {_LAYOUT_HINT}",
            code="too_few_columns",
        )
    column_names = format_list(f"'{name}'" for name in label_columns)
    text = t"Columns taken as labels and not ranked: {column_names}."
    notes = [make_info("label_columns", text)] if label_columns else []
    return pd.DataFrame(columns).drop(columns=label_columns), notes
