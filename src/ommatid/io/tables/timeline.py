"""When the rows of a series are: at even steps of numbers, seconds, a weekly schedule or months, with some missing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

HOUR, DAY = 3600, 86400
# A time may be off its step by this share of a step.
_MOST_JITTER = 0.35
# With the missing rows put back, a table may grow this many times.
_MOST_GROWTH = 20
_EPOCH = datetime(1970, 1, 1)
_MONTHS_OF_CLOCK_CHANGES = (2, 3, 4, 9, 10, 11)
_OPENING_HOURS = "seconds of opening hours"
# Steps within a week are counted from this Monday.
_MONDAY = datetime(1900, 1, 1)
# Opening hours leave out at least the first share of a week, and have rows for the second share of what is left.
_LEAST_CLOSED, _LEAST_FILLED = 0.1, 0.75

# Makes the error for a row, given its number and what is wrong with its time beside the one before it.
Refusal = Callable[[int, str], Exception]


class Step(NamedTuple):
    """The time from row to row.

    Attributes
    ----------
    size : float
        In the unit.
    unit : {"seconds", "seconds of opening hours", "working days", "months", ""}
        It is empty for plain numbers.
    weekmask : str
        At which of a week's steps there are rows, from Monday on. For working days it may be "1111100".
    """

    size: float
    unit: str
    weekmask: str = ""

    def __str__(self) -> str:
        return f"{self.size:.4g} {self.unit}".strip()

    def calendar_cycles(self) -> dict[str, int]:
        """Return how many steps a day, a week and a year have, where that is about a whole number."""
        week = self.weekmask.count("1")
        open_days = {day for day in _days_of(self.weekmask) if "1" in day}
        day = {"day": open_days.pop().count("1") * self.size} if len(open_days) == 1 else {}
        lengths: dict[str, dict[str, float]] = {
            _OPENING_HOURS: day | {"week": week * self.size},
            # A year of 52 weeks keeps the days of the week in line.
            "seconds": {"day": DAY, "week": 7 * DAY, "year": 364 * DAY},
            "working days": {"week": week, "year": 52 * week},
            "months": {"year": 12},
        }
        steps = {name: length / self.size for name, length in lengths.get(self.unit, {}).items()}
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
    after: Callable[[int], datetime | str | Decimal]
    clock_changes: np.ndarray | None = None

    def ticks(self) -> np.ndarray:
        """Return, for every place, also of a missing row, the steps that the local clock has made since the first."""
        every = np.arange(self.places[-1] + 1)
        if self.clock_changes is None:
            return every
        row_before = np.searchsorted(self.places, every, side="right") - 1
        return every + self.clock_changes[row_before]


def even_steps(values: Sequence[float] | np.ndarray, refusal: Refusal, usual: float = 0) -> tuple[np.ndarray, float]:
    """Return each row's place, and the step. Refuse times that are not on even steps."""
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
        return _on_schedule(dates, Step(1.0, "working days", weekmask), refusal)
    if step := _opening_hours(clock, like):
        return _on_schedule(dates, step, refusal)
    return _seconds(dates, clock, refusal)


def _are_monthly(dates: Sequence[datetime], clock: np.ndarray) -> bool:
    days = np.diff(clock) / DAY
    months = np.diff([12 * date.year + date.month for date in dates])
    if months.min() < 1 or days.min() < 20:
        return False
    if any(_fits(rule, dates) for rule in _day_rules(dates)[:2]):
        return True
    # Steps of four weeks or of 30 days are even as they are.
    is_even = not (np.rint(days) % np.rint(days.min())).any()
    return not is_even and np.abs(days - 30.44 * months).max() < 10


