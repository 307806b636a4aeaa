"""Conditions such as ``area>50``, which compare a column of the table with a number. Nothing is evaluated as code."""

import difflib
import math
import operator
import re
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.io.tables.numbers import doubtful_mark, is_number, parse_number
from ommatid.objects.intensities import Columns

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
    "\u2264": operator.le,
    "\u2265": operator.ge,
}
_FORM = re.compile(rf"([^<>=]+?)\s*({'|'.join(_COMPARISONS)})\s*([^<>=]+)")
_AND = re.compile(r"\s+and\s+|\s*&+\s*", re.IGNORECASE)


class Comparison(NamedTuple):
    """One ``column``, a ``sign`` such as ``>``, and a ``value``. Only a class is compared with text."""

    column: str
    sign: str
    value: float | str


def parse_condition(text: str) -> list[Comparison]:
    """Return the comparisons of a condition, which joins them with the word "and". Refuse any other text."""
    comparisons = []
    for part in _AND.split(text.strip()):
        match = _FORM.fullmatch(part)
        if match and match[1].casefold() == "class" and match[2] in ("=", "==", "!="):
            comparisons.append(Comparison("class", match[2], match[3]))
            continue
        if not (match and is_number(match[3]) and math.isfinite(parse_number(match[3]))):
            raise InputError(
                f"the condition {text!r} is not a column, a comparison and a number; "
                'write it in quotes, as "area>50" or "area_um2>=20 and solidity>0.9"'
            )
        if doubtful_mark(match[3]) == ",":
            raise InputError(f"the comma in the condition {text!r} may group thousands or not; use a point, or no mark")
        comparisons.append(Comparison(match[1], match[2], parse_number(match[3])))
    return comparisons


def find_column(table: Columns, name: str) -> str:
    """Return the column that a user means, whatever the letter case. Refuse a name that the table lacks."""
    matches = [name] if name in table else [column for column in table if column.casefold() == name.casefold()]
    if len(matches) == 1:
        return matches[0]
    if re.search(r"_(um[23]?|nm)$", name) and not any(column.endswith("_um") for column in table):
        raise InputError(f"there is no column {name}, since no pixel size is stated; give --pixel-size")
    likeliest = difflib.get_close_matches(name, table, 3)
    raise InputError(f"there is no column {name}; choose from {', '.join(dict.fromkeys([*likeliest, *table]))}")


def meets(table: Columns, comparison: Comparison) -> np.ndarray:
    """Say which rows of a table meet a comparison of numbers. A missing value meets none."""
    values = table[find_column(table, comparison.column)]
    if values.dtype.kind not in "biuf":
        raise InputError(f"the column {comparison.column} holds text; compare a column of numbers")
    return _COMPARISONS[comparison.sign](values, comparison.value) & ~np.isnan(values)
