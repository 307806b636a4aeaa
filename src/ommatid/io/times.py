"""A table's time column: numbers, clock times or dates, at even steps of which some may be missing."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

import numpy as np
from dateutil import parser
from dateutil.relativedelta import relativedelta

from ommatid.errors import InputError
from ommatid.io.tables import Table

_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
# What no plain number has: a separator between digits, a letter other than the exponent's, or two dots.
_DATE_SIGNS = re.compile(r"\d[-/: ]\d|[a-df-z]|\..*\.", re.IGNORECASE)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_YEAR_FIRST = re.compile(r"\d{4}")
_YEAR_LAST = re.compile(r"\b(?P<first>\d\d?)(?P<separator>[./-]) ?(?P<second>\d\d?)(?P=separator) ?\d{2,4}\b")
_DAY = 86400
# A time may be off its step by this share of a step.
_MOST_JITTER = 0.35
# With the missing rows put back, a table may grow this many times.
_MOST_GROWTH = 20


@dataclass(frozen=True)
class Timeline:
    """When a table's rows are.

    Attributes
    ----------
    places : ndarray of int, of shape (rows,)
        How many steps each row lies after the first.
    step : float
        In the ``unit``.
    unit : {"seconds", "months", ""}
        It is empty for plain numbers.
    after : callable
        Gives the time so many steps after the last row, as a cell for a table.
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
    if all(map(_CLOCK.fullmatch, cells)):
        return _clock_times(table, cells)
    if len(columns) > 1 or _DATE_SIGNS.search(cells[0]) or all(map(_COMPACT_DATE.fullmatch, cells)):
        return _dates(table, cells)
    values = [table.number(row, columns[0]) for row in table.rows]
    places, step = _even_steps(table, cells, values)
    return Timeline(places, step, "", lambda steps: values[-1] + steps * step)


def _even_steps(table: Table, cells: Sequence[str], values: Sequence[float]) -> tuple[np.ndarray, float]:
    """Each row's place, and the step. Refuses times that are not on even steps."""

    def refusal(gap: np.intp, cause: str) -> InputError:
        row = int(gap) + 1
        return table.error(table.rows[row], f"the time {cells[row]} after {cells[row - 1]} {cause}")

    gaps = np.diff(values)
    if (gaps <= 0).any():
        first = (gaps <= 0).argmax()
        fault = "runs backwards" if gaps[first] < 0 else "is repeated"
        raise refusal(first, f"{fault}; give one row a time, oldest first")

    # The short gaps are single steps, even if many rows are missing.
    short_gap = np.percentile(gaps, 25, method="lower")
    usual_step = np.median(gaps[gaps < 1.5 * short_gap])
    steps = gaps / usual_step
    whole_steps = np.rint(steps).clip(1)
    uneven = np.abs(steps - whole_steps) > _MOST_JITTER
    if uneven.any():
        raise refusal(uneven.argmax(), "is off the table's usual step; resample it to even steps")
    if whole_steps.sum() > _MOST_GROWTH * len(values):
        raise refusal(
            whole_steps.argmax(), "leaves a gap far longer than the table; correct it, or keep one side of it"
        )

    places = np.append(0, np.cumsum(whole_steps)).astype(int)
    return places, float((values[-1] - values[0]) / whole_steps.sum())


def _clock_times(table: Table, cells: Sequence[str]) -> Timeline:
    seconds = np.array([_seconds(cell) for cell in cells])
    # Hours beyond 23 are a duration. Otherwise the clock may pass midnight.
    is_time_of_day = seconds.max() < _DAY
    if is_time_of_day:
        midnights = np.cumsum(np.diff(seconds) < -_DAY / 2)
        seconds[1:] += _DAY * midnights
    places, step = _even_steps(table, cells, seconds.tolist())

    def after(steps: int) -> str:
        total = round(seconds[-1] + steps * step, 3)
        if is_time_of_day:
            total %= _DAY
        minutes, rest = divmod(total, 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")

    return Timeline(places, step, "seconds", after)


def _seconds(clock: str) -> float:
    hours, minutes, *seconds = map(float, clock.replace(",", ".").split(":"))
    return 3600 * hours + 60 * minutes + sum(seconds)


def _dates(table: Table, cells: Sequence[str]) -> Timeline:
    """Day and month are told apart by a number above 12, by dots, or by which order gives fewer gaps."""
    searched = [_YEAR_LAST.search(cell) for cell in cells if not _YEAR_FIRST.match(cell)]
    matches = [match for match in searched if match]
    if not matches or any(int(match["second"]) > 12 for match in matches):
        return _dates_in_order(table, cells, day_first=False)
    if matches[0]["separator"] == "." or any(int(match["first"]) > 12 for match in matches):
        return _dates_in_order(table, cells, day_first=True)
    return _dates_in_either_order(table, cells)


def _dates_in_either_order(table: Table, cells: Sequence[str]) -> Timeline:
    readings = []
    errors = []
    for day_first in (True, False):
        try:
            readings.append(_dates_in_order(table, cells, day_first=day_first))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]

    shortest = min(reading.places[-1] for reading in readings)
    best, *rivals = [reading for reading in readings if reading.places[-1] == shortest]
    # The order may stay open for as long as it makes no difference.
    doubt = table.error(table.rows[-1], f"{cells[-1]} may have the day or the month first; write it as YYYY-MM-DD")
    if any((rival.step, rival.unit) != (best.step, best.unit) for rival in rivals):
        raise doubt

    def after(steps: int) -> str | float:
        if any(rival.after(steps) != best.after(steps) for rival in rivals):
            raise doubt
        return best.after(steps)

    return Timeline(best.places, best.step, best.unit, after)


def _dates_in_order(table: Table, cells: Sequence[str], *, day_first: bool) -> Timeline:
    dates = _parse_dates(table, cells, day_first=day_first)
    seconds = [(date - dates[0]).total_seconds() for date in dates]

    # Months differ in length, so monthly dates are counted in months.
    at_month_ends = all((date + timedelta(days=1)).day == 1 for date in dates)
    on_one_day_of_the_month = at_month_ends or len({date.day for date in dates}) == 1
    monthly = on_one_day_of_the_month and np.diff(seconds).min() >= 27 * _DAY
    values = [12 * date.year + date.month for date in dates] if monthly else seconds
    places, step = _even_steps(table, cells, values)

    days_only = all(date.time() == time.min and not date.tzinfo for date in dates)
    before_the_clock = "T" if cells[-1][10:11] == "T" else " "

    def after(steps: int) -> str:
        if monthly:
            date = dates[-1] + relativedelta(months=round(steps * step), day=31 if at_month_ends else None)
        else:
            date = dates[-1] + timedelta(seconds=round(steps * step, 3))
        return date.date().isoformat() if days_only else date.isoformat(before_the_clock)

    return Timeline(places, step, "months" if monthly else "seconds", after)


def _parse_dates(table: Table, cells: Sequence[str], *, day_first: bool) -> list[datetime]:
    dates: list[datetime] = []
    for row, cell in zip(table.rows, cells, strict=True):
        try:
            # Without a default, what a date leaves out would be taken from today's.
            date = parser.parse(cell, default=datetime(2000, 1, 1), dayfirst=day_first)
        except (ValueError, OverflowError):
            raise table.error(row, f"the time is {cell!r}, which is not a date; write it as YYYY-MM-DD hh:mm") from None
        if dates and (date.tzinfo is None) != (dates[0].tzinfo is None):
            raise table.error(row, "some times have a time zone and some have none; write them all alike")
        dates.append(date)
    return dates
