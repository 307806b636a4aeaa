"""The edges between the nodes of a series: a table of sources and targets, or an adjacency matrix."""

import logging
from collections.abc import Sequence

import numpy as np

from ommatid.errors import InputError
from ommatid.io.paths import PathLike
from ommatid.io.tables.csv_files import Names, Row, Table, column_key, read_table
from ommatid.io.tables.series import Series, read_series

# The names of columns, the likeliest first.
_SOURCE = ("source", "from", "src", "node1", "start")
_TARGET = ("target", "to", "dst", "node2", "end", "destination")
_WANTED = "source and target, or for an adjacency matrix with the nodes' names"


def read_graph(series_path: PathLike, edges_path: PathLike | None = None) -> tuple[Series, list[list[int]]]:
    """Return a series, and the edges between its nodes as pairs of column numbers."""
    if edges_path is None:
        return read_series(series_path), []
    try:
        table = read_table(edges_path, lambda cell: column_key(cell) in _SOURCE + _TARGET, _WANTED)
    except InputError:
        series = read_series(series_path)
        table = read_table(edges_path, Names(series.names).__contains__, _WANTED)
    else:
        # The nodes' names help to find the series' header.
        ends = [place for place in (table.column(*_SOURCE), table.column(*_TARGET)) if place is not None]
        series = read_series(series_path, sorted({row.cells[end] for row in table.rows for end in ends}))
    if not table.rows:
        logging.getLogger("ommatid").warning(f"{edges_path} has no rows below its header, so there are no edges.")
    return series, edges_in(table, series.names, series_path)


def edges_in(table: Table, nodes: Sequence[str], series_name: object) -> list[list[int]]:
    """Return the pairs of node numbers that a table of either form gives."""
    names = Names(nodes)

    def number(row: Row, name: str) -> int:
        node = names.find(name)
        if node is None:
            cause = f"the node {name!r} is unknown" if name else "a node is missing"
            raise table.error(row, f"{cause}; name a column of {series_name}")
        return node

    source = table.column(*_SOURCE)
    target = table.column(*_TARGET)
    if source is not None and target is not None:
        return [[number(row, row.cells[source]), number(row, row.cells[target])] for row in table.rows]

    header = table.header.cells
    columns = [place for place, name in enumerate(header) if name in names]
    if len(columns) != len(table.rows) or len(columns) < max(2, len(header) - 2):
        raise table.error(table.header, "give a source and a target column, or a row and a column for each node")
    of_columns = [number(table.header, header[place]) for place in columns]
    # Without a column that names them, the rows are in the order of the columns.
    of_rows = of_columns if columns[0] == 0 else [number(row, row.cells[0]) for row in table.rows]
    linked = np.argwhere(np.nan_to_num(table.numbers(columns)))
    return [[of_rows[row], of_columns[column]] for row, column in linked]
