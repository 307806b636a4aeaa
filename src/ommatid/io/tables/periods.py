"""Months, quarters and weeks that are written without a day, such as 202312, Dec-23, 2023Q4 or 2023-W52."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from dateutil import parser

_YEAR = r"(?P<year>(?:1[89]|20)\d\d)"
_MONTH = r"(?P<month>0[1-9]|1[0-2])"
_WEEK = r"(?P<week>0[1-9]|[1-4]\d|5[0-3])"
# Each form, and whether a plain number could look the same.
_FORMS = [
    (rf"{_YEAR}\.?{_MONTH}", True),
    (rf"{_YEAR}{_WEEK}", True),
    (rf"{_MONTH}\.{_YEAR}", True),
    (rf"{_YEAR}[ -]?M{_MONTH}", False),
    (rf"{_YEAR}[ -]?W{_WEEK}", False),
    (rf"{_YEAR}[ -]?Q(?P<quarter>[1-4])", False),
    (rf"Q(?P<quarter>[1-4])[ /-]?{_YEAR}", False),
]
# How a spreadsheet shows a month. The number could also be a day.
_NAME_AND_YEAR = re.compile(r"([a-z]{3,9})[-' ]+(\d\d)", re.IGNORECASE)


class Periods(NamedTuple):
    """The first day of each, and a function that writes another day's period in the same form."""

    dates: list[datetime]
    spell: Callable[[datetime], str]


def read_periods(cells: Sequence[str], *, named_so: bool) -> Periods | None:
    """Read periods, or return None unless all cells have a known form.

    ``named_so`` says that the heading speaks of dates.
    """
    for form, like_a_number in _FORMS:
        if not re.fullmatch(form, cells[0], re.IGNORECASE):
            continue
        matches = [match for cell in cells if (match := re.fullmatch(form, cell, re.IGNORECASE))]
        passes_new_year = len({match["year"] for match in matches}) > 1
        if len(matches) == len(cells) and (passes_new_year or named_so or not like_a_number):
            return Periods(list(map(_first_day, matches)), partial(_spelled, model=matches[-1]))
    return _named_months(cells)


def _first_day(match: re.Match[str]) -> datetime:
    parts = {name: int(digits) for name, digits in match.groupdict().items()}
    if "week" in parts:
        first_monday = datetime.fromisocalendar(parts["year"], 1, 1).toordinal()
        return datetime.fromordinal(first_monday + 7 * (parts["week"] - 1))
    return datetime(parts["year"], parts.get("month") or 3 * parts["quarter"] - 2, 1)


def _spelled(date: datetime, model: re.Match[str]) -> str:
    year, week, _ = date.isocalendar()
    parts = {
        "year": year if "week" in model.groupdict() else date.year,
        "month": date.month,
        "week": week,
        "quarter": (date.month + 2) // 3,
    }
    text = model.string
    for name, digits in model.groupdict().items():
        start, stop = model.span(name)
        text = text[:start] + str(parts[name]).zfill(len(digits)) + text[stop:]
    return text


def _named_months(cells: Sequence[str]) -> Periods | None:
    """Nov-23, Dec-23, Jan-24. If the month stays from one row to the next, the numbers are days."""
    names = parser.parserinfo()
    dates: list[datetime] = []
    for cell in cells:
        match = _NAME_AND_YEAR.fullmatch(cell)
        month = names.month(match[1]) if match else None
        if not match or not month or (dates and dates[-1].month == month):
            return None
        dates.append(datetime.strptime(f"{match[2]} {month}", "%y %m"))
    return Periods(dates, lambda date: date.date().isoformat())
