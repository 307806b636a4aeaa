"""Changes to a crop that leave its task the same. Planes are (planes, rows, columns), and standardised."""

import numpy as np
from scipy import ndimage

from ommatid.compiled import imaging
from ommatid.images.tiles import Tile, with_halo
from ommatid.operators.targets import Batch, Target

# The square's eight symmetries. Their bits flip the columns, flip the rows, and transpose.
ALL_SYMMETRIES = tuple(range(8))
UPRIGHT = (0,)

# The deviation of the log contrast.
_CONTRAST = 0.3
# Deviations of the brightness, of which a crop draws one. Classes and outlines lean more on grey levels.
_BRIGHTNESS_FOR_MASKS = (0.1, 0.1, 0.1, 0.4, 0.4)
_BRIGHTNESS_FOR_CLASSES = (0.12,)
# Where the level tells the classes apart, this is the deviation of both.
LEVEL_JITTER = 0.1
# The share of crops that are blurred, and also of those that get noise.
_DEGRADED_SHARE = 1 / 3
_MOST_BLUR_PIXELS = 1.2
_MOST_NOISE = 0.35
_MOST_BLANK_NOISE = 0.9
_MOST_LOG_ZOOM = 0.4
_MOST_HOT_PIXELS = 8
_CROWDED_COVER = (0.4, 0.9)
_MOST_DOUBLINGS = 7
_EXPOSURES = (1 / 3, 4)
# The deviation of the log contrast and of the brightness, across one crop.
_UNEVEN_LIGHT = 0.3


def apply_symmetry(planes: np.ndarray, symmetry: int) -> np.ndarray:
    """Return a view under one of `ALL_SYMMETRIES`. There may be a batch axis."""
    if symmetry & 1:
        planes = planes[..., ::-1]
    if symmetry & 2:
        planes = planes[..., ::-1, :]
    if symmetry & 4:
        planes = planes.swapaxes(-1, -2)
    return planes


def turned(batch: Batch, symmetry: int, target: Target) -> Batch:
    """Return all of a crop or a batch under one of `ALL_SYMMETRIES`."""
    planes, truth, counted = (apply_symmetry(part, symmetry) for part in batch)
    flips = np.diag([-1 if symmetry & 2 else 1, -1 if symmetry & 1 else 1])
    return Batch(planes, target.with_turned_vectors(truth, flips[::-1] if symmetry & 4 else flips), counted)


def jitter(planes: np.ndarray, rng: np.random.Generator, outputs: int, spoiling: float, rule: str) -> np.ndarray:
    """Vary a crop as another exposure, focus or sensor would. ``spoiling`` scales the shares of the last two."""
    deviations = _BRIGHTNESS_FOR_MASKS if outputs == 2 else _BRIGHTNESS_FOR_CLASSES
    brightness = (LEVEL_JITTER if rule == "fixed" else deviations[int(rng.integers(len(deviations)))]) * rng.normal()
    contrast = np.exp((LEVEL_JITTER if rule == "fixed" else _CONTRAST) * rng.normal())
    planes = planes * np.float32(contrast) + np.float32(brightness)
    if rng.random() < spoiling * _DEGRADED_SHARE:
        planes = ndimage.gaussian_filter(planes, _MOST_BLUR_PIXELS * rng.random(), axes=(1, 2))
    if rng.random() < spoiling * _DEGRADED_SHARE:
        planes += _noise(planes.shape, _MOST_NOISE, rng)
    return planes


