"""The names of an array's axes, a letter each."""

import math

import numpy as np

from ommatid.errors import InputError

# I: pages of unstated meaning. T: time. Z: depth. C: channel. Y: rows. X: columns. S: red, green and blue.
AXES = "ITZCYXS"
STACK_AXES = "ITZ"


def in_order(pixels: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Sort the axes, drop those of length 1, and merge those of unknown meaning into I."""
    names = [axis if axis in AXES else "I" for axis in axes]
    order = sorted(range(len(names)), key=lambda place: AXES.index(names[place]))
    lengths = {}
    for name in AXES:
        length = math.prod(length for length, other in zip(pixels.shape, names, strict=True) if other == name)
        if length > 1 or name in "YX":
            lengths[name] = length
    return pixels.transpose(order).reshape(*lengths.values()), "".join(lengths)


def axis_names(given: str, own: str, shape: tuple[int, ...], source: object) -> str:
    """The user's names for an image's ``own`` axes. One for its colours may be left out."""
    names = given.upper()
    if "S" in own and "S" not in names and len(names) == len(shape) - 1:
        place = own.index("S")
        names = names[:place] + "S" + names[place:]
    if len(set(names)) != len(names) or len(names) != len(shape) or not {"Y", "X"} <= set(names) <= set(AXES):
        raise InputError(
            f"axes is {given!r} but {source} has the shape {shape}; name each axis once, with Y, X and any of TZCS"
        )
    return names
