"""A first result without learning: shrinking the terms of a sliding cosine transform (Yu and Sapiro, 2011)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

# Wide enough to tell correlated noise from the picture.
SIDE = 16
_STEP = 4
# In deviations of the noise.
_THRESHOLD = 2.7
# At this size, products with a matrix are faster than a fast transform.
_COSINES = fft.dct(np.eye(SIDE, dtype=np.float32), axis=0, norm="ortho")
_INVERSE = _COSINES.T.copy()


def term_variances(noise: np.ndarray) -> np.ndarray:
    """Return the variance of each term of a block, from squares of noise (count, rows, columns)."""
    blocks = sliding_window_view(noise, (SIDE, SIDE), axis=(1, 2))[:, ::SIDE, ::SIDE]
    return np.mean(fft.dctn(blocks, axes=(3, 4), norm="ortho") ** 2, axis=(0, 1, 2))


def shrunk(plane: np.ndarray, variance: np.ndarray, of_terms: np.ndarray) -> np.ndarray:
    """Denoise a plane. ``variance`` is the noise's at each pixel, and ``of_terms`` are its `term_variances`.

    Thresholding gives a guide, and the guide's power then gives each term its Wiener gain.
    """
    terms = _terms(plane)
    # The floor keeps the weights finite where there is no noise.
    local = _blocks(variance).mean(axis=(2, 3), keepdims=True)
    noise = (local / np.float32(variance.max() or 1)).clip(1e-6) * of_terms.clip(1e-6)
    power = noise * variance.max()

    guide = _joined(terms, (terms**2 > _THRESHOLD**2 * power).astype(np.float32), noise, plane.shape)
    signal = _terms(guide) ** 2
    gains = np.divide(signal, signal + power, out=np.ones_like(signal), where=signal + power > 0)
    return _joined(terms, gains, noise, plane.shape)


def _blocks(plane: np.ndarray) -> np.ndarray:
    return sliding_window_view(np.pad(plane, SIDE, "symmetric"), (SIDE, SIDE))[::_STEP, ::_STEP]


def _terms(plane: np.ndarray) -> np.ndarray:
    return _COSINES @ np.ascontiguousarray(_blocks(plane)) @ _INVERSE


def _joined(terms: np.ndarray, gains: np.ndarray, noise: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the mean of all blocks at each pixel. A block counts for less the more noise it lets through."""
    gains[..., 0, 0] = 1
    weights = 1 / np.einsum("abij,abij,abij->ab", gains, gains, noise)
    blocks = _INVERSE @ (terms * gains) @ _COSINES * weights[..., None, None]

    # A block is made of squares that are one step wide, and each square of the plane sums those that lie on it.
    down, across = weights.shape
    count = SIDE // _STEP
    squares = blocks.reshape(down, across, count, _STEP, count, _STEP)
    total = np.zeros((down + count, across + count, _STEP, _STEP), blocks.dtype)
    total_weight = np.zeros(total.shape[:2], blocks.dtype)
    for row, column in np.ndindex(count, count):
        total[row : row + down, column : column + across] += squares[:, :, row, :, column]
        total_weight[row : row + down, column : column + across] += weights
    means = total[count:-1, count:-1] / total_weight[count:-1, count:-1, None, None]
    return means.swapaxes(1, 2).reshape(len(means) * _STEP, -1)[: shape[0], : shape[1]].astype(np.float32)
