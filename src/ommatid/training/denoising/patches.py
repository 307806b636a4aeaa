"""The parts of the noisy images that a denoiser learns from. No more is held, however many or large they are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import PlaneLike, even_side, tiles
from ommatid.intensity.planes import channel_count, check_image

_SIDE = 512
_MOST_VALUES = 16 * _SIDE**2
# Of more images, or of more planes in one, only so many are looked at.
MOST_IMAGES = 64
SMALLEST_SIDE = 24


class NoisyPatch(NamedTuple):
    """Its ``pixels`` in their stored type, and the ``name`` of its image."""

    pixels: np.ndarray
    name: str


def cut_patches(planes: Sequence[PlaneLike], name: str, images: int) -> list[NoisyPatch]:
    """Return the patches of one image or stack among so many ``images``. Refuse what cannot be denoised."""
    first = planes[0]
    check_image(first, name)
    if first.dtype == bool:
        raise InputError(f"{name} is black and white, so it has no noise to measure; give the grey or colour original")
    if min(first.shape[:2]) < SMALLEST_SIDE:
        return []

    affordable = _MOST_VALUES // min(images, MOST_IMAGES) // channel_count(first)
    longest = int(np.clip(math.sqrt(affordable), _SIDE // 4, _SIDE))
    size = even_side(first.shape[0], longest), even_side(first.shape[1], longest)
    squares = list(tiles(first.shape, size))
    wanted = int(np.clip(affordable // math.prod(size), 1, MOST_IMAGES))
    # An even choice could fall into one column of tiles.
    places = np.random.default_rng(0).choice(len(planes) * len(squares), min(wanted, len(planes) * len(squares)), False)
    patches = []
    for plane, square in (divmod(place, len(squares)) for place in sorted(places)):
        pixels = np.array(planes[plane][squares[square]])
        if min(pixels.shape[:2]) >= SMALLEST_SIDE:
            patches.append(NoisyPatch(pixels, name))
    return patches
