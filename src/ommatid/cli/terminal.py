"""What the commands share: common options, messages, progress and tables."""

import json
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ommatid.errors import InputError, attempt
from ommatid.threads import Progress

if TYPE_CHECKING:
    from ommatid.batch.counts import CountTable
    from ommatid.io.open import AxisOptions

Inputs = Annotated[list[Path], typer.Argument(help="Images, folders of images, or globs.", metavar="INPUTS...")]
Targets = Annotated[
    Path, typer.Argument(help="What the inputs should become, in files of the same names.", metavar="TARGETS")
]
Model = Annotated[Path, typer.Argument(help="A model file that training wrote.", metavar="MODEL")]
ModelOrName = Annotated[Path, typer.Argument(help="A model file, or nuclei for the ready-made model.", metavar="MODEL")]
ModelOutput = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.", metavar="MODEL")]
Output = Annotated[Path, typer.Option("--output", "-o", help="A folder, or for one image a file.", metavar="OUT")]
Counts = Annotated[Path | None, typer.Option(help="Write each image's count of objects here.", metavar="COUNTS.csv")]
Outlines = Annotated[
    Path | None, typer.Option(help="Write each image's objects as regions for other programs, here.", metavar="FOLDER")
]
Pictures = Annotated[Path | None, typer.Option(help="Draw each result over its image, here.", metavar="FOLDER")]
Effort = Annotated[
    Literal["instant", "quick", "standard", "thorough"],
    typer.Option(
        help="How long to train: about 2, 10, 50 or 300 CPU-seconds, and less for strokes.", case_sensitive=False
    ),
]
Seed = Annotated[
    int, typer.Option(min=0, help="The seed of the random numbers. The same data and seed give the same model.")
]
Threads = Annotated[
    int | None, typer.Option(min=1, help="How many cores to use; by default all. It never changes the result.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Brightness = Annotated[
    Literal["auto", "fixed", "matched", "relative"],
    typer.Option(
        help="Which images get the training's offset and gain: all (fixed), those with a similar background "
        "(matched), or none (relative).",
        case_sensitive=False,
    ),
]
Background = Annotated[
    str | None,
    typer.Option(help="The value of the class that holds no objects, or its colour as R,G,B.", metavar="VALUE"),
]
Axes = Annotated[
    str | None,
    typer.Option(help="The inputs' axes, such as ZYX, TYX or CYX, where the files do not name them.", metavar="AXES"),
]
Spacing = Annotated[
    str | None,
    typer.Option(
        help="A voxel's depth, height and width in micrometres, as 2,0.5,0.5. It makes a stack a volume, "
        "and overrules what the files state.",
        metavar="Z,Y,X",
    ),
]
PixelSize = Annotated[
    str | None,
    typer.Option(
        help="A pixel's side, as 0.65um or 1.4nm, or a voxel's three sides as for --spacing. "
        "It overrules what the files state.",
        metavar="SIZE",
    ),
]
Dpi = Annotated[
    float | None,
    typer.Option(help="The true resolution of scans, in place of --pixel-size. A PDF's drawn pages are drawn at it."),
]
Names = Annotated[
    str | None,
    typer.Option(
        help='A pattern such as "{well}_s{site}_{channel}.tif". Files that differ only in {channel}, {z} or {t} '
        "are one image, and other fields become columns.",
        metavar="PATTERN",
    ),
]
Channel = Annotated[
    str | None,
    typer.Option(
        help="Take this channel, by name or by number from 0; or several, as 0,2. A model remembers it.",
        metavar="CHANNEL",
    ),
]
Scale = Annotated[
    float | None,
    typer.Option(help="How many times larger things are than in training. By default, pixel sizes decide."),
]
Resume = Annotated[bool, typer.Option("--resume", help="Skip what an earlier run has finished.")]
Scheduler = Annotated[str | None, typer.Option(help="Run on this Dask cluster.", metavar="ADDRESS")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let results replace files in their folder that ommatid did not write.")
]

INTERRUPTED = 130
_MOST_SIZES = 10


def picture_option(shows: str) -> Any:
    """Return the option ``--picture``, for a command whose picture ``shows`` this."""
    return typer.Option(help=f"Draw {shows} here.", metavar="FILE.png")


def axis_options(
    axes: str | None, spacing: str | None, pixel_size: str | None = None, dpi: float | None = None
) -> "AxisOptions":
    """Return what ``--axes``, ``--spacing``, ``--pixel-size`` and ``--dpi`` say."""
    from ommatid.images.calibration import parse_lengths
    from ommatid.io.open import AxisOptions

    sizes = {"--spacing": spacing, "--pixel-size": pixel_size, "--dpi": dpi}
    given = [option for option, size in sizes.items() if size is not None]
    if len(given) > 1:
        raise InputError(f"both {given[0]} and {given[1]} state a pixel's size; leave one out")
    text = pixel_size if spacing is None else spacing
    sides = () if text is None else parse_lengths(text, given[0])
    if spacing is not None and len(sides) != 3:
        raise InputError(f"--spacing is {spacing!r}; give three numbers with commas between, as 2,0.5,0.5")
    return AxisOptions(axes=axes, dpi=dpi).with_sides(sides)


def note(text: str) -> None:
    """Say something beside the result."""
    print(text, file=sys.stderr)


def complain(text: str) -> None:
    note(f"Error: {text}")


class NoteHandler(logging.Handler):
    """Passes the library's notices on."""

    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def class_value(text: str | None) -> list[float] | None:
    """Read the value of ``--background``."""
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--background is {text!r}; give a class's value, such as 0, or its colour as R,G,B") from None


def count(number: int, noun: str) -> str:
    """Return a number with its noun.

    Examples
    --------
    >>> count(1, "pair"), count(2, "pair")
    ('1 pair', '2 pairs')
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Yield a function of (done, total) that moves a bar, which only a terminal shows."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def complain_if_failed(outcome: object) -> None:
    """Report the outcome of one file's work, if it is an error."""
    if isinstance(outcome, InputError):
        complain(str(outcome))


def each_file(label: str, items: Sequence[Any], work: Callable[[Any], Any]) -> dict[Any, Any]:
    """Return the result of ``work``, which writes nothing, on each item for which it succeeds."""
    results: dict[Any, Any] = {}
    with progress_bar(label) as advance:
        for done, item in enumerate(items):
            advance(done, len(items))
            outcome = attempt(work, item)
            complain_if_failed(outcome)
            if not isinstance(outcome, InputError):
                results[item] = outcome
    return results


def exit_if_any_failed(failed: int, total: int) -> None:
    """End with the status 1 if some of so many files have failed."""
    if failed:
        if total > 1:
            note(f"{failed} of {total} failed.")
        raise typer.Exit(1)


def report_counts(counts: "CountTable", *written: Path | None) -> None:
    """Print each image's counts, and the names of the files that were written. Print nothing if all images failed."""
    if counts.has_counts:
        print_table(counts.totals())
        if stacks := counts.not_summed:
            note(
                f"{stacks[0].name} does not say what its planes are, so each is counted by itself. "
                "Give --axes ZYX for a volume, or --axes TYX for a movie."
            )
        if any(written):
            print(f"Wrote {', '.join(str(path) for path in written if path)}.")


def report_sizes(sizes: Mapping[str, int]) -> None:
    """Print each size of a pixel that images were measured with, and where it came from."""
    for size, images in Counter(sizes).most_common(_MOST_SIZES):
        of_images = f" {count(images, 'image')}" if len(sizes) > 1 else ""
        how = f"with {size}" if size else "in pixels, since no size is stated (--pixel-size gives one)"
        note(f"Measured{of_images} {how}.")
    if len(sizes) > _MOST_SIZES:
        note(f"The other images state {count(len(sizes) - _MOST_SIZES, 'other size')}.")


def spared(path: Path) -> Path:
    """Return the name under which to keep the work of an interrupted run, which replaces nothing."""
    from ommatid.io.paths import free_name

    if not path.exists():
        return path
    note(f"{path} is left as it was.")
    return free_name(path.with_suffix(""), "interrupted", path.suffix)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns as plain text, so that nothing in a user's names is taken for markup."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def compile_ahead(threads: int | None, *rehearsals: str) -> None:
    """On first use, let a second core compile what these functions of `ommatid.rehearsals` call."""
    from ommatid.compiled import ahead
    from ommatid.threads import thread_count

    if rehearsals and thread_count(threads) > 1:
        ahead.plan("ommatid.rehearsals", *rehearsals)
