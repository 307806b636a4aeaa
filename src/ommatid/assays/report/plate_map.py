"""A plate with each well coloured by one of its numbers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ommatid.assays.report.answers import in_words
from ommatid.io.tables.wells import ROW_NAMES, Well

# The rows and columns of the usual plates.
_PLATES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
_MOST_COLUMNS_WITH_NUMBERS = 12


class WellFacts(NamedTuple):
    """A well's ``value``, which may be NaN; a ``hint`` for the pointer; and the number of any ``image`` of it."""

    value: float
    hint: str
    image: int | None


class Square(NamedTuple):
    """One well as it is drawn. One without a number has no ``colour``."""

    text: str
    hint: str
    image: int | None
    colour: str = ""
    is_dark: bool = False


class PlateMap(NamedTuple):
    """The ``rows`` of a plate under their letters, with None for unused wells, and the ends of its scale."""

    title: str
    columns: Sequence[int]
    rows: dict[str, list[Square | None]]
    low: str
    high: str


def plate_map(title: str, wells: Mapping[Well, WellFacts], scale: tuple[float, float]) -> PlateMap:
    """Lay wells out on the smallest usual plate that holds them."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    last = np.max(list(wells), axis=0)
    row_count, column_count = next(plate for plate in _PLATES if (last < plate).all())
    low, high = scale
    colours = colormaps["viridis"]

    def square(facts: WellFacts | None) -> Square | None:
        if facts is None:
            return None
        if np.isnan(facts.value):
            return Square("\u00d7", facts.hint, facts.image)
        share = (facts.value - low) / (high - low) if high > low else 0.5
        text = in_words(facts.value) if column_count <= _MOST_COLUMNS_WITH_NUMBERS else ""
        return Square(text, facts.hint, facts.image, to_hex(colours(float(share))), share < 0.6)

    rows = {
        ROW_NAMES[row]: [square(wells.get(Well(row, column))) for column in range(column_count)]
        for row in range(row_count)
    }
    return PlateMap(title, range(1, column_count + 1), rows, in_words(low), in_words(high))
