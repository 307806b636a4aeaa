"""Training a model of objects on a project's corrections when the user asks for it, and taking that back."""

import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ommatid.errors import InputError
from ommatid.objects.classes import ObjectClasses
from ommatid.operators.model import Operator
from ommatid.operators.targets import ClassTarget
from ommatid.painting.found import FoundFrames
from ommatid.painting.learner import Learner
from ommatid.painting.project import Project
from ommatid.painting.worker import Worker
from ommatid.training.relearning import CorrectedImage, learning_from_corrections

_STEPS_A_REPORT = 20


class Tutor(Worker):
    """Gives one lesson at a time. Its ``progress`` runs from 0 to 1."""

    def __init__(
        self,
        project: Project,
        learner: Learner,
        found: FoundFrames,
        editing: threading.Lock,
        announce: Callable[[], None],
    ) -> None:
        super().__init__(announce)
        self.progress = 0.0
        self._project = project
        self._learner = learner
        self._found = found
        self._editing = editing
        self._is_cancelled = False

    def begin(self) -> None:
        """Start a lesson, unless one is under way."""
        if self.at_rest.is_set():
            self.progress, self._is_cancelled = 0.0, False
            self.wake()

    def take_back(self) -> None:
        """Stop the lesson that is under way, or else go back to the model from before the last one."""
        if not self.at_rest.is_set():
            self._is_cancelled = True
        elif self._project.settings.lessons:
            self._set_lessons(self._project.settings.lessons - 1)

    def _set_lessons(self, count: int) -> None:
        with self._editing:
            self._project.change_settings(lessons=count)
            self._project.save()
        self._learner.wake()

    def _work(self) -> None:
        self._learner.at_rest.wait()
        project, model = self._project, self._learner.shown.model
        if model is None or model.object_classes is None:
            raise InputError("there are no objects yet; paint two classes, or start from the ready-made nuclei")
        learning = learning_from_corrections(model, self._corrected_images(model))
        while not (status := learning.step(_STEPS_A_REPORT)).stop:
            if self._is_cancelled or self._is_closing:
                return
            self.progress = status.steps / status.planned
            self._announce()
        if status.stop == "waiting":
            raise InputError("the corrected images have no objects left to learn from; add some")

        assert isinstance(model.target, ClassTarget)
        classes, ground = model.object_classes, model.target.ground
        values = classes.of_the_network[ground], *classes.of_objects(ground)
        lesson = project.settings.lessons + 1
        replace(learning.snapshot(), object_classes=ObjectClasses((), values)).save(project.files.lesson(lesson))
        self._set_lessons(lesson)

    def _corrected_images(self, model: Operator) -> list[CorrectedImage]:
        pictures = self._project.pictures
        images = []
        for name, patches in sorted(self._project.patches.items()):
            picture = pictures[pictures.numbers[name]]
            for number in sorted({picture.frame_number(patch.runs[0][0]) for patch in patches}):
                found = self._found.get(model, picture, number)
                places = np.concatenate([found.where.places(patch) for patch in patches if found.where.holds(patch)])
                images.append(CorrectedImage(found.image, found.measured(patches).objects, places))
        return images
