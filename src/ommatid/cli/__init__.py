"""The ``ommatid`` command. Each command parses, calls the library and prints.

The library is imported inside the commands, so that ``--help`` answers at once.
"""

import atexit
import gc
import logging
import sys
from io import TextIOWrapper
from typing import Annotated, Any, cast

import typer

from ommatid import __version__
from ommatid.cli import apply, count, demo, denoise, detect, forecast, info, measure, paint, register, reproduce, train
from ommatid.cli.help import Command, Group
from ommatid.cli.terminal import NoteHandler, complain
from ommatid.errors import InputError

_Examples = dict[Any, list[str]]

# Each command with its examples, under its heading.
_COMMANDS: dict[str, _Examples] = {
    "Start here": {
        demo.demo: ["demo", "demo nuclei"],
        count.count: [
            "count images/ -o out/",
            'count wells/ -o out/ --names "{well}_s{site}_{channel}.tif" --channel DAPI --ring 4 --by well',
        ],
        paint.paint: ["paint scans/", "paint images/ --from nuclei"],
    },
    "Learn from examples, and apply that": {
        train.train: ["train before/ after/ -o my.model", "train scans/ strokes/ --scribbles -o painted.model"],
        apply.apply: [
            "apply my.model scans/ -o results/",
            "apply painted.model plate/ -o found/ --split --table objects.csv",
        ],
        apply.score: ["score my.model other-before/ other-after/"],
        info.info: ["info my.model"],
        apply.export: ["export my.model -o my.onnx"],
    },
    "Other jobs": {
        measure.measure: [
            "measure labels/ --images images/ -o objects.csv",
            'measure labels/ --images images/ -o measured/ --keep "area>50" --ring 4',
        ],
        measure.track: ["track movie-labels.tif -o tracked/"],
        denoise.denoise: ["denoise noisy/ -o clean/ --picture check.png"],
        register.register: [
            "register movie.tif -o aligned.tif --crop",
            "register reference.png moving.png -o aligned.png",
        ],
    },
    "Research": {reproduce.reproduce: ["reproduce threshold --runs 3 -o study/"]},
}
_SUBCOMMANDS: dict[tuple[str, str], _Examples] = {
    ("detect", "Find objects from a few marked examples."): {
        detect.train: ["detect train images/ boxes.csv -o parts.model"],
        detect.apply: ["detect apply parts.model more/ -o found.csv --pictures drawn/"],
        detect.score: ["detect score parts.model test/ test-boxes.csv"],
    },
    ("forecast", "Forecast series, alone or on the nodes of a graph."): {
        forecast.train: ["forecast train series.csv -o load.model --horizon 24"],
        forecast.apply: ["forecast apply load.model series.csv -o forecast.csv --picture forecast.png"],
        forecast.score: ["forecast score load.model later.csv"],
    },
}


def _add(group: typer.Typer, commands: _Examples, heading: str | None = None) -> None:
    for command, examples in commands.items():
        epilog = "\n".join(f"ommatid {example}" for example in examples)
        group.command(cls=Command, epilog=epilog, rich_help_panel=heading)(command)


app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="Each command's own --help has its options and examples.",
)


def _add_all() -> None:
    for heading, commands in _COMMANDS.items():
        _add(app, commands, heading)
    for (name, about), commands in _SUBCOMMANDS.items():
        group = typer.Typer(cls=Group, no_args_is_help=True, help=about)
        _add(group, commands)
        app.add_typer(group, name=name, rich_help_panel="Other jobs")


_add_all()


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ommatid {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Segment, count, clean and align images, from a few strokes or examples."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input ends in one line and exit status 1."""
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # Otherwise Python ends by searching all that has been imported for garbage, which takes a fifth of a short run.
    atexit.register(gc.freeze)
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
