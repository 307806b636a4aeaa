"""Keeping a detector up with a project's boxes, and finding objects with it where the page looks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ommatid.detection import Detector, train_detector
from ommatid.detection.detector import BACKGROUND
from ommatid.images.frame import ArrayFrame, Frame
from ommatid.images.tiles import with_halo
from ommatid.io import Boxes
from ommatid.painting.box_table import Box
from ommatid.painting.display import tile_at
from ommatid.painting.project import Project
from ommatid.painting.worker import Worker

# The page asks for the finds in blocks of this side, so an ordinary image is searched whole.
BLOCK = 3072


class Find(NamedTuple):
    """An object that the detector has found."""

    label: str
    box: list[float]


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

    @property
    def is_learning(self) -> bool:
        """Whether the boxes are ahead of the detector."""
        return self._learned != self._project.boxes

    def finds(self, plane: Frame, row: int, column: int) -> list[Find]:
        """Those whose centres lie in one block."""
        detector = self.detector
        if detector is None:
            return []
        block = tile_at(plane.size, BLOCK, row, column)
        longest = max((max(box.width, box.height) for box in self._learned), default=0)
        outer, _ = with_halo(block, int(3 * longest), plane.size)
        pixels = plane[slice(None), *outer]
        _, rows, columns, _ = pixels.shape
        found = detector.apply(ArrayFrame(plane.info.with_lengths(Y=rows, X=columns), pixels))

        boxes = found.boxes + np.array([outer[1].start, outer[0].start, 0, 0])
        x, y = (boxes[:, :2] + boxes[:, 2:] / 2).T
        inside = (y // BLOCK == row) & (x // BLOCK == column)
        return [
            Find(found.labels[number], boxes[number].round(1).tolist()) for number in np.flatnonzero(inside).tolist()
        ]

    def _work(self) -> None:
        boxes = self._project.boxes
        detector = None
        try:
            detector = self._train(boxes)
            if detector:
                detector.save(self._project.detector_path)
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
