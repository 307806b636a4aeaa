"""Keeping a detector up with a project's boxes, and finding objects with it where the page looks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ommatid.batch.detector_job import DetectorJob
from ommatid.batch.plan import Task
from ommatid.batch.run import Done
from ommatid.detection import Detector, train_detector
from ommatid.detection.detector import BACKGROUND
from ommatid.detection.overlap import overlaps
from ommatid.images.frame import ArrayFrame, Frame
from ommatid.images.tiles import with_halo
from ommatid.io import Boxes
from ommatid.io.sources import printable_name
from ommatid.painting.box_table import Box
from ommatid.painting.display import tile_at
from ommatid.painting.project import Project
from ommatid.painting.worker import Worker
from ommatid.threads import Progress, Workers

# The page asks for the finds in blocks of this side, so an ordinary image is searched whole.
BLOCK = 3072
# A find that shares this much with one of the user's boxes is that box.
_SAME_BOX = 0.4


class Find(NamedTuple):
    """An object that the detector has found."""

    label: str
    box: list[float]


def unmarked(found: Boxes, marks: Sequence[Box]) -> Boxes:
    """Return an image's finds without those that the user has marked or rejected."""
    marked = np.reshape([mark[2:] for mark in marks], (-1, 4))
    is_new = (overlaps(found.boxes[:, None], marked)[0] <= _SAME_BOX).all(axis=1)
    return Boxes(found.boxes[is_new], np.array(found.labels)[is_new].tolist(), np.asarray(found.scores)[is_new])


@dataclass(frozen=True)
class MarkedDetectorJob(DetectorJob):
    """Gives what the page shows: the user's own ``marks``, which have no score, and all other finds."""

    marks: Sequence[Box] = ()

    def run(self, task: Task, workers: Workers, progress: Progress | None) -> Done:
        """Search one file."""
        planes = super().run(task, workers, progress).found
        marks = [mark for mark in self.marks if mark.image == printable_name(task.source)]
        if marks:
            others = unmarked(planes[0].boxes, marks)
            objects = [mark for mark in marks if mark.label.casefold() != BACKGROUND]
            boxes = Boxes(
                [*(mark[2:] for mark in objects), *others.boxes],
                [*(mark.label for mark in objects), *others.labels],
                np.append(np.full(len(objects), np.nan), np.asarray(others.scores)),
            )
            planes[0] = planes[0]._replace(boxes=boxes)
        return Done(True, planes)


class Finder(Worker):
    """Trains anew after each change of the boxes, and saves the detector in the project.

    Attributes
    ----------
    version : int
        Counts the detectors.
    """

    def __init__(self, project: Project, announce: Callable[[], None]) -> None:
        super().__init__(announce)
        self.detector: Detector | None = None
        self.version = 0
        self._project = project
        self._learned: list[Box] = []
        self._search = lru_cache(4)(self._search_block)

    @property
    def is_learning(self) -> bool:
        """Whether the boxes are ahead of the detector."""
        return self._learned != self._project.boxes

    def finds(self, number: int, row: int, column: int) -> list[Find]:
        """Return an image's finds whose centres lie in one block, and that the user has not marked."""
        project = self._project
        found = self._search(self.version, project.pictures[number].plane(0), row, column)
        found = unmarked(found, [box for box in project.boxes if box.image == project.pictures.names[number]])
        return list(map(Find, found.labels, found.boxes.round(1).tolist()))

    def _search_block(self, version: int, plane: Frame, row: int, column: int) -> Boxes:
        detector = self.detector
        if detector is None:
            return Boxes([], scores=np.zeros(0))
        block = tile_at(plane.size, BLOCK, row, column)
        longest = max((max(box.width, box.height) for box in self._learned), default=0)
        outer, _ = with_halo(block, int(3 * longest), plane.size)
        pixels = plane[slice(None), *outer]
        _, rows, columns, _ = pixels.shape
        found = detector.apply(ArrayFrame(plane.info.with_lengths(Y=rows, X=columns), pixels))

        boxes = found.boxes + np.array([outer[1].start, outer[0].start, 0, 0])
        x, y = (boxes[:, :2] + boxes[:, 2:] / 2).T
        is_inside = (y // BLOCK == row) & (x // BLOCK == column)
        return Boxes(boxes[is_inside], np.array(found.labels)[is_inside].tolist(), np.asarray(found.scores)[is_inside])

    def _work(self) -> None:
        boxes = self._project.boxes
        detector = None
        try:
            detector = self._train(boxes)
            if detector:
                detector.save(self._project.files.detector)
        finally:
            self.detector = detector
            self.version += 1
            self._learned = boxes

    def _train(self, boxes: list[Box]) -> Detector | None:
        pictures = self._project.pictures
        marked = {box.image for box in boxes}
        images, marks = [], []
        for number, name in enumerate(pictures.names):
            if name in marked:
                of_image = [box for box in boxes if box.image == name]
                images.append(pictures[number].plane(0))
                marks.append(Boxes([box[2:] for box in of_image], [box.label for box in of_image]))
        if all(label.casefold() == BACKGROUND for image_marks in marks for label in image_marks.labels):
            return None
        return train_detector(images, marks)
