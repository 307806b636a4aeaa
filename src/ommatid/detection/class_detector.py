"""The network for one class, and how it scans. Both methods have this shape and differ only in their layers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import ndimage

from ommatid.compiled import imaging
from ommatid.detection.fuzzy import FuzzyFeatures
from ommatid.detection.geometry import Geometry, moves
from ommatid.detection.overlap import centres, suppress, touching
from ommatid.detection.prepared_tiles import PreparedTile, holds

# Windows whose boxes overlap a find's by this IoU vote on it. One that scores this much lower has 1/e of its weight.
_VOTING_OVERLAP, _VOTING_SOFTNESS = 0.5, 0.3


class Features(Protocol):
    """The unsupervised layers. A window of c cells covers ``cell * (c - 1) + field`` pixels."""

    @property
    def cell(self) -> int: ...

    @property
    def field(self) -> int: ...

    def __call__(self, views: np.ndarray) -> np.ndarray:
        """Map (views, planes, rows, columns) to (views, rows of cells, columns of cells, features)."""


class Output(Protocol):
    """The last layer."""

    @property
    def cells(self) -> tuple[int, ...]:
        """The window's rows and columns."""

    @property
    def step(self) -> int:
        """The cells between one window and the next."""

    @property
    def least(self) -> float:
        """Scores below this are not worth a look."""

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Return the score of each window on one view's features."""

    def corrections(self, windows: np.ndarray) -> np.ndarray:
        """Return, for each window, the object's offset over its side and the logs of its relative width and height."""


class Level(NamedTuple):
    """A scene's features at one zoom and angle, and the matrix from their view's pixels into the scene."""

    features: np.ndarray
    matrix: np.ndarray


class Detections(NamedTuple):
    """``boxes`` are in the image's pixels and ``poses`` in the scene's."""

    boxes: np.ndarray
    scores: np.ndarray
    poses: np.ndarray

    def take(self, chosen: np.ndarray) -> "Detections":
        return Detections(*(part[chosen] for part in self))


class HeldOut(NamedTuple):
    """Of so many ``marks``, how many were ``found`` by finders that had not seen them, and how many ``others``."""

    marks: int
    found: int
    others: int


def join(parts: Sequence[Detections]) -> Detections:
    return Detections(*map(np.concatenate, zip(*parts, strict=True)))


def window_shape(features: Features, cells: Sequence[int]) -> tuple[int, ...]:
    """Return the rows and columns of pixels under a window of cells."""
    return tuple(features.cell * (count - 1) + features.field for count in cells)


