"""``ommatid apply``, ``export`` and ``score``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import (
    Axes,
    Background,
    Brightness,
    Channel,
    Counts,
    Dpi,
    Inputs,
    Json,
    ModelOrName,
    Names,
    Outlines,
    Output,
    Overwrite,
    Pictures,
    PixelSize,
    Resume,
    Scale,
    Scheduler,
    Spacing,
    Targets,
    Threads,
    count,
)
from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.operators.model import Operator

Split = Annotated[bool, typer.Option("--split", help="Separate and number the objects of a model of masks or classes.")]


def apply(
    model: ModelOrName,
    inputs: Inputs,
    output: Output,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Write each class's probability.")] = False,
    pictures: Pictures = None,
    split: Split = False,
    scale: Scale = None,
    brightness: Brightness = "auto",
    background: Background = None,
    table: Annotated[Path | None, typer.Option(help="Write a row for each object here.", metavar="OBJECTS.csv")] = None,
    counts: Counts = None,
    outlines: Outlines = None,
    file_format: Annotated[
        Literal["png", "tif", "zarr", "nii.gz", "mrc", "g4", "pdf"] | None,
        typer.Option(
            "--format",
            help="By default the input's for TIFF, Zarr, NIfTI and MRC, TIFF for floats and PDF, else PNG. "
            "For masks there are also g4, which is 1-bit Group 4 TIFF, and pdf.",
            case_sensitive=False,
        ),
    ] = None,
    channel: Channel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    pixel_size: PixelSize = None,
    dpi: Dpi = None,
    names: Names = None,
    threads: Threads = None,
    device: Annotated[
        str, typer.Option(help="A device of PyTorch's, such as cuda or mps. It needs the extra gpu.")
    ] = "cpu",
    resume: Resume = False,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Apply MODEL to INPUTS. Tiled or large TIFF and OME-Zarr are streamed."""
    from ommatid.backends.device import check_device
    from ommatid.batch.operator_job import OperatorJob
    from ommatid.batch.run import run_batch
    from ommatid.io.listing import find_images, note_skipped
    from ommatid.io.model_file import model_path
    from ommatid.io.outputs.claims import Outputs, check_table_name
    from ommatid.models import load
    from ommatid.operators.model import at_found_scale, overruled

    # A cluster's workers may have devices that this machine lacks.
    if device.lower() != "cpu" and not scheduler:
        check_device(device)
    names_pdf = output.suffix.lower() == ".pdf" and not output.is_dir()
    operator = load(model, kind="operator")
    split = _splits(operator, split, {"--table": table, "--counts": counts, "--outlines": outlines})
    job = OperatorJob(
        overruled(operator, scale, brightness, terminal.class_value(background), split),
        probabilities=probabilities,
        split=split,
        channel=channel,
        axes=terminal.axis_options(axes, spacing, pixel_size, dpi),
        device=device,
        bilevel=file_format in ("g4", "pdf") or names_pdf,
        measures=table is not None,
        resume=resume,
    )
    summary = job.summary(table, counts)
    terminal.compile_ahead(threads, *["measuring"] * job.measures, *["labelling"] * bool(summary))
    listing = find_images(inputs, output, pictures, outlines, pdf=True, names=names)
    suffix = ".tif" if file_format == "g4" else file_format and f".{file_format}"
    outputs = Outputs([model_path(model), *listing.paths], overwrite=overwrite)
    outputs.claim(table and check_table_name(table), counts and check_table_name(counts))
    tasks = job.plan(outputs, listing, output, suffix, pictures=pictures, outlines=outlines)
    note_skipped(listing)
    job = replace(
        job, model=at_found_scale(job.model, listing.images, job.axes, channel), keeps_tables=listing.is_folder
    )

    with terminal.progress_bar("Applying") as advance:
        written, skipped, failed = run_batch(
            job,
            tasks,
            terminal.complain_if_failed,
            summary=summary,
            threads=threads,
            scheduler=scheduler,
            progress=advance,
        )

    if summary:
        terminal.report_sizes(summary.sizes)
        terminal.report_counts(summary.counts, table, counts, outlines)
        where = " of the new images" if skipped else ""
        for rule, left_out in summary.left_out.items():
            terminal.note(f"Left out {count(left_out, 'piece')}{where} {rule}.")
    if skipped:
        print(f"Skipped {count(skipped, 'finished image')}.")
    if written:
        results = f"{count(written, 'image')} to {output}" if listing.is_folder else tasks[0].results["result"]
        print(f"Wrote {results}.")
    if written and pictures:
        print(f"Drew {count(written, 'picture')} in {pictures}.")
    terminal.exit_if_any_failed(failed, len(tasks))


def _splits(model: "Operator", split: bool, wanted: dict[str, Path | None]) -> bool:
    """Say whether to split a model's classes into objects, which whoever wants a table of them does."""
    from ommatid.operators.model import gives_objects

    if gives_objects(model, split):
        return split
    given = [option for option, value in wanted.items() if value]
    if given and model.target.class_count:
        terminal.note(f"{given[0]} is for objects, so the classes are split into those, as by --split.")
        return True
    if given:
        gives = model.target.describe()
        raise InputError(f"{given[0]} is for objects, but the model gives {gives}; train on masks or labels")
    return False


def export(
    model: ModelOrName,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.", metavar="FILE.onnx")],
) -> None:
    """Write MODEL as ONNX, to run it on a GPU or in another program."""
    from ommatid.io.outputs.claims import Outputs
    from ommatid.models import load
    from ommatid.operators.export import about

    Outputs([model]).claim(output)
    operator = load(model, kind="operator")
    operator.export(output)
    print(f"Wrote {output}. {about(operator.target, operator.magnification)}")


def score(
    model: ModelOrName,
    inputs: Inputs,
    targets: Targets,
    as_json: Json = False,
    split: Split = False,
    scale: Scale = None,
    brightness: Brightness = "auto",
    background: Background = None,
    channel: Channel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    pixel_size: PixelSize = None,
    dpi: Dpi = None,
    names: Names = None,
    threads: Threads = None,
) -> None:
    """Compare MODEL's results on INPUTS with TARGETS."""
    from ommatid.io.listing import note_skipped
    from ommatid.io.pairing import find_partners, pair_files
    from ommatid.models import load
    from ommatid.operators.files import score_file
    from ommatid.operators.model import at_found_scale, overruled
    from ommatid.operators.scores import describe_scores, mean_scores

    operator = overruled(load(model, kind="operator"), scale, brightness, terminal.class_value(background), split)
    listings = find_partners(inputs, targets, names=names)
    files = pair_files(*listings)
    options = terminal.axis_options(axes, spacing, pixel_size, dpi)
    note_skipped(*listings)
    operator = at_found_scale(operator, [image for image, _ in files], options, channel)
    done = terminal.each_file(
        "Scoring", files, lambda paths: score_file(operator, paths, channel, options, threads, split)
    )
    if done:
        scores = {image.stem.as_posix(): of_file for (image, _), of_file in done.items()}
        mean = mean_scores(list(scores.values()))
        if as_json:
            terminal.print_json(mean | {"images": scores})
        else:
            terminal.print_table(
                (name, describe_scores(of_row))
                for name, of_row in [*scores.items(), ("All" if "objects" in mean else "Mean", mean)]
            )
    terminal.exit_if_any_failed(len(files) - len(done), len(files))
