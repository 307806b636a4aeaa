"""``ommatid apply``, ``export`` and ``score``."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.measure import report_objects
from ommatid.cli.terminal import (
    Axes,
    Channel,
    Counts,
    Inputs,
    Json,
    Model,
    Outlines,
    Output,
    Overwrite,
    Pictures,
    Targets,
    Threads,
    count,
)
from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.io.folders import Listing
    from ommatid.operators.batch import Done, Task
    from ommatid.operators.file_job import FileJob
    from ommatid.operators.object_job import ObjectJob

Split = Annotated[bool, typer.Option("--split", help="Separate and number the objects of a model of masks or classes.")]
Scale = Annotated[float, typer.Option(help="How many times larger the objects are than in training.")]


def apply(
    model: Model,
    inputs: Inputs,
    output: Output,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Write each class's probability.")] = False,
    pictures: Pictures = None,
    split: Split = False,
    scale: Scale = 1.0,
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
    threads: Threads = None,
    device: Annotated[str, typer.Option(help="Or cuda, mps or any other of PyTorch's; needs the extra gpu.")] = "cpu",
    resume: Annotated[bool, typer.Option("--resume", help="Skip what an earlier run has finished.")] = False,
    overwrite: Overwrite = False,
    scheduler: Annotated[str | None, typer.Option(help="Run on this Dask cluster.", metavar="ADDRESS")] = None,
) -> None:
    """Apply MODEL to INPUTS. Tiled or large TIFF and OME-Zarr are streamed."""
    from ommatid.backends.device import check_device
    from ommatid.io.folders import find_images
    from ommatid.io.outputs.claims import Outputs, check_table_name
    from ommatid.models import load
    from ommatid.operators.batch import apply_files, plan_tasks
    from ommatid.operators.file_job import FileJob

    # A cluster's workers may have devices that this machine lacks.
    if device.lower() != "cpu" and not scheduler:
        check_device(device)
    names_pdf = output.suffix.lower() == ".pdf" and not output.is_dir()
    job = FileJob(
        load(model, kind="operator"),
        probabilities=probabilities,
        channel=channel,
        axes=axes,
        bilevel=file_format in ("g4", "pdf") or names_pdf,
        threads=threads,
        resume=resume,
        device=device,
    )
    objects = _object_job(job, split, scale, {"--table": table, "--counts": counts, "--outlines": outlines})
    listing = find_images(inputs, output, pictures, outlines, pdf=True)
    suffix = ".tif" if file_format == "g4" else file_format and f".{file_format}"
    outputs = Outputs([model, *listing.paths], overwrite=overwrite)
    outputs.claim(table and check_table_name(table), counts and check_table_name(counts))
    tasks = plan_tasks(objects or job, outputs, listing, output, suffix, pictures, outlines)
    terminal.note_skipped(listing)

    with terminal.progress_bar("Applying") as advance:
        outcomes = terminal.each_success(apply_files(objects or job, tasks, scheduler, advance))
        if objects is None:
            done = {task: outcome.is_new for task, outcome in outcomes}
        else:
            done = _take_census(outcomes, objects, listing, (table, counts, outlines))

    written = sum(done.values())
    if written < len(done):
        print(f"Skipped {count(len(done) - written, 'finished image')}.")
    if written:
        print(f"Wrote {count(written, 'image')} to {output}." if listing.is_folder else f"Wrote {tasks[0].result}.")
    if written and pictures:
        print(f"Drew {count(written, 'picture')} in {pictures}.")
    terminal.exit_if_any_failed(done, tasks)


def _object_job(job: "FileJob", split: bool, scale: float, wanted: dict[str, Path | None]) -> "ObjectJob | None":
    """None if the results are no objects. Whoever wants a table of a model's classes wants them split."""
    from ommatid.operators.model import gives_objects

    given = [option for option, value in wanted.items() if value]
    target = job.model.target
    if given and target.class_count and not gives_objects(job.model, split):
        terminal.note(f"{given[0]} is for objects, so the classes are split into those, as by --split.")
        split = True
    if gives_objects(job.model, split):
        from ommatid.operators.object_job import ObjectJob

        return ObjectJob(job, scale, measures=wanted["--table"] is not None)
    if given:
        raise InputError(
            f"{given[0]} is for objects, but the model gives {target.describe()}; train on masks or labels"
        )
    if scale != 1:
        raise InputError(f"--scale is for objects, but the model gives {target.describe()}; add --split")
    return None


def _take_census(
    outcomes: Iterable[tuple["Task", "Done"]],
    job: "ObjectJob",
    listing: "Listing",
    wanted: tuple[Path | None, Path | None, Path | None],
) -> dict["Task", bool]:
    """Report the objects as the table, the counts and the outlines are ``wanted``. Gives which tasks needed work."""
    from ommatid.objects.census import taking_census

    done = {}
    with taking_census(job.classes) as census:
        for task, outcome in outcomes:
            assert outcome.tally is not None
            census.add(listing.name(task.path), outcome.tally)
            done[task] = outcome.is_new
        if done:
            report_objects(census, *wanted)
    return done


def export(
    model: Model,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.", metavar="FILE.onnx")],
) -> None:
    """Write MODEL as ONNX, to run it on a GPU or in another program."""
    from ommatid.io.outputs.claims import Outputs
    from ommatid.models import load
    from ommatid.operators.export import about

    Outputs([model]).claim(output)
    operator = load(model, kind="operator")
    operator.export(output)
    print(f"Wrote {output}. {about(operator.target)}")


def score(
    model: Model,
    inputs: Inputs,
    targets: Targets,
    as_json: Json = False,
    split: Split = False,
    scale: Scale = 1.0,
    channel: Channel = None,
    axes: Axes = None,
    threads: Threads = None,
) -> None:
    """Compare MODEL's results on INPUTS with TARGETS."""
    from ommatid.io.folders import find_images
    from ommatid.io.pairing import pair_files
    from ommatid.models import load
    from ommatid.operators.files import score_file
    from ommatid.operators.scores import describe_scores, mean_scores

    operator = load(model, kind="operator")
    listings = find_images(inputs, targets, pdf=True), find_images(targets, inputs, pdf=True, outlines=True)
    files = pair_files(*listings)
    terminal.note_skipped(*listings)
    done = terminal.each_file(
        "Scoring", files, lambda paths: score_file(operator, paths, channel, axes, threads, split, scale)
    )
    if done:
        scores = {listings[0].stem(path).as_posix(): own for (path, _), own in done.items()}
        mean = mean_scores(list(scores.values()))
        if as_json:
            terminal.print_json(mean | {"images": scores})
        else:
            terminal.print_table(
                (name, describe_scores(own))
                for name, own in [*scores.items(), ("All" if "objects" in mean else "Mean", mean)]
            )
    terminal.exit_if_any_failed(done, files)
