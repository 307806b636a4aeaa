"""The ``ommatid`` command. Each command parses, calls the library and prints.

The library is imported inside the commands, so that ``--help`` answers at once.
"""

import logging
import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from ommatid import __version__
from ommatid.cli import apply, denoise, detect, forecast, info, measure, paint, register, reproduce, train
from ommatid.cli.terminal import NoteHandler, complain
from ommatid.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (train.demo, paint.paint, train.train, apply.apply, measure.measure, apply.score, apply.export):
    app.command()(command)
for other in (denoise.denoise, info.info, register.register, reproduce.reproduce):
    app.command()(other)
app.add_typer(detect.app, name="detect")
app.add_typer(forecast.app, name="forecast")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ommatid {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Learn an image operator from a few before/after pairs, and apply it to images of any size."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input ends in one line and exit status 1."""
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    logger = logging.getLogger("ommatid")
    logger.setLevel(logging.INFO)
    logger.handlers = [NoteHandler()]
    try:
        app(arguments, prog_name="ommatid")
    except InputError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename or 'a file'}: {error.strerror or error}; check the path and its permissions")
        sys.exit(1)
    except MemoryError:
        complain("there is not enough memory for this job; use fewer or smaller images")
        sys.exit(1)
