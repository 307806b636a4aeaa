"""The sizes at which a class is sought."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_ANGLES = 24


def mean_sides(boxes: np.ndarray, rotate: bool = False) -> np.ndarray:
    """Return each box's size. If boxes may rotate, it comes from the diagonal, which changes less than the area."""
    return np.sqrt((boxes[:, 2:] ** 2).mean(axis=1) if rotate else boxes[:, 2:].prod(axis=1))


@dataclass(frozen=True)
class Geometry:
    """Images are resized by ``scale``, which makes a typical box ``size`` (width, height) working pixels.

    Objects are sought at ``zooms`` times that size and, if they ``rotate``, at 24 angles.
    """

    scale: float
    size: Sequence[float]
    zooms: Sequence[float]
    rotate: bool = False

    @classmethod
    def of(cls, boxes: np.ndarray, side: float, *, pyramid: bool, rotate: bool = False) -> "Geometry":
        """Make the typical one of these boxes ``side`` pixels, but not too thin to see."""
        size = np.median(boxes[:, 2:], axis=0)
        if rotate:
            size = np.full(2, np.median(mean_sides(boxes, True)))
        scale = min(max(side / size.prod() ** 0.5, 0.83 * side / size.min()), 6 * side / size.max())
        levels = 3 * np.log2(mean_sides(boxes, rotate) / size.prod() ** 0.5)
        # Very few marks say little about how sizes vary.
        least = int(levels.std() > 0.1 or len(boxes) < 3)
        low, high = np.rint(np.percentile(levels, [15, 85])).clip(-2, 2).astype(int)
        zooms = 2 ** (np.arange(min(low, -least), max(high, least) + 1) / 3) if pyramid else np.ones(1)
        return cls(float(scale), (size * scale).tolist(), zooms.tolist(), rotate)

    def serves(self, other: "Geometry") -> bool:
        """Say whether this one seeks what ``other`` does, within a tenth in width and height."""
        ratios = np.divide(self.size, other.size) * other.scale / self.scale
        return bool(np.abs(np.log(ratios)).max() < 0.1) and set(other.zooms) <= set(self.zooms)

    @property
    def side(self) -> float:
        return (self.size[0] * self.size[1]) ** 0.5

    @property
    def angles(self) -> np.ndarray:
        return np.arange(_ANGLES if self.rotate else 1) * 2 * np.pi / _ANGLES

    def poses(self, boxes: np.ndarray) -> np.ndarray:
        """Upright windows on boxes in working pixels. A pose maps offsets in a window to a scene's pixel indices."""
        poses = np.tile(np.eye(3), (len(boxes), 1, 1))
        poses[:, 0, 0] = poses[:, 1, 1] = mean_sides(boxes, self.rotate) / self.side
        poses[:, :2, 2] = boxes[:, :2] + boxes[:, 2:] / 2 - 0.5
        return poses

    def boxes(self, poses: np.ndarray) -> np.ndarray:
        """Return the typical box at each pose."""
        sizes = np.sqrt(np.abs(np.linalg.det(poses)))[:, None] * self.size
        return np.hstack([poses[:, :2, 2] + 0.5 - sizes / 2, sizes])


def moves(shifts: np.ndarray, zooms: np.ndarray | float = 1.0, angles: np.ndarray | float = 0.0) -> np.ndarray:
    """Return a change of pose for each row of ``shifts``."""
    result = np.tile(np.eye(3), (len(shifts), 1, 1))
    result[:, 0, 0] = result[:, 1, 1] = zooms * np.cos(angles)
    result[:, 1, 0], result[:, :2, 2] = zooms * np.sin(angles), shifts
    result[:, 0, 1] = -result[:, 1, 0]
    return result


# The square's eight symmetries. The last four exchange width and height.
TURNS = np.array([np.diag([x, y, 1.0])[axes] for axes in ([0, 1, 2], [1, 0, 2]) for y in (1, -1) for x in (1, -1)])
