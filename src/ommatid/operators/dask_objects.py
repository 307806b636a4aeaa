"""A Dask array's objects. Numbering them takes all tiles, so the network runs at once, and only the labels are lazy."""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array
import numpy as np

from ommatid.images.cache import Shelf
from ommatid.images.tiles import Tile, spans
from ommatid.objects.labelling import Labelling, unpacked
from ommatid.operators.instances import ObjectFinder
from ommatid.operators.three_axes import Workers
from ommatid.volumes import Volume

_TILES_AT_A_TIME = 256


@dataclass(frozen=True)
class Lazy:
    """A Dask array as a `Source`. Each task reads its own window, so that no chunks pile up in memory."""

    array: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def __getitem__(self, tile: tuple[slice, ...], /) -> np.ndarray:
        return self.array[tile].compute(scheduler="synchronous")


def _dask_map(function: Any, items: Any) -> Any:
    """On whichever scheduler is in use."""
    items = list(items)
    task = dask.delayed(function, pure=False)
    for start in range(0, len(items), _TILES_AT_A_TIME):
        yield from dask.compute(
            *(task(dask.delayed(item, traverse=False)) for item in items[start:][:_TILES_AT_A_TIME])
        )


def _numbered(tile: Tile, labels: bytes, numbers: np.ndarray) -> np.ndarray:
    return numbers.take(unpacked(labels, tile))


def label_lazily(finder: ObjectFinder, image: Any, name: str, side: int) -> Any:
    """One plane's labels, in chunks of this side."""
    return _as_array(finder.label(Lazy(image), name, (side, side), Shelf(packs=True), _dask_map))


def label_volume_lazily(finder: ObjectFinder, volume: Volume, tile: int | None) -> list[Any]:
    """The labels of each of its planes."""
    side = finder.tile_side(1, tile)
    labellings, numbers = finder.label_volume(volume, (side, side), Shelf(packs=True), Workers(cluster=_dask_map))
    return [_as_array(own.renumbered(its)) for own, its in zip(labellings, numbers, strict=True)]


def _as_array(labelling: Labelling) -> Any:
    down, across = (len(spans(*both)) for both in zip(labelling.shape, labelling.side, strict=True))
    blocks = []
    for index in range(down * across):
        tile, labels, numbers = labelling.stored(index)
        shape = [span.stop - span.start for span in tile]
        blocks.append(dask.array.from_delayed(dask.delayed(_numbered)(tile, labels, numbers), shape, labelling.dtype))
    return dask.array.block([blocks[start : start + across] for start in range(0, len(blocks), across)])
