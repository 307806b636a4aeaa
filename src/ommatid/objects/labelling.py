"""Joining all tiles' fragments into numbered objects, which can then be read like any label image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ommatid.images.cache import TileCache, assemble, compress, decompress
from ommatid.images.tiles import Tile, lengths_of, tiles, with_halo
from ommatid.objects.checkpoints import Checkpoints
from ommatid.objects.fragments import LINKS, PROPERTIES, Fragments, Window
from ommatid.threads import Map, Progress

Array = np.ndarray


class Parts(NamedTuple):
    """The ``properties`` of a whole plane's parts; and pairs of them that ``meet``, with the ``heights`` there."""

    properties: Array
    meet: Array
    heights: Array


class Rule(Protocol):
    """A way to tell objects apart."""

    @property
    def halo(self) -> int:
        """How many pixels around a tile its fragments depend on."""

    def fragments(self, values: Array, window: Window) -> Fragments:
        """Cut a tile into fragments. The ``values`` are those that this rule takes, and cover the window."""

    def objects(self, parts: Parts) -> Array:
        """Return, for each part, a number that it shares with the rest of its object, or -1 to drop it."""


class SplittingRule(Rule, Protocol):
    """A way to tell objects apart in a network's outputs."""

    def for_slices(self) -> "SplittingRule":
        """Return the rule for a volume's planes, where a speck may be the end of an object, and so is kept."""

    def are_specks(self, properties: Array) -> Array:
        """Say which of the objects with these properties would be left out of a plane by itself."""


def label_type(largest: int) -> np.dtype:
    """Return the type of an image with labels up to this one. Most programs take 16 bits, and fewer save little."""
    return np.promote_types(np.uint16, np.min_scalar_type(largest))


class _CachedTile(NamedTuple):
    """A tile, its ``fragments`` among all those of the plane, and the cache's numbers for what they consist of."""

    tile: Tile
    fragments: slice
    labels: int
    properties: int
    links: int

    def fetch_labels(self, cache: TileCache) -> Array:
        return decompress(cache.fetch(self.labels), np.int32, lengths_of(self.tile))


class _Drawn(NamedTuple):
    """Pixels that lie over the tiles, each with the index of its fragment."""

    rows: Array
    columns: Array
    fragments: Array


@dataclass(frozen=True, eq=False)
class Labelling:
    """A plane's objects, numbered from 1 in the reading order of their first pixels. Any window of it can be read.

    Attributes
    ----------
    properties : ndarray of `PROPERTIES`
        Those of each object.
    side : (int, int)
        The rows and columns of the tiles in which it is kept.
    left_out : int
        How many pieces its rule has dropped.
    """

    shape: tuple[int, ...]
    properties: Array
    side: tuple[int, int]
    _cache: TileCache
    _tiles: list[_CachedTile]
    _numbers: Array
    left_out: int = 0
    _drawn: tuple[_Drawn, ...] = ()

    @cached_property
    def dtype(self) -> np.dtype:
        """A type that holds its numbers."""
        return label_type(int(self._numbers.max(initial=0)))

    def __getitem__(self, window: Tile, /) -> Array:
        def read(index: int, part: Tile) -> Array:
            cached = self._tiles[index]
            numbers = np.append(0, self._numbers[cached.fragments]).astype(self.dtype)
            return numbers.take(cached.fetch_labels(self._cache)[part])

        numbers = assemble(window, self.shape, self.side, self.dtype, read)
        top, left = (span.indices(length)[0] for span, length in zip(window, self.shape, strict=False))
        for drawn in self._drawn:
            rows, columns = drawn.rows - top, drawn.columns - left
            is_inside = (rows >= 0) & (rows < numbers.shape[0]) & (columns >= 0) & (columns < numbers.shape[1])
            numbers[rows[is_inside], columns[is_inside]] = self._numbers[drawn.fragments[is_inside]]
        return numbers

    def with_objects(self, objects: Sequence[Array]) -> "Labelling":
        """Return one with more objects, which are given as rising flat places. They lie on no other, and come last."""
        if not objects:
            return self
        areas = np.array([len(places) for places in objects])
        starts = np.cumsum(areas) - areas
        rows, columns = np.divmod(np.concatenate(objects), self.shape[1])
        added = np.zeros(len(objects), PROPERTIES)
        added["first"], added["area"], added["kind"] = [places[0] for places in objects], areas, 1
        added["top"], added["bottom"] = rows[starts], rows[starts + areas - 1] + 1
        added["left"], added["right"] = np.minimum.reduceat(columns, starts), np.maximum.reduceat(columns, starts) + 1

        order = np.arange(len(objects))
        return replace(
            self,
            properties=np.concatenate([self.properties, added]),
            _numbers=np.append(self._numbers, len(self.properties) + 1 + order),
            _drawn=(*self._drawn, _Drawn(rows, columns, np.repeat(len(self._numbers) + order, areas))),
        )

    def renumbered(self, numbers: Array) -> "Labelling":
        """Return one that reads as these numbers, of which 0 drops an object. Its properties keep their order."""
        return replace(self, _numbers=np.append(0, numbers)[self._numbers])

    def merged(self, groups: Array) -> tuple["Labelling", Array]:
        """Make one object of all that share a group, and drop those of the group -1.

        Return the new labelling, and each old object's index in it, or -1.
        """
        indices, properties = _in_reading_order(self.properties, groups)
        return replace(self.renumbered(indices + 1), properties=properties), indices


