"""The command group. It loads commands lazily, and reports invalid input with exit status 2."""

import logging
import warnings
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import calibrant
lazy from calibrant.cli.log_handlers import enable_logging
lazy from calibrant.data.errors import to_calibrant_error
lazy from calibrant.data.messages import to_message

logger = logging.getLogger(__name__)

COMMAND_NAMES = (
    "open",
    "demo",
    "explore",
    "choose",
    "fit",
    "compare",
    "predict",
    "watch",
    "drift",
    "explain",
    "validate",
    "update",
    "transfer",
    "export",
    "convert",
    "inspect",
    "rank",
    "methods",
)


def build_command(name: str) -> Any:
    """Import the module of the command ``name``, and return the command."""
    command_app = typer.Typer(add_completion=False, rich_markup_mode=None)
    module = import_module(f"calibrant.cli.{name}")
    command_app.command(name)(module.run_command)
    return typer.main.get_command(command_app)


class _LazyCommandGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMAND_NAMES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # Building every command would slow each prediction. An unknown name builds them all, so
        # that Typer can suggest the nearest.
        for name in [cmd_name] if cmd_name in COMMAND_NAMES else COMMAND_NAMES:
            self.commands[name] = build_command(name)
        return self.commands.get(cmd_name)

    def invoke(self, ctx: Any) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_note(message)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # Typer exits quietly when a reader such as `head` closes the pipe.
            except (OSError, MemoryError, calibrant.CalibrantError) as error:
                text = to_calibrant_error(error).message.format_for_cli()
                logger.debug("Exiting with status 2: %s", text)
        typer.echo(f"Error: {text}", err=True)
        raise typer.Exit(2)


def print_note(message: str | Warning) -> None:
    typer.echo(f"Note: {format_message(message)}", err=True)


def format_message(message: str | Warning) -> str:
    """Return a message, warning or plain sentence with options spelled as flags."""
    return to_message(message).format_for_cli()


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"calibrant {calibrant.__version__}")
        raise typer.Exit


app = typer.Typer(
    cls=_LazyCommandGroup,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _parse_global_options(
    context: typer.Context,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Log each stage and file to standard error.")
    ] = False,
    log_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append a detailed log to this file.")
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn spectra and reference values into a calibration that you can trust."""
    if verbose or log_file:
        context.with_resource(enable_logging(verbose, log_file))
