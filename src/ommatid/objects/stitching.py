"""Joining the objects of a volume's planes into objects in three dimensions.

A plane's object is a *slice*. Slices that overlap are joined from the widest passage to the narrowest, unless the
passage is a neck. Only two planes' tiles are read at a time.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.images.tiles import Tile, tiles, with_halo
from ommatid.objects.contacts import merge_specks
from ommatid.objects.distances import distances_within
from ommatid.objects.fragments import find_root
from ommatid.objects.labelling import Labelling, connected
from ommatid.threads import Map

Array = np.ndarray
# Two slices by their numbers in the volume, the pixels that they share, and the radius of the widest circle in both.
_OVERLAPS = np.dtype([("one", "i8"), ("other", "i8"), ("area", "i8"), ("width", "f4")])
_TILE = (1024, 1024)
_MOST_RADIUS = 64
# A passage is a neck if it is narrower than this share of the thinner side. In a long object it takes a deeper one.
_NECK = 0.8
_LONG_NECK = 0.6
_LONG = 2.5
# Slices with this intersection over union are joined first, so that one that spans two objects cannot join those.
_ALIKE = 0.6
# A part under this share of its class's typical volume joins what it touches.
_PART = 0.15


def stitch(
    planes: Sequence[Labelling], aspect: float, are_specks: Array, parallel_map: Map = map
) -> tuple[list[Array], int]:
    """Return, for each plane, its slices' objects, numbered from 1 by their first voxels; and how many are left out.

    An object is left out, and its slices get 0, if all of them ``are_specks``.
    """
    properties = np.concatenate([plane.properties for plane in planes])
    depths = np.repeat(np.arange(len(planes)), [len(plane.properties) for plane in planes])
    overlaps, radii = _overlaps(planes, parallel_map)
    overlaps = overlaps[properties["kind"][overlaps["one"]] == properties["kind"][overlaps["other"]]]

    areas = properties["area"].astype(float)
    one, other = overlaps["one"], overlaps["other"]
    is_alike = overlaps["area"] > _ALIKE * (areas[one] + areas[other] - overlaps["area"])
    # An object that leans loses some width from one plane to the next.
    widths = np.minimum(overlaps["width"] + aspect / 2, np.minimum(radii[one], radii[other]))
    order = np.lexsort((-widths, depths[other] - depths[one], ~is_alike))
    meet = np.column_stack([one, other])[order]

    volumes = areas * aspect
    groups = _merge_unless_necked(meet, widths[order], radii.astype(float), volumes, depths.copy(), depths.copy())
    volumes = np.bincount(groups, areas, len(areas)).astype(float)
    typical = _typical_sizes(volumes, properties["kind"])
    groups = merge_specks(meet, groups, volumes, _PART * typical)
    is_kept = np.isin(groups, groups[~are_specks])
    return numbered_by_plane(np.where(is_kept, groups, -1), planes), len(np.unique(groups[~is_kept]))


def _typical_sizes(sizes: Array, kinds: Array) -> Array:
    """Return, for each part, the size of a typical one of its kind."""
    typical = np.zeros(len(sizes))
    for kind in np.unique(kinds):
        typical[kinds == kind] = _typical_size(sizes[kinds == kind])
    return typical


def _typical_size(areas: Array) -> float:
    """Return a median in which each object counts by its width, so that specks cannot sway it."""
    areas = np.sort(areas)
    widths = np.cumsum(np.sqrt(areas))
    return float(areas[np.searchsorted(widths, widths[-1] / 2)])


def touching(planes: Sequence[Labelling], parallel_map: Map = map) -> Array:
    """Return, for each slice, a number that it shares with all of its kind that a chain of overlaps reaches."""
    kinds = np.concatenate([plane.properties["kind"] for plane in planes])
    starts = np.cumsum([0, *(len(plane.properties) for plane in planes)])

    def overlaps_under(tile: Tile) -> Array:
        found = [np.zeros(0, _OVERLAPS)]
        for depth, (above, below) in enumerate(pairwise(plane[tile] for plane in planes)):
            overlaps = _merged(_runs(above.astype(np.int64), below.astype(np.int64), (above > 0) & (below > 0)))
            overlaps["one"] += starts[depth] - 1
            overlaps["other"] += starts[depth + 1] - 1
            found.append(overlaps)
        return np.concatenate(found)

    if len(planes) == 1:
        return np.arange(len(kinds))
    overlaps = np.concatenate(list(parallel_map(overlaps_under, tiles(planes[0].shape, _TILE))))
    pairs = np.column_stack([overlaps["one"], overlaps["other"]])
    return connected(len(kinds), pairs[kinds[pairs[:, 0]] == kinds[pairs[:, 1]]])


def numbered_by_plane(groups: Array, planes: Sequence[Labelling]) -> list[Array]:
    """Return the slices' groups, numbered from 1 in the order in which they come. The group -1 becomes 0."""
    is_kept = groups >= 0
    _, firsts, inverse = np.unique(groups[is_kept], return_index=True, return_inverse=True)
    numbers = np.zeros(len(groups), np.int64)
    numbers[is_kept] = 1 + np.argsort(np.argsort(firsts))[inverse]
    return np.split(numbers, np.cumsum([len(plane.properties) for plane in planes])[:-1])


