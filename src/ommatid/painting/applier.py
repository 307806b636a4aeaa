"""Applying a project's model to all its images, as the command would."""

import threading
import time
from collections.abc import Callable, Sequence

from ommatid.errors import InputError
from ommatid.painting import jobs, outputs
from ommatid.painting.finder import Finder
from ommatid.painting.project import Project
from ommatid.painting.worker import Worker
from ommatid.projects.settings import Job, JobOutcome

_SECONDS_A_REPORT = 0.1
_MOST_NOTES = 20


class _CancelledError(Exception):
    pass


class Applier(Worker):
    """Does one run at a time, once the ``trainers`` have come to rest. Each outcome goes into the project's settings.

    Attributes
    ----------
    phase : {"idle", "waiting", "running"}
        It waits for training to settle.
    progress : float
        From 0 to 1.
    """

    def __init__(
        self,
        project: Project,
        trainers: Sequence[Worker],
        finder: Finder,
        editing: threading.Lock,
        announce: Callable[[], None],
    ) -> None:
        super().__init__(announce)
        self.job: Job = "counts"
        self.phase = "idle"
        self.progress = 0.0
        self._project = project
        self._trainers = trainers
        self._finder = finder
        self._editing = editing
        self._is_cancelled = False
        self._reported_at = 0.0

    def begin(self, job: Job) -> None:
        """Start a run, unless one is under way."""
        if self.phase == "idle":
            self.job, self.phase, self.progress, self._is_cancelled = job, "waiting", 0.0, False
            self.wake()

    def cancel(self) -> None:
        """Stop the run. The results that it has finished stay."""
        self._is_cancelled = True

    def _work(self) -> None:
        project = self._project
        try:
            while not all(worker.at_rest.is_set() for worker in (*self._trainers, self._finder)):
                self._report(0, 1)
                time.sleep(_SECONDS_A_REPORT)
            self.phase = "running"
            outcome = self._run(self.job)
            with self._editing:
                others = {job: earlier for job, earlier in project.settings.applied.items() if job != self.job}
                project.change_settings(applied=others | {self.job: outcome})
                project.save()
        except _CancelledError:
            pass
        finally:
            self.phase = "idle"

    def _run(self, job: Job) -> JobOutcome:
        project = self._project
        basis = outputs.basis_of(project, job)
        outputs.set_aside_other_jobs(project, job)
        notes = outputs.keep_edited_files(project, job)[:_MOST_NOTES]
        outdated = outputs.file_stamps(project, job) if outputs.is_of_another_model(project, job, basis) else set()
        try:
            written = self._write(job)
        except _CancelledError:
            outputs.set_aside(project, job, outdated)
            return JobOutcome(basis, "cancelled", notes=_printable(notes))
        except InputError as error:
            outputs.set_aside(project, job, outdated)
            return JobOutcome(basis, "failed", notes=_printable([str(error), *notes]))
        notes = [*written.failures[:_MOST_NOTES], *notes]
        counts = written.images, len(written.failures)
        return JobOutcome(basis, "done" if written.images else "failed", *counts, written.totals, _printable(notes))

    def _write(self, job: Job) -> jobs.Written:
        if job == "counts":
            return jobs.count_objects(self._project, self._report)
        if job == "boxes":
            return jobs.write_finds(self._project, self._finder.detector, self._report)
        return jobs.write_images(self._project, job, self._report)

    def _report(self, done: int, total: int) -> None:
        if self._is_cancelled or self._is_closing:
            raise _CancelledError
        self.progress = done / total
        if time.monotonic() > self._reported_at + _SECONDS_A_REPORT:
            self._reported_at = time.monotonic()
            self._announce()


def _printable(notes: Sequence[str]) -> tuple[str, ...]:
    """Return the notes as valid Unicode, which a name from an old disk may not be."""
    return tuple(note.encode(errors="replace").decode() for note in notes)
