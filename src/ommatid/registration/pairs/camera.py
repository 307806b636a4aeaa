"""What belongs to the camera, and so stays still while the scene moves: its pattern, and the field of view's edge."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ommatid.compiled import imaging
from ommatid.intensity.canvas import Canvas
from ommatid.registration.cleaning import around_zero, without_outliers
from ommatid.registration.pairs.pyramid import ImagePyramid

# A surround is sought at the level near this side. All the lengths below are in its pixels.
_SIDE = 256
_CORNER = 6
# The picture differs from the surround by this many deviations of the surround's noise.
_NOISE_DEVIATIONS = 8
_SURROUND_SHARES = (0.02, 0.85)
# A surround is the camera's if its edge moves less than this on average.
_STILL = 0.5
# The edge itself is left out too.
_EDGE = 6
# Offsets of columns are the camera's if the upper and the lower half agree on them this well,
_HALVES_AGREE = 0.7
# and if they are sharper than anything that has passed a lens: -0.5 is the correlation of white noise's slopes.
_SHARP = -0.25
_OFFSET_SMOOTHING = 12


class Camera(NamedTuple):
    """The ``offsets`` that it adds to each pixel, and the ``surround`` that it never sees into. Either may be None."""

    offsets: np.ndarray | None = None
    surround: np.ndarray | None = None

    def corrected(self, grey: np.ndarray) -> np.ndarray:
        """Return a frame without the camera's pattern and surround. One of another size is from another camera."""
        if self.offsets is not None and self.offsets.shape == grey.shape:
            grey = grey - self.offsets
        if self.surround is not None and self.surround.shape == grey.shape:
            grey = np.where(self.surround, np.nan, grey)
        return grey


def still_offsets(mean: np.ndarray) -> np.ndarray:
    """Return the hot pixels and the offsets of columns and rows in the mean of some frames.

    The rest of the mean may be a scene that has not moved, so it has to stay.
    """
    centred = around_zero(mean)
    columns = _column_offsets(centred)
    rows = _column_offsets(centred.T)[:, None]
    return centred - without_outliers(centred - columns - rows)


def _column_offsets(mean: np.ndarray) -> np.ndarray:
    slopes = np.diff(mean, axis=1)
    upper, lower = (np.median(half, axis=0) for half in np.array_split(slopes, 2))
    both = np.median(slopes, axis=0)
    if _correlation(upper, lower) < _HALVES_AGREE or _correlation(both[1:], both[:-1]) > _SHARP:
        return np.zeros(mean.shape[1], np.float32)
    profile = np.concatenate([[0], both.cumsum()]).astype(np.float32)
    return profile - ndimage.gaussian_filter1d(profile, _OFFSET_SMOOTHING)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first = first - first.mean(dtype=float)
    second = second - second.mean(dtype=float)
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))


def still_surround(images: Iterable[ImagePyramid]) -> np.ndarray | None:
    """Return a mask of the flat surround and its edge, if all these images have the same.

    One that moves is the background of an object, whose outline is worth measuring.
    """
    first = None
    for image in images:
        level = image.level_near(_SIDE)
        surround = _surround(image.levels[level])
        if surround is None:
            return None
        if first is None:
            first, shape = surround, image.shape
        elif image.shape != shape or not _are_alike(first, surround):
            return None
    if first is None:
        return None
    widened = ndimage.distance_transform_edt(~first) <= _EDGE
    # A plain shape on a plain ground has nothing but its outline.
    if widened.all() or np.ptp(image.levels[level][~widened]) < 1e-3:
        return None
    return widened.repeat(2**level, axis=0).repeat(2**level, axis=1)[: shape[0], : shape[1]]


def _surround(grey: np.ndarray) -> np.ndarray | None:
    """Return the part around a convex picture that is as flat as the flattest corner, and of its value."""
    if min(grey.shape) < 6 * _EDGE or np.isnan(grey).any():
        return None
    ends = (slice(None, _CORNER), slice(-_CORNER, None))
    corners = np.array([grey[rows, columns] for rows in ends for columns in ends])
    corner = corners[corners.std(axis=(1, 2)).argmin()]
    # Blurring by one pixel leaves 0.3 of white noise.
    tolerance = _NOISE_DEVIATIONS * 0.3 * corner.std() + 1e-4
    differs = np.abs(imaging.blur(grey - corner.mean(), 1.0)) > tolerance

    canvas = Canvas.around(differs[None], np.zeros(1))
    share = 1 - canvas.picture_pixels / grey.size
    if not (canvas.is_plausible and _SURROUND_SHARES[0] < share < _SURROUND_SHARES[1]):
        return None
    return canvas.covers(slice(None), slice(None))


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    edge_length = np.count_nonzero(np.diff(first, axis=0)) + np.count_nonzero(np.diff(first, axis=1))
    return bool(np.count_nonzero(first != second) < _STILL * edge_length)
