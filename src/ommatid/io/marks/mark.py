"""One box as its file states it, and the bounds of other shapes."""

import logging
import math
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

DEFAULT_LABEL = "object"
Box = tuple[float, ...]


class Mark(NamedTuple):
    """One box as its file states it.

    Attributes
    ----------
    image : str or None
        Its image's name, if the file gives one.
    label : str
        Its class.
    box : tuple of float
        Its x, y, width and height, in the ``unit``.
    where : str
        The place to name in a message.
    unit : {"pixels", "shares", "imagej"}
        Shares are of the image's width and height. ImageJ measures in the image's own unit, if that has one.
    decimals : int
        To how many ImageJ has rounded it.
    size : (float, float) or None
        The width and height of the image that it was drawn on, if the file states them.
    role : {"object", "difficult", "crowd"}
        The last two need not be found, and are no examples.
    plane : int or None
        The plane of a stack that it lies in, from 0, if the file states one.
    """

    image: str | None
    label: str
    box: Box
    where: str
    unit: Literal["pixels", "shares", "imagej"] = "pixels"
    decimals: int = 0
    size: tuple[float, float] | None = None
    role: Literal["object", "difficult", "crowd"] = "object"
    plane: int | None = None


class MarkFile(NamedTuple):
    """A file's marks, and any ``images`` that it lists, with or without marks.

    If it is ``for_one_image``, it is named after that image, and its own name is more often right than the name in it.
    """

    marks: list[Mark]
    images: tuple[str, ...] = ()
    for_one_image: bool = False


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Return a size, or None if either side is left out or 0, as some tools write it."""
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else None


def bounds(points: Any) -> Box:
    """Return the box around points that are given as x, y, x, y and so on, in any nesting."""
    corners = np.reshape(np.asarray(points, float), (-1, 2))
    return (*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist())


def turned_bounds(box: Box, degrees: float, *, ellipse: bool = False) -> Box:
    """Return the upright box around a box, or around the ellipse in it, that is turned about its centre."""
    if not degrees:
        return box
    x, y, width, height = box
    cosine = abs(math.cos(math.radians(degrees)))
    sine = abs(math.sin(math.radians(degrees)))
    parts = ((width * cosine, height * sine), (width * sine, height * cosine))
    across, down = (math.hypot(*reaches) if ellipse else sum(reaches) for reaches in parts)
    return x + (width - across) / 2, y + (height - down) / 2, across, down


def note_left_out(path: Path, count: int) -> None:
    """Say that a file has shapes without an area."""
    if count:
        logging.getLogger("ommatid").warning(f"{path}: left out {count:,} points or lines, which have no box.")
