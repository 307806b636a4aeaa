"""The cycles of a series, such as its days and weeks: finding them, and what they expect of the next rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import signal

# A cycle has a quick profile and a slow one. In each, a turn counts this much of the one after it.
DECAYS = (0.6, 0.93)
MOST_CYCLES = 3
# A year of hours says no more about the next hundred than the last weeks do.
_LONGEST_YEAR = 400
# Cycles are sought in so many values, of the latest rows and of nodes that are evenly spread.
_SAMPLED_ROWS, _SAMPLED_NODES = 50_000, 50
_LEAST_PROMINENCE, _ROUND_BONUS = 0.1, 0.03
# A cycle must explain this share of the changes that the shorter ones leave, and more than chance would.
_LEAST_GAIN, _CHANCE = 0.01, 12


class Profiles:
    """At each row, the running means of the values at the same point of a cycle, up to and with that row.

    Parameters
    ----------
    levels : ndarray of shape (rows, nodes)
        With NaN for gaps.
    ticks : ndarray of int, of shape (rows,)
        Each row's place on the local clock, which the cycles follow through daylight saving.
    period : int
        In steps.
    memory : ndarray of shape (decays, 2, period, nodes), optional
        The sums and their weights in the turn before the first row.
    """

    def __init__(self, levels: np.ndarray, ticks: np.ndarray, period: int, memory: np.ndarray | None = None) -> None:
        self.period = period
        # The first turn is the memory's.
        self._places = ticks.clip(0) + period
        turns = math.ceil((self._places.max() + 1) / period)
        places, first_rows = np.unique(self._places, return_index=True)
        seen = ~np.isnan(levels[first_rows])
        self._means = np.empty((len(DECAYS), turns * period, levels.shape[1]), np.float32)
        self.memory = np.empty((len(DECAYS), 2, period, levels.shape[1]), np.float32)
        last_turn = slice(places[-1] + 1 - period, places[-1] + 1)

        for number, decay in enumerate(DECAYS):
            terms = np.zeros((2, *self._means.shape[1:]), np.float32)
            terms[0, places] = np.nan_to_num(levels[first_rows])
            terms[1, places] = seen
            if memory is not None:
                terms[:, :period] = memory[number]
            by_turn = terms.reshape(2, turns, period, -1)
            for turn in range(1, turns):
                by_turn[:, turn] += np.float32(decay) * by_turn[:, turn - 1]
            sums, weights = terms
            self._means[number] = np.where(weights > 1e-6, sums / weights.clip(1e-6), np.nan)
            self.memory[number] = terms[:, last_turn]

    def expected(self, rows: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        """Return what earlier periods had ``ahead`` steps after these rows, as (decays, rows, ahead, nodes), or NaN."""
        turns_back = np.maximum(1, np.ceil(ahead / self.period)).astype(int)
        return self._means[:, (self._places[rows, None] + ahead - turns_back * self.period).clip(0)]


@dataclass(frozen=True, eq=False)
class Cycles:
    """A model's cycles, and the `Profiles` that its training rows left.

    Attributes
    ----------
    periods : mapping
        The steps of each cycle, by its name.
    memories : sequence of ndarray
        Each one's profiles in its last turn.
    span : sequence of float
        The times of the first and the last training row, and the step. It is empty without times.
    """

    periods: Mapping[str, int]
    memories: Sequence[np.ndarray] = ()
    span: Sequence[float] = ()

    def profiles(self, levels: np.ndarray, ticks: np.ndarray, start: float | None = None) -> list[Profiles]:
        """Return the profiles of a series that begins at ``start``. If that is later than in training, they go on."""
        memories: list[np.ndarray | None] = [None] * len(self.periods)
        if self.span and start is not None and start > self.span[0]:
            _, end, step = self.span
            steps_between = round((start - end) / step) - 1
            memories = [np.roll(memory, -steps_between, axis=2) for memory in self.memories]
        each = zip(self.periods.values(), memories, strict=True)
        return [Profiles(levels, ticks, period, memory) for period, memory in each]

    def __str__(self) -> str:
        return ", ".join(
            f"{name} ({period} steps)" if name.isalpha() else name for name, period in self.periods.items()
        )


def find_cycles(levels: np.ndarray, ticks: np.ndarray, calendar: Mapping[str, int]) -> dict[str, int]:
    """Return the cycles that foretell the changes, among the ``calendar``'s and any that the values suggest."""
    nodes = np.unique(np.linspace(0, levels.shape[1] - 1, _SAMPLED_NODES).astype(int))
    levels = levels[-_SAMPLED_ROWS:, nodes]
    ticks = ticks[-_SAMPLED_ROWS:] - ticks[-_SAMPLED_ROWS:][0]

    candidates = {name: period for name, period in calendar.items() if name != "year" or period <= _LONGEST_YEAR}
    for period in _suggested_periods(levels):
        is_near_one = any(abs(period / known - 1) < 0.05 for known in candidates.values())
        if not is_near_one:
            candidates[f"{period} steps"] = period

    found: dict[str, int] = {}
    profiles: list[Profiles] = []
    for name, period in candidates.items():
        if len(found) == MOST_CYCLES or len(levels) < 2 * period:
            continue
        candidate = Profiles(levels, ticks, period)
        if any(
            _foretells(levels, candidate, profiles, ahead) for ahead in {1, max(1, period // 32), max(1, period // 8)}
        ):
            found[name] = period
            profiles.append(candidate)
    return found


def _suggested_periods(levels: np.ndarray) -> list[int]:
    """Return the first clear peak of the nodes' mean autocorrelation, and seven times that, in case it is a day."""
    rows = len(levels)
    values = signal.detrend(np.nan_to_num(levels), axis=0)
    values /= values.std(axis=0) + 1e-9
    power = (np.abs(np.fft.rfft(values, 2 * rows, axis=0)) ** 2).mean(axis=1)
    lags = np.arange(2 * rows // 3)
    correlation = np.fft.irfft(power)[lags] / (rows - lags)

    peaks, found = signal.find_peaks(correlation[: rows // 2 + 2], prominence=_LEAST_PROMINENCE)
    if not len(peaks):
        return []
    # A cycle's multiples are about as prominent as it is, and its harmonics less so.
    prominences = found["prominences"]
    first = peaks[np.argmax(prominences >= 0.7 * prominences.max())]

    # A wrong period drifts off the later peaks, so they pin it down.
    nearby = np.arange(max(2, round(0.98 * first)), round(1.02 * first) + 1)
    multiples = np.arange(1, min(8, (len(lags) - 1) // nearby[-1]) + 1)
    fits = correlation[np.outer(nearby, multiples)].mean(axis=1)
    # Of those that fit about as well, one that divides a day's minutes is the likeliest.
    period = int(nearby[np.argmax(fits + _ROUND_BONUS * (1440 % nearby == 0))])
    return [period, 7 * period]


def _foretells(levels: np.ndarray, candidate: Profiles, others: Sequence[Profiles], ahead: int) -> bool:
    """Say whether a cycle's earlier periods tell of the change over ``ahead`` steps, beyond what the others tell."""
    rows = np.arange(candidate.period, len(levels) - ahead)

    def expected_changes(profiles: Profiles) -> list[np.ndarray]:
        now, later = np.moveaxis(profiles.expected(rows, np.array([0, ahead])), 2, 0)
        return list(np.nan_to_num(later - now))

    changes = levels[rows + ahead] - levels[rows]
    known = ~np.isnan(changes)
    # A trend, or a swing that dies away, is no cycle. So the last changes explain what they can.
    recent = [np.nan_to_num(levels[rows] - levels[(rows - back).clip(0)]) for back in (1, 2, 2 * ahead + 1)]
    columns = [np.ones_like(changes), np.nan_to_num(levels[rows]), *recent]
    columns += [change for profiles in (*others, candidate) for change in expected_changes(profiles)]
    inputs = np.column_stack([column[known] for column in columns]).astype(float)

    def error(inputs: np.ndarray) -> float:
        weights = np.linalg.lstsq(inputs, changes[known])[0]
        return float(np.sum((inputs @ weights - changes[known]) ** 2)) + 1e-9

    gain = 1 - error(inputs) / error(inputs[:, : -len(DECAYS)])
    # Overlapping changes are not independent, and neither are nodes that move together.
    covariance = np.nan_to_num(changes).T.astype(float) @ np.nan_to_num(changes) + 1e-12
    independent_nodes = np.trace(covariance) ** 2 / np.sum(covariance**2)
    return gain > max(_LEAST_GAIN, _CHANCE / (len(rows) / ahead * independent_nodes))
