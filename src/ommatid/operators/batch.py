"""Applying an operator to many files: their results' names, resuming, and the cluster."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ommatid import __version__
from ommatid.cluster import cluster_map
from ommatid.errors import InputError, attempt
from ommatid.io.atomic import Result, setting_aside
from ommatid.io.failures import reading
from ommatid.io.folders import Listing
from ommatid.io.naming import ResultForm, claim_results
from ommatid.io.outputs import Outputs
from ommatid.io.paths import content_digest, is_zarr
from ommatid.operators.file_job import FileJob
from ommatid.operators.model import operator_to_file
from ommatid.operators.overlays import draw_overlay
from ommatid.threads import Map, Progress


class Task(NamedTuple):
    """One input, and where its result and any picture of it go."""

    path: Path
    result: Result
    picture: Result | None

    def absolute(self) -> "Task":
        """For a worker that is in another folder."""
        picture = self.picture and replace(self.picture, path=self.picture.path.absolute())
        return Task(self.path.absolute(), replace(self.result, path=self.result.path.absolute()), picture)


def plan_tasks(
    job: FileJob, outputs: Outputs, inputs: Listing, output: Path, suffix: str | None, pictures: Path | None
) -> list[Task]:
    """Claim a result for each input. Refuses names that collide, or under which something would be lost."""
    decoder = job.engine.decoder
    if job.bilevel:
        # Whatever the two values are, they become bits.
        form = ResultForm(other_suffixes=(".tif", ".tiff", ".pdf"))
    else:
        form = ResultForm(decoder.dtype, decoder.axes, (".zarr",))
    results = claim_results(outputs, inputs, output, suffix, form)
    for result in results.values():
        if job.bilevel and result.path.suffix.lower() not in form.other_suffixes:
            raise InputError(f"{result} cannot hold Group 4 pages; end it with .tif or .pdf")
    drawn = claim_results(outputs, inputs, pictures, ".png", ResultForm()) if pictures else {}
    return [Task(path, result, drawn.get(path)) for path, result in results.items()]


def apply_files(
    job: FileJob, tasks: Sequence[Task], scheduler: str | None, progress: Progress
) -> Iterator[tuple[Task, bool | InputError]]:
    """Yield each task with its error, or with whether it needed any work.

    A cluster shares out a Zarr's tiles, and other files whole.
    """
    with cluster_map(scheduler) if scheduler else nullcontext() as cluster:
        sent_whole = []
        driven_from_here = list(tasks)
        if cluster:
            sent_whole = [task for task in tasks if not is_zarr(task.path)]
            driven_from_here = [task for task in tasks if is_zarr(task.path)]
            # The cluster's own threads work side by side.
            on_worker = partial(attempt, _do, replace(job, threads=job.threads or 1))
            for done, outcome in enumerate(cluster(on_worker, map(Task.absolute, sent_whole))):
                progress(done + 1, len(tasks))
                yield sent_whole[done], outcome

        for done, task in enumerate(driven_from_here, len(sent_whole)):
            progress(done, len(tasks))
            within_file = partial(_progress_within, progress, done, len(tasks))
            yield task, attempt(_do, job, task, cluster, within_file)


def _do(job: FileJob, task: Task, cluster: Map | None = None, progress: Progress | None = None) -> bool:
    with setting_aside(task.result, task.picture):
        fingerprint = _fingerprint(job, task.path)
    result = replace(task.result, fingerprint=fingerprint)
    picture = task.picture and replace(task.picture, fingerprint=fingerprint)

    needs_result = not (job.resume and result.is_current)
    needs_picture = picture is not None and not (job.resume and picture.is_current)
    with setting_aside(result, picture):
        if needs_result:
            job.run(task.path, result, cluster, progress)
        if picture and needs_picture:
            draw_overlay(job, task.path, picture)
    return needs_result or needs_picture


def _fingerprint(job: FileJob, path: Path) -> str:
    """A hash of all that a result depends on. Its name, under which it is recorded, adds the format."""
    with reading(path):
        content = content_digest(path)
    model = operator_to_file(job.model).checksum()
    options = (job.probabilities, job.channel, job.axes and job.axes.upper(), job.bilevel, job.device.lower())
    facts = (__version__, model, content, *options)
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _progress_within(progress: Progress, files_done: int, files: int, tiles_done: int, tiles: int) -> None:
    progress(files_done * tiles + tiles_done, files * tiles)
