"""When the rows of a series are: at even steps of numbers, seconds, working days or months, with some missing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from dateutil.relativedelta import relativedelta, weekday

HOUR, DAY = 3600, 86400
# A time may be off its step by this share of a step.
_MOST_JITTER = 0.35
# With the missing rows put back, a table may grow this many times.
_MOST_GROWTH = 20
_EPOCH = datetime(1970, 1, 1)
_MONTHS_OF_CLOCK_CHANGES = (2, 3, 4, 9, 10, 11)

# Makes the error for a row, given its number and what is wrong with its time beside the one before it.
Refusal = Callable[[int, str], Exception]


class Step(NamedTuple):
    """The time from row to row.

    Attributes
    ----------
    size : float
        In the unit.
    unit : {"seconds", "working days", "months", ""}
        It is empty for plain numbers.
    weekmask : str
        Which days are working days, from Monday on, as in "1111100".
    """

    size: float
    unit: str
    weekmask: str = ""

    def __str__(self) -> str:
        return f"{self.size:.4g} {self.unit}".strip()

    def calendar_cycles(self) -> dict[str, int]:
        """How many steps a day, a week and a year have, where that is about a whole number."""
        week = self.weekmask.count("1")
        lengths = {
            # A year of 52 weeks keeps the days of the week in line.
            "seconds": {"day": DAY, "week": 7 * DAY, "year": 364 * DAY},
            "working days": {"week": week, "year": 52 * week},
            "months": {"year": 12},
        }.get(self.unit, {})
        steps = {name: length / self.size for name, length in lengths.items()}
        return {name: round(count) for name, count in steps.items() if count > 1.5 and abs(count - round(count)) < 0.1}


@dataclass(frozen=True)
class Timeline:
    """When a table's rows are.

    Attributes
    ----------
    places : ndarray of int, of shape (rows,)
        How many steps each row lies after the first.
    step : Step
        The time between two places.
    start : float or None
        The first row's time on the local clock, in the step's unit. It is None if the day is not known.
    after : callable
        Gives the time so many steps after the last row.
    clock_changes : ndarray of int, of shape (rows,), optional
        By how many steps daylight saving has moved the clock since the first row.
    """

    places: np.ndarray
    step: Step
    start: float | None
    after: Callable[[int], datetime | str | float]
    clock_changes: np.ndarray | None = None

    def ticks(self) -> np.ndarray:
        """For every place, also of a missing row, the steps that the local clock has made since the first."""
        every = np.arange(self.places[-1] + 1)
        if self.clock_changes is None:
            return every
        row_before = np.searchsorted(self.places, every, side="right") - 1
        return every + self.clock_changes[row_before]


def even_steps(values: Sequence[float] | np.ndarray, refusal: Refusal, usual: float = 0) -> tuple[np.ndarray, float]:
    """Each row's place, and the step. Refuses times that are not on even steps."""
    gaps = np.diff(values)
    if (gaps <= 0).any():
        first = int((gaps <= 0).argmax())
        fault = "runs backwards" if gaps[first] < 0 else "is repeated"
        raise refusal(first + 1, f"{fault}; give one row a time, in order")

    # The short gaps are single steps, even if many rows are missing.
    short_gap = np.percentile(gaps, 25, method="lower")
    steps = gaps / (usual or np.median(gaps[gaps < 1.5 * short_gap]))
    whole_steps = np.rint(steps).clip(1)
    uneven = np.abs(steps - whole_steps) > _MOST_JITTER
    if uneven.any():
        raise refusal(int(uneven.argmax()) + 1, "is off the table's usual step; resample it to even steps")
    if whole_steps.sum() > _MOST_GROWTH * len(values):
        cause = "leaves a gap far longer than the table; correct it, or keep one side of it"
        raise refusal(int(whole_steps.argmax()) + 1, cause)

    places = np.append(0, np.cumsum(whole_steps)).astype(int)
    return places, float((values[-1] - values[0]) / whole_steps.sum())


def timeline_of_dates(dates: Sequence[datetime], refusal: Refusal, like: Step | None = None) -> Timeline:
    """Count in the unit that fits the dates. A model's step, ``like``, settles what few rows leave open."""
    clock = np.array([(date.replace(tzinfo=None) - _EPOCH).total_seconds() for date in dates])
    if _are_monthly(dates, clock):
        return _months(dates, refusal)
    if weekmask := _weekmask(dates, clock, like):
        return _working_days(dates, weekmask, refusal)
    return _seconds(dates, clock, refusal)


def _are_monthly(dates: Sequence[datetime], clock: np.ndarray) -> bool:
    days = np.diff(clock) / DAY
    months = np.diff([12 * date.year + date.month for date in dates])
    if months.min() < 1 or days.min() < 20:
        return False
    if any(rule.fits(dates) for rule in _day_rules(dates)[:2]):
        return True
    # Steps of four weeks or of 30 days are even as they are.
    is_even = not (np.rint(days) % np.rint(days.min())).any()
    return not is_even and np.abs(days - 30.44 * months).max() < 10


