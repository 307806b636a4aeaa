"""``ommatid apply``, ``export`` and ``score``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Axes, Channel, Inputs, Json, Model, Overwrite, Targets, Threads, count


def apply(
    model: Model,
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder, or for one image a file.", metavar="OUT")],
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Write each class's probability.")] = False,
    pictures: Annotated[
        Path | None, typer.Option(help="Draw each result over its image, here.", metavar="FOLDER")
    ] = None,
    file_format: Annotated[
        Literal["png", "tif", "zarr", "g4", "pdf"] | None,
        typer.Option(
            "--format",
            help="By default the input's for TIFF and Zarr, TIFF for floats and PDF, else PNG. "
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
    from ommatid.io.outputs import Outputs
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
    listing = find_images(inputs, output, pictures, pdf=True)
    suffix = ".tif" if file_format == "g4" else file_format and f".{file_format}"
    tasks = plan_tasks(job, Outputs([model, *listing.paths], overwrite=overwrite), listing, output, suffix, pictures)
    terminal.note_skipped(listing)
    with terminal.progress_bar("Applying") as advance:
        done = terminal.successes(apply_files(job, tasks, scheduler, advance))

    written = sum(done.values())
    if written < len(done):
        print(f"Skipped {count(len(done) - written, 'finished image')}.")
    if written:
        print(f"Wrote {count(written, 'image')} to {output}." if listing.is_folder else f"Wrote {tasks[0].result}.")
    if written and pictures:
        print(f"Drew {count(written, 'picture')} in {pictures}.")
    terminal.exit_if_any_failed(done, tasks)


def export(
    model: Model,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.", metavar="FILE.onnx")],
) -> None:
    """Write MODEL as ONNX, to run it on a GPU or in another program."""
    from ommatid.io.outputs import Outputs
    from ommatid.models import load
    from ommatid.operators.export import ABOUT

    Outputs([model]).claim(output)
    load(model, kind="operator").export(output)
    print(f"Wrote {output}. {ABOUT}")


def score(
    model: Model,
    inputs: Inputs,
    targets: Targets,
    as_json: Json = False,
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
    listings = find_images(inputs, targets, pdf=True), find_images(targets, inputs, pdf=True)
    files = pair_files(*listings)
    terminal.note_skipped(*listings)
    done = terminal.each_file("Scoring", files, lambda paths: score_file(operator, paths, channel, axes, threads))
    if done:
        scores = {listings[0].stem(path).as_posix(): own for (path, _), own in done.items()}
        mean = mean_scores(list(scores.values()))
        if as_json:
            terminal.print_json(mean | {"images": scores})
        else:
            terminal.print_table((name, describe_scores(own)) for name, own in [*scores.items(), ("Mean", mean)])
    terminal.exit_if_any_failed(done, files)
