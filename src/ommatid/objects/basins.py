"""Splitting any classes' regions at their necks, with no size given: a watershed of the distance to the outline."""

from dataclasses import dataclass

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.objects.contacts import highest_first, merge_specks, with_contacts
from ommatid.objects.distances import distances_within
from ommatid.objects.fragments import NO_MARKS, Fragments, Window, find_root, join_pixels
from ommatid.objects.labelling import Parts

Array = np.ndarray
# Deeper inside than this, all counts as equally deep. That bounds the halo.
_MOST_DEPTH = 64
_SMOOTHING = 1.0
_SMOOTHING_REACH = 3
# Two basins are one object if the pass between them is this share of the lower peak, or only so many pixels below it.
_NECK = 0.9
_LEAST_DIP = 0.7
# A worm or a fibre varies in width. So basins with this many times their inscribed circles' area need a deeper neck.
_LONG = 2.0
_LONG_NECK = 0.7
# Shares of a class's typical object: a smaller part joins what it touches, and a speck on its own is dropped.
_PART = 0.3
_SPECK = 0.15


@dataclass(frozen=True)
class BasinRule:
    """Takes a plane of outputs for each class. ``ground`` is the one that holds no objects."""

    ground: int
    speck: float = _SPECK

    def for_slices(self) -> "BasinRule":
        """See `SplittingRule`."""
        return BasinRule(self.ground, speck=0)

    @property
    def halo(self) -> int:
        """See `Rule`."""
        return _MOST_DEPTH + _SMOOTHING_REACH + 1

    def fragments(self, values: Array, window: Window) -> Fragments:
        """See `Rule`. A fragment's kind is its class's number, from 1."""
        from scipy import ndimage

        kinds, sureness = _winners(np.ascontiguousarray(values, np.float32), self.ground)
        # Where two objects touch without a neck, a model is often less sure.
        heights = distances_within(kinds, _MOST_DEPTH) * sureness**2
        heights = ndimage.gaussian_filter(heights, _SMOOTHING, mode="nearest", radius=_SMOOTHING_REACH)
        fragments = join_pixels(window, kinds, NO_MARKS, _uphill(kinds, heights), heights=heights)
        return with_contacts(fragments, window, kinds, heights)

    def objects(self, parts: Parts) -> Array:
        """See `Rule`."""
        properties = parts.properties
        meet, heights = highest_first(parts)
        groups = _merge_shallow(meet, heights, properties["peak"].copy(), properties["area"].copy())
        areas = np.bincount(groups, properties["area"], len(properties))
        typical = typical_sizes(areas, properties["kind"])
        groups = merge_specks(meet, groups, areas, _PART * typical)
        return np.where(areas[groups] >= self.speck * typical, groups, -1)


def typical_sizes(sizes: Array, kinds: Array) -> Array:
    """For each part, the size of a typical one of its kind."""
    typical = np.zeros(len(sizes))
    for kind in np.unique(kinds):
        typical[kinds == kind] = _typical_size(sizes[kinds == kind])
    return typical


def _typical_size(areas: Array) -> float:
    """A median that neither many specks nor one large clump can sway: each object counts by its width."""
    areas = np.sort(areas)
    widths = np.cumsum(np.sqrt(areas))
    return float(areas[np.searchsorted(widths, widths[-1] / 2)])


@kernel
def _winners(outputs: Array, ground: int) -> tuple[Array, Array]:
    """Each pixel's class from 1, or 0 for the ground; and its probability against the runner-up."""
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
def _uphill(kinds: Array, heights: Array) -> Array:
    """Each pixel's highest neighbour of its kind, or itself. Of equals it is the first, so a plateau drains too."""
    height, width = kinds.shape
    ends = np.zeros((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            highest = -1.0
            for row in range(max(0, y - 1), min(height, y + 2) if kinds[y, x] else 0):
                for column in range(max(0, x - 1), min(width, x + 2)):
                    if kinds[row, column] == kinds[y, x] and heights[row, column] > highest:
                        highest = heights[row, column]
                        ends[y, x] = row * width + column
    return ends


@kernel
def _merge_shallow(meet: Array, heights: Array, peaks: Array, areas: Array) -> Array:
    """Go through the passes from the highest. Gives each basin's group, as one of its members."""
    parents = np.arange(len(peaks))
    for index in range(len(meet)):
        one, other = find_root(parents, meet[index, 0]), find_root(parents, meet[index, 1])
        lower = min(peaks[one], peaks[other])
        is_long = areas[one] + areas[other] > _LONG * np.pi * (peaks[one] ** 2 + peaks[other] ** 2)
        if one != other and heights[index] >= min((_LONG_NECK if is_long else _NECK) * lower, lower - _LEAST_DIP):
            parents[other] = one
            areas[one] += areas[other]
            peaks[one] = max(peaks[one], peaks[other])
    return np.array([find_root(parents, item) for item in range(len(parents))])
