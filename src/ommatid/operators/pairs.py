"""Checked pairs of an input and its truth, for training and for scoring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ommatid.errors import InputError
from ommatid.intensity.planes import check_image

Images = np.ndarray | Sequence[np.ndarray]


@dataclass(frozen=True)
class Pair:
    """An image and what it should become, in their stored types, with the names that messages give them."""

    image: np.ndarray
    truth: np.ndarray
    image_name: str
    truth_name: str

    def __post_init__(self) -> None:
        check_image(self.image, self.image_name)
        check_image(self.truth, self.truth_name)
        if self.image.shape[:2] != self.truth.shape[:2]:
            raise InputError(
                f"{self.truth_name} is {_size(self.truth)} but {self.image_name} is {_size(self.image)}; "
                "crop or re-export it"
            )
        if self.truth.dtype.kind == "f" and not np.isfinite(self.truth).all():
            raise InputError(f"{self.truth_name} holds NaN or infinite values; replace them with numbers")


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"


def pairs_from_arrays(images: Images, truths: Images) -> list[Pair]:
    """Pairs from one image on each side, from two lists, or from two stacks along the first axis."""
    if not isinstance(images, list | tuple) and not isinstance(truths, list | tuple):
        images = np.asarray(images)
        truths = np.asarray(truths)
        if _is_one_pair(images, truths):
            return [Pair(images, truths, "the input", "the target")]
    if len(images) != len(truths) or len(images) == 0:
        raise InputError(f"there are {len(images)} inputs and {len(truths)} targets; give one target for each input")
    return [
        Pair(np.asarray(image), np.asarray(truth), f"input {number}", f"target {number}")
        for number, (image, truth) in enumerate(zip(images, truths, strict=True))
    ]


def _is_one_pair(images: np.ndarray, truths: np.ndarray) -> bool:
    if min(images.ndim, truths.ndim) <= 2:
        return True
    # No stack is only a few pixels wide, so such a last axis holds colours.
    return images.ndim == truths.ndim == 3 and min(images.shape[2], truths.shape[2]) <= 4
