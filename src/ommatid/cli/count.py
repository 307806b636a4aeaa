"""``ommatid count``."""

from pathlib import Path
from typing import Annotated

import typer

from ommatid.cli import assay_options as options
from ommatid.cli import terminal


def count(
    inputs: terminal.Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.", metavar="OUT")],
    model: Annotated[
        Path,
        typer.Option(help="A model file or a painted project, in place of the ready-made nuclei.", metavar="MODEL"),
    ] = Path("nuclei"),
    names: terminal.Names = None,
    channel: Annotated[
        str | None,
        typer.Option(
            help="The channel that shows the objects, by name or number. All are measured.", metavar="CHANNEL"
        ),
    ] = None,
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
    pixel_size: terminal.PixelSize = None,
    spacing: terminal.Spacing = None,
    dpi: terminal.Dpi = None,
    axes: terminal.Axes = None,
    scale: terminal.Scale = None,
    brightness: terminal.Brightness = "auto",
    background: terminal.Background = None,
    outlines: terminal.Outlines = None,
    file_format: options.LabelFormat = None,
    threads: terminal.Threads = None,
    resume: terminal.Resume = False,
    overwrite: terminal.Overwrite = False,
    scheduler: terminal.Scheduler = None,
) -> None:
    """Count and measure the objects in INPUTS, and write tables, labels and a report. Nuclei need no training."""
    from ommatid import counting
    from ommatid.assays import Assay

    terminal.compile_ahead(threads, "measuring", "labelling")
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
    sizes = terminal.axis_options(axes, spacing, pixel_size, dpi)
    with terminal.progress_bar("Counting") as advance:
        answer = counting.count(
            inputs,
            output,
            model=model,
            assay=assay,
            names=names,
            channel=channel,
            region=region,
            within=within,
            by=options.parse_fields(by),
            layout=layout,
            separate=separate,
            scale=scale,
            brightness=brightness,
            background=terminal.class_value(background),
            axes=axes,
            spacing=sizes.spacing,
            pixel_size=sizes.pixel_size,
            dpi=dpi,
            outlines=outlines,
            file_format=file_format,
            ctc=ctc,
            threads=threads,
            scheduler=scheduler,
            resume=resume,
            overwrite=overwrite,
            progress=advance,
        )
    options.report_answer(answer, output)
