"""Tables as people save them: any of the usual separators and decimal marks, with titles and empty rows."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.io.paths import PathLike
from ommatid.io.tables.numbers import Marks, doubtful_mark, is_decimal, is_number, parse_number
from ommatid.io.tables.writing import FORMULA_STARTS

MAX_BYTES = 2**30
_SEPARATORS = ",;\t| "
_MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
_COMMA_OR_GROUPS = re.compile(r"[,\uff0c]|\.\d{3}\.")
# The header is sought in so many rows. Under a wrong separator a cell can be huge, so they are also
# cut just below the longest cell that the csv module takes.
_HEADER_ROWS = 50
_HEADER_CHARACTERS = 131_000
# What spreadsheets and ImageJ call the rows that sum a table up.
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "mean", "average", "sd", "min", "max"}


class Row(NamedTuple):
    """A row's cells, and its line in the file, from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The header, and the rows below it that are not empty. Each has as many cells as the header.

    A table that was made of a DataFrame has a name for its ``path``, and no ``separator``.
    """

    path: Path | str
    separator: str
    header: Row
    rows: list[Row]
    _column_marks: dict[int, Marks] = field(default_factory=dict, init=False, repr=False)

    def error(self, row: Row, text: str) -> InputError:
        """Return an error that names the file and the row's line."""
        return InputError(f"{self.where(row)}: {text}")

    def where(self, row: Row) -> str:
        """Return a row's place, for a message."""
        if self.separator:
            return f"{self.path}, line {row.line}"
        return f"{self.path}, row {row.line}" if row.line else str(self.path)

    def column(self, *names: str) -> int | None:
        """Return the place of the first of ``names``, which are `column_key` results, that the table has."""
        keys = [column_key(cell) for cell in self.header.cells]
        for name in names:
            if keys.count(name) > 1:
                raise self.error(self.header, f"there are two columns called {name}; remove one")
            if name in keys:
                return keys.index(name)
        return None

    def number(self, row: Row, column: int, *, gaps: bool = False) -> float:
        """Return a cell's value. With ``gaps``, an empty one is NaN."""
        cell = row.cells[column]
        heading = self.header.cells[column]
        if is_missing(cell):
            if gaps:
                return math.nan
            raise self.error(row, f"{heading} is missing; fill in a number")
        decimal = self._has_decimal_mark(row, column)
        try:
            value = parse_number(cell, doubtful_is_decimal=decimal)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(row, f"{heading} is {cell!r}, which is not a number; correct it")
        return value

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Return these columns' values as (rows, columns), with NaN for gaps."""
        values = np.full((len(self.rows), len(columns)), np.nan)
        for row_values, row in zip(values, self.rows, strict=True):
            if self._is_plain:
                # Most rows hold plain numbers, and this is ten times as fast.
                with suppress(ValueError):
                    row_values[:] = [float(row.cells[column]) for column in columns]
            if not np.isfinite(row_values).all():
                row_values[:] = [self.number(row, column, gaps=True) for column in columns]
        return values

    def without_notes(self, key: int) -> "Table":
        """Without a row of units below the header, and without totals, which say so in the column ``key``."""
        rows = [row for row in self.rows if not is_summary(row.cells[key])]
        if len(rows) > 1 and not rows[0].cells[key][:1].isdigit() and not any(map(_is_value, rows[0].cells)):
            rows = rows[1:]
        return replace(self, rows=rows)

    def holds_text(self, column: int) -> bool:
        """Say whether a column has words, and no number."""
        if any(_is_value(row.cells[column]) for row in self.rows):
            return False
        # Numbers with a unit or a currency sign are meant as values, and are refused when they are read.
        words = [row.cells[column] for row in self.rows if not is_missing(row.cells[column])]
        return any(word[0].isalpha() for word in words)

    def _has_decimal_mark(self, row: Row, column: int) -> bool:
        """Say whether a point or comma that could also group thousands is a decimal mark."""
        cell = row.cells[column]
        mark = doubtful_mark(cell)
        if mark is None or self._is_plain:
            return True
        decimal = is_decimal(mark, self._marks_of(column), self._marks, self.separator)
        if decimal is None:
            name = "point" if mark == "." else "comma"
            raise self.error(
                row,
                f"{cell!r} may have a decimal {name} or a thousands separator; "
                "write all numbers with decimal points, and without thousands separators",
            )
        return decimal

    def _marks_of(self, column: int) -> Marks:
        if column not in self._column_marks:
            self._column_marks[column] = Marks.of(row.cells[column] for row in self.rows)
        return self._column_marks[column]

    @cached_property
    def _marks(self) -> Marks:
        columns = [self._marks_of(column) for column in range(len(self.header.cells))]
        decimal = {mark for column in columns for mark in column.decimal}
        return Marks(decimal, {mark for column in columns for mark in column.grouping})

    @cached_property
    def _is_plain(self) -> bool:
        """Whether every point is clearly a decimal point, which saves a look at each column."""
        if not self.separator:
            return True
        if any(_COMMA_OR_GROUPS.search(" ".join(row.cells)) for row in self.rows):
            return False
        return self.separator != ";" or any(Marks.of(row.cells).decimal for row in self.rows)


