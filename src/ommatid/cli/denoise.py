"""``ommatid denoise``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Axes, Channel, Effort, Inputs, Output, Overwrite, Seed, Threads, count
from ommatid.errors import InputError


def denoise(
    inputs: Inputs,
    output: Output,
    model_out: Annotated[
        Path | None, typer.Option(help="Save what it has learned, for ommatid apply.", metavar="MODEL")
    ] = None,
    picture: Annotated[Path | None, terminal.picture_option("before, after and what was removed")] = None,
    effort: Effort = "standard",
    channel: Channel = None,
    axes: Axes = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Remove the noise from INPUTS, learning from those images alone."""
    from ommatid.io.figures import check_figure
    from ommatid.io.folders import find_images
    from ommatid.io.outputs.claims import Outputs
    from ommatid.operators.batch import Done, Task, apply_files, plan_tasks
    from ommatid.operators.file_job import FileJob
    from ommatid.training.denoising.files import Sorter, draw_removed
    from ommatid.training.denoising.training import Denoising

    listing = find_images(inputs, output, pdf=True)
    outputs = Outputs(listing.paths, overwrite=overwrite)
    outputs.claim(model_out, check_figure(picture))
    terminal.note_skipped(listing)
    sorter = Sorter(listing.images, channel, axes)
    terminal.each_file("Reading", listing.images, sorter.add)
    if model_out and len(sorter.groups) > 1:
        one, other = (f"{group.paths[0]} is {group.form}" for group in sorter.groups[:2])
        raise InputError(f"{one} but {other}, and one model cannot serve both; keep them in two folders")

    # All results are claimed before the long work.
    plans = []
    for group in sorter.groups:
        denoising = Denoising(group.patches, group.form, group.paths[0])
        job = FileJob(denoising.idle_model(effort, seed), channel=channel, axes=axes, threads=threads)
        tasks = plan_tasks(job, outputs, listing, output, None, None, only=group.paths)
        plans.append((group, denoising, job, tasks))

    done: dict[Task, Done] = {}
    for group, denoising, job, tasks in plans:
        of_form = f" of {group.form}" if len(plans) > 1 else ""
        print(f"In {count(len(tasks), 'image')}{of_form} it found {denoising.found}.")
        print(denoising.method, flush=True)
        with terminal.progress_bar("Learning") as advance:
            model = denoising.train(effort, seed, threads, advance)
        if model.summary.stop == "interrupted":
            raise KeyboardInterrupt
        if model.summary.stop == "diverged":
            raise InputError(f"learning from {group.paths[0]} diverged; try another --seed")
        if model_out:
            model.save(model_out)
        if picture and group is sorter.groups[0]:
            draw_removed(model, group.patches[0], picture)
        with terminal.progress_bar("Denoising") as advance:
            done.update(terminal.each_success(apply_files(replace(job, model=model), tasks, None, advance)))

    if done:
        images = f"{count(len(done), 'image')} to {output}" if listing.is_folder else next(iter(done)).result
        print(f"Wrote {', '.join(str(written) for written in (images, model_out, picture) if written)}.")
    terminal.exit_if_any_failed(done, listing.images)
