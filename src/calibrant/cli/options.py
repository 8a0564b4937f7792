"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DataArgument = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="Tables, instrument files or folders.")
]
ReferencesOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A table of reference values, joined by ID or file name."),
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A .calibrant file.")]
ResampleOption = Annotated[
    bool, typer.Option("--resample", help="Interpolate spectra onto the model's axis.")
]
SpecOption = Annotated[
    list[str] | None,
    typer.Option(metavar="TARGET=LOW:HIGH", help="Add pass, fail or undecided against limits."),
]
ClaimedOption = Annotated[
    str | None,
    typer.Option(metavar="COLUMN|LABEL", help="Check each sample against the class it claims."),
]
AddOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAMES", help="More columns: model,file,time,unit,distances or all."),
]
KeepOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column of the input. Repeatable.")
]
DecimalsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="[TARGET=]N|auto", help="Round results; auto suits the model's error."),
]
WideOption = Annotated[bool, typer.Option("--wide", help="Put all targets of a scan in one row.")]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace earlier output. An input is never replaced.")
]
JobsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Worker processes. Default: all cores.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
]
RangeOption = Annotated[
    list[str] | None,
    typer.Option("--range", metavar="LOW:HIGH", help="Keep this part of the axis. Repeatable."),
]
OutputTableOption = Annotated[
    Path | None, typer.Option(metavar="FILE.csv", help="Write here, not to standard output.")
]
ModelTargetOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The model's target, if not its first.")
]
DateOrderOption = Annotated[
    str | None, typer.Option(metavar="dmy|mdy|ymd", help="For dates such as 03/04/2024.")
]
