"""Checked pairs of an input and its truth, for training and for scoring."""

from dataclasses import dataclass

import numpy as np

from ommatid.errors import InputError
from ommatid.images.tiles import Source
from ommatid.intensity.planes import check_image
from ommatid.intensity.survey import check_finite
from ommatid.volumes import Layer


@dataclass(frozen=True)
class Pair:
    """An image and what it should become, in their stored types, with the names that messages give them.

    Attributes
    ----------
    image_is_rgb, truth_is_rgb : bool
        Whether three channels would be red, green and blue.
    known : ndarray of bool, or None
        Where the truth counts, if that is not everywhere.
    corrected : ndarray of bool, or None
        Where the user has painted over an earlier model's result, which is then the rest of the truth.
    layer : Layer or None
        The image within its volume, if it is a plane of one.
    """

    image: np.ndarray
    truth: np.ndarray
    image_name: str
    truth_name: str
    image_is_rgb: bool = True
    truth_is_rgb: bool = True
    known: np.ndarray | None = None
    corrected: np.ndarray | None = None
    layer: Layer | None = None

    @property
    def source(self) -> Source:
        """The image, in the form that gets the right statistics."""
        return self.layer or self.image

    def __post_init__(self) -> None:
        check_image(self.image, self.image_name)
        check_image(self.truth, self.truth_name)
        if self.image.shape[:2] != self.truth.shape[:2]:
            raise InputError(
                f"{self.truth_name} is {_size(self.truth)} but {self.image_name} is {_size(self.image)}; "
                "crop or re-export it"
            )
        check_finite(self.truth, self.truth_name)


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
