"""How a file asks for its channels to be shown. None of this changes a pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# ImageJ's entries for each channel's look-up table and range, and for how channels are laid over each other.
IMAGEJ_ENTRIES = ("LUTs", "Ranges", "mode", "min", "max")
# Neighbouring entries of a look-up table for grey differ by less than this on average. Those of a true palette do not.
_SMOOTH_STEP = 20


@dataclass(frozen=True, eq=False)
class Display:
    """A TIFF's colour tables and display ranges, in its own terms.

    Attributes
    ----------
    imagej : dict
        Those of `IMAGEJ_ENTRIES` that it has.
    colour_map : ndarray of uint16, of shape (3, 256), or None
        ImageJ's look-up table for a single channel.
    ome_colours : sequence of int
        Each channel's colour, as OME packs it.
    """

    imagej: dict[str, Any] = field(default_factory=dict)
    colour_map: np.ndarray | None = None
    ome_colours: Sequence[int] = ()


def is_look_up_table(palette: np.ndarray) -> bool:
    """Say whether a palette of (entries, 3) is only a way to show grey levels, so that its indices can be averaged."""
    return bool(np.abs(np.diff(palette.astype(int), axis=0)).mean() < _SMOOTH_STEP)
