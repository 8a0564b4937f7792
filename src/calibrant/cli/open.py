"""``calibrant open`` and ``calibrant.open``, which connect the workbench to the job runner."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Annotated

import typer

lazy from calibrant.cli.job import RUNNER_COMMAND
lazy from calibrant.workbench.server.serve import serve_workbench


def open(
    folder: str | PathLike[str] = "calibrant-project",
    *,
    port: int | None = None,
    browser: bool = True,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve the browser workbench on this computer until it is interrupted.

    Parameters
    ----------
    folder : str or path
        The project directory. It is created if it does not exist.
    port : int, optional
        The port on 127.0.0.1. By default, the project's previous port or else a free one.
    browser : bool
        Whether to open the workbench in the default browser.
    announce : callable
        Called with the URL, which contains the access token, once the server is listening.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.open("meat-project")  # doctest: +SKIP
    """
    serve_workbench(folder, RUNNER_COMMAND, port=port, browser=browser, announce=announce)


def run_command(
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="The project. It is made if it is new.")
    ] = Path("calibrant-project"),
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="Default: a free one.")
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    """Do everything in a browser: look at spectra, calibrate, predict and maintain."""

    def print_url(url: str) -> None:
        typer.echo(url)
        typer.echo(f"Project: {folder.absolute()}\nKeep this window open. Ctrl-C stops.", err=True)

    open(folder, port=port, browser=not no_browser, announce=print_url)
