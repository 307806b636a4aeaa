"""A table's time column, as numbers, clock times or dates in any usual spelling."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from decimal import Decimal

import numpy as np
from dateutil import parser

from ommatid.errors import InputError
from ommatid.io.tables.csv_files import Table, column_key
from ommatid.io.tables.periods import read_periods
from ommatid.io.tables.timeline import DAY, Step, Timeline, even_steps, timeline_of_dates

_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
# What no plain number has: a separator between digits, a letter other than the exponent's, or two dots.
_DATE_SIGNS = re.compile(r"\d[-/:]\d|\d \d\d?\b|[a-df-z]|\..*\.", re.IGNORECASE)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?")
_YEAR_FIRST = re.compile(r"\d{4}")
_YEAR_LAST = re.compile(r"\b(?P<first>\d\d?)(?P<separator>[./-]) ?(?P<second>\d\d?)(?P=separator) ?\d{2,4}\b")
_DATE_HEADINGS = ("date", "datetime", "month", "yearmonth", "period", "week")
# Spreadsheets count days from here. The range is from 1954 to 2119.
_SERIAL_ZERO = datetime(1899, 12, 30)
_SERIALS = (20_000, 80_000)
_DIGITS_OF_A_STEP = 9


def read_times(table: Table, columns: Sequence[int], like: Step | None = None) -> tuple[Table, Timeline]:
    """Return the table with its oldest row first, and its times, whose ``after`` gives cells.

    ``columns`` is one column, a date's and a clock time's, or those of the year, the month and so on.
    """
    if len(table.rows) < 2:
        raise InputError(f"{table.path} has {len(table.rows)} rows of values; give at least 2")
    try:
        return table, _TimeColumn(table, columns, like).timeline()
    except InputError:
        newest_first = replace(table, rows=table.rows[::-1])
        with suppress(InputError):
            return newest_first, _TimeColumn(newest_first, columns, like).timeline()
        raise


@dataclass
class _TimeColumn:
    table: Table
    columns: Sequence[int]
    like: Step | None

    def __post_init__(self) -> None:
        self.heading = column_key(self.table.header.cells[self.columns[0]])
        self.cells = [self._joined([row.cells[column] for column in self.columns]) for row in self.table.rows]

    def _joined(self, parts: list[str]) -> str:
        if self.heading != "year" or len(parts) == 1:
            return " ".join(parts)
        day = "-".join(part.zfill(2) for part in parts[:3])
        return f"{day} {':'.join([*parts[3:], '00'])}" if parts[3:] else day

    def timeline(self) -> Timeline:
        cells = self.cells
        if all(map(_CLOCK.fullmatch, cells)):
            return self._clock_times()
        if periods := read_periods(cells, named_so=self.heading in _DATE_HEADINGS or self._expects_dates):
            return self._dated(periods.dates, periods.spell)
        if all(map(_COMPACT_DATE.fullmatch, cells)):
            return self._dated([datetime.strptime(cell.ljust(14, "0"), "%Y%m%d%H%M%S") for cell in cells])
        if len(self.columns) > 1 or _DATE_SIGNS.search(cells[0]):
            return self._written_dates()
        return self._numbers()

    @property
    def _expects_dates(self) -> bool:
        return bool(self.like and self.like.unit)

    def _refusal(self, row: int, cause: str) -> InputError:
        return self.table.error(self.table.rows[row], f"the time {self.cells[row]} after {self.cells[row - 1]} {cause}")

    def _numbers(self) -> Timeline:
        values = [self.table.number(row, self.columns[0]) for row in self.table.rows]
        if self.heading in ("date", "datetime") and _SERIALS[0] < min(values) and max(values) < _SERIALS[1]:
            return self._dated([_SERIAL_ZERO + timedelta(seconds=round(days * DAY)) for days in values])
        places, size = even_steps(values, self._refusal)
        # Times since 1970 have more digits than a float can add to, or in nanoseconds even hold.
        first, last = (
            Decimal(self.cells[row] if self.cells[row].isdecimal() else repr(float(values[row]))) for row in (0, -1)
        )
        step = (last - first) / int(places[-1])
        finest = Decimal(1).scaleb(step.adjusted() - _DIGITS_OF_A_STEP)
        return Timeline(places, Step(size, ""), values[0], lambda steps: _rounded(last + steps * step, finest))

    def _clock_times(self) -> Timeline:
        seconds = np.array([_seconds(cell) for cell in self.cells])
        # Hours beyond 23 are a duration. Otherwise the clock may pass midnight.
        is_time_of_day = seconds.max() < DAY
        if is_time_of_day:
            midnights = np.cumsum(np.diff(seconds) < -DAY / 2)
            seconds[1:] += DAY * midnights
        places, size = even_steps(seconds, self._refusal)

        def after(steps: int) -> str:
            total = round(seconds[-1] + steps * size, 3)
            if is_time_of_day:
                total %= DAY
            minutes, rest = divmod(total, 60)
            return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")

        return Timeline(places, Step(size, "seconds"), None, after)

    def _written_dates(self) -> Timeline:
        """Day and month are told apart by a number above 12, by dots, or by which order gives fewer gaps."""
        searched = [_YEAR_LAST.search(cell) for cell in self.cells if not _YEAR_FIRST.match(cell)]
        matches = [match for match in searched if match]
        if not matches or any(int(match["second"]) > 12 for match in matches):
            return self._dated(self._parsed(day_first=False))
        if matches[0]["separator"] == "." or any(int(match["first"]) > 12 for match in matches):
            return self._dated(self._parsed(day_first=True))
        return self._dates_in_either_order()

    def _dates_in_either_order(self) -> Timeline:
        readings = []
        errors = []
        for day_first in (True, False):
            try:
                readings.append(self._dated(self._parsed(day_first=day_first)))
            except InputError as error:
                errors.append(error)
        if not readings:
            raise errors[0]

        shortest = min(reading.places[-1] for reading in readings)
        best, *rivals = [reading for reading in readings if reading.places[-1] == shortest]
        # The order may stay open for as long as it makes no difference.
        cause = f"{self.cells[-1]} may have the day or the month first; write it as YYYY-MM-DD"
        doubt = self.table.error(self.table.rows[-1], cause)
        if any(rival.step != best.step for rival in rivals):
            raise doubt

        def after(steps: int) -> datetime | str | Decimal:
            if any(rival.after(steps) != best.after(steps) for rival in rivals):
                raise doubt
            return best.after(steps)

        return replace(best, start=None if rivals else best.start, after=after)

    def _parsed(self, *, day_first: bool) -> list[datetime]:
        dates: list[datetime] = []
        for row, cell in zip(self.table.rows, self.cells, strict=True):
            try:
                # Without a default, what a date leaves out would be taken from today's.
                date = parser.parse(cell, default=datetime(2000, 1, 1), dayfirst=day_first)
            except (ValueError, OverflowError):
                cause = f"the time is {cell!r}, which is not a date; write it as YYYY-MM-DD hh:mm"
                raise self.table.error(row, cause) from None
            if dates and (date.tzinfo is None) != (dates[0].tzinfo is None):
                raise self.table.error(row, "some times have a time zone and some have none; write them all alike")
            dates.append(date)
        return dates

    def _dated(self, dates: Sequence[datetime], spell: Callable[[datetime], str] | None = None) -> Timeline:
        timeline = timeline_of_dates(dates, self._refusal, self.like)
        days_only = all(date.time() == time.min and not date.tzinfo for date in dates)
        before_the_clock = "T" if self.cells[-1][10:11] == "T" else " "

        def after(steps: int) -> str:
            date = timeline.after(steps)
            assert isinstance(date, datetime)
            if spell:
                return spell(date)
            return date.date().isoformat() if days_only else date.isoformat(before_the_clock)

        return replace(timeline, after=after)


def _rounded(number: Decimal, finest: Decimal) -> Decimal:
    return (number / finest).to_integral_value() * finest


def _seconds(clock: str) -> float:
    hours, minutes, *seconds = map(float, clock.replace(",", ".").split(":"))
    return 3600 * hours + 60 * minutes + sum(seconds)
