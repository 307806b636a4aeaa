"""Tables of values in time, with a column for each node of a graph, and tables of its edges."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io.paths import PathLike
from ommatid.io.tables import Table, column_key, read_table, write_table
from ommatid.io.times import Timeline, read_times

# The names of columns, the likeliest first.
_TIME = ("time", "timestamp", "datetime", "date", "t", "step", "seconds", "minutes", "hour", "day", "month", "year")
_SOURCE = ("source", "from", "src", "node1", "start")
_TARGET = ("target", "to", "dst", "node2", "end", "destination")


@dataclass(frozen=True)
class Series:
    """A table of values at even steps of time.

    Attributes
    ----------
    values : ndarray of shape (steps, nodes)
        With NaN for gaps and for missing rows.
    header : list of str
        The table's.
    columns, time_column : list of int, and int
        The place in that header of each node, and of the time.
    """

    path: Path
    values: np.ndarray
    timeline: Timeline
    header: list[str]
    columns: list[int]
    time_column: int

    @property
    def names(self) -> list[str]:
        """The nodes' names, in the order of the values."""
        return [self.header[column] for column in self.columns]

    def write_following(self, path: PathLike, values: np.ndarray) -> None:
        """Write (steps, nodes) values for the steps after the last row, in the table's order of columns."""
        rows: list[Sequence[str | float]] = [[self.header[self.time_column], *self.names]]
        for step, row in enumerate(values.tolist(), 1):
            rows.append([self.timeline.after(step), *row])
        order = np.argsort([self.time_column, *self.columns])
        write_table(path, ([row[place] for place in order] for row in rows))


class _Names:
    """Looks a name up exactly or, if that leaves one match, despite its case, spacing or a unit in brackets."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: place for place, name in enumerate(names)}
        keys = [column_key(name) for name in names]
        uses = Counter(keys)
        self._loose = {key: place for place, key in enumerate(keys) if key and uses[key] == 1}

    def find(self, name: str) -> int | None:
        return self._exact.get(name, self._loose.get(column_key(name)))

    def __contains__(self, name: str) -> bool:
        return self.find(name) is not None


def read_series(path: PathLike, nodes: Sequence[str] = (), *, only: bool = False) -> Series:
    """Read a table with a time column. The names of ``nodes`` help to find its header.

    With ``only``, the values are those nodes', in that order. Otherwise every other column is a node.
    """
    node_names = _Names(nodes)
    table = read_table(path, lambda cell: cell in node_names or column_key(cell) in _TIME, "time and the nodes' names")
    header = table.header.cells
    time_columns = _time_columns(table, node_names)
    columns = [place for place, name in enumerate(header) if name and place not in time_columns]
    for name, uses in Counter(header[place] for place in columns).items():
        if uses > 1:
            raise table.error(table.header, f"there are two columns called {name}; rename one")
    if only:
        columns = _columns_of(table, columns, nodes)
    if not columns:
        raise table.error(table.header, "there are no nodes; add a column for each beside the time")

    timeline = read_times(table, time_columns)
    values = np.full((timeline.places[-1] + 1, len(columns)), np.nan)
    values[timeline.places] = table.numbers(columns)
    return Series(Path(path), values, timeline, header, columns, time_columns[-1])


def _time_columns(table: Table, node_names: _Names) -> list[int]:
    """One column, or a date's and a clock time's. Without a telling name, it is the first that is not empty."""
    header = table.header.cells
    keys = ["" if cell in node_names else column_key(cell) for cell in header]
    if "date" in keys and "time" in keys:
        clock = keys.index("time")
        if not table.rows or ":" in table.rows[0].cells[clock]:
            return [keys.index("date"), clock]
    for name in _TIME:
        if name in keys:
            return [keys.index(name)]

    in_use = (place for place, cell in enumerate(header) if cell or any(row.cells[place] for row in table.rows))
    first = next(in_use, 0)
    if header[first] in node_names:
        raise table.error(table.header, "there is no time column; add one called time")
    return [first]


def _columns_of(table: Table, columns: Sequence[int], nodes: Sequence[str]) -> list[int]:
    """Each node's column, from among ``columns``."""
    names = _Names([table.header.cells[column] for column in columns])
    chosen = []
    for node in nodes:
        place = names.find(node)
        if place is None:
            raise table.error(table.header, f"there is no column {node}; the model needs it")
        chosen.append(columns[place])
    if len(columns) > len(nodes):
        logging.getLogger("ommatid").info(f"Left out {len(columns) - len(nodes)} columns that the model lacks.")
    return chosen


def read_graph(series_path: PathLike, edges_path: PathLike) -> tuple[Series, list[list[int]]]:
    """A series, and the edges between its nodes as pairs of column numbers."""
    table = read_table(edges_path, lambda cell: column_key(cell) in _SOURCE + _TARGET, "source and target")
    source = table.column(*_SOURCE)
    target = table.column(*_TARGET)
    if source is None or target is None:
        raise table.error(table.header, "a column is missing; there must be a source and a target")
    mentioned = {row.cells[end] for row in table.rows for end in (source, target)}
    series = read_series(series_path, sorted(mentioned))

    names = _Names(series.names)
    edges = []
    for row in table.rows:
        edge = []
        for name in (row.cells[source], row.cells[target]):
            node = names.find(name)
            if node is None:
                raise table.error(row, f"the node {name!r} is unknown; name a column of {series_path}")
            edge.append(node)
        edges.append(edge)
    return series, edges


def check_step(series: Series, step: float, unit: str) -> None:
    """Refuse a series whose time step is another. Plain numbers can be compared only with plain numbers."""
    timeline = series.timeline
    if bool(unit) != bool(timeline.unit):
        return
    if unit != timeline.unit or abs(timeline.step / step - 1) > 0.05:
        given = f"{timeline.step:.4g} {timeline.unit}".strip()
        wanted = f"{step:.4g} {unit}".strip()
        raise InputError(f"{series.path} has a time step of {given}, but the model's is {wanted}; resample it")
