"""Tables of values in time, with a column for each node of a graph, and tables of its edges."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io.outputs import PathLike
from ommatid.io.tables import Table, column_key, read_table, write_table
from ommatid.io.times import Timeline, read_times

_TIME = ("time", "timestamp", "datetime", "date", "t", "step", "seconds", "minutes", "hour", "day", "month", "year")
_SOURCE = ("source", "from", "src", "node1", "start")
_TARGET = ("target", "to", "dst", "node2", "end", "destination")


@dataclass(frozen=True)
class Series:
    """``values`` (rows, nodes) at even steps of time, with NaN for gaps and for missing rows.

    ``columns`` has each node's place among the ``header``'s cells.
    """

    path: Path
    values: np.ndarray
    timeline: Timeline
    header: list[str]
    columns: list[int]
    time_column: int

    @property
    def names(self) -> list[str]:
        return [self.header[column] for column in self.columns]

    def write_following(self, path: PathLike, values: np.ndarray) -> None:
        """Write values for the steps after the last row, in the table's order of columns."""
        order = np.argsort([self.time_column, *self.columns])
        rows: list[Sequence[str | float]] = [[self.header[self.time_column], *self.names]]
        rows += [[self.timeline.after(step), *row] for step, row in enumerate(values.tolist(), 1)]
        write_table(path, ([row[i] for i in order] for row in rows))


def _finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Looks a name up exactly or, if that leaves one match, despite its case, spacing or a unit in brackets."""
    exact = {name: place for place, name in enumerate(names)}
    loose = dict[str, int | None]()
    for place, key in enumerate(map(column_key, names)):
        loose[key] = None if key in loose or not key else place
    return lambda name: exact.get(name, loose.get(column_key(name)))


def _time_columns(table: Table, is_node: Callable[[str], bool]) -> list[int]:
    keys = ["" if is_node(cell) else column_key(cell) for cell in table.header.cells]
    named = [keys.index(name) for name in _TIME if name in keys]
    if "date" in keys and "time" in keys and all(":" in row.cells[keys.index("time")] for row in table.rows[:1]):
        return [keys.index("date"), keys.index("time")]
    first = next((i for i, cell in enumerate(table.header.cells) if cell or any(r.cells[i] for r in table.rows)), 0)
    if not named and is_node(table.header.cells[first]):
        raise table.error(table.header, "there is no time column; add one called time")
    return named[:1] or [first]


def read_series(path: PathLike, nodes: Sequence[str] = (), *, only: bool = False) -> Series:
    """Read a table with a time column. The names of ``nodes`` help to find its header.

    With ``only``, the values are those nodes', in that order. Otherwise every other column is a node.
    """
    node = _finder(nodes)
    wanted = "time and the nodes' names"
    table = read_table(path, lambda cell: node(cell) is not None or column_key(cell) in _TIME, wanted)
    header = table.header.cells
    times = _time_columns(table, lambda cell: node(cell) is not None)
    columns = [place for place, name in enumerate(header) if name and place not in times]
    names = [header[place] for place in columns]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise table.error(table.header, f"there are two columns called {twice}; rename one")
    if only:
        places = list(map(_finder(names), nodes))
        if None in places:
            raise table.error(table.header, f"there is no column {nodes[places.index(None)]}; the model needs it")
        if len(names) > len(nodes):
            logging.getLogger("ommatid").info(f"Left out {len(names) - len(nodes)} columns that the model lacks.")
        columns = [columns[place] for place in places if place is not None]
    if not columns:
        raise table.error(table.header, "there are no nodes; add a column for each beside the time")
    timeline = read_times(table, times)
    values = np.full((timeline.places[-1] + 1, len(columns)), np.nan)
    values[timeline.places] = table.numbers(columns)
    return Series(Path(path), values, timeline, header, columns, times[-1])


def read_graph(series: PathLike, edges: PathLike) -> tuple[Series, list[list[int]]]:
    """A series, and the edges between its nodes as pairs of column numbers."""
    table = read_table(edges, lambda cell: column_key(cell) in _SOURCE + _TARGET, "source and target")
    ends = table.column(*_SOURCE), table.column(*_TARGET)
    if None in ends:
        raise table.error(table.header, "a column is missing; there must be a source and a target")
    named = [[row.cells[end] for end in ends if end is not None] for row in table.rows]
    found = read_series(series, sorted({name for pair in named for name in pair}))
    node, pairs = _finder(found.names), []
    for row, pair in zip(table.rows, named, strict=True):
        places = [place for name in pair if (place := node(name)) is not None]
        if len(places) < 2:
            unknown = next(name for name in pair if node(name) is None)
            raise table.error(row, f"the node {unknown!r} is unknown; name a column of {series}")
        pairs.append(places)
    return found, pairs


def check_step(series: Series, step: float, unit: str) -> None:
    """Refuse a series whose time step is another. Plain numbers can be compared only with plain numbers."""
    own = series.timeline
    if bool(unit) == bool(own.unit) and (unit != own.unit or abs(own.step / step - 1) > 0.05):
        given, wanted = f"{own.step:.4g} {own.unit}".strip(), f"{step:.4g} {unit}".strip()
        raise InputError(f"{series.path} has a time step of {given}, but the model's is {wanted}; resample it")
