"""The names of a plate's wells, as people and instruments spell them."""

import re
from string import ascii_uppercase
from typing import NamedTuple

# A plate of 1,536 wells has the rows A to AF.
ROW_NAMES = (*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF"))
MOST_COLUMNS = 48
_BY_LETTER = re.compile(r"([A-Z]{1,2})[\s_/.:-]*([0-9]{1,3})")
_BY_NUMBERS = re.compile(r"R([0-9]{1,2})[\s_-]*C([0-9]{1,2})")


class Well(NamedTuple):
    """A well's ``row`` and ``column``, from 0."""

    row: int
    column: int

    def __str__(self) -> str:
        return f"{ROW_NAMES[self.row]}{self.column + 1:02}"


def parse_well(name: str) -> Well | None:
    """Return the well that a name stands for, or None if it names no place on a plate.

    Examples
    --------
    >>> {str(parse_well(name)) for name in ("B3", "b03", "B - 3", "r02c03")}
    {'B03'}
    """
    name = name.strip().upper()
    if match := _BY_NUMBERS.fullmatch(name):
        well = Well(int(match[1]) - 1, int(match[2]) - 1)
    elif (match := _BY_LETTER.fullmatch(name)) and match[1] in ROW_NAMES:
        well = Well(ROW_NAMES.index(match[1]), int(match[2]) - 1)
    else:
        return None
    return well if 0 <= well.row < len(ROW_NAMES) and 0 <= well.column < MOST_COLUMNS else None


def well_key(name: str) -> str:
    """Return a text that is equal for all spellings of one well, or of a name that is no place on a plate."""
    return str(parse_well(name) or name.strip().casefold())
