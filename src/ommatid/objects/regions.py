"""The connected regions of a model's classes, each of which holds one object or a clump of them."""

from dataclasses import dataclass, replace

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.objects.fragments import NO_ENDS, Fragments, Window, join_pixels
from ommatid.objects.labelling import Parts

Array = np.ndarray
# A region's `certainty` adds up two lengths of outline: 1 for each pixel's side on the ground, and this on a class.
_ON_A_CLASS = 2**32
# A rim is at most so many of the network's pixels wide. Over this share of its outline lies on the ground, and as
# much on another class.
_RIM_WIDTH = 3.0
_RIM_SHARE = 0.3


@dataclass(frozen=True)
class RegionRule:
    """Takes a plane of outputs for each class. It judges each region by itself, and never beside the others.

    Attributes
    ----------
    ground : int
        The class that holds no objects.
    enlargement : float
        The planes' pixels to one of the network's, each way.
    speck, sure : float
        A region is a speck if it has less area than the first, in the network's pixels, and the model's probability
        nowhere in it reaches the second.
    keeps_specks : bool
        Whether specks are kept, as for the stitching of a volume to judge.
    """

    ground: int
    enlargement: float = 1.0
    speck: float = 100.0
    sure: float = 0.97
    keeps_specks: bool = False
    halo: int = 1

    def for_slices(self) -> "RegionRule":
        """See `SplittingRule`."""
        return replace(self, keeps_specks=True)

    def fragments(self, values: Array, window: Window) -> Fragments:
        """See `Rule`. A fragment's kind is its class's number, from 1, and its peak is its greatest probability."""
        kinds, sureness = _winners(np.ascontiguousarray(values, np.float32), self.ground)
        return join_pixels(window, kinds, kinds, NO_ENDS, _outline_lengths(kinds), sureness)

    def are_specks(self, properties: Array) -> Array:
        """See `SplittingRule`. The rim of another class's object counts as one."""
        is_doubtful = (properties["area"] < self.speck * self.enlargement**2) & (properties["peak"] < self.sure)
        on_classes, on_ground = np.divmod(properties["certainty"], _ON_A_CLASS)
        lies_between = np.minimum(on_classes, on_ground) > _RIM_SHARE * (on_classes + on_ground)
        return is_doubtful | (lies_between & (thicknesses(properties) <= _RIM_WIDTH * self.enlargement))

    def objects(self, parts: Parts) -> Array:
        """See `Rule`."""
        is_dropped = self.are_specks(parts.properties) & (not self.keeps_specks)
        return np.where(is_dropped, -1, np.arange(len(is_dropped)))


def thicknesses(properties: Array) -> Array:
    """Return twice each region's area over its outline's length, which is a disc's radius and a band's width."""
    sides = np.sum(np.divmod(properties["certainty"], _ON_A_CLASS), axis=0)
    # Along the pixels' sides, an outline is on average 4 / pi times as long as it is.
    return 2 * properties["area"] / np.maximum(1, sides * np.pi / 4)


@kernel
def _winners(outputs: Array, ground: int) -> tuple[Array, Array]:
    """Return each pixel's class from 1, or 0 for the ground; and its probability against the runner-up."""
    count, height, width = outputs.shape
    kinds = np.zeros((height, width), np.uint8)
    sureness = np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            best, second = 0, -np.inf
            for label in range(1, count):
                second = max(second, min(outputs[label, y, x], outputs[best, y, x]))
                best = label if outputs[label, y, x] > outputs[best, y, x] else best
            if best != ground:
                kinds[y, x] = best + 1
                sureness[y, x] = 1 / (1 + np.exp(second - outputs[best, y, x]))
    return kinds, sureness


@kernel
def _outline_lengths(kinds: Array) -> Array:
    """Return how many sides of each pixel lie on its region's outline, of which the image's edge is no part."""
    height, width = kinds.shape
    lengths = np.zeros((height, width), np.int64)
    for y in range(height):
        for x in range(width):
            if kinds[y, x] == 0:
                continue
            above, below = kinds[max(y - 1, 0), x], kinds[min(y + 1, height - 1), x]
            for other in (above, below, kinds[y, max(x - 1, 0)], kinds[y, min(x + 1, width - 1)]):
                if other != kinds[y, x]:
                    lengths[y, x] += _ON_A_CLASS if other else 1
    return lengths
