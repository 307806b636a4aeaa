"""What tracking keeps of each object: its moments, its box and a coarse mask. Lengths are in widths of a pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.objects.batches import neighbourhoods
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.lengths import relative_sides

Array = np.ndarray
_PLANE_GRID, _VOLUME_GRID = (1, 16, 16), (8, 8, 8)
# Two objects touch if their centres lie within this many times their radii together.
_TOUCHING = 1.25
_PLANE_WINDOW, _VOLUME_WINDOW = (1, 1024, 1024), (64, 256, 256)


@dataclass(frozen=True, eq=False)
class ObjectMoments:
    """The ``areas``, ``centres`` and ``covariances`` of some objects, or of pairs that are taken as one.

    ``are_cut_off`` says which of them reach the image's edge.
    """

    areas: Array
    centres: Array
    covariances: Array
    are_cut_off: Array

    def __len__(self) -> int:
        return len(self.areas)

    @property
    def dimensions(self) -> int:
        """2 or 3."""
        return self.centres.shape[1]

    def take(self, rows: Array) -> "ObjectMoments":
        """Return those of some objects."""
        return ObjectMoments(self.areas[rows], self.centres[rows], self.covariances[rows], self.are_cut_off[rows])

    def pooled(self, one: Array, other: Array) -> "ObjectMoments":
        """Return those of pairs of objects."""
        areas = self.areas[one] + self.areas[other]
        share = (self.areas[other] / areas)[:, None]
        apart = self.centres[other] - self.centres[one]
        within = self.covariances[one] + share[..., None] * (self.covariances[other] - self.covariances[one])
        between = (share * (1 - share) * apart)[:, :, None] * apart[:, None]
        are_cut_off = self.are_cut_off[one] | self.are_cut_off[other]
        return ObjectMoments(areas, self.centres[one] + share * apart, within + between, are_cut_off)

    def separations(self, one: Array, other: Array) -> Array:
        """Return the log of the distance within each pair, in the size of the two together."""
        distances = np.linalg.norm(self.centres[one] - self.centres[other], axis=1).clip(1e-3)
        return np.log(distances) - np.log(self.areas[one] + self.areas[other]) / self.dimensions

    def inequalities(self, one: Array, other: Array) -> Array:
        """Return the log of the areas' ratio within each pair."""
        return np.log(self.areas[one] / self.areas[other])

    def touch(self, one: Array, other: Array) -> Array:
        """Say which pairs about touch, as ellipses with their moments."""
        apart = self.centres[other] - self.centres[one]
        variances = [np.einsum("ni,nij,nj->n", apart, self.covariances[rows], apart) for rows in (one, other)]
        reaches = np.sqrt((self.dimensions + 2) * np.array(variances)).sum(axis=0)
        return (apart**2).sum(axis=1) < _TOUCHING * reaches

    @cached_property
    def shapes(self) -> Array:
        """A vector for each, whose length is half the logarithm of its axes' ratio, and which turns with its axis."""
        count = self.dimensions
        traces = np.trace(self.covariances, axis1=1, axis2=2)[:, None, None]
        uneven = (self.covariances / traces - np.eye(count) / count).reshape(-1, count**2)
        lengths = np.linalg.norm(uneven, axis=1, keepdims=True) + 1e-12
        return uneven / lengths * np.arctanh((lengths / np.sqrt(1 - 1 / count)).clip(max=0.999)) / 2

    @cached_property
    def elongations(self) -> Array:
        """The lengths of the `shapes`."""
        return np.linalg.norm(self.shapes, axis=1)

    @cached_property
    def axes(self) -> Array:
        """A unit vector along each one's long axis."""
        return np.linalg.eigh(self.covariances)[1][..., -1]


@dataclass(frozen=True, eq=False)
class FrameObjects:
    """The objects of one frame, in the order of their labels.

    Attributes
    ----------
    boxes : ndarray of shape (objects, 2, 3)
        The corner and the sides of each one's bounding box.
    masks : ndarray of shape (objects, depths, rows, columns)
        Which points of an even grid over that box are the object's.
    field : ndarray
        The sides of the frame.
    """

    moments: ObjectMoments
    boxes: Array
    masks: Array
    field: Array

    def __len__(self) -> int:
        return len(self.moments)


class Movie:
    """The ``frames`` of detections. Objects are numbered through all of them, and each has one of the ``times``."""

    def __init__(self, frames: Sequence[FrameObjects]) -> None:
        self.frames = frames
        self.starts = np.cumsum([0, *map(len, frames)])
        self.times = np.repeat(np.arange(len(frames)), np.diff(self.starts))
        parts = [frame.moments for frame in frames]
        self.moments = ObjectMoments(
            *(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(ObjectMoments))
        )
        self._boxes = np.concatenate([frame.boxes for frame in frames])
        self._masks = np.concatenate([frame.masks for frame in frames])

    def __len__(self) -> int:
        return len(self.times)

    def numbers(self, time: int) -> Array:
        """Return those of one frame's objects."""
        return np.arange(self.starts[time], self.starts[time + 1])

    def take(self, numbers: Array) -> FrameObjects:
        """Return some objects of any frames."""
        return FrameObjects(
            self.moments.take(numbers), self._boxes[numbers], self._masks[numbers], self.frames[0].field
        )


