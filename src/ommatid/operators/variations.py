"""Changes to a standardised crop that leave its task the same."""

import numpy as np
from scipy import ndimage

from ommatid.compiled import imaging
from ommatid.tiles import Tile, with_halo

# The deviation of the log contrast.
_CONTRAST = 0.3
# Deviations of the brightness, one of which a crop draws. Several classes lean more on their grey levels.
_BRIGHTNESS_FOR_MASKS, _BRIGHTNESS_FOR_CLASSES = (0.1, 0.1, 0.1, 0.4, 0.4), (0.12,)
# The share of crops that are blurred, and of those given noise; the most blur, in pixels; the most noise.
_DEGRADED, _BLUR, _NOISE = 1 / 3, 1.2, 0.35
# The most noise of a blank image, the largest log zoom, and the deviation of uneven light.
_BLANK_NOISE, _ZOOM, _UNEVEN = 0.6, 0.4, 0.3


def jitter(planes: np.ndarray, rng: np.random.Generator, classes: int) -> np.ndarray:
    """As another exposure, focus or sensor would give it."""
    deviations = _BRIGHTNESS_FOR_MASKS if classes == 2 else _BRIGHTNESS_FOR_CLASSES
    brightness = deviations[int(rng.integers(len(deviations)))] * rng.normal()
    planes = planes * np.float32(np.exp(_CONTRAST * rng.normal())) + np.float32(brightness)
    if rng.random() < _DEGRADED:
        planes = ndimage.gaussian_filter(planes, _BLUR * rng.random(), axes=(1, 2))
    if rng.random() < _DEGRADED:
        planes += np.float32(_NOISE * rng.random()) * rng.standard_normal(planes.shape, np.float32)
    return planes


def unevenly_lit(planes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With contrast and brightness that drift across it."""
    contrast, brightness = imaging.resize(rng.normal(0, _UNEVEN, (2, 3, 3)), planes.shape[1:])
    middle = np.median(planes, axis=(1, 2), keepdims=True)
    return (planes - middle) * np.exp(contrast) + middle + brightness


def blank(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """What an image of nothing but noise becomes."""
    return np.float32(_BLANK_NOISE * rng.random()) * rng.standard_normal(shape, np.float32)


def random_zoom(rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(-_ZOOM, _ZOOM)))


class View:
    """A square crop, zoomed and rotated about its middle. It is drawn from the ``region`` of its image."""

    def __init__(self, tile: Tile, shape: tuple[int, ...], side: int, zoom: float = 1.0, angle: float = 0.0) -> None:
        self._shape = (side, side)
        self.region, inner = with_halo(tile, 2 * side // 3, shape)
        centre = imaging.centre_of(self._shape)
        self._matrix = imaging.similarity(zoom, angle, centre, centre + np.array([inner[1].start, inner[0].start]))[
            None
        ]

    def of(self, planes: np.ndarray) -> np.ndarray:
        """From the region's planes, and within their range."""
        views = [imaging.warp(plane, self._matrix, self._shape, imaging.CUBIC)[0] for plane in planes]
        return np.concatenate(views).clip(float(planes.min()), float(planes.max()))

    def kept(self, used: np.ndarray) -> np.ndarray:
        """Where it shows pixels that are ``used`` in the whole image."""
        seen, inside = imaging.warp(used[self.region], self._matrix, self._shape, imaging.NEAREST)
        return inside & (seen > 0)
