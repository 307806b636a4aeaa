"""The one batch runner, for operators, denoisers, detectors and measuring."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ommatid import __version__
from ommatid.batch.plan import Task
from ommatid.cluster import cluster_map
from ommatid.errors import InputError, attempt
from ommatid.io.formats.failures import reading
from ommatid.io.outputs.atomic import InputStamps, setting_aside
from ommatid.io.outputs.summaries import EarlierSummaries
from ommatid.io.paths import is_zarr
from ommatid.io.sources import Source, source_digest
from ommatid.threads import Map, Progress, Workers, progress_of_part, working


class Done(NamedTuple):
    """Whether a task needed any work, and what it ``found`` for the run's summary."""

    is_new: bool
    found: Any = None


class Job(Protocol):
    """What is done to each file. It may be sent to another machine."""

    @property
    def settings(self) -> object:
        """All that the results depend on beside the input. It is None if the job cannot be resumed."""

    def run(self, task: Task, workers: Workers, progress: Progress | None) -> Done:
        """Write one task's results."""


class BatchSummary(Protocol):
    """The files that sum up a whole run, such as its table of objects and its counts."""

    @property
    def paths(self) -> Sequence[Path | None]:
        """Those of the files that are wanted."""

    def add(self, image: Source, found: Any) -> None:
        """Take what was found in one input."""

    def add_failure(self, image: Source, reason: str) -> None:
        """Note that an input has no result."""

    def write(self) -> None:
        """Write the files. If no input has a result, only the counts are written, which say so."""


class BatchOutcome(NamedTuple):
    """How many of a run's tasks were ``written``, were ``skipped`` as finished, or ``failed``."""

    written: int
    skipped: int
    failed: int


def run_batch(
    job: Job,
    tasks: Sequence[Task],
    on_task: Callable[[Done | InputError], None],
    *,
    summary: BatchSummary | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> BatchOutcome:
    """Run a job on all tasks, and then write the summary. ``on_task`` hears of each task's end.

    A bad input fails by itself, and its earlier results are set aside. So are the earlier files of the summary,
    unless the run gets as far as replacing them.
    """
    written = skipped = failed = 0
    with EarlierSummaries(*summary.paths if summary else ()) as earlier:
        for task, done in _run_tasks(job, tasks, threads, scheduler, progress):
            if isinstance(done, InputError):
                failed += 1
                if summary:
                    summary.add_failure(task.subject, str(done))
            else:
                written += done.is_new
                skipped += not done.is_new
                if summary:
                    summary.add(task.subject, done.found)
            on_task(done)
        if summary:
            summary.write()
        if failed < len(tasks):
            earlier.discard()
    return BatchOutcome(written, skipped, failed)


def _run_tasks(
    job: Job, tasks: Sequence[Task], threads: int | None, scheduler: str | None, progress: Progress | None
) -> Iterator[tuple[Task, Done | InputError]]:
    """Yield each task with its outcome, in order. A cluster shares out a Zarr's tiles, and other files whole."""
    with cluster_map(scheduler) if scheduler else nullcontext() as cluster:
        is_sent = [bool(cluster) and not is_zarr(task.source.path) for task in tasks]
        # The cluster's own threads work side by side.
        on_worker = partial(attempt, _run_task, job, threads or 1)
        sent = (task.absolute() for task, is_whole in zip(tasks, is_sent, strict=True) if is_whole)
        from_cluster = iter(cluster(on_worker, sent) if cluster else ())
        for number, task in enumerate(tasks):
            within_task = progress_of_part(progress, number, len(tasks))
            if within_task:
                within_task(0, 1)
            if is_sent[number]:
                yield task, next(from_cluster)
            else:
                yield task, attempt(_run_task, job, threads, task, cluster, within_task)


def _run_task(
    job: Job, threads: int | None, task: Task, cluster: Map | None = None, progress: Progress | None = None
) -> Done:
    inputs = InputStamps.of(*(file for source in task.sources for file in source.files))
    with setting_aside(*task.results.values()):
        fingerprint = _fingerprint(job, task)
    results = {role: replace(result, fingerprint=fingerprint, inputs=inputs) for role, result in task.results.items()}
    with setting_aside(*results.values()), working(threads, cluster) as workers:
        for result in results.values():
            result.check_replaceable()
        done = job.run(task._replace(results=results), workers, progress)
        inputs.check()
    return done


def _fingerprint(job: Job, task: Task) -> str:
    """Return a hash of all that a result depends on. Its name, under which it is recorded, adds the format."""
    if job.settings is None or not task.results:
        return ""
    contents = []
    for source in task.sources:
        if source.problem:
            raise InputError(source.problem)
        with reading(source.path):
            contents.append(source_digest(source))
    return hashlib.sha256(repr((__version__, *contents, job.settings)).encode()).hexdigest()
