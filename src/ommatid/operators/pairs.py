"""Checked pairs of an input and its truth, for training and for scoring."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import Calibration
from ommatid.images.frame import Frame, frame_of_array
from ommatid.intensity.planes import check_image
from ommatid.intensity.survey import check_finite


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
    volume, depth : Frame or None, and int
        If the image is a plane of a volume, that volume and its depth there.
    calibration : Calibration
        What the image's file says of its pixel size.
    """

    image: np.ndarray
    truth: np.ndarray
    image_name: str
    truth_name: str
    image_is_rgb: bool = True
    truth_is_rgb: bool = True
    known: np.ndarray | None = None
    corrected: np.ndarray | None = None
    volume: Frame | None = None
    depth: int = 0
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def plane(self) -> Frame:
        """The image by itself, as a frame."""
        return frame_of_array(self.image, self.image_name, self.calibration)

    @property
    def frame(self) -> Frame:
        """The frame whose statistics the image gets: its whole volume, or else the image by itself."""
        return self.volume or self.plane

    @cached_property
    def labelled_pixels(self) -> int:
        """How many of the pixels that count have a truth other than 0."""
        is_labelled = self.truth if self.truth.ndim == 2 else np.asarray(self.truth.any(axis=2))
        return int(np.count_nonzero(is_labelled if self.known is None else is_labelled[self.known]))

    def __post_init__(self) -> None:
        check_image(self.image, self.image_name)
        check_image(self.truth, self.truth_name)
        if self.image.shape[:2] != self.truth.shape[:2]:
            raise InputError(
                f"{self.truth_name} is {_size(self.truth)} but {self.image_name} is {_size(self.image)}; "
                "crop or re-export it"
            )
        check_finite(self.truth, self.truth_name)


def by_volume(pairs: Iterable[Pair]) -> Iterator[tuple[Frame | None, list[Pair]]]:
    """Yield each volume with the pairs that are its planes. Runs of other pairs come under None."""
    for _, group in groupby(pairs, lambda pair: pair.volume and pair.volume.name):
        members = list(group)
        yield members[0].volume, members


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
