"""Pictures of numbered objects, as RGB in 0..1."""

import numpy as np

from ommatid.intensity.viewing import CLASS_COLOURS, viewable

_COLOURS = np.array(CLASS_COLOURS, np.float32) / 255


def coloured(labels: np.ndarray) -> np.ndarray:
    """Colour the objects, on black. Objects with numbers that are close get different colours."""
    return _COLOURS[labels % len(_COLOURS)] * (labels > 0)[..., None]


def outlined(labels: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return the image, with each object's outermost pixels in a colour."""
    from skimage.segmentation import find_boundaries

    is_outline = find_boundaries(labels, mode="inner")
    return np.where(is_outline[..., None], coloured(labels), viewable(image))
