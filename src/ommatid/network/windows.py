"""The pixels that a cell sees through its window, as planes of their own."""

import numpy as np

from ommatid.network.cell import Cell


def with_windows(planes: np.ndarray, cell: Cell) -> np.ndarray:
    """Return inputs of shape (..., planes, rows, columns), with a plane for each input column of the cell's matrix."""
    if not cell.window:
        return planes
    *leading, _, rows, columns = planes.shape
    pixels, externals = np.split(planes, [cell.pixels], axis=-3)
    framed = np.pad(pixels, [(0, 0)] * (pixels.ndim - 2) + [(1, 1), (1, 1)])
    shifted = [
        framed[..., 1 + down : 1 + down + rows, 1 + right : 1 + right + columns] for down, right in cell.window_offsets
    ]
    windows = np.stack(shifted, axis=-3).reshape(*leading, -1, rows, columns)
    return np.concatenate([windows, externals], axis=-3)