def detect(frame: LabelFrame) -> FrameObjects:
    """Reduce a frame's objects, which are read a window at a time."""
    count, sides = len(frame.labels), relative_sides(frame)
    sums = np.zeros((count, 4, 4))
    masks = np.zeros((count, *(_VOLUME_GRID if frame.is_volume else _PLANE_GRID)), bool)
    for rows, window in neighbourhoods(frame.bounds, _VOLUME_WINDOW if frame.is_volume else _PLANE_WINDOW, frame.name):
        labels = np.ascontiguousarray(frame.by_rows[window[0], window[1], window[2]][..., 0], np.uint32)
        _gather(labels, rows, frame.bounds[rows] - [span.start for span in window], sums, masks)

    used = slice(0 if frame.is_volume else 1, 3)
    starts, stops = frame.bounds[:, 0], frame.bounds[:, 1]
    pixel_counts = sums[:, 3, 3]
    means = sums[:, 3, :3] / pixel_counts[:, None]
    # A pixel is a little square, with a variance of its own.
    covariances = sums[:, :3, :3] / pixel_counts[:, None, None] - means[:, :, None] * means[:, None] + np.eye(3) / 12
    moments = ObjectMoments(
        pixel_counts * sides[used].prod(),
        ((starts + means + 0.5) * sides)[:, used],
        (covariances * np.outer(sides, sides))[:, used, used],
        ((starts == 0) | (stops == frame.shape[:3]))[:, used].any(axis=1),
    )
    boxes = np.stack([starts, stops - starts], axis=1) * sides
    return FrameObjects(moments, boxes, masks, (np.array(frame.shape[:3]) * sides)[used])


@kernel
def _gather(labels: Array, rows: Array, bounds: Array, sums: Array, masks: Array) -> None:
    """Sum the products of (depth, row, column, 1) within each object's box, and sample its mask."""
    for index, row in enumerate(rows):
        (front, top, left), (back, bottom, right) = bounds[index]
        box = labels[front:back, top:bottom, left:right]
        for z in range(box.shape[0]):
            for y in range(box.shape[1]):
                count = across = squares = 0
                for x in range(box.shape[2]):
                    if box[z, y, x] == row + 1:
                        count, across, squares = count + 1, across + x, squares + x * x
                constant = (z, y, 0, 1)
                for one in range(4):
                    for other in range(4):
                        sums[row, one, other] += count * constant[one] * constant[other]
                    sums[row, one, 2] += across * constant[one]
                    sums[row, 2, one] += across * constant[one]
                sums[row, 2, 2] += squares
        _, depths, height, width = masks.shape
        for z in range(depths):
            for y in range(height):
                line = box[(2 * z + 1) * box.shape[0] // (2 * depths), (2 * y + 1) * box.shape[1] // (2 * height)]
                for x in range(width):
                    masks[row, z, y, x] = line[(2 * x + 1) * len(line) // (2 * width)] == row + 1


def shares_covered(first: FrameObjects, ones: Array, shifts: Array, second: FrameObjects, others: Array) -> Array:
    """Return the share of each of some objects that lies on one of the ``others``, once it has been shifted."""
    shifts = np.pad(shifts, [(0, 0), (3 - shifts.shape[1], 0)])
    return _shares_covered(first.boxes, first.masks, ones, shifts, second.boxes, second.masks, others)


@kernel
def _shares_covered(
    boxes: Array, masks: Array, ones: Array, shifts: Array, other_boxes: Array, other_masks: Array, others: Array
) -> Array:
    shares = np.zeros(len(ones))
    grid = masks.shape[1:]
    cells = np.empty((3, max(grid)), np.int64)
    for pair in range(len(ones)):
        box, other_box = boxes[ones[pair]], other_boxes[others[pair]]
        mask, other_mask = masks[ones[pair]], other_masks[others[pair]]
        for axis in range(3):
            for cell in range(grid[axis]):
                place = box[0, axis] + shifts[pair, axis] + (cell + 0.5) / grid[axis] * box[1, axis]
                share = (place - other_box[0, axis]) / other_box[1, axis]
                cells[axis, cell] = int(share * grid[axis]) if 0 <= share < 1 else -1
        covered = 0
        for z in range(grid[0]):
            for y in range(grid[1]):
                if cells[0, z] >= 0 and cells[1, y] >= 0:
                    line = other_mask[cells[0, z], cells[1, y]]
                    for x in range(grid[2]):
                        covered += mask[z, y, x] and cells[2, x] >= 0 and line[cells[2, x]]
        if covered:
            shares[pair] = covered / mask.sum()
    return shares
