"""Whether neighbouring pixels share their noise, as after demosaicing or compression, or along scan lines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from ommatid.training.denoising.strength import BLOCK, fine_power

# A window is chosen by its ring and measured in its middle, so the choice does not bias the measure.
WINDOW = 3 * BLOCK
_IS_RING = np.pad(np.zeros((WINDOW // 2, WINDOW // 2), bool), WINDOW // 4, constant_values=True)
_LEVELS = 8
# A middle that varies this many times more than its ring holds a spot.
_SPOT = 2.5
# Among windows of noise alone, none is so many times coarser than the finest few.
_COARSER = 1.6
_REACH = 3
_LINE_LAGS = (4, 5, 6)
# What is left of the picture in flat places reads as up to this much between neighbours, and along a line.
_WHITE = 0.2
_NO_LINES = 0.1
# Correlated noise has so many times more power in fine terms than in the finest, or along its lines than beside them.
_FALLING = 1.35
_LINED = 1.6
# Up to this factor in the variance, what looks like shading is the noise itself.
_LITTLE_SHADING = 1.15
# Texture is correlated too. Noise is as even as this, or nearly so and of short reach.
_EVEN = 0.78
_NEARLY_EVEN = 0.65
_SHORT = 0.2
# The side of the squares on which spectra are taken, and noise is drawn.
SIDE = 64


@dataclass(frozen=True)
class Correlation:
    """Of the noise in a pixel with that around it.

    Attributes
    ----------
    near : ndarray of shape (7, 7)
        Up to three pixels away in each direction.
    lines : (float, float)
        What all pixels of a column share, and all of a row.
    gain : float
        The noise's variance over its `fine_power`.
    """

    near: np.ndarray
    lines: tuple[float, float]
    gain: float

    @property
    def of_neighbours(self) -> float:
        """The larger of that down and that across."""
        return float(max(self.near[_REACH + 1, _REACH], self.near[_REACH, _REACH + 1]))

    @property
    def has_lines(self) -> bool:
        """Whether rows or columns have noise of their own."""
        return max(self.lines) > _NO_LINES

    def spectrum(self) -> np.ndarray:
        """Return the power at each frequency of a square of `SIDE`, for a variance of 1."""
        correlations = np.zeros((SIDE, SIDE))
        correlations[:, _REACH], correlations[_REACH] = self.lines
        correlations[: len(self.near), : len(self.near)] = self.near
        return fft.fft2(np.roll(correlations, -_REACH, axis=(0, 1))).real.clip(0)


def find_correlation(planes: Sequence[np.ndarray], evenness: float, *, is_stated: bool = False) -> Correlation | None:
    """Measure the correlation of the planes' noise, given their ``evenness``. Return None if it is white.

    If the user has stated that it is correlated, whatever is measured counts as noise.
    """
    windows = np.concatenate([_flat_windows(plane) for plane in planes])
    if len(windows) == 0:
        return None
    middles = _without_shading(windows)
    found = _measured(middles)
    if found is None or not (is_stated or _is_noise(found, evenness)):
        return None

    # Shading has no fine terms, so a correlation must show in those too.
    powers = np.mean(fft.dctn(middles, axes=(1, 2), norm="ortho") ** 2, axis=0)
    across_lines = (powers.T if found.lines[0] else powers)[BLOCK // 2 :]
    if across_lines[:, 0].mean() < _LINED * across_lines[:, 1:3].mean():
        found = replace(found, lines=(min(found.lines[0], _NO_LINES), min(found.lines[1], _NO_LINES)))
    orders = np.add.outer(np.arange(BLOCK), np.arange(BLOCK))
    is_falling = powers[(orders >= 5) & (orders <= 7)].mean() > _FALLING * powers[orders >= 10].mean()
    if not (is_stated or (found.of_neighbours > _WHITE and is_falling) or found.has_lines):
        return None

    # Taking the shading away also takes some coarse noise, which would then stay in the result.
    plain = _measured(windows[:, BLOCK:-BLOCK, BLOCK:-BLOCK])
    return replace(plain, lines=found.lines) if plain and plain.gain < _LITTLE_SHADING * found.gain else found


def _measured(middles: np.ndarray) -> Correlation | None:
    """Measure the correlation in the middles of some windows. Return None if they are blank."""

    def unshared(down: int, across: int) -> float:
        """Return half the mean squared difference at a lag: the variance, less what pixels so far apart share."""
        rows, columns = BLOCK - abs(down), BLOCK - abs(across)
        ones = middles[:, max(down, 0) :, max(across, 0) :][:, :rows, :columns]
        others = middles[:, max(-down, 0) :, max(-across, 0) :][:, :rows, :columns]
        return float(np.mean((ones - others) ** 2)) / 2

    variance = (unshared(_REACH + 1, _REACH + 1) + unshared(_REACH + 1, -_REACH - 1)) / 2
    fine = fine_power(middles)
    if variance == 0 or fine == 0:
        return None
    lags = range(-_REACH, _REACH + 1)
    near = 1 - np.array([[unshared(down, across) for across in lags] for down in lags]) / variance
    in_columns = 1 - np.mean([unshared(lag, 0) for lag in _LINE_LAGS]) / variance
    in_rows = 1 - np.mean([unshared(0, lag) for lag in _LINE_LAGS]) / variance
    # Whatever both directions share is the picture.
    lines = float(max(0, in_columns - max(0, in_rows))), float(max(0, in_rows - max(0, in_columns)))
    return Correlation(near, lines, variance / fine)


def _is_noise(found: Correlation, evenness: float) -> bool:
    """Say whether a correlation is that of noise, and not of texture, slopes or edges, which reach along a diagonal."""
    near, lines = found.near, found.lines
    if max(near[0, 0], near[0, -1]) >= _SHORT:
        return False
    far = near[0, _REACH] - lines[0], near[_REACH, 0] - lines[1]
    return evenness >= _EVEN or (evenness >= _NEARLY_EVEN and max(far) < _SHORT)


def _flat_windows(plane: np.ndarray) -> np.ndarray:
    """Return the flattest windows of a plane, scaled to equal high-frequency power."""
    windows = sliding_window_view(plane, (WINDOW, WINDOW))[::4, ::4].reshape(-1, WINDOW, WINDOW)
    rings = windows[:, _IS_RING]
    variances = rings.var(axis=1)
    chosen = []
    for alike in np.array_split(np.argsort(rings.mean(axis=1), kind="stable"), _LEVELS):
        chosen.append(alike[np.argsort(variances[alike], kind="stable")[: 2 + len(alike) // 10]])
    windows, variances = windows[np.concatenate(chosen)], variances[np.concatenate(chosen)]

    middles = windows[:, BLOCK:-BLOCK, BLOCK:-BLOCK]
    twists = np.diff(np.diff(windows, axis=1), axis=2)[:, _IS_RING[1:, 1:] & _IS_RING[:-1, :-1]]
    details = np.mean(twists**2, axis=1)
    usable = np.flatnonzero((details > 0) & (middles.var(axis=(1, 2)) < _SPOT * variances))
    if len(usable) == 0:
        return windows[:0]
    # Of those, the half that is most like noise: with the least variance for its finest detail.
    coarseness = variances[usable] / details[usable]
    order = np.argsort(coarseness, kind="stable")[: (len(usable) + 1) // 2]
    # In a crowded image, even that half is mostly picture.
    best = usable[order[coarseness[order] <= _COARSER * np.percentile(coarseness, 5)]]
    return windows[best] / np.sqrt(details[best])[:, None, None]


def _without_shading(windows: np.ndarray) -> np.ndarray:
    """Return the windows' middles less a quadratic fit to twice that width. Shading would pass for correlation."""
    margin = BLOCK // 2
    around = windows[:, margin:-margin, margin:-margin].reshape(len(windows), -1)
    down, across = np.indices((2 * BLOCK, 2 * BLOCK)).reshape(2, -1) - (BLOCK - 0.5)
    basis, _ = np.linalg.qr(np.column_stack([down**0, down, across, down**2, down * across, across**2]))
    left_over = (around - around @ basis @ basis.T).reshape(-1, 2 * BLOCK, 2 * BLOCK)
    return left_over[:, margin:-margin, margin:-margin]


def capped(spectrum: np.ndarray, planes: Sequence[np.ndarray], variances: Sequence[np.ndarray]) -> np.ndarray:
    """Limit a spectrum to the power that the planes have at each frequency. ``variances`` are their noise's."""
    taper = np.outer(np.hanning(SIDE), np.hanning(SIDE))
    powers = []
    for plane, variance in zip(planes, variances, strict=True):
        if min(plane.shape) < SIDE:
            continue
        squares, noise = (
            sliding_window_view(values, (SIDE, SIDE))[:: SIDE // 2, :: SIDE // 2] for values in (plane, variance)
        )
        total = (noise * taper**2).sum(axis=(2, 3))
        if (total > 0).any():
            squares = squares[total > 0]
            transforms = fft.fft2((squares - squares.mean(axis=(1, 2), keepdims=True)) * taper)
            powers.append(np.mean(np.abs(transforms) ** 2 / total[total > 0][:, None, None], axis=0))
    if not powers:
        return spectrum
    most = ndimage.uniform_filter(np.mean(powers, axis=0), 3, mode="wrap")
    # The taper spreads the power of lines, which lies on the axes alone.
    most[0], most[:, 0] = 3 * most[0], 3 * most[:, 0]
    return np.minimum(spectrum, most)
