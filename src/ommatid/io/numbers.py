"""Numbers as people write them: with a decimal point or comma, and with or without grouped thousands."""

import re
from collections.abc import Iterable

# The typographic minus is a minus. Spaces and apostrophes only ever group digits.
_TIDY = str.maketrans("\u2212", "-", " \u00a0\u202f'\u2019")
# By the mark that groups the thousands: 1,234,567.8 and 1.234.567,8.
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
# By the decimal mark.
_DECIMAL = {
    ",": re.compile(r"[-+]?[\d.]*,\d*([eE][-+]?\d+)?"),
    ".": re.compile(r"[-+]?[\d,]*\.\d*([eE][-+]?\d+)?"),
}


def find_decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """From the numbers that can be read in only one way, or else from the table's separator. None if neither tells."""
    texts = [cell.translate(_TIDY) for cell in cells]
    for mark in ",.":
        if any(_DECIMAL[mark].fullmatch(text) and not _GROUPED[mark].fullmatch(text) for text in texts):
            return mark
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    if separator == ";" and any(map(_GROUPED[","].fullmatch, texts)):
        return ","
    return None


def may_have_grouping_comma(cell: str) -> bool:
    """Whether a comma in a number could group thousands, as in 1,234."""
    return "," in cell and bool(_GROUPED[","].fullmatch(cell.translate(_TIDY)))


def parse_number(cell: str, decimal_mark: str | None) -> float:
    """A cell's value. Raises ValueError if it is no number."""
    text = cell.translate(_TIDY)
    if "_" in text:
        raise ValueError("Python would take the underscore for a grouping mark")
    grouping = "." if decimal_mark == "," else ","
    if grouping in text and _GROUPED[grouping].fullmatch(text):
        text = text.replace(grouping, "")
    return float(text.replace(",", "."))
