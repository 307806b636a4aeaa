"""Images as a person can look at them."""

import numpy as np

from ommatid.intensity.planes import channel_count, to_planes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
CLASS_COLOURS = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (213, 94, 0),
    (0, 114, 178),
)
# The darkest and the brightest pixels do not set the contrast, so that hot pixels do not darken all else.
_PERCENTILES = (0.1, 99.9)


def viewable(image: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """RGB in 0..1, stretched to the range of ``like`` or else to its own. Of other channels, the mean is shown."""
    colours = _as_rgb(image)
    reference = colours if like is None else _as_rgb(like)
    step = 1 + max(reference.shape) // 1000
    low, high = np.percentile(reference[::step, ::step], _PERCENTILES)
    if low == high:
        low, high = reference.min(), reference.max()
    stretched = (colours - np.float32(low)) / np.float32(high - low or 1)
    return stretched.clip(0, 1)


def _as_rgb(image: np.ndarray) -> np.ndarray:
    planes = to_planes(image, channel_count(image))
    if len(planes) != 3:
        planes = planes.mean(axis=0, keepdims=True).repeat(3, axis=0)
    return np.moveaxis(planes, 0, 2)
