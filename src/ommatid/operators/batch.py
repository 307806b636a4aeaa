"""Applying an operator to many files: their results' names, resuming, and the cluster."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ommatid import __version__
from ommatid.cluster import cluster_map
from ommatid.errors import InputError, attempt
from ommatid.io.folders import Listing
from ommatid.io.formats.failures import reading
from ommatid.io.naming import ResultForm, claim_outlines, claim_results
from ommatid.io.outputs.atomic import Result, setting_aside
from ommatid.io.outputs.claims import Outputs
from ommatid.io.paths import content_digest, is_zarr
from ommatid.operators.file_job import FileJob
from ommatid.operators.model import operator_to_file
from ommatid.operators.overlays import draw_overlay
from ommatid.threads import Map, Progress, progress_within

if TYPE_CHECKING:
    from ommatid.objects.census import Tally
    from ommatid.operators.object_job import ObjectJob

# PNG holds up to 65,535 objects, which a larger image may well exceed.
_MOST_PNG_PIXELS = 2048**2


class Task(NamedTuple):
    """One input, and where its result, any picture of it and any outlines go."""

    path: Path
    result: Result
    picture: Result | None
    outlines: tuple[Result, Result] | None = None

    def absolute(self) -> "Task":
        """For a worker that is in another folder."""

        def moved(result: Result) -> Result:
            return replace(result, path=result.path.absolute())

        outlines = self.outlines and (moved(self.outlines[0]), moved(self.outlines[1]))
        return Task(self.path.absolute(), moved(self.result), self.picture and moved(self.picture), outlines)


class Done(NamedTuple):
    """Whether a task needed any work, and the ``tally`` of its objects if it gives those."""

    is_new: bool
    tally: "Tally | None" = None


def plan_tasks(
    job: "FileJob | ObjectJob",
    outputs: Outputs,
    inputs: Listing,
    output: Path,
    suffix: str | None,
    pictures: Path | None,
    outlines: Path | None = None,
    only: Sequence[Path] | None = None,
) -> list[Task]:
    """Claim a result for each input, or ``only`` for some. Refuses names that collide, or would lose something."""
    inputs = replace(inputs, images=list(only or inputs.images))
    if not isinstance(job, FileJob):
        form = ResultForm("uint16", "YX", (".zarr",), _MOST_PNG_PIXELS)
    elif job.bilevel:
        # Whatever the two values are, they become bits.
        form = ResultForm(other_suffixes=(".tif", ".tiff", ".pdf"))
    else:
        form = ResultForm(job.engine.decoder.dtype, job.engine.decoder.axes, (".zarr",))
    results = claim_results(outputs, inputs, output, suffix, form)
    for result in results.values():
        if _file_job(job).bilevel and result.path.suffix.lower() not in form.other_suffixes:
            raise InputError(f"{result} cannot hold Group 4 pages; end it with .tif or .pdf")
    drawn = claim_results(outputs, inputs, pictures, ".png", ResultForm()) if pictures else {}
    traced = claim_outlines(outputs, inputs, outlines)
    return [Task(path, result, drawn.get(path), traced.get(path)) for path, result in results.items()]


def apply_files(
    job: "FileJob | ObjectJob", tasks: Sequence[Task], scheduler: str | None, progress: Progress
) -> Iterator[tuple[Task, Done | InputError]]:
    """Yield each task with its outcome.

    A cluster shares out a Zarr's tiles, and other files whole.
    """
    with cluster_map(scheduler) if scheduler else nullcontext() as cluster:
        sent_whole = []
        driven_from_here = list(tasks)
        if cluster:
            sent_whole = [task for task in tasks if not is_zarr(task.path)]
            driven_from_here = [task for task in tasks if is_zarr(task.path)]
            # The cluster's own threads work side by side.
            single = replace(_file_job(job), threads=_file_job(job).threads or 1)
            on_worker = partial(attempt, _do, single if isinstance(job, FileJob) else replace(job, job=single))
            for done, outcome in enumerate(cluster(on_worker, map(Task.absolute, sent_whole))):
                progress(done + 1, len(tasks))
                yield sent_whole[done], outcome

        for done, task in enumerate(driven_from_here, len(sent_whole)):
            progress(done, len(tasks))
            within_file = partial(progress_within, progress, done, len(tasks))
            yield task, attempt(_do, job, task, cluster, within_file)


def _file_job(job: "FileJob | ObjectJob") -> FileJob:
    return job if isinstance(job, FileJob) else job.job


def _do(job: "FileJob | ObjectJob", task: Task, cluster: Map | None = None, progress: Progress | None = None) -> Done:
    with setting_aside(task.result, task.picture, *task.outlines or ()):
        fingerprint = _fingerprint(job, task.path)
    result = replace(task.result, fingerprint=fingerprint)
    picture = task.picture and replace(task.picture, fingerprint=fingerprint)

    resume = _file_job(job).resume
    needs_result = not (resume and result.is_current)
    needs_picture = picture is not None and not (resume and picture.is_current)
    tally = None
    with setting_aside(result, picture, *task.outlines or ()):
        if isinstance(job, FileJob):
            if needs_result:
                job.run(task.path, result, cluster, progress)
        elif needs_result or not job.can_reread:
            needs_result, tally = True, job.run(task.path, result, task.outlines, cluster, progress)
        else:
            tally = job.reread(task.path, result, task.outlines)
        if picture and needs_picture:
            draw_overlay(
                _file_job(job), task.path, result.path, picture, None if isinstance(job, FileJob) else job.finder
            )
    return Done(needs_result or needs_picture, tally)


def _fingerprint(any_job: "FileJob | ObjectJob", path: Path) -> str:
    """A hash of all that a result depends on. Its name, under which it is recorded, adds the format."""
    job = _file_job(any_job)
    of_objects = () if isinstance(any_job, FileJob) else ("objects", any_job.scale)
    with reading(path):
        content = content_digest(path)
    model = operator_to_file(job.model).checksum()
    options = (job.probabilities, job.channel, job.axes and job.axes.upper(), job.bilevel, job.device.lower())
    facts = (__version__, model, content, *options, *of_objects)
    return hashlib.sha256(repr(facts).encode()).hexdigest()