@dataclass(frozen=True)
class _Cutter:
    """Cuts a tile of a plane of this ``size`` into fragments. It may be sent to another machine."""

    read: Callable[[Tile], Array]
    rule: Rule
    size: tuple[int, ...]
    compresses: bool
    checkpoints: Checkpoints | None

    def __call__(self, tile: Tile) -> Fragments:
        if self.checkpoints and (saved := self.checkpoints.load(tile)):
            return saved
        outer, inner = with_halo(tile, self.rule.halo, self.size)
        fragments = self.rule.fragments(self.read(outer), Window(outer, inner, self.size[1]))
        if self.compresses or self.checkpoints:
            fragments = fragments._replace(labels=compress(np.asarray(fragments.labels)))
        if self.checkpoints:
            self.checkpoints.save(tile, fragments)
        return fragments


def label_plane(
    read: Callable[[Tile], Array],
    rule: Rule,
    size: tuple[int, ...],
    side: tuple[int, int],
    cache: TileCache | None = None,
    parallel_map: Map = map,
    progress: Progress | None = None,
    *,
    is_remote: bool = False,
    checkpoints: Checkpoints | None = None,
) -> Labelling:
    """Find the objects in the values that ``read`` gives for any window. The ``side`` of the tiles changes nothing.

    If the map ``is_remote``, the tiles are compressed for their way back.
    """
    cache = cache or TileCache()
    squares = list(tiles(size, side))
    compresses = is_remote or not cache.reserve(np.dtype(np.int32).itemsize * size[0] * size[1])
    cutter = _Cutter(read, rule, size, compresses, checkpoints)
    cached_tiles = []
    count = 0
    for tile, fragments in zip(squares, parallel_map(cutter, squares), strict=True):
        fragments.links["fragment"] += count
        numbers = slice(count, count + len(fragments.properties))
        items = (fragments.labels, fragments.properties.tobytes(), fragments.links.tobytes())
        cached_tiles.append(_CachedTile(tile, numbers, *map(cache.put, items)))
        count = numbers.stop
        if progress:
            progress(len(cached_tiles), len(squares))

    part_of, parts = _parts(cached_tiles, cache, size, side)
    object_of, properties = _in_reading_order(parts.properties, rule.objects(parts))
    is_dropped = object_of < 0
    pieces = connected(len(object_of), parts.meet[is_dropped[parts.meet].all(axis=1)])
    left_out = len(np.unique(pieces[is_dropped]))
    return Labelling(tuple(size[:2]), properties, side, cache, cached_tiles, object_of[part_of] + 1, left_out)


def _parts(
    cached_tiles: list[_CachedTile], cache: TileCache, size: tuple[int, ...], side: tuple[int, int]
) -> tuple[Array, Parts]:
    """Join the fragments that are surely one. Return each fragment's part, and the parts."""
    pairs, heights = _linked_pairs(cached_tiles, cache, size, side)
    is_sure = np.isinf(heights)
    groups = connected(cached_tiles[-1].fragments.stop, pairs[is_sure])
    properties = np.empty(len(groups), PROPERTIES)
    for cached in cached_tiles:
        properties[cached.fragments] = np.frombuffer(cache.fetch(cached.properties), PROPERTIES)
    part_of, properties = _in_reading_order(properties, groups)
    return part_of, Parts(properties, part_of[pairs[~is_sure]], heights[~is_sure])


def _linked_pairs(
    cached_tiles: list[_CachedTile], cache: TileCache, size: tuple[int, ...], side: tuple[int, int]
) -> tuple[Array, Array]:
    """Return both fragments of each link, and its height. Each tile's labels are fetched once at most."""
    links = np.frombuffer(b"".join(bytes(cache.fetch(cached.links)) for cached in cached_tiles), LINKS)
    owners = links["place"] // size[1] // side[0] * -(-size[1] // side[1]) + links["place"] % size[1] // side[1]
    order = np.argsort(owners, kind="stable")
    pairs = np.repeat(links["fragment"][:, None], 2, axis=1)
    for some in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(links) else []:
        owner = cached_tiles[owners[some[0]]]
        rows, columns = np.divmod(links["place"][some], size[1])
        labels = owner.fetch_labels(cache)
        pairs[some, 1] = owner.fragments.start + labels[rows - owner.tile[0].start, columns - owner.tile[1].start] - 1
    return pairs, links["height"].copy()


def connected(count: int, pairs: Array) -> Array:
    """Return, for each of so many items, the lowest of all that the ``pairs`` connect it to.

    In each round, a group's lowest item points to the lowest group beside it. SciPy's graphs take longer to import
    than a small image takes to label.
    """
    lowest = np.arange(count)
    while len(pairs):
        np.minimum.at(lowest, pairs.max(axis=1), pairs.min(axis=1))
        while not np.array_equal(further := lowest[lowest], lowest):
            lowest = further
        pairs = lowest[pairs]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return lowest


def _in_reading_order(properties: Array, groups: Array) -> tuple[Array, Array]:
    """Return each item's group, numbered from 0 by the groups' first pixels, or -1; and each group's properties."""
    kept = np.flatnonzero(groups >= 0)
    kept = kept[np.lexsort((properties["first"][kept], groups[kept]))]
    is_start = np.diff(groups[kept], prepend=-1) != 0
    starts = np.flatnonzero(is_start)
    order = np.argsort(properties["first"][kept[starts]])

    joined = np.zeros(len(starts), PROPERTIES)
    ways = dict.fromkeys(("area", "certainty"), np.add) | dict.fromkeys(("first", "kind", "top", "left"), np.minimum)
    for name in PROPERTIES.names or ():
        joined[name] = ways.get(name, np.maximum).reduceat(properties[name][kept], starts)[order]
    numbers = np.full(len(properties), -1, np.int32)
    numbers[kept] = np.argsort(order)[np.cumsum(is_start) - 1]
    return numbers, joined