def unevenly_lit(planes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the planes with a contrast and a brightness that drift across them."""
    log_contrast, brightness = imaging.resize(rng.normal(0, _UNEVEN_LIGHT, (2, 3, 3)), planes.shape[1:])
    middle = np.median(planes, axis=(1, 2), keepdims=True)
    return (planes - middle) * np.exp(log_contrast) + middle + brightness


def with_hot_pixels(planes: np.ndarray, limit: float, rng: np.random.Generator) -> np.ndarray:
    """Return the planes with a few pixels that are far too bright, or dead, as the standardisation leaves them."""
    _, rows, columns = planes.shape
    count = rng.integers(1, _MOST_HOT_PIXELS + 1)
    value = rng.choice([-1, 1, 1]) * min(limit, rng.uniform(0.4, 2) * limit)
    planes = planes.copy()
    planes[:, rng.integers(rows, size=count), rng.integers(columns, size=count)] = value
    return planes


def crowded(crop: Batch, background: int, rng: np.random.Generator) -> Batch:
    """Add shifted copies of a crop's objects, until they cover much or nearly all of it."""
    wanted = rng.uniform(*_CROWDED_COVER)
    for _ in range(_MOST_DOUBLINGS):
        is_free = crop.truth[:1] == background
        if 1 - is_free.mean() > wanted:
            break
        shift = rng.integers(crop.truth.shape[1:])
        copy = Batch(*(np.roll(part, shift, axis=(1, 2)) for part in crop))
        is_pasted = is_free & (copy.truth[:1] != background)
        crop = Batch(*(np.where(is_pasted, new, old) for new, old in zip(copy, crop, strict=True)))
    return crop


def random_strip(side: int, rng: np.random.Generator) -> np.ndarray:
    """Return a mask of one plane, along one side of a crop, where a canvas might lie."""
    strip = np.zeros((1, side, side), bool)
    strip[:, : rng.integers(side // 2 + 1)] = True
    return apply_symmetry(strip, int(rng.integers(len(ALL_SYMMETRIES))))


def blank(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return what an image of nothing but noise becomes."""
    return _noise(shape, _MOST_BLANK_NOISE, rng)


def _noise(shape: tuple[int, ...], most: float, rng: np.random.Generator) -> np.ndarray:
    deviation = np.float32(most * rng.random())
    return deviation * rng.standard_normal(shape, np.float32)


def random_exposure(values: np.ndarray, saturation: float, rng: np.random.Generator) -> np.float32:
    """Return a gain for values on the 0..1 scale, which does not take them past the sensor's ``saturation``."""
    gain = np.exp(rng.uniform(*np.log(_EXPOSURES)))
    brightest = float(values.max())
    if brightest > 0:
        gain = min(gain, max(1.0, saturation / brightest))
    return np.float32(gain)


def random_zoom(rng: np.random.Generator) -> float:
    """Return a factor between about 2/3 and 3/2."""
    return float(np.exp(rng.uniform(-_MOST_LOG_ZOOM, _MOST_LOG_ZOOM)))


class CropView:
    """A square crop of ``side`` pixels at a tile's corner, zoomed and rotated (in radians) about its middle.

    Attributes
    ----------
    region : Tile
        The part of the image, whose shape is ``shape``, that the view is drawn from.
    turn : ndarray of shape (2, 2)
        Takes a direction (down, right) from the image to the view.
    """

    def __init__(self, tile: Tile, shape: tuple[int, ...], side: int, zoom: float = 1.0, angle: float = 0.0) -> None:
        self._shape = (side, side)
        # This halo holds the corners at the largest zoom and any angle.
        self.region, (rows, columns) = with_halo(tile, 2 * side // 3, shape)
        centre = imaging.centre_of(self._shape)
        centre_in_region = centre + np.array([columns.start, rows.start])
        self._matrices = imaging.similarity(zoom, angle, centre, centre_in_region)[None]
        self.turn = self._matrices[0, 1::-1, 1::-1].T / zoom

    def resample(self, planes: np.ndarray) -> np.ndarray:
        """Return the view of the region's planes. Cubic interpolation overshoots, so it is clipped to their range."""
        views = [imaging.warp(plane, self._matrices, self._shape, imaging.CUBIC)[0] for plane in planes]
        return np.concatenate(views).clip(float(planes.min()), float(planes.max()))

    def resample_mask(self, mask: np.ndarray) -> np.ndarray:
        """Return the view of a mask of the whole image, as one plane. It is false beyond the image."""
        samples, inside = imaging.warp(mask[self.region], self._matrices, self._shape, imaging.NEAREST)
        return inside & (samples > 0)
