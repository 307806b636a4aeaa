"""The names of an array's axes, a letter each."""

import math

import numpy as np

from ommatid.errors import InputError

# I: pages of unstated meaning. T: time. Z: depth. C: channel. Y: rows. X: columns. S: red, green and blue.
AXES = "ITZCYXS"
STACK_AXES = "ITZ"


def ordered_lengths(shape: tuple[int, ...], axes: str) -> dict[str, int]:
    """Return the axes that `in_order` would leave, with their lengths."""
    names = [axis if axis in AXES else "I" for axis in axes]
    lengths = {}
    for name in AXES:
        length = math.prod(length for length, other in zip(shape, names, strict=True) if other == name)
        if length > 1 or name in "YX":
            lengths[name] = length
    return lengths


def in_order(pixels: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Sort the axes, drop those of length 1, and merge those of unknown meaning into I."""
    order = sorted(range(len(axes)), key=lambda place: AXES.index(axes[place] if axes[place] in AXES else "I"))
    lengths = ordered_lengths(pixels.shape, axes)
    return pixels.transpose(order).reshape(*lengths.values()), "".join(lengths)


def axis_names(given: str, stored: str, shape: tuple[int, ...], source: object) -> str:
    """Check and return the user's names for an image's ``stored`` axes. The one for colours may be left out."""
    names = given.upper()
    if "S" in stored and "S" not in names and len(names) == len(shape) - 1:
        place = stored.index("S")
        names = names[:place] + "S" + names[place:]
    if len(set(names)) != len(names) or len(names) != len(shape) or not {"Y", "X"} <= set(names) <= set(AXES):
        raise InputError(
            f"axes is {given!r} but {source} has the shape {shape}; name each axis once, with Y, X and any of TZCS"
        )
    return names
