"""``ommatid denoise``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import (
    Axes,
    Channel,
    Dpi,
    Effort,
    Inputs,
    Names,
    Output,
    Overwrite,
    PixelSize,
    Seed,
    Spacing,
    Threads,
    count,
)
from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.io.sources import Source
    from ommatid.operators.model import Operator


def denoise(
    inputs: Inputs,
    output: Output,
    model_out: Annotated[
        Path | None, typer.Option(help="Save what it has learned, for ommatid apply.", metavar="MODEL")
    ] = None,
    picture: Annotated[Path | None, terminal.picture_option("before, after and what was removed")] = None,
    effort: Effort = "standard",
    noise: Annotated[
        str | None,
        typer.Option(help="White, correlated, a standard deviation, or both as in white,5. By default it is measured."),
    ] = None,
    dtype: Annotated[
        Literal["auto", "uint8", "uint16", "float32"],
        typer.Option(
            help="The results' type: by default the input's, or float32 for few photons.", case_sensitive=False
        ),
    ] = "auto",
    channel: Channel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    pixel_size: PixelSize = None,
    dpi: Dpi = None,
    names: Names = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Remove the noise from INPUTS, learning from those images alone. Ctrl-C keeps the model so far."""
    from dataclasses import replace

    from ommatid.batch.operator_job import OperatorJob
    from ommatid.batch.run import run_batch
    from ommatid.images.tiles import spread_over
    from ommatid.io.figures import check_figure
    from ommatid.io.listing import find_images, note_skipped
    from ommatid.io.open import open_stack
    from ommatid.io.outputs.claims import Outputs
    from ommatid.training.base import Options
    from ommatid.training.denoising.patches import MOST_IMAGES
    from ommatid.training.denoising.samples import Samples
    from ommatid.training.denoising.training import DenoiserTraining
    from ommatid.training.learning import Learning
    from ommatid.training.stated_noise import StatedNoise

    terminal.compile_ahead(threads, "training")
    axis_options = terminal.axis_options(axes, spacing, pixel_size, dpi)
    options = Options(effort=effort, kind="image", labelling="none", seed=seed, threads=threads)
    options = replace(options, noise=StatedNoise.of(noise), dtype=dtype)
    listing = find_images(inputs, output, pdf=True, names=names)
    outputs = Outputs(listing.paths, overwrite=overwrite)
    outputs.claim(model_out, check_figure(picture))
    note_skipped(listing)
    sampled = set(spread_over(listing.images, MOST_IMAGES))
    samples = Samples(channel, len(sampled))

    def sample(image: "Source") -> None:
        samples.add(open_stack(image, axis_options), str(image), is_sampled=image in sampled)

    readable = terminal.each_file("Reading", listing.images, sample)
    _set_aside_results([image for image in listing.images if image not in readable], output)
    if model_out:
        samples.check_one_group("keep them in two folders")

    # All results are claimed before the long work.
    plans = []
    by_name = {str(image): image for image in listing.images}
    for group in samples.groups:
        learning = Learning(group.examples(), options)
        job = OperatorJob(learning.snapshot(), channel=channel, axes=axis_options)
        tasks = job.plan(outputs, listing, output, only=[by_name[name] for name in group.names])
        plans.append((group, learning, job, tasks))

    written = 0
    for group, learning, job, tasks in plans:
        assert isinstance(learning.training, DenoiserTraining)
        of_form = f" of {group.form}" if len(plans) > 1 else ""
        print(f"In {count(len(tasks), 'image')}{of_form} it found {learning.training.found}.")
        print(learning.training.method, flush=True)
        with terminal.progress_bar("Learning") as advance:
            model = learning.finish(advance)
        if model.summary.stop == "interrupted":
            _keep_and_exit(model, model_out and terminal.spared(model_out), output)
        if model.summary.stop == "diverged":
            raise InputError(f"learning from {group.names[0]} diverged; try another --seed")
        if model_out:
            model.save(model_out)
        try:
            if picture and group is samples.groups[0]:
                from ommatid.training.denoising.report import draw_removed

                draw_removed(model, group.patches[0], picture)
            with terminal.progress_bar("Denoising") as advance:
                job = replace(job, model=model)
                written += run_batch(job, tasks, terminal.complain_if_failed, threads=threads, progress=advance).written
        except KeyboardInterrupt:
            _keep_and_exit(model, model_out, output)

    if written:
        images = f"{count(written, 'image')} to {output}" if listing.is_folder else tasks[0].results["result"]
        print(f"Wrote {', '.join(str(path) for path in (images, model_out, picture) if path)}.")
    terminal.exit_if_any_failed(len(listing.images) - written, len(listing.images))


def _set_aside_results(failed: list["Source"], output: Path) -> None:
    """Rename the earlier results of inputs that cannot be read, and so never become a task."""
    from ommatid.io.naming import earlier_results

    for result in earlier_results(failed, output):
        if renamed := result.set_aside():
            terminal.note(f"{result} could not be made anew{renamed}.")


def _keep_and_exit(model: "Operator", path: Path | None, output: Path) -> None:
    """Save the model of an interrupted run, beside the output if the user has named no file for it."""
    from ommatid.io.paths import free_name

    if model.summary.steps:
        path = path or free_name(output.absolute(), "interrupted", ".model")
        model.save(path)
        terminal.note(f"Interrupted after {count(model.summary.steps, 'step')}; keeping the model so far.")
        print(f"Wrote {path}. Use it with ommatid apply.")
    raise typer.Exit(terminal.INTERRUPTED)
