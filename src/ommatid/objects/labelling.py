"""Joining all tiles' fragments into numbered objects, which can then be read like any label image."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import imagecodecs
import numpy as np

from ommatid.images.cache import Shelf, assembled
from ommatid.images.tiles import Tile, tiles, with_halo
from ommatid.objects.fragments import FACTS, LINKS, Fragments, Window
from ommatid.threads import Map, Progress

Array = np.ndarray


class Parts(NamedTuple):
    """The ``facts`` of a whole plane's parts; and pairs of them that ``meet``, with the ``heights`` there."""

    facts: Array
    meet: Array
    heights: Array


class Rule(Protocol):
    """A way to tell objects apart."""

    @property
    def halo(self) -> int:
        """How many pixels around a tile its fragments depend on."""

    def fragments(self, values: Array, window: Window) -> Fragments:
        """From the ``values`` that this rule takes, which cover the window."""

    def objects(self, parts: Parts) -> Array:
        """For each part, a number that it shares with the rest of its object, or -1 to drop it."""


class SplittingRule(Rule, Protocol):
    """A way to tell objects apart in a network's outputs."""

    def for_slices(self) -> "SplittingRule":
        """The same for the planes of a volume, where a speck may be the end of an object, and so is kept."""


def packed(fragments: Fragments) -> Fragments:
    """With labels that take a small share of the room."""
    return fragments._replace(labels=bytes(imagecodecs.zstd_encode(bytes(fragments.labels), 1)))


def unpacked(labels: Array | bytes, tile: Tile) -> Array:
    """A tile's, in either form."""
    if isinstance(labels, bytes):
        return np.frombuffer(imagecodecs.zstd_decode(labels), np.int32).reshape(tile[0].stop - tile[0].start, -1)
    return labels


def label_type(count: int) -> np.dtype:
    """Of a label image with so many objects. Most programs take 16 bits, and fewer would save little."""
    return np.dtype(np.uint16 if count <= np.iinfo(np.uint16).max else np.uint32)


class _Shelved(NamedTuple):
    """A tile, its ``fragments`` among all, and the shelf's numbers for what they consist of."""

    tile: Tile
    fragments: slice
    labels: int
    facts: int
    links: int


@dataclass(frozen=True, eq=False)
class Labelling:
    """A plane's objects, numbered from 1 in the reading order of their first pixels. It is a `ommatid.images.tiles.Source`.

    Attributes
    ----------
    facts : ndarray of `FACTS`
        Each object's.
    side : (int, int)
        That of the tiles.
    """

    shape: tuple[int, ...]
    facts: Array
    side: tuple[int, int]
    _shelf: Shelf
    _tiles: list[_Shelved]
    _numbers: Array

    @cached_property
    def dtype(self) -> np.dtype:
        """One that holds its numbers."""
        return label_type(int(self._numbers.max(initial=0)))

    def __getitem__(self, window: Tile, /) -> Array:
        def read(index: int, part: Tile) -> Array:
            tile, labels, numbers = self.stored(index)
            return numbers.take(unpacked(labels, tile)[part])

        return assembled(window, self.shape, self.side, self.dtype, read)

    def renumbered(self, numbers: Array) -> "Labelling":
        """One that reads as these numbers, of which 0 drops an object. Its ``facts`` keep their order."""
        return replace(self, _numbers=np.append(0, numbers)[self._numbers])

    def stored(self, index: int) -> tuple[Tile, Array | bytes, Array]:
        """A tile, its fragments' labels, and the object's number for each of those labels."""
        own = self._tiles[index]
        return own.tile, self._shelf.fetch(own.labels), np.append(0, self._numbers[own.fragments]).astype(self.dtype)


@dataclass(frozen=True)
class Cutter:
    """Cuts a tile of a plane of this ``size`` into fragments. It may be sent to another machine."""

    read: Callable[[Tile], Array]
    rule: Rule
    size: tuple[int, ...]
    packs: bool = False

    def __call__(self, tile: Tile) -> Fragments:
        outer, inner = with_halo(tile, self.rule.halo, self.size)
        fragments = self.rule.fragments(self.read(outer), Window(outer, inner, self.size[1]))
        return packed(fragments) if self.packs else fragments


