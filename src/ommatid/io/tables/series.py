"""Tables of values in time, with a column for each node of a graph."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile
from pathlib import Path
from typing import cast

import numpy as np

from ommatid.io.paths import PathLike
from ommatid.io.tables.csv_files import Names, Table, column_key, read_table
from ommatid.io.tables.timeline import Step, Timeline
from ommatid.io.tables.times import read_times
from ommatid.io.tables.writing import write_table

# The names of columns, the likeliest first.
_WHOLE_TIMES = ("time", "timestamp", "datetime", "date")
_TIME = (*_WHOLE_TIMES, "t", "step", "seconds", "minutes", "hour", "day", "month", "year", "period", "week", "quarter")
_DATE_PARTS = ("year", "month", "day", "hour", "minute")
_log = logging.getLogger("ommatid")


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

    def write_following(self, path: PathLike, values: np.ndarray, bounds: np.ndarray | None = None) -> None:
        """Write (steps, nodes) values for the steps after the last row, in the table's order of columns.

        Any ``bounds``, of shape (2, steps, nodes), follow in two more columns for each node.
        """
        times = [cast(str | Decimal, self.timeline.after(step + 1)) for step in range(len(values))]
        columns: dict[int, list] = {self.time_column: [self.header[self.time_column], *times]}
        for node, place in enumerate(self.columns):
            columns[place] = [self.header[place], *values[:, node].tolist()]
        ordered = [columns[place] for place in sorted(columns)]
        if bounds is not None:
            for node in np.argsort(self.columns):
                for side, bound in zip(("low", "high"), bounds, strict=True):
                    ordered.append([f"{self.names[node]} {side}", *bound[:, node].tolist()])
        write_table(path, zip(*ordered, strict=True))


def read_series(path: PathLike, nodes: Sequence[str] = (), *, only: bool = False, like: Step | None = None) -> Series:
    """Read a table with a time column. The names of ``nodes`` help to find its header.

    With ``only``, the values are those nodes', in that order. Otherwise every other column of numbers is a node.
    ``like`` is the step that a model expects.
    """
    node_names = Names(nodes)
    table = read_table(path, lambda cell: cell in node_names or column_key(cell) in _TIME, "time and the nodes' names")
    header = table.header.cells
    time_columns = _time_columns(table, node_names)
    table = table.without_notes(time_columns[0])
    columns = [place for place, name in enumerate(header) if name and place not in time_columns]
    for name, uses in Counter(header[place] for place in columns).items():
        if uses > 1:
            raise table.error(table.header, f"there are two columns called {name}; rename one")
    if only:
        columns = _columns_of(table, columns, nodes)
    elif text := [place for place in columns if header[place] not in node_names and table.holds_text(place)]:
        _log.info(f"Left out the columns of text: {', '.join(header[place] for place in text)}.")
        columns = [place for place in columns if place not in text]
    if not columns:
        raise table.error(table.header, "there are no nodes; add a column for each beside the time")

    table, timeline = read_times(table, time_columns, like)
    values = np.full((timeline.places[-1] + 1, len(columns)), np.nan)
    values[timeline.places] = table.numbers(columns)
    return Series(Path(path), values, timeline, header, columns, time_columns[-1])


def _time_columns(table: Table, node_names: Names) -> list[int]:
    """Return one column, or the parts of a time. Without a telling name, it is the first that is not empty."""
    header = table.header.cells
    keys = ["" if cell in node_names else column_key(cell) for cell in header]
    if "date" in keys and "time" in keys:
        clock = keys.index("time")
        if not table.rows or any(":" in row.cells[clock] for row in table.rows[:2]):
            return [keys.index("date"), clock]
    parts = list(takewhile(keys.__contains__, _DATE_PARTS))
    if len(parts) > 1 and not set(keys).intersection(_WHOLE_TIMES):
        return list(map(keys.index, parts))
    for name in _TIME:
        if name in keys:
            return [keys.index(name)]

    in_use = (place for place, cell in enumerate(header) if cell or any(row.cells[place] for row in table.rows))
    first = next(in_use, 0)
    if header[first] in node_names:
        raise table.error(table.header, "there is no time column; add one called time")
    return [first]


def _columns_of(table: Table, columns: Sequence[int], nodes: Sequence[str]) -> list[int]:
    """Return each node's column, from among ``columns``."""
    names = Names([table.header.cells[column] for column in columns])
    chosen = []
    for node in nodes:
        place = names.find(node)
        if place is None:
            raise table.error(table.header, f"there is no column {node}; the model needs it")
        chosen.append(columns[place])
    if len(columns) > len(nodes):
        _log.info(f"Left out {len(columns) - len(nodes)} columns that the model lacks.")
    return chosen