def _overlaps(planes: Sequence[Labelling], parallel_map: Map) -> tuple[Array, Array]:
    """Return each pair of slices that overlap from one or two planes apart, and every slice's inscribed radius."""
    starts = np.cumsum([0, *(len(plane.properties) for plane in planes)])
    radii = np.zeros(starts[-1], np.float32)
    found = [np.zeros(0, _OVERLAPS)]
    for overlaps, widest in parallel_map(partial(_in_column, planes, starts), tiles(planes[0].shape, _TILE)):
        found += overlaps
        for slices in widest:
            np.maximum.at(radii, slices["one"], slices["width"])
    return _merged(np.concatenate(found)), radii


def _in_column(planes: Sequence[Labelling], starts: Array, tile: Tile) -> tuple[list[Array], list[Array]]:
    """Through all planes under one tile: the overlaps, and each slice's overlap with itself."""
    outer, inner = with_halo(tile, _MOST_RADIUS, planes[0].shape)
    overlaps, widest = [], []
    last: tuple[Array, Array] | None = None
    before_last: tuple[Array, Array] | None = None
    for plane, start in zip(planes, starts, strict=False):
        labels = plane[outer].astype(np.int64)
        widths = distances_within(labels, _MOST_RADIUS)[inner]
        slices = np.where(labels[inner] > 0, labels[inner] + start - 1, -1)
        widest.append(_merged(_runs(slices, slices, widths)))
        for earlier, its_widths in filter(None, (last, before_last)):
            overlaps.append(_merged(_runs(earlier, slices, np.minimum(widths, its_widths))))
        if last:
            # A bridge over this plane is as wide as all its slices together, in case it was split wrongly.
            together = distances_within(labels.clip(0, 1), _MOST_RADIUS)[inner]
            before_last = last[0], np.minimum(last[1], together)
        last = slices, widths
    return overlaps, widest


def _runs(ones: Array, others: Array, widths: Array) -> Array:
    """Return an overlap for each run of pixels in reading order that has a width and the same two slices."""
    places = np.flatnonzero(widths.ravel() > 0)
    ones, others, widths = ones.ravel()[places], others.ravel()[places], widths.ravel()[places]
    starts = np.flatnonzero((np.diff(ones, prepend=-1) != 0) | (np.diff(others, prepend=-1) != 0))
    runs = np.empty(len(starts), _OVERLAPS)
    runs["one"], runs["other"], runs["area"] = ones[starts], others[starts], np.diff(starts, append=len(places))
    runs["width"] = np.maximum.reduceat(widths, starts)
    return runs


def _merged(overlaps: Array) -> Array:
    """Sum the overlaps into one entry for each pair, in rising order."""
    overlaps = overlaps[np.lexsort((overlaps["other"], overlaps["one"]))]
    starts = np.flatnonzero((np.diff(overlaps["one"], prepend=-1) != 0) | (np.diff(overlaps["other"], prepend=-1) != 0))
    merged = overlaps[starts]
    merged["area"] = np.add.reduceat(overlaps["area"], starts)
    merged["width"] = np.maximum.reduceat(overlaps["width"], starts)
    return merged


@kernel
def _merge_unless_necked(
    meet: Array, widths: Array, radii: Array, volumes: Array, firsts: Array, lasts: Array
) -> Array:
    """Go through the passages in order. Gives each slice's group, as one of its members.

    ``firsts`` and ``lasts`` are the groups' planes. Two that lie side by side in most of them are two objects.
    """
    parents = np.arange(len(radii))
    for index in range(len(meet)):
        one, other = find_root(parents, meet[index, 0]), find_root(parents, meet[index, 1])
        shared_planes = min(lasts[one], lasts[other]) - max(firsts[one], firsts[other]) + 1
        shorter = min(lasts[one] - firsts[one], lasts[other] - firsts[other]) + 1
        if one == other or (shared_planes >= 2 and 2 * shared_planes > shorter):
            continue
        is_long = volumes[one] + volumes[other] > _LONG * 4 / 3 * np.pi * (radii[one] ** 3 + radii[other] ** 3)
        thinner = min(radii[one], radii[other])
        if widths[index] >= min((_LONG_NECK if is_long else _NECK) * thinner, thinner - 1):
            parents[other] = one
            volumes[one] += volumes[other]
            radii[one] = max(radii[one], radii[other])
            firsts[one], lasts[one] = min(firsts[one], firsts[other]), max(lasts[one], lasts[other])
    return np.array([find_root(parents, item) for item in range(len(parents))], np.int64)
