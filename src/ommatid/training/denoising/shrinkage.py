"""A first result without learning: shrinking the terms of a sliding cosine transform (Yu and Sapiro, 2011)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

# Wide enough to tell correlated noise from the picture.
SIDE = 16
_STEP = 4
# In deviations of the noise.
_THRESHOLD = 2.7


def term_variances(noise: np.ndarray) -> np.ndarray:
    """Of each term of a block, from squares of noise (count, rows, columns)."""
    blocks = sliding_window_view(noise, (SIDE, SIDE), axis=(1, 2))[:, ::SIDE, ::SIDE]
    return np.mean(fft.dctn(blocks, axes=(3, 4), norm="ortho") ** 2, axis=(0, 1, 2))


def shrunk(plane: np.ndarray, variance: np.ndarray, of_terms: np.ndarray) -> np.ndarray:
    """``variance`` is the noise's at each pixel, and ``of_terms`` are its `term_variances`.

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
    return fft.dctn(_blocks(plane), axes=(2, 3), norm="ortho")


def _joined(terms: np.ndarray, gains: np.ndarray, noise: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mean of all blocks at each pixel. One counts for less the more noise it lets through."""
    gains[..., 0, 0] = 1
    weights = 1 / (gains**2 * noise).sum(axis=(2, 3))
    blocks = fft.idctn(terms * gains, axes=(2, 3), norm="ortho")
    total = np.zeros(np.add(shape, 2 * SIDE))
    total_weight = np.zeros_like(total)
    down, across = weights.shape
    for row, column in np.ndindex(SIDE, SIDE):
        places = np.s_[row : row + _STEP * down : _STEP, column : column + _STEP * across : _STEP]
        total[places] += weights * blocks[:, :, row, column]
        total_weight[places] += weights
    inner = np.s_[SIDE:-SIDE, SIDE:-SIDE]
    return (total[inner] / total_weight[inner]).astype(np.float32)
