"""Lengths that a user gives in pixels or in true units, and the sides of a frame's pixels."""

import math
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import microns_a_pixel, parse_lengths
from ommatid.images.frame import Frame
from ommatid.io.tables.numbers import is_number, parse_number

_MOST_PIXELS = 1000


class Length(NamedTuple):
    """A ``value`` in widths of a pixel, or ``in_microns``. ``option`` is what messages call it."""

    value: float
    in_microns: bool
    option: str

    @classmethod
    def parse(cls, given: float | str, option: str) -> "Length":
        """Read a number of pixels, or a text with a unit such as "2um"."""
        text = str(given).strip().removesuffix("px")
        lengths = (parse_number(text),) if is_number(text) else parse_lengths(text, option)
        if len(lengths) != 1 or not 0 < lengths[0] < math.inf:
            raise InputError(f"{option} is {given!r}; give a number of pixels above 0, or a length such as 2um")
        return cls(lengths[0], not is_number(text), option)

    def __str__(self) -> str:
        return f"{self.value:g}{'um' * self.in_microns}"

    def in_pixels(self, frame: Frame) -> float:
        """Return it in widths of a frame's pixel. Refuse true units where that width is unknown."""
        microns = true_sides(frame)
        if self.in_microns and not microns:
            raise InputError(f"{self.option} is in true units, but {frame.name} states no size; give --pixel-size")
        # Rounded, a whole number of pixels stays one.
        pixels = round(self.value / microns[-1], 9) if microns and self.in_microns else self.value
        if not 1 <= pixels <= _MOST_PIXELS:
            raise InputError(f"{self.option} is {pixels:.3g} pixels in {frame.name}; give 1 to {_MOST_PIXELS:,}")
        return pixels


def true_sides(frame: Frame) -> tuple[float, ...] | None:
    """Return the two sides of a pixel, or the three of a voxel, in micrometres if they are known."""
    calibration = frame.info.calibration
    if not frame.is_volume:
        return microns_a_pixel(calibration)
    return calibration.spacing[:3] if calibration.spacing and calibration.spacing.in_microns else None


def relative_sides(frame: Frame) -> np.ndarray:
    """Return a voxel's depth, height and width, in widths. Sides that are not stated count as equal."""
    spacing = frame.info.calibration.spacing
    if frame.is_volume and spacing:
        return np.divide(spacing[:3], spacing.across)
    down, across = microns_a_pixel(frame.info.calibration) or (1, 1)
    return np.array([1, down / across, 1])
