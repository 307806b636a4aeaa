"""Series and edges as a program gives them: arrays, masked arrays, DataFrames, or a table that was read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.tables.csv_files import Names, column_key, is_frame, table_of
from ommatid.io.tables.edges import edges_in
from ommatid.io.tables.series import Series
from ommatid.io.tables.timeline import Step, Timeline, timeline_of_dates

MAX_NODES, MAX_VALUES = 100_000, 200_000_000
_TIME_NAMES = ("time", "timestamp", "datetime", "date")


@dataclass(frozen=True)
class Observations:
    """A series at even steps.

    Attributes
    ----------
    values : ndarray of shape (steps, nodes)
        With NaN for gaps.
    names : sequence of str
        Of the nodes, if the series has any.
    timeline : Timeline or None
        If the series has times.
    given : ndarray of int
        The step of each of the caller's rows. Missing rows are put back between them.
    """

    values: np.ndarray
    names: Sequence[str]
    timeline: Timeline | None
    given: np.ndarray

    def ticks(self) -> np.ndarray:
        """Return each step's place on the local clock."""
        return self.timeline.ticks() if self.timeline else np.arange(len(self.values))


def unnamed(nodes: int) -> list[str]:
    """Return names for nodes that have none."""
    return [f"node {number}" for number in range(nodes)]


def observe(series: Any, names: Sequence[str] = (), like: Step | None = None) -> Observations:
    """Refuse what is no series. With a model's ``names`` and step, refuse one that does not fit them."""
    if isinstance(series, Series):
        observed = Observations(series.values, series.names, series.timeline, np.arange(len(series.values)))
    elif is_frame(series):
        observed = _from_frame(series, names, like)
    else:
        values = _as_values(series)
        observed = Observations(values, (), None, np.arange(len(values)))

    values = observed.values
    if names and values.shape[1] != len(names):
        raise InputError(f"the series has shape {values.shape}; give (rows, {len(names)})")
    if values.shape[1] > MAX_NODES or values.size > MAX_VALUES:
        raise InputError(f"the series is over the limit of {MAX_NODES:,} nodes or {MAX_VALUES:,} values; split it")
    if np.isinf(values).any():
        raise InputError("the series holds infinite values; give NaN for a gap")
    if like and observed.timeline:
        _check_step(observed.timeline.step, like)
    return observed


def _as_values(series: Any) -> np.ndarray:
    try:
        values: np.ndarray = np.ma.asarray(series, float).filled(np.nan)
    except (TypeError, ValueError):
        raise InputError("the series holds something other than numbers; give NaN for a gap") from None
    if values.ndim != 2 or not values.size:
        raise InputError(f"the series has shape {values.shape}; give (rows, nodes)")
    return np.asarray(values)


def _check_step(given: Step, wanted: Step) -> None:
    """Plain numbers can be compared only with plain numbers."""
    if bool(given.unit) != bool(wanted.unit):
        return
    if given.unit != wanted.unit or abs(given.size / wanted.size - 1) > 0.05:
        raise InputError(f"the series has a time step of {given}, but the model's is {wanted}; resample it")


def _from_frame(frame: Any, names: Sequence[str], like: Step | None) -> Observations:
    labels = list(frame.columns)
    dated = [label for label in labels if frame[label].to_numpy().dtype.kind == "M" or _holds_dates(frame, label)]
    labels = [label for label in labels if label not in dated]
    # Columns that are only numbered have no names, and neither has a model that learned from an array.
    has_names = labels != list(range(len(labels)))
    if has_names and names and list(names) != unnamed(len(names)):
        labels = _labels_of(names, labels)
    values = _as_values(np.column_stack([_column(frame, label) for label in labels]) if labels else [])
    own_names = list(map(str, labels)) if has_names else []

    dates = _as_dates(frame[dated[0]] if dated else getattr(frame, "index", ()))
    if len(dates) < 2:
        return Observations(values, own_names, None, np.arange(len(values)))
    if dates[0] > dates[-1]:
        raise InputError("the series has its newest row first; sort it by time")

    def refusal(row: int, cause: str) -> InputError:
        return InputError(f"the time {dates[row]} after {dates[row - 1]} {cause}")

    timeline = timeline_of_dates(dates, refusal, like)
    at_steps = np.full((timeline.places[-1] + 1, len(labels)), np.nan)
    at_steps[timeline.places] = values
    return Observations(at_steps, own_names, timeline, timeline.places)


def _holds_dates(frame: Any, label: Any) -> bool:
    """Say whether a column holds dates. Those with a time zone come as objects."""
    first = frame[label].to_numpy()[:1]
    is_text = any(isinstance(value, str) for value in first)
    return any(isinstance(value, datetime) for value in first) or (is_text and column_key(str(label)) in _TIME_NAMES)


def _column(frame: Any, label: Any) -> np.ndarray:
    try:
        return np.asarray(frame[label], float)
    except (TypeError, ValueError):
        raise InputError(f"the column {label} holds something other than numbers; drop it, or convert it") from None


def _as_dates(times: Any) -> list[datetime]:
    """Nothing, if they are no dates."""
    if hasattr(times, "asfreq") and hasattr(times, "start_time"):
        times = times.start_time
    try:
        dates = [datetime.fromisoformat(time) if isinstance(time, str) else time for time in times]
    except ValueError:
        return []
    # The missing time of pandas is a datetime that does not equal itself.
    return dates if all(isinstance(date, datetime) and date == date for date in dates) else []


def _labels_of(names: Sequence[str], labels: Sequence[Any]) -> list[Any]:
    lookup = Names(list(map(str, labels)))
    places = [lookup.find(name) for name in names]
    if None in places:
        raise InputError(
            f"the series has no column {names[places.index(None)]}; rename its columns, or give an array in their order"
        )
    return [labels[place] for place in places if place is not None]


def as_edges(edges: Any, names: Sequence[str]) -> Any:
    """Return what a `Graph` takes, from edges that may name their nodes."""
    if edges is None:
        return []
    if is_frame(edges):
        return _edges_of_frame(edges, names)
    if hasattr(edges, "tocoo") or not any(isinstance(end, str) for end in np.array(edges, object).ravel()):
        return edges
    lookup = Names(names)

    def number(name: Any) -> int:
        node = lookup.find(str(name))
        if node is None:
            raise InputError(f"the edges name the node {name!r}, which is unknown; use the series' names")
        return node

    return np.vectorize(number)(np.array(edges, object))


def _edges_of_frame(frame: Any, names: Sequence[str]) -> Any:
    lookup = Names(names)
    labels = list(map(str, frame.columns))
    if len(labels) == len(frame) and all(label in lookup for label in labels):
        # An adjacency matrix, whose index may name the rows.
        rows = [str(label) for label in getattr(frame, "index", labels)]
        rows = rows if all(label in lookup for label in rows) else labels
        linked = np.argwhere(np.nan_to_num(np.asarray(frame, float)))
        return as_edges([(rows[row], labels[column]) for row, column in linked], names)
    table = table_of(frame, "the edges")
    if table.column("source", "from", "src") is None:
        return as_edges(frame.to_numpy(), names)
    # Whole numbers that are no names count the columns.
    by_name = any(cell in lookup for row in table.rows for cell in row.cells if not cell.isdigit())
    by_name |= all(name.isdigit() for name in names)
    return edges_in(table, names if by_name else list(map(str, range(len(names)))), "the series")
