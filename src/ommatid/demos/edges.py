"""The demo's task: clean edge drawings from noisy copies of scikit-image's bundled pictures."""

import numpy as np
from scipy import ndimage
from skimage import color, data
from skimage.util import img_as_float, img_as_ubyte

from ommatid.operators.pairs import Pair


def demo_pairs() -> tuple[list[Pair], Pair]:
    """Return pairs to train on, and one of another picture to score on."""
    rng = np.random.default_rng(0)
    training = [_make_pair(name, rng) for name in ("camera", "coins", "chelsea", "coffee")]
    return training, _make_pair("astronaut", rng)


def _make_pair(name: str, rng: np.random.Generator) -> Pair:
    picture = getattr(data, name)()
    grey = color.rgb2gray(picture) if picture.ndim == 3 else img_as_float(picture)
    edge_strength = ndimage.gaussian_gradient_magnitude(grey, 1.2)
    drawing = 1 - np.tanh(12 * edge_strength)
    noisy = (grey + rng.normal(0, 0.08, grey.shape)).clip(0, 1)
    return Pair(img_as_ubyte(noisy), img_as_ubyte(drawing), name, f"the drawing of {name}")
