"""Dots, and the shadows that they cast to the right: a task that needs neighbours to pass something on."""

import numpy as np

from ommatid.demos.drawing import Files
from ommatid.io import Image


def shadow_files() -> Files:
    """Return two stacks of twelve pictures of 8x8 pixels."""
    dots = np.random.default_rng(5).random((12, 8, 8)) < 0.08
    shadows = np.maximum.accumulate(dots, axis=2)
    return {
        name: Image(255 * pictures.astype(np.uint8), "IYX")
        for name, pictures in (("dots.tif", dots), ("shadows.tif", shadows))
    }
