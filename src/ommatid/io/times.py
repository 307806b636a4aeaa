"""A table's time column: numbers, clock times or dates, at even steps of which some may be missing."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from dateutil import parser
from dateutil.relativedelta import relativedelta

from ommatid.errors import InputError
from ommatid.io.tables import Table

_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
_DAY_AND_MONTH = re.compile(r"\b(\d\d?)([./-]) ?(\d\d?)\2 ?\d{2,4}\b")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_DAY = 86400
# With the missing rows put back, a table may grow this many times.
_MOST_GROWTH = 20


@dataclass(frozen=True)
class Timeline:
    """Row i lies ``places[i]`` steps after the first. ``after(n)`` is the time n steps after the last row.

    ``unit`` is "seconds" or "months", or empty for plain numbers.
    """

    places: np.ndarray
    step: float
    unit: str
    after: Callable[[int], str | float]


def read_times(table: Table, columns: Sequence[int]) -> Timeline:
    """From one column, or from a date's and a clock time's."""
    if len(table.rows) < 2:
        raise InputError(f"{table.path} has {len(table.rows)} rows of values; give at least 2")
    cells = [" ".join(row.cells[column] for column in columns) for row in table.rows]
    if _CLOCK.fullmatch(cells[0]) and all(map(_CLOCK.fullmatch, cells)):
        return _clock_times(table, cells)
    if (
        len(columns) > 1
        or all(map(_COMPACT_DATE.fullmatch, cells))
        or re.search(r"\d[-/: ]\d|[a-df-z]|\..*\.", cells[0], re.I)
    ):
        return _dates(table, cells)
    values = [table.number(row, columns[0]) for row in table.rows]
    places, step = _even_steps(table, cells, values)
    return Timeline(places, step, "", lambda steps: values[-1] + steps * step)


def _even_steps(table: Table, cells: Sequence[str], values: Sequence[float]) -> tuple[np.ndarray, float]:
    gaps = np.diff(values)

    def refuse(gap: np.intp, cause: str) -> InputError:
        row = int(gap) + 1
        return table.error(table.rows[row], f"the time {cells[row]} after {cells[row - 1]} {cause}")

    if (gaps <= 0).any():
        first = (gaps <= 0).argmax()
        raise refuse(first, f"{'runs backwards' if gaps[first] else 'is repeated'}; give one row a time, oldest first")
    steps = gaps / np.median(gaps[gaps < 1.5 * np.percentile(gaps, 25, method="lower")])
    whole = np.rint(steps).clip(1)
    if (uneven := np.abs(steps - whole) > 0.35).any():
        raise refuse(uneven.argmax(), "is off the table's usual step; resample it to even steps")
    if whole.sum() > _MOST_GROWTH * len(values):
        raise refuse(whole.argmax(), "leaves a gap far longer than the table; correct it, or keep one side of it")
    return np.append(0, np.cumsum(whole)).astype(int), float((values[-1] - values[0]) / whole.sum())


def _clock_times(table: Table, cells: Sequence[str]) -> Timeline:
    parts = [[float(part) for part in (cell.replace(",", ".") + ":0").split(":")[:3]] for cell in cells]
    seconds = np.array(parts) @ [3600, 60, 1]
    wraps = seconds.max() < _DAY
    values = seconds + _DAY * np.append(0, np.cumsum(np.diff(seconds) < -_DAY / 2)) * wraps
    places, step = _even_steps(table, cells, values.tolist())

    def after(steps: int) -> str:
        minutes, rest = divmod(round(values[-1] + steps * step, 3) % (_DAY if wraps else np.inf), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")

    return Timeline(places, step, "seconds", after)


def _dates(table: Table, cells: Sequence[str]) -> Timeline:
    """Day and month are told apart by a number above 12, by dots, or by which order gives fewer gaps."""
    found = [match for cell in cells if (match := _DAY_AND_MONTH.search(cell)) and not re.match(r"\d{4}", cell)]
    if not found or any(int(match[3]) > 12 for match in found):
        return _dates_in_order(table, cells, day_first=False)
    if found[0][2] == "." or any(int(match[1]) > 12 for match in found):
        return _dates_in_order(table, cells, day_first=True)
    readings, errors = [], []
    for day_first in (True, False):
        try:
            readings.append(_dates_in_order(table, cells, day_first=day_first))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    best, *rivals = [own for own in readings if own.places[-1] == min(other.places[-1] for other in readings)]
    doubt = table.error(table.rows[-1], f"{cells[-1]} may have the day or the month first; write it as YYYY-MM-DD")
    if any((own.step, own.unit) != (best.step, best.unit) for own in rivals):
        raise doubt

    def after(steps: int) -> str | float:
        if any(own.after(steps) != best.after(steps) for own in rivals):
            raise doubt
        return best.after(steps)

    return Timeline(best.places, best.step, best.unit, after)


def _dates_in_order(table: Table, cells: Sequence[str], *, day_first: bool) -> Timeline:
    dates: list[datetime] = []
    for row, cell in zip(table.rows, cells, strict=True):
        try:
            date = parser.parse(cell, default=datetime(2000, 1, 1), dayfirst=day_first)
        except (ValueError, OverflowError):
            raise table.error(row, f"the time is {cell!r}, which is not a date; write it as YYYY-MM-DD hh:mm") from None
        if dates and (date.tzinfo is None) != (dates[0].tzinfo is None):
            raise table.error(row, "some times have a time zone and some have none; write them all alike")
        dates.append(date)
    last, seconds = dates[-1], [(date - dates[0]).total_seconds() for date in dates]
    ends = all((date + timedelta(1)).day == 1 for date in dates)
    monthly = (ends or len({date.day for date in dates}) == 1) and np.diff(seconds).min() >= 27 * _DAY
    places, step = _even_steps(table, cells, [12 * date.year + date.month for date in dates] if monthly else seconds)
    days_only = all(date.time() == datetime.min.time() and not date.tzinfo for date in dates)

    def after(steps: int) -> str:
        months = relativedelta(months=round(steps * step), day=31 if ends else None)
        date = last + (months if monthly else timedelta(seconds=round(steps * step, 3)))
        return date.date().isoformat() if days_only else date.isoformat("T" if "T" in cells[-1][10:11] else " ")

    return Timeline(places, step, "months" if monthly else "seconds", after)
