"""Reading single planes of a Zarr whose chunks hold many."""

import math
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

_CACHED_BYTES = 2**28


class DeepChunks:
    """A Zarr ``array`` with these ``axes``. A chunk that one plane was read from stays decoded for the next planes."""

    def __init__(self, array: Any, axes: str) -> None:
        self.shape = array.shape
        self._array = array
        self._axes = axes
        self._deep_places = [place for place, axis in enumerate(axes) if axis not in "YXS" and array.chunks[place] > 1]
        self._chunk = lru_cache(_CACHED_BYTES // (math.prod(array.chunks) * array.dtype.itemsize))(self._read_chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return DeepChunks, (self._array, self._axes)

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        spans = [range(length)[span] for length, span in zip(self.shape, key, strict=True)]
        if not any(len(spans[place]) == 1 < self.shape[place] for place in self._deep_places):
            return self._array[key]
        region = np.empty([len(span) for span in spans], self._array.dtype)
        for parts in product(*map(_parts, spans, self._array.chunks)):
            numbers, in_chunk, in_region = zip(*parts, strict=True)
            region[in_region] = self._chunk(numbers)[in_chunk]
        return region

    def _read_chunk(self, numbers: tuple[int, ...]) -> np.ndarray:
        sides = self._array.chunks
        return self._array[tuple(slice(at * side, (at + 1) * side) for at, side in zip(numbers, sides, strict=True))]


def _parts(span: range, side: int) -> list[tuple[int, slice, slice]]:
    """Return the number of each chunk that a span crosses, with their common part in the chunk and in the span."""
    parts = []
    for number in range(span.start // side, -(-span.stop // side)):
        start, stop = max(span.start, number * side), min(span.stop, (number + 1) * side)
        in_chunk = slice(start - number * side, stop - number * side)
        parts.append((number, in_chunk, slice(start - span.start, stop - span.start)))
    return parts
