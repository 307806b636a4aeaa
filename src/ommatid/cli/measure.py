"""``ommatid measure`` and ``ommatid track``, which take their objects from label images."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ommatid.cli import assay_options as options
from ommatid.cli import terminal
from ommatid.cli.terminal import Axes, Counts, Dpi, Names, Outlines, Overwrite, PixelSize, Spacing, Threads, count
from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.batch.assay_run import AssayInputs

Labels = Annotated[
    list[Path], typer.Argument(help="Label images or masks, folders of them, or globs.", metavar="LABELS...")
]
Images = Annotated[
    Path | None,
    typer.Option(
        help="The images that the labels belong to, under the same names. They give the intensities.", metavar="IMAGES"
    ),
]
Relabel = Annotated[
    bool | None,
    typer.Option(
        "--relabel/--keep-labels",
        help="Make each connected piece an object, or else each value. "
        "By default labels are kept, and masks and classes are taken piece by piece.",
    ),
]
LabelBackground = Annotated[
    int | None,
    typer.Option(min=0, help="A value that is background too, as 1 is for a painted model.", metavar="VALUE"),
]
MeasuredChannel = Annotated[
    str | None,
    typer.Option(help="Measure only this channel of IMAGES, by name or number; or several.", metavar="CHANNEL"),
]


def measure(
    labels: Labels,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", help="A folder as count writes it, or only the table, as objects.csv.", metavar="OUT"
        ),
    ],
    images: Images = None,
    counts: Counts = None,
    outlines: Outlines = None,
    relabel: Relabel = None,
    background: LabelBackground = None,
    channel: MeasuredChannel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    pixel_size: PixelSize = None,
    dpi: Dpi = None,
    names: Names = None,
    by: options.By = None,
    layout: options.Layout = None,
    keep: options.Keep = None,
    classes: options.Classes = None,
    exclude_border: options.ExcludeBorder = False,
    region: options.Region = None,
    separate: options.Separate = "auto",
    ring: options.Ring = None,
    cells: options.Cells = None,
    cell_reach: options.CellReach = None,
    cell_level: options.CellLevel = None,
    spots: options.Spots = None,
    spot_size: options.SpotSize = None,
    spot_thresholds: options.SpotThresholds = None,
    within: options.Within = None,
    track: options.Track = False,
    no_divisions: options.NoDivisions = False,
    max_step: options.MaxStep = None,
    ctc: options.Ctc = False,
    file_format: options.LabelFormat = None,
    threads: Threads = None,
    resume: terminal.Resume = False,
    overwrite: Overwrite = False,
    scheduler: terminal.Scheduler = None,
) -> None:
    """Measure the objects in LABELS, from any tool, as count does with those that it finds."""
    from ommatid.assays import Assay
    from ommatid.batch.assay_run import RunOptions, run_into_folder, run_into_table
    from ommatid.batch.object_sources import LabelSource
    from ommatid.objects.given_labels import LabelOptions

    if channel is not None and images is None:
        raise InputError("--channel chooses among the channels of --images; give those too, or leave it out")
    if separate == "none" and relabel is False:
        raise InputError("--separate none counts connected pieces, but --keep-labels counts values; leave one out")
    terminal.compile_ahead(threads, "measuring")
    assay = Assay(
        keep=keep or (),
        classes=options.parse_classes(classes),
        exclude_border=exclude_border,
        ring=ring,
        cells=cells,
        cell_reach=cell_reach,
        cell_level=cell_level,
        spots=spots or (),
        spot_size=spot_size,
        spot_thresholds=spot_thresholds or (),
        track=track,
        divisions=not no_divisions,
        max_step=max_step,
    )
    run_options = RunOptions(
        region=region,
        within=within,
        by=options.parse_fields(by),
        layout=layout,
        outlines=outlines,
        file_format=file_format,
        ctc=ctc,
        threads=threads,
        scheduler=scheduler,
        resume=resume,
        overwrite=overwrite,
    )
    label_options = LabelOptions(True if separate == "none" else relabel, background)
    source = LabelSource(label_options, channel, terminal.axis_options(axes, spacing, pixel_size, dpi))
    path = Path(output)
    is_folder = output.endswith(("/", os.sep)) or path.is_dir() or not (path.suffix or path.exists())
    if is_folder and counts:
        raise InputError(f"--counts goes with one table, whereas {path} gets a summary.csv; leave it out")
    inputs = _list_inputs(labels, images, names, outlines, region, within, path if is_folder else None)

    if is_folder:
        given = {"inputs": labels, "images": images, "names": names, **source.settings}
        with terminal.progress_bar("Measuring") as advance:
            answer = run_into_folder(source, inputs, path, assay, run_options, given, advance)
        options.report_answer(answer, path)
        return
    with terminal.progress_bar("Measuring") as advance:
        tables, outcome = run_into_table(source, inputs, (path, counts), assay, run_options, advance)
    terminal.report_sizes(tables.sizes)
    options.report_left_out(tables.left_out)
    terminal.report_counts(tables.counts, path, counts, outlines)
    terminal.exit_if_any_failed(outcome.failed, sum(outcome))


def track(
    labels: Labels,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.", metavar="OUT")],
    images: Images = None,
    no_divisions: options.NoDivisions = False,
    max_step: options.MaxStep = None,
    ctc: options.Ctc = False,
    relabel: Relabel = None,
    background: LabelBackground = None,
    channel: MeasuredChannel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    pixel_size: PixelSize = None,
    names: Names = None,
    file_format: options.LabelFormat = None,
    threads: Threads = None,
    resume: terminal.Resume = False,
    overwrite: Overwrite = False,
) -> None:
    """Follow the objects in movies of LABELS from any tool. It is measure with --track, which has more options."""
    measure(
        labels,
        f"{output}/",
        images,
        track=True,
        no_divisions=no_divisions,
        max_step=max_step,
        ctc=ctc,
        relabel=relabel,
        background=background,
        channel=channel,
        axes=axes,
        spacing=spacing,
        pixel_size=pixel_size,
        names=names,
        file_format=file_format,
        threads=threads,
        resume=resume,
        overwrite=overwrite,
    )


def _list_inputs(labels: list[Path], images: Path | None, names: str | None, *leave_out: Path | None) -> "AssayInputs":
    """List the label images, and pair them with any images."""
    from ommatid.batch.assay_run import AssayInputs
    from ommatid.io.listing import note_skipped
    from ommatid.io.pairing import find_labels, pair_files

    pictures, listing = find_labels(labels, images, *leave_out, names=names)
    if pictures is None:
        note_skipped(listing)
        return AssayInputs(listing)
    pairs = pair_files(pictures, listing, sparse=True)
    note_skipped(listing, replace(pictures, skipped=0))
    # One label image beside a folder of images picks its partner out of that folder.
    labelled = {image for image, _ in pairs}
    unlabelled = [image for image in pictures.images if listing.is_folder and image not in labelled]
    if unlabelled:
        terminal.note(f"Left out {count(len(unlabelled), 'image')} without labels, such as {unlabelled[0].name}.")
    return AssayInputs(listing, pairs, unlabelled, pictures.paths)
