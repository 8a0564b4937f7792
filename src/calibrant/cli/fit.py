"""The options and output of ``calibrant fit``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.options import (
    JobsOption,
    OverwriteOption,
    RangeOption,
    ReferencesOption,
    SchedulerOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options
lazy from calibrant.data import CalibrantError, Option
lazy from calibrant.model.calibration import MODEL_FILE
lazy from calibrant.study.execute.workers import preload_workers
lazy from calibrant.workflow.fit.command import fit
lazy from calibrant.workflow.storage.fit_result import REPORT_FILE, FitResult


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="DATA...", help="Tables, instrument files or folders."),
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column to predict. Repeatable.")
    ] = None,
    references: ReferencesOption = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="A lot that no fold may divide, or none. Default: look for one."
        ),
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="quantity|class", help="By default, words are classes and numbers not."
        ),
    ] = None,
    genuine: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Learn this class alone, and reject the rest."),
    ] = None,
    test: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATA", help="Test spectra, which influence nothing. Repeatable."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column that holds cal or test.")
    ] = None,
    ranges: RangeOption = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Use only these rows. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="Leave out a calibration sample. May go on: ID,scan=2,target=fat. Repeatable.",
        ),
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why they are excluded, for the record.")
    ] = None,
    earlier: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run before excluding, if it is not beside --out."),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How much each row counts in fitting.")
    ] = None,
    target_unit: Annotated[
        list[str] | None,
        typer.Option(metavar="[TARGET=]UNIT", help="Such as % or fat=g/kg. Repeatable."),
    ] = None,
    keep_blunders: Annotated[
        bool, typer.Option("--keep-blunders", help="Set no reference or scan aside as a blunder.")
    ] = False,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME=DATA", help="A measurement mode. Repeatable."),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="quick, standard (default) or thorough.")
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="FILE_OR_RECIPE", help="A study file, or a recipe's name.")
    ] = None,
    follow_paper: Annotated[
        bool,
        typer.Option(
            "--follow-paper", help="Also show the figure from a recipe's use of the test set."
        ),
    ] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The seed. Default 0.")] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Find and validate a calibration, and write its model and report."""
    with (
        preload_workers(1 if preset == "quick" or scheduler else jobs),
        open_monitor(context) as monitor,
    ):
        result = fit(
            data or None,
            target or None,
            references=references,
            group=group,
            kind=kind,
            genuine=genuine,
            split=split,
            test=test or None,
            ranges=ranges,
            where=where,
            exclude=exclude,
            reason=reason,
            earlier=earlier,
            weight=weight,
            target_unit=target_unit,
            keep_blunders=keep_blunders,
            inputs=_parse_named_inputs(inputs or []),
            preset=preset,
            study=study,
            follow_paper=follow_paper,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            overwrite=overwrite,
            monitor=monitor,
            **read_options,
        )
    print_fit_result(result, out)


def print_fit_result(result: FitResult, output_directory: Path) -> None:
    """Print the verdicts of ``result``, and the paths of its report and model."""
    typer.echo(result.describe().format_for_cli())
    typer.echo(
        f"\nReport: {output_directory / REPORT_FILE}\nModel:  {output_directory / MODEL_FILE}"
    )


def _parse_named_inputs(inputs: list[str]) -> dict[str, list[Path]]:
    """Return the paths of each measurement mode, from entries of the form ``NAME=PATH``."""
    paths: dict[str, list[Path]] = {}
    for entry in inputs:
        name, _, path = entry.partition("=")
        if not path:
            raise CalibrantError(
                t"{Option('inputs')} needs a name and a file, as in nir=spectra.csv, "
                t"got '{entry}'.",
                code="invalid_input_entry",
                option="inputs",
            )
        paths.setdefault(name.strip(), []).append(Path(path).expanduser())
    return paths
