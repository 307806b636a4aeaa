"""Writing tables as CSV in UTF-8, with NaN as an empty cell, so that no text is taken for a formula."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import TextIO

import numpy as np

from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike

Cell = str | float | Decimal
# A spreadsheet would run text that starts so. An apostrophe before it keeps it text.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_FLOAT_FORMAT = "%.12g"


def write_table(path: PathLike, rows: Iterable[Sequence[Cell]]) -> None:
    """Write a table row by row. The first is its header."""
    with _opened(path) as file:
        csv.writer(file).writerows(map(_as_text, row) for row in rows)


def write_columns(
    path: PathLike,
    header: Sequence[str],
    beginnings: Sequence[Sequence[Cell]],
    parts: Iterable[tuple[np.ndarray, Sequence[np.ndarray]]],
) -> None:
    """Write what `write_table` would, but much faster for many numbers.

    Each of the ``parts`` has some rows: for each, which of the ``beginnings`` it starts with; and its other columns.
    """
    starts = np.array([_joined(cells) for cells in beginnings], object)
    with _opened(path) as file:
        file.write(_joined(header) + csv.excel.lineterminator)
        for owners, columns in parts:
            formats, values = zip(("%s", starts[owners].tolist()), *map(_with_format, columns), strict=True)
            row_format = ",".join(formats) + csv.excel.lineterminator
            file.writelines(row_format % row for row in zip(*values, strict=True))


def _with_format(column: np.ndarray) -> tuple[str, list]:
    """Return a format for a column's cells, and the values to put into it."""
    if column.dtype.kind in "biu":
        return "%d", column.tolist()
    if column.dtype.kind == "f" and not np.isnan(column).any():
        return _FLOAT_FORMAT, column.tolist()
    if column.dtype.kind == "f":
        return "%s", list(map(_as_text, column.tolist()))
    distinct, places = np.unique(column, return_inverse=True)
    return "%s", np.array([text and _joined([text]) for text in distinct.tolist()], object)[places].tolist()


def _joined(cells: Sequence[Cell]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_as_text, cells))
    return line.getvalue().removesuffix(csv.excel.lineterminator)


@contextmanager
def _opened(path: PathLike) -> Iterator[TextIO]:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        yield file


def _as_text(cell: Cell) -> str:
    if isinstance(cell, str):
        return "'" + cell if cell.startswith(FORMULA_STARTS) else cell
    if isinstance(cell, Decimal):
        return f"{cell.normalize():f}"
    if isinstance(cell, int):
        # A label may have more digits than a float holds.
        return str(int(cell))
    return "" if math.isnan(cell) else _FLOAT_FORMAT % cell
