"""Applying an operator to a Dask array."""

from typing import TYPE_CHECKING, Any

import dask
import dask.array
import numpy as np

from ommatid.intensity import combined, measured_side, tile_moments

if TYPE_CHECKING:
    from ommatid.operators.model import Operator


def apply_lazily(model: "Operator", image: Any, name: str, probabilities: bool, side: int) -> Any:
    """The statistics are computed at once: one graph with both passes would keep every chunk between them."""
    standard = model.standardisation
    halo = model.network.halo
    extra, dtype = model.result_form(probabilities)
    standard.check_form(image, name)
    image = dask.array.atleast_3d(image)
    blocks = image.rechunk((*[measured_side(standard.channels)] * 2, -1)).to_delayed().ravel()
    parts = dask.compute(*(dask.delayed(tile_moments)(block, standard.channels, name) for block in blocks))
    constants = standard.constants_from(combined(parts), image.dtype, name)

    def process(block: np.ndarray, block_id: tuple[int, ...]) -> np.ndarray:
        starts = [halo * (number > 0) for number in block_id]
        rows, columns = (slice(starts[axis], starts[axis] + chunks[axis][block_id[axis]]) for axis in (0, 1))
        return np.atleast_3d(model.process(block, constants, (rows, columns), probabilities))

    chunks = [_aligned(length, side, halo) for length in image.shape[:2]]
    depth = {axis: halo * (len(own) > 1) for axis, own in enumerate(chunks)}
    padded = dask.array.overlap.overlap(image.rechunk((*chunks, -1)), depth, "none", allow_rechunk=False)
    result = padded.map_blocks(process, chunks=(*chunks, extra or (1,)), meta=np.empty((0, 0, 0), dtype))
    return result if extra else result[..., 0]


def _aligned(length: int, side: int, halo: int) -> tuple[int, ...]:
    """Chunks that start at multiples of ``side``. None may be shorter than a halo, so a short last one is merged."""
    whole = max(0, length - halo) // side
    return (side,) * whole + (length - whole * side,)
