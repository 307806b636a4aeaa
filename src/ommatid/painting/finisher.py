"""Giving the learner's network its classes' names and their classifier, and saving it once it has settled."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

import numpy as np

from ommatid.objects.classes import Classifier, ObjectClass, ObjectClasses
from ommatid.objects.classifying import fit_classifier
from ommatid.objects.patches import Patch
from ommatid.objects.table import concatenate_tables
from ommatid.operators.model import Operator, gives_objects
from ommatid.painting.found import FoundFrames, Measured
from ommatid.painting.learner import Learner
from ommatid.painting.project import Project
from ommatid.painting.worker import Worker

Patches = Mapping[str, Sequence[Patch]]


class Finished(NamedTuple):
    """A ``network`` as the learner has it, and the ``classes`` that go with it. ``version`` counts their changes."""

    network: Operator | None = None
    classes: ObjectClasses | None = None
    version: int = 0

    @property
    def model(self) -> Operator | None:
        """Both together, as they are saved."""
        return self.network and replace(self.network, object_classes=self.classes)


class Finisher(Worker):
    """Follows the learner, the classes and their examples.

    The classifier learns from the examples and from the other objects of their frames.
    """

    def __init__(
        self,
        project: Project,
        learner: Learner,
        found: FoundFrames,
        editing: threading.Lock,
        announce: Callable[[], None],
    ) -> None:
        super().__init__(announce)
        self.finished = Finished()
        self._project = project
        self._learner = learner
        self._found = found
        self._editing = editing
        self._examples: list[Patch] = []
        self._classifier: Classifier | None = None
        self._measured: dict[tuple[str, int], tuple[Operator, Sequence[Patch], Measured]] = {}
        self._saved: tuple[Finished, list[Patch]] | None = None

    def _work(self) -> None:
        project, shown = self._project, self._learner.shown
        painted, patches = project.settings.classes, project.patches
        classes = None
        if shown.model:
            assert shown.model.object_classes is not None
            examples = [patch for of_image in patches.values() for patch in of_image if patch.is_example]
            # While the network is learning, the last classifier serves for as long as the examples are the same.
            if examples != self._examples or (shown.settled_for and shown.model is not self.finished.network):
                self._classifier, self._examples = self._fit(shown.model, patches), examples
            named = tuple(ObjectClass(each.value, each.name, each.is_counted) for each in painted)
            inherited = shown.model.object_classes
            classes = ObjectClasses(named, inherited.of_the_network, self._classifier or inherited.classifier)
        if shown.model is not self.finished.network or classes != self.finished.classes:
            self.finished = Finished(shown.model, classes, self.finished.version + 1)
            self._announce()

        with self._editing:
            is_current = painted == project.settings.classes and patches is project.patches
            if is_current and shown.settled_for == project.teaching and (self.finished, self._examples) != self._saved:
                self._save(self.finished.model)
                self._saved = self.finished, self._examples
        if len(painted) > 2 and project.settings.view.counting:
            # Whoever has a class to spare will soon give an example, and should not have to wait for this.
            import_module("sklearn.linear_model")

    def _fit(self, network: Operator, patches: Patches) -> Classifier | None:
        frames = list(self._frames_with_examples(network, patches))
        if not frames:
            return None
        given, examples = np.hstack([(each.given, each.examples) for each in frames])
        return fit_classifier(concatenate_tables([each.table for each in frames]), given, examples)

    def _frames_with_examples(self, network: Operator, patches: Patches) -> Iterator[Measured]:
        pictures = self._project.pictures
        for name in sorted(patches):
            planes = {patch.runs[0][0] for patch in patches[name] if patch.is_example}
            if not planes:
                continue
            picture = pictures[pictures.numbers[name]]
            for number in sorted(set(map(picture.frame_number, planes))):
                last = self._measured.get((name, number))
                if last is None or last[0] is not network or last[1] is not patches[name]:
                    measured = self._found.get(network, picture, number).measured(patches[name])
                    last = self._measured[name, number] = network, patches[name], measured
                yield last[2]

    def _save(self, model: Operator | None) -> None:
        """Save a settled model. One whose strokes or start are gone is set aside."""
        project = self._project
        project.save()
        name = model and ("objects.model" if gives_objects(model) else "strokes.model")
        earlier = project.folder / project.settings.model
        if earlier.is_file() and earlier.name != name and not project.settings.lessons:
            earlier.replace(f"{earlier}.outdated")
        if model and name:
            model.save(project.folder / name)
            project.change_settings(model=name, learned=project.files.teaching_digest(project.settings))
            project.save()
