"""Synthetic photographs of a chip's metal layer, after the description in Doudkin and Vatkin (2008)."""

import numpy as np
from scipy import ndimage

from ommatid.io import Boxes

# A mark takes in a pad and the start of its track.
_MARK, _SITE, _PITCH = 32, 48, 60
_SIDES = {"up": np.s_[:22, 27:37], "down": np.s_[42:, 27:37], "left": np.s_[27:37, :22], "right": np.s_[27:37, 42:]}
# Where a look-alike's tracks leave, and the side of its contact window.
_LOOK_ALIKES = [(["up"], 0), (["down"], 0), (["left"], 10), (["right"], 10), (["up", "down"], 10), (["up"], 4)]


def _site(tracks: list[str], window: int) -> np.ndarray:
    site = np.zeros((64, 64))
    site[22:42, 22:42] = 1
    for side in tracks:
        site[_SIDES[side]] = 1
    start = 32 - window // 2
    site[start : start + window, start : start + window] = 0.35
    return site[8:-8, 8:-8]


def chip_picture(rng: np.random.Generator, each: int) -> tuple[np.ndarray, Boxes]:
    """Draw ``each`` pads whose track leaves up, as many where it leaves down, and at least as many look-alikes."""
    across = int(np.ceil((3 * each) ** 0.5))
    layout, boxes, labels = np.zeros((across * _PITCH + 12,) * 2), [], []
    for number, place in enumerate(rng.permutation(across**2)):
        top, left = np.array(divmod(place, across)) * _PITCH + rng.integers(6, 18, 2)
        if number < 2 * each:
            labels.append(("up", "down")[number % 2])
            boxes.append([left + 8, top + 8, _MARK, _MARK])
        tracks, window = ([labels[-1]], 10) if number < 2 * each else _LOOK_ALIKES[number % len(_LOOK_ALIKES)]
        layout[top : top + _SITE, left : left + _SITE] = _site(tracks, window)
    for row in range(4, len(layout), 2 * _PITCH):
        layout[row : row + 6] = 1

    def smooth_noise(sigma: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=layout.shape), sigma)
        return field / field.std()

    places = np.indices(layout.shape) + 0.9 * np.array([smooth_noise(6), smooth_noise(6)])
    metal = ndimage.gaussian_filter(ndimage.map_coordinates(layout, places, order=1, mode="nearest"), 1.1)
    dust = 1 - 0.5 * (smooth_noise(2) > 2.7)
    grey = (70 + 90 * metal) * (1 + 0.1 * smooth_noise(40)) * dust + 5 * smooth_noise(0.6) + 4 * smooth_noise(3)
    return grey.clip(0, 255).astype(np.uint8), Boxes(boxes, labels)
