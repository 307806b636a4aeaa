"""Keeping a network up with a project's strokes, its start, and what it has learned from corrections."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError, attempt
from ommatid.objects.classes import ObjectClasses
from ommatid.operators.model import Operator, at_found_scale, gives_objects, open_operator, overruled
from ommatid.operators.targets import ClassTarget
from ommatid.painting.project import Project
from ommatid.painting.worker import Worker
from ommatid.training.live import snapshots
from ommatid.training.session import Session
from ommatid.training.strokes.painting import Spot
from ommatid.training.strokes.training import describe_slip

# After a stroke, the page's tiles get the processor first.
_SECONDS_FOR_THE_PAGE = 0.25


class Shown(NamedTuple):
    """The network to show.

    Attributes
    ----------
    model : Operator or None
        Its ``object_classes`` say which of the project's classes it gives.
    version, round : int
        The first counts all models, and the second those that have followed a change of the strokes.
    settled_for : tuple or None
        If its training has ended, the `Project.teaching` that it has learned.
    """

    model: Operator | None = None
    version: int = 0
    round: int = 0
    settled_for: tuple | None = None


class Learner(Worker):
    """Trains until its budget is spent, and rests. ``on_shown`` is called after each new model.

    Attributes
    ----------
    phase : {"starting", "waiting", "learning", "settled"}
        It waits while there is no start and fewer than two classes have strokes.
    progress : float
        The share of the budget that is spent.
    """

    def __init__(self, project: Project, editing: threading.Lock, announce: Callable[[], None]) -> None:
        super().__init__(announce)
        self.shown = Shown()
        self.phase = "starting"
        self.progress = 0.0
        self.on_shown: Callable[[], None] = lambda: None
        self._project = project
        self._editing = editing
        self._origin: tuple | None = None
        self._start: Operator | None = None
        self._refusals: dict[tuple[int, int], str] = {}
        self._begin_session()

    def _work(self) -> None:
        project = self._project
        settings = project.settings
        origin = project.generation, settings.start, settings.lessons
        if origin != self._origin and self._open(origin):
            return
        with project.lock:
            teaching = project.teaching
            changed, project.changed_planes = project.changed_planes, set()
        if settings.lessons:
            self._settle(open_operator(project.files.lesson(settings.lessons)), teaching, is_new_round=True)
        elif self._start and (gives_objects(self._start) or not project.painted_planes()):
            self._settle(self._start, teaching, is_new_round=True)
        elif self._start:
            self._correct_start(self._start)
            self._train(teaching)
        else:
            self._take_changes(changed)
            self._train(teaching)

    def _open(self, origin: tuple) -> bool:
        """Read the start and all strokes. Say whether the saved model has learned just those, and is now shown."""
        project = self._project
        is_first = self._origin is None
        self.phase = "starting"
        self._announce()
        self._start = self._read_start() if project.settings.start else None
        self._origin, self._refusals = origin, {}
        self._begin_session()
        for number in sorted(project.painted):
            if isinstance(outcome := attempt(project.labels, number), InputError):
                self.problem = self._refusals[number, 0] = str(outcome)
        with self._editing:
            teaching = project.teaching
            path = attempt(project.files.settled_model, project.settings)
        saved = path if isinstance(path, InputError) else attempt(open_operator, path)
        if isinstance(saved, Operator):
            self._settle(saved, teaching, is_new_round=True)
        if is_first and not self._start:
            _compile_kernels()
        return isinstance(saved, Operator)

    def _read_start(self) -> Operator:
        """Open the start. One that finds its objects' size does so once, and keeps that for the project."""
        project = self._project
        start = open_operator(project.files.start)
        sized = at_found_scale(start, project.listing.images, project.settings.axis_options, None)
        if sized is not start:
            sized.save(project.files.start)
        return sized

    def _begin_session(self) -> None:
        self._indices: dict[tuple[int, int], int] = {}
        self._session = Session([], channel=self._project.settings.channel)

    def _correct_start(self, start: Operator) -> None:
        """Begin anew from the start, with the strokes laid over its own results as if it had learned from masks."""
        assert isinstance(start.target, ClassTarget)
        start = replace(start, target=replace(start.target, rule="value")) if start.target.sparse else start
        project = self._project
        with project.lock:
            painted = self._painted()
            strokes = [project.labels(number).planes[plane].copy() for number, plane in painted]
        planes = [project.pictures[number].plane(plane) for number, plane in painted]
        self._session = Session(planes, strokes, start=start)

    def _painted(self) -> list[tuple[int, int]]:
        return [(number, plane) for number, planes in self._project.painted_planes().items() for plane in planes]

    def _take_changes(self, changed: set[tuple[int, int]]) -> None:
        for key in sorted(changed | (set(self._painted()) - set(self._indices) - set(self._refusals))):
            outcome = attempt(self._take_plane, *key)
            self._refusals.pop(key, None)
            if isinstance(outcome, InputError):
                self._refusals[key] = str(outcome)
        self.problem = next(iter(self._refusals.values()), "")

    def _take_plane(self, number: int, plane: int) -> None:
        labels = self._project.labels(number)
        if (number, plane) not in self._indices:
            if plane not in labels.painted:
                return
            self._indices[number, plane] = self._session.add_image(self._project.pictures[number].plane(plane))
        with self._project.lock:
            self._session.set_labels(self._indices[number, plane], labels.planes[plane])

    def _train(self, teaching: tuple) -> None:
        session = self._session
        status = session.status
        if status.stop == "waiting":
            self.phase = "waiting"
            self._show(None, is_new_round=True, settled_for=teaching)
            return

        self.phase, self.progress = "learning", 0.0
        first_step = status.steps
        for number, model in enumerate(snapshots(session, self._woken.is_set)):
            status = session.status
            if status.stop:
                self.problem = self.problem or self._describe_left_out()
                self._settle(model, teaching, is_new_round=number == 0)
                return
            self.progress = (status.steps - first_step) / max(1, status.planned - first_step)
            self._show(model, is_new_round=number == 0)
            if number == 0:
                self._woken.wait(_SECONDS_FOR_THE_PAGE)

    def _describe_left_out(self) -> str:
        """Return a note on the first stroke that training has left out, if there is one."""
        for index, row, column in self._session.left_out:
            number, _ = next(key for key, known in self._indices.items() if known == index)
            return describe_slip(Spot(self._project.pictures.names[number], row, column))
        return ""

    def _settle(self, model: Operator, teaching: tuple, *, is_new_round: bool) -> None:
        self.phase = "settled"
        self._show(model, is_new_round=is_new_round, settled_for=teaching)

    def _show(self, model: Operator | None, *, is_new_round: bool, settled_for: tuple | None = None) -> None:
        shown = self.shown
        self.shown = Shown(
            model and self._with_classes(model), shown.version + 1, shown.round + is_new_round, settled_for
        )
        self.on_shown()
        self._announce()

    def _with_classes(self, model: Operator) -> Operator:
        """Return the model with the value of each of its classes, and with any classifier that its start has."""
        start = self._start
        inherited = start and start.object_classes
        if gives_objects(model):
            assert model.object_classes is not None
            values = model.object_classes.of_the_network
        elif start and inherited:
            model, values = replace(model, target=start.target), inherited.of_the_network
        else:
            values = tuple(int(value) for (value,) in model.target.to_settings()["values"])
            # The class that is called Background holds no objects, if there is one and it has strokes.
            named = attempt(partial(overruled, model, background=self._project.settings.background, split=True))
            model = named if isinstance(named, Operator) else model
        return replace(model, object_classes=ObjectClasses((), values, inherited.classifier if inherited else None))


def _compile_kernels() -> None:
    """Compile what the first strokes would otherwise have to wait for."""
    strokes = np.eye(8, dtype=np.uint8) + 1
    session = Session(strokes, strokes)
    session.step()
    session.snapshot()
