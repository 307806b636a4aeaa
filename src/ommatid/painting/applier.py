"""Applying a project's model to all its images, as the command would."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable
from typing import Literal

from ommatid.detection.files import count_rows, read_plane, write_finds
from ommatid.errors import InputError, attempt
from ommatid.io.outputs.claims import Outputs
from ommatid.io.tables.csv_files import write_table
from ommatid.objects.census import taking_census
from ommatid.operators.batch import Done, apply_files, plan_tasks
from ommatid.operators.file_job import FileJob
from ommatid.operators.object_job import ObjectJob
from ommatid.painting.finder import Finder
from ommatid.painting.learner import Learner
from ommatid.painting.project import Project
from ommatid.painting.worker import Worker

# The strokes' model gives classes or, split, objects.
Tool = Literal["strokes", "objects", "boxes"]
_SECONDS_A_REPORT = 0.1


class _CancelledError(Exception):
    pass


class Applier(Worker):
    """Does one run at a time.

    Attributes
    ----------
    phase : {"idle", "waiting", "running", "done", "cancelled", "failed"}
        It waits for training to settle.
    progress : float
        From 0 to 1.
    written : int
        How many images have their result.
    failures : list of str
        Why the others have none.
    """

    def __init__(self, project: Project, learner: Learner, finder: Finder, announce: Callable[[], None]) -> None:
        super().__init__(announce)
        self.tool: Tool = "strokes"
        self.phase = "idle"
        self.progress = 0.0
        self.written = 0
        self.failures: list[str] = []
        self._project = project
        self._learner = learner
        self._finder = finder
        self._is_cancelled = False
        self._reported_at = 0.0
        folder = project.folder.resolve()
        self.outputs = {"strokes": folder / "results", "objects": folder / "objects", "boxes": folder / "found.csv"}
        self._counts = folder / "counts.csv"
        self._table = folder / "objects.csv"
        self._object_counts = folder / "object-counts.csv"

    def command(self, tool: Tool) -> str:
        """The line that does the same in this system's shell."""
        project = self._project
        images = project.pictures.listing.root.resolve()
        words: list[object]
        if tool != "boxes":
            words = ["apply", project.model_path.resolve(), images, "-o", self.outputs[tool], "--resume"]
            if tool == "objects":
                words += ["--split", "--table", self._table, "--counts", self._object_counts]
            words += ["--axes", project.settings.axes] if project.settings.axes else []
        else:
            words = ["detect", "apply", project.detector_path.resolve(), images, "-o", self.outputs[tool]]
            words += ["--counts", self._counts]
        quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return quote(["ommatid", *map(str, words)])

    def begin(self, tool: Tool) -> None:
        """Start a run, unless one is under way."""
        if self.phase not in ("waiting", "running"):
            self.tool, self.phase, self.progress, self.written, self.failures = tool, "waiting", 0.0, 0, []
            self._is_cancelled = False
            self.wake()

    def cancel(self) -> None:
        """Results that are finished stay."""
        self._is_cancelled = True

    def _work(self) -> None:
        outcome = "failed"
        try:
            self._apply_boxes() if self.tool == "boxes" else self._apply_strokes()
            outcome = "done"
        except _CancelledError:
            outcome = "cancelled"
        finally:
            self.phase = outcome

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        while not is_ready():
            self._report(0, 1)
            time.sleep(_SECONDS_A_REPORT)
        self.phase = "running"

    def _report(self, done: int, total: int) -> None:
        if self._is_cancelled or self._is_closing:
            raise _CancelledError
        self.progress = done / total
        if time.monotonic() > self._reported_at + _SECONDS_A_REPORT:
            self._reported_at = time.monotonic()
            self._announce()

    def _apply_strokes(self) -> None:
        self._wait_until(self._learner.at_rest.is_set)
        project, model = self._project, self._learner.shown.model
        if model is None:
            raise InputError("there is no model yet; paint two classes")
        job = FileJob(model, axes=project.settings.axes, resume=True)
        objects = ObjectJob(job, measures=True) if self.tool == "objects" else None
        listing = project.pictures.listing
        outputs = Outputs(listing.paths)
        outputs.claim(self._table, self._object_counts)
        tasks = plan_tasks(objects or job, outputs, listing, self.outputs[self.tool], None, None)
        with taking_census(objects.classes if objects else ()) as census:
            for task, outcome in apply_files(objects or job, tasks, None, self._report):
                self._count(outcome)
                if isinstance(outcome, Done) and outcome.tally:
                    census.add(listing.name(task.path), outcome.tally)
            if objects:
                census.write(self._table)
                write_table(self._object_counts, census.count_rows())

    def _apply_boxes(self) -> None:
        self._wait_until(lambda: not self._finder.is_learning)
        detector = self._finder.detector
        if detector is None:
            raise InputError("there is no detector yet; draw a box around an object")
        listing = self._project.pictures.listing
        Outputs(listing.paths).claim(self.outputs["boxes"], self._counts)
        found = {}
        for done, path in enumerate(listing.images):
            self._report(done, len(listing.images))
            outcome = attempt(lambda path: detector.apply(read_plane(path), name=str(path)), path)
            self._count(outcome)
            if not isinstance(outcome, InputError):
                found[listing.name(path)] = outcome
        write_finds(self.outputs["boxes"], found)
        write_table(self._counts, count_rows(found, detector.labels))

    def _count(self, outcome: object) -> None:
        if isinstance(outcome, InputError):
            self.failures.append(str(outcome))
        else:
            self.written += 1
