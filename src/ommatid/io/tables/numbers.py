"""Numbers as people write them: with a decimal point or comma, and with or without grouped thousands."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

# The typographic minus and the en dash are a minus. Spaces and apostrophes only ever group digits.
_TIDY = str.maketrans("\u2212\u2013", "--", " '\u2019")
# Accountants write -5 as (5) or 5-.
_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
# Only a number of this form can be read in two ways: 1.234 or 1,234.
_TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
# By the mark that groups the thousands: 1,234,567.8 and 1.234.567,8.
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_HUNDREDS = re.compile(r"[-+]?[1-9]\d\d")
_OTHER_MARK = {",": ".", ".": ","}


class Marks(NamedTuple):
    """The marks that some cells use beyond doubt: before a fraction, and between thousands.

    ``hundreds`` tells that some are whole numbers of three digits, beside which 1.234 looks like a thousand.
    """

    decimal: set[str]
    grouping: set[str]
    hundreds: bool = False

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Marks":
        texts = set(map(_tidied, cells))
        marks = cls(set(), set(), any(map(_HUNDREDS.fullmatch, texts)))
        for text in texts:
            if _TWO_WAYS.fullmatch(text):
                continue
            if grouping := _grouping_mark(text):
                marks.grouping.add(grouping)
                marks.decimal.add(_OTHER_MARK[grouping])
            elif fraction := _FRACTION.fullmatch(text):
                marks.decimal.add(fraction[1])
        return marks


def doubtful_mark(cell: str) -> str | None:
    """Return the point or comma of a number that can be read in two ways."""
    match = _TWO_WAYS.fullmatch(_tidied(cell))
    return match[1] if match else None


def is_decimal(mark: str, column: Marks, table: Marks, separator: str) -> bool | None:
    """Say whether the `doubtful_mark` of a cell is a decimal mark. None if that stays open.

    Its own column decides. Columns may come from different sources, so that others have the opposite
    decimal mark is only a reason to doubt.
    """
    if column.decimal:
        return mark in column.decimal if len(column.decimal) == 1 else None
    if table.decimal == {mark}:
        return True
    if not table.decimal:
        # Spreadsheets separate by semicolons where the comma is the decimal mark.
        if separator == ";":
            return None if column.hundreds else True
        return True if mark == "." else None
    groups_elsewhere = mark in table.grouping or mark == separator
    return False if groups_elsewhere and mark not in table.decimal else None


def parse_number(cell: str, *, doubtful_is_decimal: bool = True) -> float:
    """Return a cell's value. Raise ValueError if it is no number.

    Examples
    --------
    >>> [parse_number(cell) for cell in ("1.234,5", "(2,5)", "1 200")]
    [1234.5, -2.5, 1200.0]
    """
    text = _tidied(cell)
    if "_" in text:
        raise ValueError("Python would take the underscore for a grouping mark")
    grouping = _grouping_mark(text)
    if grouping and not (doubtful_is_decimal and _TWO_WAYS.fullmatch(text)):
        text = text.replace(grouping, "")
    return float(text.replace(",", "."))


def is_number(cell: str) -> bool:
    """Say whether `parse_number` takes a cell."""
    try:
        parse_number(cell)
    except ValueError:
        return False
    return True


def _tidied(cell: str) -> str:
    """Return a cell with plain digits, and with any minus in front."""
    # NFKC would make a 2 of the superscript in 10², so that is left to fail as text.
    if not cell.isascii() and not any(unicodedata.category(sign) == "No" for sign in cell):
        cell = unicodedata.normalize("NFKC", cell)
    text = cell.translate(_TIDY)
    negative = _NEGATIVE.fullmatch(text)
    return "-" + (negative[1] or negative[2]) if negative else text


def _grouping_mark(text: str) -> str | None:
    return next((mark for mark, form in _GROUPED.items() if form.fullmatch(text)), None)
