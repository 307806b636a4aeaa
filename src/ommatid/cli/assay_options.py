"""The options that ``count`` and ``measure`` share, and how both print their answer."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import count
from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.batch.assay_run import Answer

_MOST_ROWS = 100


def _selecting(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Which objects count", **settings)


def _measuring(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="What else to measure", **settings)


def _tracking(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Tracking", **settings)


By = Annotated[
    list[str] | None,
    typer.Option(
        help="Summarise by this field of --names or --layout, or by class. It may be repeated.", metavar="FIELD"
    ),
]
Layout = Annotated[
    Path | None, typer.Option(help="A table of what each well holds, as a list or as a plate's grid.", metavar="TABLE")
]
Keep = Annotated[
    list[str] | None,
    _selecting(help='Keep only the objects that meet it, as "area>50". It may be repeated.', metavar="CONDITION"),
]
Classes = Annotated[
    list[str] | None,
    _selecting(
        "--class",
        help='Name and count the objects that meet it, as "positive:intensity_mean_GFP>500". It may be repeated.',
        metavar="NAME:CONDITION",
    ),
]
ExcludeBorder = Annotated[
    bool, _selecting("--exclude-border", help="Leave out the objects at the edge of the image or the region.")
]
Region = Annotated[
    Path | None,
    _selecting(
        help="Count only within this mask, ImageJ region or GeoJSON. A folder has one for each image.", metavar="FILE"
    ),
]
Separate = Annotated[
    Literal["auto", "none"], _selecting(help='With "none", touching objects are not separated.', case_sensitive=False)
]
Ring = Annotated[
    str | None,
    _measuring(help="Measure a ring of this width around each object, in pixels or as 2um.", metavar="WIDTH"),
]
Cells = Annotated[
    str | None, _measuring(help="Grow each nucleus into its cell, which this channel shows.", metavar="CHANNEL")
]
CellReach = Annotated[
    str | None,
    _measuring(help="How far a cell can reach from its nucleus. By default two nuclei's diameters.", metavar="LENGTH"),
]
CellLevel = Annotated[
    float | None,
    _measuring(
        help="A cell ends at this share of its brightness around the nucleus; by default 0.35.", metavar="SHARE"
    ),
]
Spots = Annotated[
    list[str] | None,
    _measuring(help="Count the bright spots of this channel in each object. It may be repeated.", metavar="CHANNEL"),
]
SpotSize = Annotated[
    str | None,
    _measuring(help="A spot's width. By default a tenth of an object's, and at least 4 pixels.", metavar="WIDTH"),
]
SpotThresholds = Annotated[
    list[float] | None,
    _measuring(
        "--spot-threshold",
        help="How far a spot must stand above its surroundings. By default the noise decides, once for the run.",
        metavar="HEIGHT",
    ),
]
Within = Annotated[
    Path | None,
    _measuring(
        help="Label images of larger objects. Each object gets its parent, and each parent its count.", metavar="LABELS"
    ),
]
Track = Annotated[bool, _tracking("--track", help="Follow the objects through each movie, and write tracks.csv.")]
NoDivisions = Annotated[bool, _tracking("--no-divisions", help="Look for no divisions, as for beads or animals.")]
MaxStep = Annotated[
    str | None,
    _tracking(
        help="The furthest that an object moves in a frame beside any drift, in pixels or as 5um.", metavar="LENGTH"
    ),
]
Ctc = Annotated[bool, _tracking("--ctc", help="Also write the layout of the Cell Tracking Challenge, into ctc/.")]
LabelFormat = Annotated[
    Literal["png", "tif", "zarr", "nii.gz", "mrc"] | None,
    typer.Option("--format", help="The format of the labels. By default it follows the input's.", case_sensitive=False),
]


def parse_classes(entries: Sequence[str] | None) -> dict[str, str]:
    """Return each class's condition under its name."""
    classes: dict[str, str] = {}
    for entry in entries or ():
        name, colon, condition = (part.strip() for part in entry.partition(":"))
        if not colon:
            raise InputError(f'--class is {entry!r}; give a name and a condition in quotes, as "large:area>500"')
        if name in classes:
            raise InputError(f'--class names {name} twice; join its conditions with "and"')
        classes[name] = condition
    return classes


def parse_fields(entries: Sequence[str] | None) -> list[str]:
    """Return the fields of ``--by``, which may also have commas between them."""
    return [field.strip() for entry in entries or () for field in entry.split(",")]


def report_answer(answer: "Answer", output: Path) -> None:
    """Print the answer, what was left out and what needs a look. End with the status 1 if any image has failed."""
    terminal.report_sizes(answer.pixel_sizes)
    report_left_out(answer.left_out)
    if answer.tracks:
        terminal.print_table([list(answer.tracks[0]), *(list(map(str, movie.values())) for movie in answer.tracks)])
    else:
        _print_summary(answer)
    for note in answer.notes:
        terminal.note(note)
    for cause, images in answer.concerns.items():
        terminal.note(f"{cause}: {images[0]}" + (f" and {len(images) - 1:,} more." if images[1:] else "."))
    if answer.skipped:
        print(f"Skipped {count(answer.skipped, 'finished image')}.")
    print(f"Wrote {output}. Open {output / 'report.html'} to check the objects.")
    terminal.exit_if_any_failed(len(answer.failures), answer.computed + answer.skipped + len(answer.failures))


def _print_summary(answer: "Answer") -> None:
    from ommatid.assays.report.answers import in_words

    names = list(answer.summary)
    keys = names[: names.index("status")]
    columns = [*keys, "count", *(name for name in answer.columns if name != "count" and name in names), "status"]
    rows = answer.summary[columns].head(_MOST_ROWS).to_numpy(object).tolist()
    cells = ([in_words(cell, 6 if place < len(keys) else 3) for place, cell in enumerate(row)] for row in rows)
    terminal.print_table([columns, *cells])
    if len(answer.summary) > _MOST_ROWS:
        print(f"summary.csv has {count(len(answer.summary) - _MOST_ROWS, 'more row')}.")


def report_left_out(left_out: dict[str, int]) -> None:
    """Print how many objects each rule has left out."""
    from ommatid.batch.assay_folder import describe_left_out

    for sentence in describe_left_out(left_out):
        terminal.note(sentence)
