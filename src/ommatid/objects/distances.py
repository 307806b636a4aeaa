"""How far each pixel lies within its region."""

import numpy as np

from ommatid.compiled.compiler import kernel

Array = np.ndarray


@kernel
def distances_within(labels: Array, most: int) -> Array:
    """Return each pixel's distance to the nearest with another label, up to ``most``, or 0 for the label 0.

    The image's edge is no border. The nearest pixel lies in some column, so this first goes along those.
    """
    height, width = labels.shape
    upright = np.full((height, width), most, np.int32)
    for y in range(1, height):
        for x in range(width):
            upright[y, x] = min(most, upright[y - 1, x] + 1) if labels[y, x] == labels[y - 1, x] else 1
    for y in range(height - 2, -1, -1):
        for x in range(width):
            upright[y, x] = min(upright[y, x], upright[y + 1, x] + 1) if labels[y, x] == labels[y + 1, x] else 1

    distances = np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            label = labels[y, x]
            if label == 0:
                continue
            squared = upright[y, x] ** 2
            aside = 1
            while aside**2 < squared:
                for column in (x - aside, x + aside):
                    if 0 <= column < width:
                        squared = min(
                            squared, aside**2 + (upright[y, column] ** 2 if labels[y, column] == label else 0)
                        )
                aside += 1
            distances[y, x] = np.sqrt(squared)
    return distances