def label_plane(
    read: Callable[[Tile], Array],
    rule: Rule,
    size: tuple[int, ...],
    side: tuple[int, int],
    shelf: Shelf | None = None,
    parallel_map: Map = map,
    progress: Progress | None = None,
) -> Labelling:
    """The objects in the values that ``read`` gives for any window. The ``side`` of the tiles changes nothing."""
    shelf = shelf or Shelf()
    squares = list(tiles(size, side))
    shelved = []
    count = 0
    for tile, fragments in zip(squares, parallel_map(Cutter(read, rule, size, shelf.packs), squares), strict=True):
        fragments.links["fragment"] += count
        own = slice(count, count + len(fragments.facts))
        stored = (fragments.labels, fragments.facts.tobytes(), fragments.links.tobytes())
        shelved.append(_Shelved(tile, own, *map(shelf.put, stored)))
        count = own.stop
        if progress:
            progress(len(shelved), len(squares))

    part_of, parts = _parts(shelved, shelf, size, side)
    object_of, object_facts = _in_reading_order(parts.facts, rule.objects(parts))
    return Labelling(tuple(size[:2]), object_facts, side, shelf, shelved, object_of[part_of] + 1)


def _parts(shelved: list[_Shelved], shelf: Shelf, size: tuple[int, ...], side: tuple[int, int]) -> tuple[Array, Parts]:
    """Join the fragments that are surely one. Gives each one's part too."""
    pairs, heights = _linked_pairs(shelved, shelf, size, side)
    is_sure = np.isinf(heights)
    groups = connected(shelved[-1].fragments.stop, pairs[is_sure])
    facts = np.empty(len(groups), FACTS)
    for own in shelved:
        facts[own.fragments] = np.frombuffer(shelf.fetch(own.facts), FACTS)
    part_of, facts = _in_reading_order(facts, groups)
    return part_of, Parts(facts, part_of[pairs[~is_sure]], heights[~is_sure])


def _linked_pairs(
    shelved: list[_Shelved], shelf: Shelf, size: tuple[int, ...], side: tuple[int, int]
) -> tuple[Array, Array]:
    """Both fragments of each link, and its height. Each tile's labels are fetched once at most."""
    links = np.frombuffer(b"".join(bytes(shelf.fetch(own.links)) for own in shelved), LINKS)
    owners = links["place"] // size[1] // side[0] * -(-size[1] // side[1]) + links["place"] % size[1] // side[1]
    order = np.argsort(owners, kind="stable")
    pairs = np.repeat(links["fragment"][:, None], 2, axis=1)
    for some in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(links) else []:
        owner = shelved[owners[some[0]]]
        rows, columns = np.divmod(links["place"][some], size[1])
        labels = unpacked(shelf.fetch(owner.labels), owner.tile)
        pairs[some, 1] = owner.fragments.start + labels[rows - owner.tile[0].start, columns - owner.tile[1].start] - 1
    return pairs, links["height"].copy()


def connected(count: int, pairs: Array) -> Array:
    """For each of so many items, a number that it shares with all that the ``pairs`` connect it to."""
    if len(pairs) == 0:
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _in_reading_order(facts: Array, groups: Array) -> tuple[Array, Array]:
    """Each item's group, numbered from 0 by the groups' first pixels, or -1; and the facts of each group."""
    kept = np.flatnonzero(groups >= 0)
    kept = kept[np.lexsort((facts["first"][kept], groups[kept]))]
    is_start = np.diff(groups[kept], prepend=-1) != 0
    starts = np.flatnonzero(is_start)
    order = np.argsort(facts["first"][kept[starts]])

    joined = np.zeros(len(starts), FACTS)
    ways = dict.fromkeys(("area", "certainty"), np.add) | dict.fromkeys(("first", "kind", "top", "left"), np.minimum)
    for name in FACTS.names or ():
        joined[name] = ways.get(name, np.maximum).reduceat(facts[name][kept], starts)[order]
    numbers = np.full(len(facts), -1, np.int32)
    numbers[kept] = np.argsort(order)[np.cumsum(is_start) - 1]
    return numbers, joined