def _day_rules(dates: Sequence[datetime]) -> list[Callable[[Any], datetime]]:
    """Return the ways to date a month's row, as functions of its first day.

    They are the month's end; one day of it; the same on working days; and its n-th or last Monday, say.
    """
    from pandas import offsets

    usual = offsets.DateOffset(day=int(np.bincount([date.day for date in dates]).argmax()))
    last = dates[-1]
    return [
        offsets.MonthEnd().rollforward,
        lambda first: first + usual,
        offsets.BMonthEnd().rollforward,
        lambda first: offsets.BDay().rollforward(first + usual),
        lambda first: offsets.BDay().rollback(first + usual),
        offsets.WeekOfMonth(week=min(3, (last.day - 1) // 7), weekday=last.weekday()).rollforward,
        offsets.LastWeekOfMonth(weekday=last.weekday()).rollforward,
    ]


def _fits(rule: Callable[[Any], datetime], dates: Sequence[datetime]) -> bool:
    # A holiday may move a few.
    return np.mean([rule(date.replace(day=1)) == date for date in dates]).item() > 0.9


def _months(dates: Sequence[datetime], refusal: Refusal) -> Timeline:
    from pandas import offsets

    months = [12 * date.year + date.month for date in dates]
    places, size = even_steps(months, refusal)
    rules = _day_rules(dates)
    rule = next((rule for rule in rules if _fits(rule, dates)), rules[1])

    def after(steps: int) -> datetime:
        return rule(dates[-1].replace(day=1) + offsets.MonthBegin(round(steps * size)))

    return Timeline(places, Step(size, "months"), months[0], after)


def _weekmask(dates: Sequence[datetime], clock: np.ndarray, like: Step | None) -> str:
    """Return the working days, if the rows are daily and always leave the same days of the week out."""
    days = np.diff(clock) / DAY
    if days.min() < 0.9:
        return ""
    seen = {date.weekday() for date in dates}
    if like and like.unit:
        fits = like.unit == "working days" and all(like.weekmask[day] == "1" for day in seen)
        return like.weekmask if fits else ""
    # Days that are missing by chance do not fall on the same day of three weeks.
    if 4 <= len(seen) < 7 and days.sum() >= 21 and np.median(days) < 1.1:
        return "".join(str(int(day in seen)) for day in range(7))
    return ""


def _days_of(weekmask: str) -> list[str]:
    length = len(weekmask) // 7
    return [weekmask[day * length : (day + 1) * length] for day in range(7)]


def _opening_hours(clock: np.ndarray, like: Step | None) -> Step | None:
    """Return the step, if the rows are several a day and always leave the same times of the day or the week out."""
    size = like.size if like and like.unit else float(np.median(np.diff(clock)))
    if not 60 <= size < DAY or DAY % size or (np.diff(clock) % size).any() or (np.diff(clock) <= 0).any():
        return None
    a_day = int(DAY // size)
    slots = ((clock + (_EPOCH - _MONDAY).total_seconds()) // size).astype(int)
    is_open = np.bincount(slots % (7 * a_day), minlength=7 * a_day) > 0
    if like and like.unit:
        return like if like.unit == _OPENING_HOURS and _as_flags(like.weekmask)[is_open].all() else None

    days = (slots[-1] - slots[0]) / a_day
    by_day = is_open.reshape(7, a_day)
    if days < 21:
        # So few weeks show only the hours of a day, and which whole days are left out more than once.
        is_open = np.outer(by_day.any(axis=1) | (days < 13), by_day.any(axis=0)).ravel()
    open_slots = is_open.sum() * days / 7
    if days < 4 or is_open.mean() > 1 - _LEAST_CLOSED or len(slots) < _LEAST_FILLED * open_slots:
        return None
    return Step(size, _OPENING_HOURS, "".join(map(str, is_open.astype(int))))


def _as_flags(weekmask: str) -> np.ndarray:
    return np.array(list(weekmask)) == "1"


def _on_schedule(dates: Sequence[datetime], step: Step, refusal: Refusal) -> Timeline:
    """Count only the steps of each week that the step's mask has, so that the forecast skips the others too."""
    length = timedelta(days=7) / len(step.weekmask)
    open_slots = np.flatnonzero(_as_flags(step.weekmask))
    slots = np.array([(date.replace(tzinfo=None) - _MONDAY) // length for date in dates])
    weeks, within_week = np.divmod(slots, len(step.weekmask))
    counts = weeks * len(open_slots) + np.searchsorted(open_slots, within_week)
    places, _ = even_steps(counts, refusal, usual=1)

    def after(steps: int) -> datetime:
        week, number = divmod(int(counts[-1]) + steps, len(open_slots))
        return dates[-1] + length * int(week * len(step.weekmask) + open_slots[number] - slots[-1])

    return Timeline(places, step, float(counts[0] * step.size), after)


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
    """Return where local times repeat an hour, on a night on which daylight saving may end."""
    back = (gaps <= 0) & (np.abs(gaps + HOUR - usual) <= _MOST_JITTER * usual)
    latest = None
    for gap in np.flatnonzero(back).tolist():
        date = dates[gap + 1]
        at_night = date.hour <= 3 or date.hour == 23
        first_this_year = latest is None or (date - latest).days > 300
        back[gap] = at_night and date.weekday() >= 5 and date.month in _MONTHS_OF_CLOCK_CHANGES and first_this_year
        latest = date
    return back
