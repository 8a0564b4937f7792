"""The options and output of ``calibrant validate``."""

from pathlib import Path
from typing import Annotated

import typer

from calibrant.cli.app import format_message
from calibrant.cli.options import (
    DataArgument,
    DateOrderOption,
    ModelArgument,
    OverwriteOption,
    ReferencesOption,
    ResampleOption,
)
from calibrant.cli.progress import open_monitor
from calibrant.cli.read_options import ReadOptions, add_read_options, read_dataset
lazy from calibrant.model import load
lazy from calibrant.workflow.validate.command import validate


@add_read_options
def run_command(
    context: typer.Context,
    read_options: ReadOptions,
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the HTML and JSON.")],
    references: ReferencesOption = None,
    date: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Orders the control chart.")
    ] = None,
    date_order: DateOrderOption = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Marks replicates whose IDs differ.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN|none",
            help="Each level of this column must pass too. By default, any 'instrument' column.",
        ),
    ] = None,
    reference_sd: Annotated[
        float | None,
        typer.Option(metavar="SD", help="The reference method's SD, for the detection limits."),
    ] = None,
    max_rmsep: Annotated[
        list[str] | None, typer.Option(metavar="[TARGET=]X", help="Your own limit of the RMSEP.")
    ] = None,
    max_bias: Annotated[
        list[str] | None, typer.Option(metavar="[TARGET=]X", help="Your own limit of the bias.")
    ] = None,
    resample: ResampleOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Test a model on new samples with reference values. Exits with status 1 if it fails."""
    with open_monitor(context) as monitor:
        result = validate(
            load(model),
            read_dataset(data, read_options, monitor, references),
            date=date,
            date_order=date_order,
            group=group,
            by=by,
            reference_sd=reference_sd,
            max_rmsep=max_rmsep,
            max_bias=max_bias,
            resample=resample,
            out=out,
            overwrite=overwrite,
            monitor=monitor,
        )
    typer.echo(format_message(result.headline))
    for target in sorted(result.targets.values(), key=lambda target: target.passed):
        alarms = getattr(target, "alarms", None)
        alarm_suffix = "" if alarms is None else f"; control chart alarms: {len(alarms)}"
        typer.echo(format_message(target.headline) + alarm_suffix)
        for message in target.explain_outcome():
            typer.echo(f"  {format_message(message)}")
    typer.echo(f"Report: {out / 'validation.html'}")
    raise typer.Exit(0 if result.passed else 1)
