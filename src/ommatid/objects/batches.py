"""Going through a plane's objects in batches that lie together, so that only a window of it is read at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import Tile
from ommatid.objects.labelling import Labelling

_SIDE = 1024
_MOST_PIXELS = 2**28


class Batch(NamedTuple):
    """Objects by their ``indices`` from 0, a ``window`` that holds them whole, and their ``bounds`` within that."""

    indices: np.ndarray
    window: Tile
    bounds: np.ndarray

    def labels(self, labelling: Labelling) -> np.ndarray:
        """Of the window, in the one type that the kernels are compiled for."""
        return labelling[self.window].astype(np.uint32, copy=False)


def batches(labelling: Labelling, name: str) -> Iterator[Batch]:
    """Each object is in one. Refuses an object that is too large to hold."""
    properties = labelling.properties
    bounds = np.column_stack([properties[side] for side in ("top", "left", "bottom", "right")]).astype(np.int64)
    sizes = bounds[:, 2:] - bounds[:, :2]
    if len(properties) and sizes.prod(axis=1).max() > _MOST_PIXELS:
        raise InputError(
            f"{name} has an object across more than {_MOST_PIXELS:,} pixels; check that 0 is its background"
        )

    # A long object goes by itself, lest it widen its neighbours' window.
    squares = bounds[:, 0] // _SIDE * labelling.shape[1] + bounds[:, 1] // _SIDE
    groups = np.where(sizes.max(axis=1) > _SIDE, -1 - np.arange(len(properties)), squares)
    order = np.argsort(groups, kind="stable")
    for indices in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(properties) else []:
        top, left = bounds[indices, :2].min(axis=0).tolist()
        bottom, right = bounds[indices, 2:].max(axis=0).tolist()
        yield Batch(indices, np.s_[top:bottom, left:right], bounds[indices] - [top, left, top, left])
