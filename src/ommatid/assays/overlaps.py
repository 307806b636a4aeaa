"""How many pixels each object shares with each value of another frame, counted a tile at a time."""

from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.tiles import Block, blocks
from ommatid.objects.label_frame import LabelFrame
from ommatid.threads import Map

_BLOCK = (1, 1024, 1024)


class SharedPixels(NamedTuple):
    """For each pair that occurs, an object's row in its frame or -1 for none, the other frame's value, and a count."""

    rows: np.ndarray
    values: np.ndarray
    counts: np.ndarray


def shared_pixels(frame: LabelFrame, other: Frame, parallel_map: Map) -> SharedPixels:
    """Count the pixels at which the ``other`` frame is not 0. It holds whole numbers below 2^32.

    If it is one plane, it serves each plane of a volume.
    """
    numbered = frame.by_rows

    def in_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
        values = other[block if other.is_volume else (slice(None), *block[1:])]
        is_set = values > 0
        keys = numbered[block][is_set].astype(np.int64) << 32 | values[is_set].astype(np.int64)
        # Neighbours mostly have the same key, so only the runs are kept.
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        return _summed(keys[starts], np.diff(starts, append=len(keys)))

    parts = parallel_map(in_block, blocks(frame.shape, _BLOCK))
    keys, counts = _summed(*map(np.concatenate, zip(*parts, strict=True)))
    return SharedPixels((keys >> 32) - 1, keys & (2**32 - 1), counts)


def _summed(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(places, counts, len(distinct)).astype(np.int64)


def check_same_size(other: Frame, frame: Frame) -> None:
    """Refuse a region, or labels of parents, whose planes have another size than the objects' own."""
    if other.size != frame.size:
        sizes = [f"{each.size[1]}x{each.size[0]}" for each in (other, frame)]
        raise InputError(f"{other.name} is {sizes[0]} but {frame.name} is {sizes[1]}; give one of the same size")
