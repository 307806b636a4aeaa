"""One class's marks, in the scenes that hold them: what both methods learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ommatid.detection import scoring
from ommatid.detection.class_detector import (
    ClassDetector,
    Detections,
    Features,
    Level,
    join,
    levels,
    scan,
    window_shape,
)
from ommatid.detection.exposure import Exposure
from ommatid.detection.geometry import Geometry
from ommatid.detection.overlap import centres, most_overlap
from ommatid.detection.prepared_tiles import PreparedTile, holds, pieces, prepare_tile

_FOLDS, _MOST_MARKS, _MOST_PIXELS = 4, 80, 4e6


@dataclass(frozen=True)
class Marked:
    """An image; all its boxes of the class; which of them are ``examples``; and boxes known to be something else."""

    image: np.ndarray
    exposure: Exposure
    boxes: np.ndarray
    examples: np.ndarray
    others: np.ndarray


class TrainingSet:
    """A place is a scene's number and a pose in it. Marks are dealt to folds, and so is the ground around them."""

    def __init__(
        self,
        marked: Sequence[Marked],
        geometry: Geometry,
        floor: float,
        rng: np.random.Generator,
        *,
        raw: bool,
    ) -> None:
        self.geometry, self.floor = geometry, floor
        parts = [(image, tile) for image in marked for tile in pieces(image.image.shape, geometry, raw)]
        # Pieces with marks come first, where not all can be kept.
        parts.sort(
            key=lambda part: (
                -np.count_nonzero(holds(part[1], centres(np.vstack([part[0].boxes[part[0].examples], part[0].others]))))
            )
        )
        parts.sort(key=lambda part: not holds(part[1], centres(part[0].boxes[part[0].examples])).any())
        self.scenes, self.marked, pixels = list[PreparedTile](), list[Marked](), 0.0
        for image, tile in parts:
            wanted = (
                holds(tile, centres(np.vstack([image.boxes[image.examples], image.others]))).any()
                and len(self.scenes) < _MOST_MARKS
            )
            if pixels < _MOST_PIXELS / len(geometry.angles) or wanted:
                self.scenes.append(prepare_tile(image.image, image.exposure, tile, geometry, floor, raw))
                self.marked.append(image)
                pixels += self.scenes[-1].planes[0].size
        self.at, self.boxes = self._gather([image.boxes[image.examples] for image in self.marked], rng)
        self.poses = geometry.poses(self.boxes)
        self.others_at, others = self._gather([image.others for image in self.marked], rng)
        self.other_poses = geometry.poses(others)
        # A single mark is in no fold, so that every fold's finder learns from it.
        self.alone = len(self.at) == 1
        self.fold_count = _FOLDS if self.alone else min(_FOLDS, len(self.at))
        self.folds = np.arange(len(self.at)) % self.fold_count - self.alone

    def _gather(self, boxes: Sequence[np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        held = [
            scene.from_image(of_scene[holds(scene.tile, centres(of_scene))])
            for scene, of_scene in zip(self.scenes, boxes, strict=True)
        ]
        at = np.repeat(np.arange(len(held)), list(map(len, held)))
        chosen = rng.permutation(len(at))[:_MOST_MARKS]
        return at[chosen], np.concatenate(held)[chosen]

    def views(self, at: np.ndarray, poses: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return the windows at these places."""
        views = np.empty((len(at), len(self.scenes[0].planes), *shape), np.float32)
        for index in np.unique(at):
            views[at == index] = self.scenes[index].windows(poses[at == index], shape)
        return views

    def use(self, features: Features, cells: Sequence[int]) -> None:
        """Settle the unsupervised layers, whose planes all scans then share."""
        self.features, self.cells = features, cells

    def windows(self, at: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Return the features under the last layer at these places."""
        return self.features(self.views(at, poses, window_shape(self.features, self.cells)))

    @cached_property
    def _levels(self) -> list[list[Level]]:
        return [list(levels(scene, self.geometry, self.features, self.cells)) for scene in self.scenes]

    def scan(self, finder: ClassDetector) -> tuple[np.ndarray, Detections]:
        """Return all finds, and their scenes."""
        finds = [
            scan([finder], scene, seen, weak=True)[0] for scene, seen in zip(self.scenes, self._levels, strict=True)
        ]
        return np.repeat(np.arange(len(finds)), [len(of_scene.scores) for of_scene in finds]), join(finds)

    def folds_of(self, at: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Return each place's fold: that of the nearest mark in its scene, or with one mark a chequerboard's square."""
        if self.alone:
            return (poses[:, :2, 2] // (3 * self.geometry.side) % 2 @ [1, 2]).astype(int)
        folds = at % self.fold_count
        for index in np.intersect1d(at, self.at):
            nearest = KDTree(self.poses[self.at == index, :2, 2]).query(poses[at == index, :2, 2])[1]
            folds[at == index] = self.folds[self.at == index][nearest]
        return folds

    def is_free(self, at: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Say which places are clear of the class's marks."""
        free = np.ones(len(at), bool)
        for index in np.unique(at):
            image = self.marked[index]
            boxes = self.scenes[index].to_image(self.geometry.boxes(poses[at == index]))
            free[at == index] = (most_overlap(boxes, image.boxes)[0] < 0.35) & (
                most_overlap(boxes, image.boxes[~image.examples])[1] < 0.5
            )
        return free

    def marks_found(self, finder: ClassDetector) -> int:
        """Count the marks that a finder has learned from and finds again."""
        at, finds = self.scan(finder)
        found = 0
        for index in np.unique(self.at):
            boxes = finds.boxes[(at == index) & (finds.scores >= 0)]
            marks = self.scenes[index].to_image(self.boxes[self.at == index])
            found += int(np.sum(most_overlap(marks, boxes)[0] >= 0.5))
        return found

    def held_out_finds(self, finders: Sequence[ClassDetector]) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the scores and verdicts of each fold's finder on its own ground, and the number of marks."""
        scores, verdicts, marks = [], [], 0
        for index, (scene, image) in enumerate(zip(self.scenes, self.marked, strict=True)):
            parts = scan(finders, scene, self._levels[index], weak=True)
            finds = join(
                [
                    part.take(self.folds_of(np.full(len(part.scores), index), part.poses) == fold)
                    for fold, part in enumerate(parts)
                ]
            )
            finds, optional = finders[0].merged(finds), ~image.examples
            scores.append(finds.scores)
            verdicts.append(scoring.judge(finds.boxes, finds.scores, image.boxes, optional))
            marks += int(holds(scene.tile, centres(image.boxes[image.examples])).sum())
        return np.concatenate(scores), np.concatenate(verdicts), marks
