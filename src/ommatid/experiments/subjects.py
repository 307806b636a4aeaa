"""The pictures that the dissertation's experiments work on. Its faces are not free, so others stand in."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.intensity.planes import channel_count, to_planes
from ommatid.io import read_stack
from ommatid.io.listing import find_files

# As many for training, and as many again unseen, as the dissertation has.
COUNT = 11


def grey(picture: np.ndarray) -> np.ndarray:
    """Grey in 0..1."""
    plane = to_planes(picture if channel_count(picture) == 3 else np.atleast_3d(picture)[..., 0], 1)[0]
    return plane if 0 <= plane.min() <= plane.max() <= 1 else (plane - plane.min()) / (np.ptp(plane) or 1)


def find_pictures(folder: Path | None) -> list[np.ndarray]:
    """Up to 200 of the user's pictures, spread over the folder, at 35x35."""
    if folder is None:
        return []
    paths = find_files(folder).images
    if len(paths) < 2:
        raise InputError(f"{folder} has one image; give at least two, so that one stays unseen")
    return [resized(grey(read_stack(path).planes()[0]), 35) for path in paths[:: math.ceil(len(paths) / 200)]]


def resized(picture: np.ndarray, side: int) -> np.ndarray:
    from skimage.transform import resize

    return resize(picture, (side, side), anti_aliasing=min(picture.shape) > side)


def seen_and_unseen(pictures: Sequence[np.ndarray], seed: int) -> list[np.ndarray]:
    """Return two stacks of 35x35 pictures: the user's, or parts of different bundled photographs."""
    from skimage import data

    rng = np.random.default_rng(seed)
    if pictures:
        return np.array_split(rng.permutation(np.array(pictures))[: 2 * COUNT], 2)

    def parts(names: tuple[str, ...]) -> np.ndarray:
        photographs = [resized(grey(getattr(data, name)()), 105) for name in names]
        corners = enumerate(rng.integers(70, size=(COUNT, 2)))
        return np.array([photographs[i % len(names)][top : top + 35, left : left + 35] for i, (top, left) in corners])

    return [parts(("camera", "coffee", "coins")), parts(("astronaut", "chelsea", "rocket"))]


def face(pictures: Sequence[np.ndarray], side: int = 25) -> np.ndarray:
    """Return the user's first picture, or a bundled portrait."""
    from skimage import data

    return resized(pictures[0] if pictures else grey(data.astronaut())[40:200, 145:305], side)


def cross(side: int) -> np.ndarray:
    """Return a binary cross with arms of one pixel, which is what the dissertation's IM_ACC and IM_CR imply."""
    image = np.zeros((side, side))
    image[side // 2] = 1
    image[:, side // 2] = 1
    return image


def box() -> np.ndarray:
    """Return a 7x7 square in 11x11."""
    return np.pad(np.ones((7, 7)), 2)


def eye() -> np.ndarray:
    """Return an ellipse around a pupil, in 11x11."""
    y, x = np.indices((11, 11)) - 5
    reach = np.hypot(x / 5.4, y / 3.4)
    return (((reach > 0.65) & (reach < 1)) | (np.hypot(x, y) < 1.2)).astype(float)
