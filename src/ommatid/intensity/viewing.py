"""Images as a person can look at them."""

import numpy as np

from ommatid.intensity.planes import channel_count, to_planes


def viewable(image: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """RGB in 0..1, stretched to the range of ``like`` or else to its own. Of other channels, the first is shown."""
    colours = _as_rgb(image)
    reference = colours if like is None else _as_rgb(like)
    stretched = (colours - reference.min()) / (np.ptp(reference) or 1)
    return stretched.clip(0, 1)


def _as_rgb(image: np.ndarray) -> np.ndarray:
    shown = image if channel_count(image) in (1, 3) else image[..., 0]
    return np.moveaxis(to_planes(shown, 3), 0, 2)