def levels(scene: PreparedTile, geometry: Geometry, features: Features, cells: Sequence[int]) -> Iterator[Level]:
    """Yield the scene at each size and angle, with a margin for the windows on objects that touch its edge."""
    margin = 2 * np.array(
        [
            max(0, int(window - size) // 2 + 4)
            for window, size in zip(window_shape(features, cells), geometry.size[::-1], strict=True)
        ]
    )
    for zoom in geometry.zooms:
        for angle in geometry.angles:
            turn = np.abs(imaging.similarity(1 / zoom, angle, np.zeros(2), np.zeros(2))[:2, :2])
            shape = tuple(
                np.maximum(np.rint(turn @ scene.planes.shape[1:]).astype(int) + margin, window_shape(features, cells))
            )
            matrix = imaging.similarity(
                zoom, angle, imaging.centre_of(shape), imaging.centre_of(scene.planes.shape[1:])
            )
            if (zoom, angle) == (1, 0) and shape == tuple(scene.planes.shape[1:] + margin):
                view = np.pad(scene.planes, [(0, 0), *((half, half) for half in margin // 2)], "edge")[None]
            else:
                view = np.stack(
                    [imaging.warp(plane, matrix[None], shape, imaging.LINEAR)[0] for plane in scene.planes], axis=1
                )
            yield Level(features(view)[0], matrix)


@dataclass(frozen=True, eq=False)
class ClassDetector:
    """``floor`` is the receptor layer's. ``spread`` (2x2) is the shape of an object that turns, which gives its box.

    With ``votes``, the windows around a find, at all sizes, share in its box and add to its score.
    """

    label: str
    geometry: Geometry
    floor: float
    features: Features
    output: Output
    threshold: float = 0.0
    spread: np.ndarray | None = None
    votes: bool = False
    held_out: HeldOut | None = None

    @property
    def raw(self) -> bool:
        """The paper's layers take grey levels as they are."""
        return isinstance(self.features, FuzzyFeatures)

    def merged(self, finds: Detections) -> Detections:
        """Return the finds without doubles.

        Boxes that were voted on are more exact, so their objects may overlap more.
        """
        of_union, of_smaller = (0.4, 0.8) if self.votes else (0.3, 0.7)
        return finds.take(suppress(finds.boxes, finds.scores, of_union, of_smaller))

    def finds(self, peaks: Detections, *, weak: bool) -> Detections:
        """Return the objects that the `peaks` of all levels show, best first."""
        finds = self.merged(peaks)
        if self.votes and len(finds.scores):
            finds = _voted(finds, peaks)
        return finds if weak else finds.take(finds.scores >= 0)

    def peaks(self, scene: PreparedTile, level: Level, weak: bool) -> Detections:
        """Return the local maxima above the threshold, from which their scores count. ``weak`` adds some below it."""
        scores, output = self.output(level.features), self.output
        least = min(output.least, self.threshold) if weak or self.votes else self.threshold
        rows, columns = np.nonzero((scores >= least) & (scores == ndimage.maximum_filter(scores, 3, mode="nearest")))
        at = np.column_stack([columns, rows]) * output.step
        poses = level.matrix @ moves(
            at * self.features.cell + imaging.centre_of(window_shape(self.features, output.cells))
        )
        windows = np.lib.stride_tricks.sliding_window_view(level.features, output.cells, axis=(0, 1))
        changes = output.corrections(np.moveaxis(windows, 2, 4)[at[:, 1], at[:, 0]]).clip(-0.5, 0.5)
        boxes = self.geometry.boxes(poses @ moves(changes[:, :2] * self.geometry.side))
        factors = np.exp(changes[:, 2:])
        if self.spread is not None:
            factors = factors.mean(axis=1, keepdims=True) * turned_sizes(self.spread, poses)
        boxes = np.hstack([centres(boxes) - boxes[:, 2:] * factors / 2, boxes[:, 2:] * factors])
        return Detections(scene.to_image(boxes), scores[rows, columns] - self.threshold, poses)


def scan(
    finders: Sequence[ClassDetector], scene: PreparedTile, seen: Iterable[Level], *, weak: bool
) -> list[Detections]:
    """Return each finder's finds in a scene's own part, best first. The finders differ only in their last layer."""
    peaks = [[finder.peaks(scene, level, weak) for finder in finders] for level in seen]
    of_finders = map(join, zip(*peaks, strict=True))
    each = [finder.finds(peaks, weak=weak) for finder, peaks in zip(finders, of_finders, strict=True)]
    return [finds.take(holds(scene.tile, centres(finds.boxes))) for finds in each]


def _voted(finds: Detections, peaks: Detections) -> Detections:
    """Replace each box by the weighted mean of its voters', and each score by their soft maximum."""
    find, peak, overlap, _ = touching(finds.boxes, peaks.boxes)
    find, peak = find[overlap > _VOTING_OVERLAP], peak[overlap > _VOTING_OVERLAP]
    # A better peak that another find has suppressed counts no more than the find itself.
    weights = np.exp((peaks.scores[peak] - finds.scores[find]).clip(max=0) / _VOTING_SOFTNESS)
    totals = np.bincount(find, weights)
    boxes = np.column_stack([np.bincount(find, weights * values[peak]) for values in peaks.boxes.T])
    voted = Detections(boxes / totals[:, None], finds.scores + _VOTING_SOFTNESS * np.log(totals), finds.poses)
    return voted.take(np.argsort(-voted.scores, kind="stable"))


def turned_sizes(spread: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Return the width and height, over their root mean square, of an ellipse with this ``spread`` at each pose."""
    variances = np.einsum("nij,jk,nik->ni", poses[:, :2, :2], spread, poses[:, :2, :2])
    return np.sqrt(variances / variances.mean(axis=1, keepdims=True))
