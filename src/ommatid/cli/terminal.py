"""What the commands share: common options, messages, progress and tables."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ommatid.errors import InputError, attempt
from ommatid.threads import Progress

Inputs = Annotated[Path, typer.Argument(help="An image, or a folder of images.", metavar="INPUTS")]
Targets = Annotated[Path, typer.Argument(help="What they should become, under the same names.", metavar="TARGETS")]
Model = Annotated[Path, typer.Argument(help="A model file that training wrote.", metavar="MODEL")]
ModelOutput = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.", metavar="MODEL")]
Output = Annotated[Path, typer.Option("--output", "-o", help="A folder, or for one image a file.", metavar="OUT")]
Counts = Annotated[Path | None, typer.Option(help="Write each image's count of objects here.", metavar="COUNTS.csv")]
Outlines = Annotated[
    Path | None, typer.Option(help="Write each image's objects as regions for other programs, here.", metavar="FOLDER")
]
Pictures = Annotated[Path | None, typer.Option(help="Draw each result over its image, here.", metavar="FOLDER")]
Effort = Annotated[
    Literal["instant", "quick", "standard", "thorough"],
    typer.Option(help="About 1, 10, 60 or 600 CPU-seconds.", case_sensitive=False),
]
Seed = Annotated[int, typer.Option(min=0, help="The same data and seed give the same model.")]
Threads = Annotated[int | None, typer.Option(min=1, help="All cores by default. It never changes the result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Axes = Annotated[
    str | None,
    typer.Option(help="The inputs' axes, such as ZYX, TYX or CYX, where the files do not name them.", metavar="AXES"),
]
Channel = Annotated[
    str | None,
    typer.Option(
        help="Take this channel, by name or by number from 0; or several, as 0,2. A model remembers it.",
        metavar="CHANNEL",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let results replace files in their folder that ommatid did not write.")
]

INTERRUPTED = 130


def picture_option(shows: str) -> Any:
    """The option ``--picture``, for a command whose picture ``shows`` this."""
    return typer.Option(help=f"Draw {shows} here.", metavar="FILE.png")


def note(text: str) -> None:
    """Say something beside the result."""
    print(text, file=sys.stderr)


def complain(text: str) -> None:
    note(f"Error: {text}")


class NoteHandler(logging.Handler):
    """Passes the library's notices on."""

    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def count(number: int, noun: str) -> str:
    """A number with its noun.

    Examples
    --------
    >>> count(1, "pair"), count(2, "pair")
    ('1 pair', '2 pairs')
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"


def note_skipped(*listings: Any) -> None:
    if skipped := sum(listing.skipped for listing in listings):
        note(f"Skipped {count(skipped, 'hidden or non-image file')}.")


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


def each_success(outcomes: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    """Each item with its result. One whose outcome is an error is reported and left out."""
    for item, outcome in outcomes:
        if isinstance(outcome, InputError):
            complain(str(outcome))
        else:
            yield item, outcome


def each_file(label: str, items: Sequence[Any], work: Callable[[Any], Any]) -> dict[Any, Any]:
    """The result of ``work`` on each item for which it succeeds, under a progress bar."""
    results: dict[Any, Any] = {}
    with progress_bar(label) as advance:
        for done, item in enumerate(items):
            advance(done, len(items))
            results.update(each_success([(item, attempt(work, item))]))
    return results


def exit_if_any_failed(results: dict[Any, Any], items: Sequence[Any]) -> None:
    if len(results) < len(items):
        if len(items) > 1:
            note(f"{len(items) - len(results)} of {len(items)} failed.")
        raise typer.Exit(1)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns as plain text, so that nothing in a user's names is taken for markup."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