class Names:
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


def _is_value(cell: str) -> bool:
    return is_number(cell) and not is_missing(cell)


def is_missing(cell: str) -> bool:
    """Say whether a cell is empty, or says so."""
    return cell.casefold() in _MISSING


def is_summary(cell: str) -> bool:
    """Say whether a cell is a word that heads a row of totals or means."""
    return column_key(cell) in _SUMMARIES


def is_frame(value: Any) -> bool:
    """Say whether a value is a DataFrame, of pandas or of a library like it."""
    return hasattr(value, "columns") and hasattr(value, "to_numpy")


def table_of(frame: Any, name: str) -> Table:
    """Return a DataFrame as a table, so that its columns are matched as a file's are."""

    def as_cell(value: Any) -> str:
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

    rows = [Row(number, list(map(as_cell, values))) for number, values in enumerate(frame.to_numpy().tolist(), 1)]
    return Table(name, "", Row(0, list(map(str, frame.columns))), rows)


def column_key(name: str) -> str:
    """Return a key that is equal for headers that differ in case, spacing or a unit in brackets."""
    return re.sub(r"\(.*\)$|\[.*\]$|[\W_]", "", name.casefold())


def read_text(path: Path) -> str:
    """Read a text file in one of the encodings that spreadsheets write."""
    from bs4.dammit import UnicodeDammit

    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB for a table; split it")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is no plain text; save it as CSV in UTF-8")
    return unicodedata.normalize("NFC", text)


def read_table(path: PathLike, is_known: Callable[[str], bool], wanted: str) -> Table:
    """Read a table whose header is the early row, under any separator, with the most known names.

    ``wanted`` says which those are, for the message if there is none.
    """
    path = Path(path)
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty; it needs a header with {wanted}")
    try:
        found = find_header(text, is_known)
        if found is None:
            raise InputError(f"{path} has no header; add a first row with {wanted}")
        separator, header_line = found
        header, *below = (row for row in split_rows(text, separator) if row.line >= header_line)
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table ({error}); check its quotation marks") from error

    table = Table(path, separator, header, [])
    width = len(header.cells)
    for row in below:
        # A table that was copied from a web page may end with its code fence.
        is_comment = row.cells[0].startswith(("#", "```")) and not any(row.cells[1:])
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


def find_header(text: str, is_known: Callable[[str], bool]) -> tuple[str, int] | None:
    """Return the separator, and the header's line."""
    best = None
    most_names = 0
    for separator in _SEPARATORS:
        # Spaces also stand between the words of a title, so they separate only where nothing else does.
        if separator == " " and most_names >= 2:
            continue
        for row in islice(split_rows(text[:_HEADER_CHARACTERS], separator), _HEADER_ROWS):
            names = sum(map(is_known, set(row.cells)))
            if names > most_names:
                best = (separator, row.line)
                most_names = names
    return best


def split_rows(text: str, separator: str) -> Iterator[Row]:
    """Yield the rows that are not empty."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=separator != "\t")
    for raw_cells in reader:
        cells = [_unescaped(cell.strip()) for cell in raw_cells]
        if any(cells):
            yield Row(reader.line_num, cells)


def _unescaped(cell: str) -> str:
    if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS):
        return cell[1:]
    return cell
