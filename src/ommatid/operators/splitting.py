"""Splitting the regions of a model's classes into objects, with a shipped network that sees the image and the mask.

Each region is seen at the size that its own thickness calls for, so large and small objects may share an image.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from ommatid.backends.cpu import CpuRunner
from ommatid.images.cache import TileCache
from ommatid.images.resizing import read_resized, zoomed_size
from ommatid.images.tiles import Tile, aligned_halo, shifted, spread_over, with_halo
from ommatid.intensity.mixing import brightening
from ommatid.objects.contacts import highest_first, merge_specks, with_contacts
from ommatid.objects.flows import FlowRule
from ommatid.objects.fragments import Fragments, Window, join_pixels
from ommatid.objects.labelling import Labelling, Parts, label_plane
from ommatid.objects.regions import thicknesses
from ommatid.operators.engine import padded
from ommatid.threads import Map, Progress

Array = np.ndarray
# A region is halved in size until it is at most this thick. One that needs more halvings than these is left whole.
_THICKEST = 20.0
_MOST_HALVINGS = 4
# A class has a group of regions for each count of halvings from 0, and one for those that are left whole.
_GROUPS_A_CLASS = _MOST_HALVINGS + 2
# A part joins its neighbour if it has less area than this many times the square of its region's thickness.
# A clump is thicker than its objects, so that thickness counts only up to half of the above.
_LEAST_PART = 0.9
# So does one whose predicted distance nowhere reaches this, which gained 2 points of F1 on stained tissue.
_LEAST_PEAK = 0.75
# The pixels that tell how a class stands out lie this near the first pixel of each of so many regions.
_SAMPLE_REACH = 48
_SAMPLED_REGIONS = 12
# The network has learned from planes that were cut off at so many standard deviations.
_LIMIT = 20.0
# A reduced plane is read in strips of so many of its rows, which bounds the memory.
_STRIP = 64
# With seeds only from a distance of 0.8, worms fell into pieces and lost 20 points.
_RULE = FlowRule(crowd=3, core=0.5, floor=0.5)


@cache
def _runner() -> CpuRunner:
    """Return the network that ``scripts/pretrain_objects.py splitter`` makes."""
    from ommatid.trained.model import shipped_network

    splitter = shipped_network("ommatid.operators", "splitter.safetensors")
    return CpuRunner(splitter.network, splitter.weights)


def split_regions(
    regions: Labelling,
    read_image: Callable[[Tile], Array],
    cache: TileCache | None = None,
    parallel_map: Map = map,
    progress: Progress | None = None,
) -> tuple[Labelling, Array]:
    """Return the objects in the regions that a `RegionRule` has found, and the index of each one's region.

    ``read_image`` gives any window of the plane as (channels, rows, columns). No pixel of a region is lost.
    """
    splitter = _Splitter.of(regions, read_image)
    found = label_plane(regions.__getitem__, splitter, regions.shape, regions.side, cache, parallel_map, progress)
    indices = found.properties["kind"] - 1
    properties = found.properties.copy()
    properties["kind"] = regions.properties["kind"][indices]
    return replace(found, properties=properties, left_out=regions.left_out), indices


@dataclass(frozen=True, eq=False)
class _Splitter:
    """A `Rule` that takes the regions' numbers. A fragment's kind is the number of its region.

    Attributes
    ----------
    mixtures : dict
        For each class, the weights of the channels and the offset that give the plane which the network expects.
    """

    regions: Labelling
    read_image: Callable[[Tile], Array]
    mixtures: dict[int, tuple[Array, float]]

    @classmethod
    def of(cls, regions: Labelling, read_image: Callable[[Tile], Array]) -> "_Splitter":
        kinds = np.unique(regions.properties["kind"]).tolist()
        return cls(regions, read_image, {kind: _mixture(regions, read_image, kind) for kind in kinds})

    @cached_property
    def _halvings(self) -> Array:
        ratios = thicknesses(self.regions.properties) / _THICKEST
        return np.ceil(np.log2(ratios)).clip(0, _MOST_HALVINGS + 1).astype(int)

    @cached_property
    def _groups(self) -> Array:
        """For each number, a code of its class and its halvings. The network sees one such group at a time."""
        return np.append(0, self.regions.properties["kind"] * _GROUPS_A_CLASS + self._halvings).astype(np.int16)

    @cached_property
    def halo(self) -> int:
        return replace(_RULE, enlargement=2 ** min(self._halvings.max(initial=0), _MOST_HALVINGS)).halo

    def fragments(self, values: Array, window: Window) -> Fragments:
        numbers = values.astype(np.int32)
        groups = self._groups[numbers]
        ends = np.arange(numbers.size, dtype=np.int32).reshape(numbers.shape)
        marks = numbers.copy()
        distances = np.zeros(numbers.shape, np.float32)
        for group in (1 + np.flatnonzero(np.bincount(groups[window.inner].ravel())[1:])).tolist():
            halvings = group % _GROUPS_A_CLASS
            if halvings > _MOST_HALVINGS:
                continue
            inside = groups == group
            planes = self._planes_for_rule(group, inside, window.outer)
            _, path_ends, seeds, _ = replace(_RULE, enlargement=2**halvings).follow(planes)
            np.copyto(marks, 0, where=inside & (seeds == 0))
            np.copyto(distances, planes[1], where=inside)
            # A step may cross the gap to another region, which must not join the two.
            np.copyto(ends, path_ends, where=inside & (numbers.take(path_ends, mode="clip") == numbers))
        return with_contacts(join_pixels(window, numbers, marks, ends, heights=distances), window, numbers, distances)

    def objects(self, parts: Parts) -> Array:
        regions = parts.properties["kind"] - 1
        # A part in which the network sees no middle counts for nothing, and so joins a neighbour.
        areas = np.where(parts.properties["peak"] >= _LEAST_PEAK, parts.properties["area"], 0).astype(float)
        thickness = np.minimum(thicknesses(self.regions.properties), _THICKEST / 2 * 2.0**self._halvings)
        least = _LEAST_PART * thickness[regions] ** 2
        groups = merge_specks(highest_first(parts)[0], np.arange(len(areas)), areas, least)

        # What is still too small hangs on by a corner, and goes to the largest object of its region.
        by_area = np.argsort(areas[groups], kind="stable")
        largest = np.zeros(len(self.regions.properties), np.int64)
        largest[regions[by_area]] = groups[by_area]
        return np.where(areas[groups] < np.maximum(least, 4), largest[regions], groups)

    def _planes_for_rule(self, group: int, inside: Array, outer: Tile) -> Array:
        """Return what a `FlowRule` takes on a window. The network runs only on the box around the group's pixels."""
        rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
        box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        in_plane = shifted(box[0], outer[0].start), shifted(box[1], outer[1].start)
        size = zoomed_size(self.regions.shape, 0.5 ** (group % _GROUPS_A_CLASS))
        planes = np.zeros((4, *inside.shape), np.float32)
        planes[0] = inside
        planes[1:, *box] = read_resized(partial(self._fields, group, size), size, self.regions.shape, in_plane)
        return planes

    def _fields(self, group: int, size: tuple[int, int], window: Tile) -> Array:
        """Return the network's distance and flow on a window of the plane, which it sees at this ``size``."""
        runner = _runner()
        spans = (aligned_halo(window[axis], runner.halo, runner.alignment, size[axis]) for axis in (0, 1))
        (rows, inner_rows), (columns, inner_columns) = spans
        read = partial(read_resized, partial(self._inputs, group), self.regions.shape, size)
        step = size[0] if size == self.regions.shape else _STRIP
        strips = (slice(top, min(top + step, rows.stop)) for top in range(rows.start, rows.stop, step))
        planes = np.concatenate([read((strip, columns)) for strip in strips], axis=1)
        planes[1] = 2 * (planes[1] >= 0.5) - 1
        return runner(padded(planes, runner.padding), (inner_rows, inner_columns))[2:]

    def _inputs(self, group: int, window: Tile) -> Array:
        """Return the plane in which a group's class is bright, and the group's mask."""
        weights, offset = self.mixtures[group // _GROUPS_A_CLASS]
        bright = sum(
            weight * plane.astype(np.float32) for weight, plane in zip(weights, self.read_image(window), strict=True)
        )
        mask = (self._groups == group)[self.regions[window]]
        return np.stack([np.clip(bright - offset, -_LIMIT, _LIMIT), mask], dtype=np.float32)


def _mixture(regions: Labelling, read_image: Callable[[Tile], Array], kind: int) -> tuple[Array, float]:
    """Return the weights and the offset under which a class is bright, with the mean 0 and the variance 1 around it."""
    is_of_class = np.append(False, regions.properties["kind"] == kind)
    samples, masks = [], []
    for index in spread_over(np.flatnonzero(is_of_class[1:]).tolist(), _SAMPLED_REGIONS):
        row, column = divmod(int(regions.properties["first"][index]), regions.shape[1])
        window, _ = with_halo((slice(row, row + 1), slice(column, column + 1)), _SAMPLE_REACH, regions.shape)
        planes = read_image(window)[:, ::2, ::2]
        samples.append(planes.reshape(len(planes), -1))
        masks.append(is_of_class[regions[window][::2, ::2]].ravel())
    pixels = np.concatenate(samples, axis=1, dtype=float)
    weights = brightening(pixels, np.concatenate(masks))
    weights /= (weights @ pixels).std() or 1
    return weights.astype(np.float32), float((weights @ pixels).mean())