class _DayRule(NamedTuple):
    """How a month's row is dated: by ``day``, moved to a working day if it is told which way to ``roll``."""

    day: relativedelta
    roll: int = 0

    def date(self, month: datetime) -> datetime:
        date = month + self.day
        while self.roll and date.weekday() >= 5:
            date += timedelta(days=self.roll)
        return date

    def fits(self, dates: Sequence[datetime]) -> bool:
        # A holiday may move a few.
        return np.mean([self.date(date) == date for date in dates]).item() > 0.9


def _day_rules(dates: Sequence[datetime]) -> list[_DayRule]:
    """The month's end; one day of it; the same on working days; and its n-th or last Monday, say."""
    usual = relativedelta(day=int(np.bincount([date.day for date in dates]).argmax()))
    end = relativedelta(day=31)
    last = dates[-1]
    return [
        _DayRule(end),
        _DayRule(usual),
        _DayRule(end, roll=-1),
        _DayRule(usual, roll=1),
        _DayRule(usual, roll=-1),
        _DayRule(relativedelta(day=1, weekday=weekday(last.weekday(), (last.day + 6) // 7))),
        _DayRule(relativedelta(day=31, weekday=weekday(last.weekday(), -1))),
    ]


def _months(dates: Sequence[datetime], refusal: Refusal) -> Timeline:
    months = [12 * date.year + date.month for date in dates]
    places, size = even_steps(months, refusal)
    rules = _day_rules(dates)
    rule = next((rule for rule in rules if rule.fits(dates)), rules[1])

    def after(steps: int) -> datetime:
        return rule.date(dates[-1] + relativedelta(months=round(steps * size)))

    return Timeline(places, Step(size, "months"), months[0], after)


def _weekmask(dates: Sequence[datetime], clock: np.ndarray, like: Step | None) -> str:
    """The working days, if the rows are daily and always leave the same days of the week out."""
    days = np.diff(clock) / DAY
    if days.min() < 0.9:
        return ""
    seen = {date.weekday() for date in dates}
    if like and like.unit:
        return like.weekmask if like.weekmask and all(like.weekmask[day] == "1" for day in seen) else ""
    # Days that are missing by chance do not fall on the same day of three weeks.
    if 4 <= len(seen) < 7 and days.sum() >= 21 and np.median(days) < 1.1:
        return "".join(str(int(day in seen)) for day in range(7))
    return ""


def _working_days(dates: Sequence[datetime], weekmask: str, refusal: Refusal) -> Timeline:
    days = np.array([date.date() for date in dates], "datetime64[D]")
    counts = np.busday_count(np.datetime64("1900-01-01"), days, weekmask)
    places, _ = even_steps(counts, refusal, usual=1)

    def after(steps: int) -> datetime:
        return dates[-1] + (np.busday_offset(days[-1], steps, weekmask=weekmask) - days[-1]).item()

    return Timeline(places, Step(1.0, "working days", weekmask), float(counts[0]), after)


def _seconds(dates: Sequence[datetime], clock: np.ndarray, refusal: Refusal) -> Timeline:
    gaps = np.diff(clock)
    usual = float(np.median(gaps))
    if usual > HOUR and not (gaps % usual).any():
        # Longer steps keep to the local clock, and so one of them is an hour short or long.
        elapsed = clock
    elif dates[0].tzinfo:
        elapsed = np.array([date.timestamp() for date in dates])
    else:
        elapsed = clock + HOUR * np.cumsum(np.append(0, _clock_goes_back(dates, gaps, usual)))
    places, size = even_steps(elapsed, refusal)

    def after(steps: int) -> datetime:
        return dates[-1] + timedelta(seconds=round(steps * size, 3))

    timeline = Timeline(places, Step(size, "seconds"), clock[0], after)
    moved = np.rint(((clock - clock[0]) - (elapsed - elapsed[0])) / size).astype(int)
    return replace(timeline, clock_changes=moved) if moved.any() else timeline


def _clock_goes_back(dates: Sequence[datetime], gaps: np.ndarray, usual: float) -> np.ndarray:
    """Where local times repeat an hour, on a night on which daylight saving may end."""
    back = (gaps <= 0) & (np.abs(gaps + HOUR - usual) <= _MOST_JITTER * usual)
    latest = None
    for gap in np.flatnonzero(back).tolist():
        date = dates[gap + 1]
        at_night = date.hour <= 3 or date.hour == 23
        first_this_year = latest is None or (date - latest).days > 300
        back[gap] = at_night and date.weekday() >= 5 and date.month in _MONTHS_OF_CLOCK_CHANGES and first_this_year
        latest = date
    return back
