"""The engine's tiles as a lazy Dask array."""

from typing import Any

import dask
import dask.array
import numpy as np

from ommatid.intensity.moments import combine, measured_side, sum_tile
from ommatid.intensity.standardisation import Standardisation, Statistics
from ommatid.operators.engine import Engine
from ommatid.tiles import span_with_halo, spans


def apply_lazily(engine: Engine, image: Any, name: str, side: int) -> Any:
    """The result for a Dask array of (rows, columns) or (rows, columns, channels), in chunks of ``side``."""
    engine.standardisation.check_form(image, name)
    image = dask.array.atleast_3d(image)
    statistics = _statistics(engine.standardisation, image, name)

    image, inner_rows = _chunks_with_halos(image, 0, side, engine.runner.halo)
    image, inner_columns = _chunks_with_halos(image, 1, side, engine.runner.halo)

    def process(pixels: np.ndarray, block_id: tuple[int, ...]) -> np.ndarray:
        inner = (inner_rows[block_id[0]], inner_columns[block_id[1]])
        return np.atleast_3d(engine.process(pixels, statistics, inner))

    chunks = (_lengths(inner_rows), _lengths(inner_columns), (engine.decoder.channels,))
    result = image.rechunk({2: -1}).map_blocks(process, chunks=chunks, meta=np.empty((0, 0, 0), engine.decoder.dtype))
    return result if engine.channel_shape else result[..., 0]


def _statistics(standardisation: Standardisation, image: Any, name: str) -> Statistics:
    """Computed at once: one graph with both passes would keep every chunk in memory between them."""
    channels = standardisation.channels
    side = measured_side(channels)
    blocks = image.rechunk((side, side, -1)).to_delayed().ravel()
    sums = dask.compute(*(dask.delayed(sum_tile)(block, channels, name) for block in blocks))
    moments = combine(sums)
    standardisation.check_scale(moments, image.dtype, name)
    return standardisation.statistics(moments)


def _chunks_with_halos(image: Any, axis: int, side: int, halo: int) -> tuple[Any, list[slice]]:
    """Along one axis, a chunk for each tile with its halo, and each tile's place within its chunk."""
    length = image.shape[axis]
    chunks = []
    places = []
    for span in spans(length, side):
        outer, inner = span_with_halo(span, halo, length)
        part = image[outer] if axis == 0 else image[:, outer]
        chunks.append(part.rechunk({axis: -1}))
        places.append(inner)
    return dask.array.concatenate(chunks, axis=axis), places


def _lengths(places: list[slice]) -> tuple[int, ...]:
    return tuple(place.stop - place.start for place in places)
