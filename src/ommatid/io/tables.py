"""Tables as people save them: any of the usual separators and decimal marks, with titles and empty rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np

from ommatid.errors import InputError
from ommatid.io.atomic import replacing
from ommatid.io.numbers import find_decimal_mark, may_have_grouping_comma, parse_number
from ommatid.io.paths import PathLike

MAX_BYTES = 2**30
_SEPARATORS = ",;\t| "
_MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
# A spreadsheet would run text that starts so. An apostrophe before it keeps it text.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# The header is sought in so many rows. Under a wrong separator a cell can be huge, so they are also
# cut just below the longest cell that the csv module takes.
_HEADER_ROWS = 50
_HEADER_CHARACTERS = 131_000
# The decimal mark is decided from so many rows and columns.
_SAMPLED_ROWS = 2000
_SAMPLED_COLUMNS = 50


class Row(NamedTuple):
    """A row's cells, and its line in the file, from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The header, and the rows below it that are not empty. Each has as many cells as the header."""

    path: Path
    separator: str
    header: Row
    rows: list[Row]

    def error(self, row: Row, text: str) -> InputError:
        """An error that names the file and the row's line."""
        return InputError(f"{self.path}, line {row.line}: {text}")

    def column(self, *names: str) -> int | None:
        """The place of the first of ``names``, which are `column_key` results, that the table has."""
        keys = [column_key(cell) for cell in self.header.cells]
        for name in names:
            if keys.count(name) > 1:
                raise self.error(self.header, f"there are two columns called {name}; remove one")
            if name in keys:
                return keys.index(name)
        return None

    def number(self, row: Row, column: int, *, gaps: bool = False) -> float:
        """A cell's value. With ``gaps``, an empty one is NaN."""
        cell = row.cells[column]
        heading = self.header.cells[column]
        if cell.casefold() in _MISSING:
            if gaps:
                return math.nan
            raise self.error(row, f"{heading} is missing; fill in a number")
        if self._decimal_mark is None and may_have_grouping_comma(cell):
            raise self.error(
                row, f"{cell!r} may have a decimal comma or a thousands separator; write it with a decimal point"
            )
        try:
            value = parse_number(cell, self._decimal_mark)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(row, f"{heading} is {cell!r}, which is not a number; correct it")
        return value

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns' values as (rows, columns), with NaN for gaps."""
        values = np.full((len(self.rows), len(columns)), np.nan)
        for row_values, row in zip(values, self.rows, strict=True):
            if self._decimal_mark != ",":
                # Most rows hold plain numbers, and this is ten times as fast.
                with suppress(ValueError):
                    row_values[:] = [float(row.cells[column]) for column in columns]
            if not np.isfinite(row_values).all():
                row_values[:] = [self.number(row, column, gaps=True) for column in columns]
        return values

    @cached_property
    def _decimal_mark(self) -> str | None:
        cells = (cell for row in self.rows[:_SAMPLED_ROWS] for cell in row.cells[:_SAMPLED_COLUMNS])
        return find_decimal_mark(cells, self.separator)


def column_key(name: str) -> str:
    """Equal for headers that differ in case, spacing or a unit in brackets."""
    return re.sub(r"\(.*\)$|\[.*\]$|[\W_]", "", name.casefold())


def read_text(path: Path) -> str:
    """A text file in one of the encodings that spreadsheets write."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB for a table; split it")
    text = charset_normalizer.from_path(path, threshold=1.0, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not a text file; save it as CSV")
    return unicodedata.normalize("NFC", str(text))


def read_table(path: PathLike, is_known: Callable[[str], bool], wanted: str) -> Table:
    """Read a table whose header is the early row, under any separator, with the most known names.

    ``wanted`` says which those are, for the message if there is none.
    """
    path = Path(path)
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty; it needs a header with {wanted}")
    try:
        found = _find_header(text, is_known)
        if found is None:
            raise InputError(f"{path} has no header; add a first row with {wanted}")
        separator, header_line = found
        header, *below = (row for row in _rows(text, separator) if row.line >= header_line)
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table ({error}); check its quotation marks") from error

    table = Table(path, separator, header, [])
    width = len(header.cells)
    for row in below:
        is_comment = row.cells[0].startswith("#") and not any(row.cells[1:])
        # Tables that were pasted together repeat their header.
        if is_comment or row.cells == header.cells:
            continue
        if any(row.cells[width:]):
            raise table.error(
                row,
                f"it has {len(row.cells)} cells but the header has {width}; quote any cell that holds the separator",
            )
        filled_up = row.cells + [""] * width
        table.rows.append(Row(row.line, filled_up[:width]))
    return table


def _find_header(text: str, is_known: Callable[[str], bool]) -> tuple[str, int] | None:
    """The separator, and the header's line."""
    best = None
    most_names = 0
    for separator in _SEPARATORS:
        # Spaces also stand between the words of a title, so they separate only where nothing else does.
        if separator == " " and most_names >= 2:
            continue
        for row in islice(_rows(text[:_HEADER_CHARACTERS], separator), _HEADER_ROWS):
            names = sum(map(is_known, set(row.cells)))
            if names > most_names:
                best = (separator, row.line)
                most_names = names
    return best


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=separator != "\t")
    for raw_cells in reader:
        cells = [_unescaped(cell.strip()) for cell in raw_cells]
        if any(cells):
            yield Row(reader.line_num, cells)


def _unescaped(cell: str) -> str:
    if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS):
        return cell[1:]
    return cell


def write_table(path: PathLike, rows: Iterable[Sequence[str | float]]) -> None:
    """Write CSV in UTF-8, with NaN as an empty cell, so that no text is taken for a formula."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(_as_text, row) for row in rows)


def _as_text(cell: str | float) -> str:
    if isinstance(cell, str):
        return "'" + cell if cell.startswith(_FORMULA_STARTS) else cell
    return "" if math.isnan(cell) else f"{cell:.12g}"
