"""The options and output of ``calibrant predict``."""

import logging
import sys
from typing import Annotated

import typer

from calibrant.cli.options import (
    AddOption,
    ClaimedOption,
    DataArgument,
    DecimalsOption,
    KeepOption,
    ModelArgument,
    OutputTableOption,
    OverwriteOption,
    ResampleOption,
    SpecOption,
    WideOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options
lazy from calibrant.io import write_csv
lazy from calibrant.model import load
lazy from calibrant.model.prediction_output import PredictionOptions
lazy from calibrant.workflow.monitoring import log_job
lazy from calibrant.workflow.predict import read_spectra_in_chunks

logger = logging.getLogger(__name__)


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    model: ModelArgument,
    data: DataArgument,
    average: Annotated[
        bool, typer.Option("--average", help="Average the scans that have the same ID.")
    ] = False,
    spec: SpecOption = None,
    claimed: ClaimedOption = None,
    add: AddOption = None,
    keep: KeepOption = None,
    decimals: DecimalsOption = None,
    wide: WideOption = False,
    resample: ResampleOption = False,
    out: OutputTableOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Predict new spectra, each with a status and a 95% interval or a probability."""
    # Unlike ``calibrant.predict``, this writes each chunk's rows at once, in bounded memory.
    with log_job(logger, "predict"), open_monitor(context) as monitor:
        calibration = load(model)
        options = PredictionOptions.from_arguments(
            calibration,
            add,
            keep,
            decimals,
            average=average,
            spec=spec,
            resample=resample,
            claimed=claimed,
            wide=wide,
        )
        chunks = read_spectra_in_chunks(
            calibration, data, out, overwrite, resample, monitor, **read_options
        )
        tables = map(options.format_numbers, options.iter_results(chunks, monitor))
        write_csv(tables, out or sys.stdout, overwrite=overwrite)
