"""Going through a plane's objects in batches that lie together, so that only a window of it is read at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import Tile
from ommatid.objects.labelling import Labelling

_SIDE = 1024
_MOST_PIXELS = 2**28


class ObjectBatch(NamedTuple):
    """Objects by their ``indices`` from 0, a ``window`` that holds them whole, and their ``bounds`` within that."""

    indices: np.ndarray
    window: Tile
    bounds: np.ndarray

    def labels(self, labelling: Labelling) -> np.ndarray:
        """Return the window's labels, in the one type that the kernels are compiled for."""
        return labelling[self.window].astype(np.uint32, copy=False)


def batches(labelling: Labelling, name: str) -> Iterator[ObjectBatch]:
    """Yield batches with each object in just one. Refuse an object that is too large to hold."""
    properties = labelling.properties
    bounds = np.column_stack([properties[side] for side in ("top", "left", "bottom", "right")]).astype(np.int64)
    for indices, window in neighbourhoods(bounds.reshape(-1, 2, 2), (_SIDE, _SIDE), name):
        rows, columns = window
        yield ObjectBatch(indices, (rows, columns), bounds[indices] - 2 * [rows.start, columns.start])


def neighbourhoods(
    bounds: np.ndarray, sides: Sequence[int], name: str
) -> Iterator[tuple[np.ndarray, tuple[slice, ...]]]:
    """Yield the indices of the objects that start in each block of these ``sides``, and a window that holds them.

    ``bounds`` has each object's starts and stops along any number of axes.
    """
    if len(bounds) == 0:
        return
    starts, stops = bounds[:, 0], bounds[:, 1]
    if (stops - starts).prod(axis=1).max() > _MOST_PIXELS:
        raise InputError(
            f"{name} has an object across more than {_MOST_PIXELS:,} pixels; check that 0 is its background"
        )

    places = starts // sides
    block_numbers = np.ravel_multi_index(places.T, places.max(axis=0) + 1)
    # A long object goes by itself, lest it widen its neighbours' window.
    groups = np.where((stops - starts > sides).any(axis=1), -1 - np.arange(len(bounds)), block_numbers)
    order = np.argsort(groups, kind="stable")
    for indices in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        yield indices, tuple(map(slice, starts[indices].min(axis=0).tolist(), stops[indices].max(axis=0).tolist()))
