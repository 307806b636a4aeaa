"""Tables as people save them: any of the usual separators and decimal marks, with titles and empty rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np

from ommatid.errors import InputError
from ommatid.io.outputs import PathLike, replacing

MAX_BYTES = 2**30
_SEPARATORS = ",;\t| "
_MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
# A spreadsheet would run text that starts so. An apostrophe before it keeps it text.
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?") for mark, other in (",.", ".,")}
_DECIMAL = {mark: re.compile(rf"[-+]?[\d{other}]*\{mark}\d*([eE][-+]?\d+)?") for mark, other in (",.", ".,")}
_TIDY = str.maketrans("\u2212", "-", " \u00a0\u202f'\u2019")


class Row(NamedTuple):
    line: int
    cells: list[str]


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


def column_key(name: str) -> str:
    """Equal for headers that differ in case, spacing or a unit in brackets."""
    return re.sub(r"\(.*\)$|\[.*\]$|[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Table:
    """The header, and the rows below it that are not empty. Each has as many cells as the header."""

    path: Path
    separator: str
    header: Row
    rows: list[Row]

    def error(self, row: Row, text: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {text}")

    def column(self, *names: str) -> int | None:
        """The place of the first of ``names``, which are `column_key` results, that the table has."""
        keys = list(map(column_key, self.header.cells))
        for name in names:
            if keys.count(name) > 1:
                raise self.error(self.header, f"there are two columns called {name}; remove one")
            if name in keys:
                return keys.index(name)
        return None

    def number(self, row: Row, column: int, *, gaps: bool = False) -> float:
        """A cell's value. With ``gaps``, an empty one is NaN."""
        cell = row.cells[column]
        if cell.casefold() in _MISSING:
            if gaps:
                return math.nan
            raise self.error(row, f"{self.header.cells[column]} is missing; fill in a number")
        text, mark = cell.translate(_TIDY), self._decimal_mark
        if mark is None and "," in text and _GROUPED[","].fullmatch(text):
            raise self.error(
                row, f"{cell!r} may have a decimal comma or a thousands separator; write it with a decimal point"
            )
        grouping = "." if mark == "," else ","
        if grouping in text and _GROUPED[grouping].fullmatch(text):
            text = text.replace(grouping, "")
        try:
            if math.isfinite(value := float(text.replace(",", ".").replace("_", "x"))):
                return value
        except ValueError:
            pass
        raise self.error(row, f"{self.header.cells[column]} is {cell!r}, which is not a number; correct it")

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns' values, with NaN for gaps."""
        values = np.full((len(self.rows), len(columns)), np.nan)
        for own, row in zip(values, self.rows, strict=True):
            if self._decimal_mark != ",":
                with suppress(ValueError):  # Most rows hold plain numbers, and this is ten times as fast.
                    own[:] = [float(row.cells[column]) for column in columns]
            if not np.isfinite(own).all():
                own[:] = [self.number(row, column, gaps=True) for column in columns]
        return values

    @cached_property
    def _decimal_mark(self) -> str | None:
        """From the numbers that can be read in only one way, or else from the separator."""
        cells = [cell.translate(_TIDY) for row in self.rows[:2000] for cell in row.cells[:50]]
        for mark in ",.":
            if any(_DECIMAL[mark].fullmatch(cell) and not _GROUPED[mark].fullmatch(cell) for cell in cells):
                return mark
        return "," if self.separator == ";" and any(map(_GROUPED[","].fullmatch, cells)) else None


def _rows(text: str, separator: str) -> Iterable[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=separator != "\t")
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(
                reader.line_num,
                [cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA) else cell for cell in cells],
            )


def read_table(path: PathLike, known: Callable[[str], bool], wanted: str) -> Table:
    """Read a table whose header is the early row, under any separator, with the most ``known`` names.

    ``wanted`` says which those are, for the message if there is none.
    """
    path, text = Path(path), read_text(Path(path))
    if not text.strip():
        raise InputError(f"{path} is empty; it needs a header with {wanted}")
    best, separator, header = 0.0, ",", Row(0, [])
    try:
        for candidate in _SEPARATORS:
            # Spaces also stand between the words of a title, so they separate only where nothing else does.
            for row in islice(_rows(text[:131_000], candidate), 50) if candidate != " " or best < 2 else ():
                if (count := sum(map(known, set(row.cells)))) > best:
                    best, separator, header = count, candidate, row
        if not best:
            raise InputError(f"{path} has no header; add a first row with {wanted}")
        rows = list(_rows(text, separator))
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table ({error}); check its quotation marks") from error
    header = next(row for row in rows if row.line >= header.line)
    table, width = Table(path, separator, header, []), len(header.cells)
    for row in rows:
        comment = row.cells[0].startswith("#") and not any(row.cells[1:])
        if row.line > header.line and row.cells != header.cells and not comment:
            if any(row.cells[width:]):
                raise table.error(
                    row,
                    f"it has {len(row.cells)} cells but the header has {width}; "
                    "quote any cell that holds the separator",
                )
            table.rows.append(Row(row.line, (row.cells + [""] * width)[:width]))
    return table


def write_table(path: PathLike, rows: Iterable[Sequence[str | float]]) -> None:
    """Write CSV in UTF-8, with NaN as an empty cell, so that no text is taken for a formula."""

    def written(cell: str | float) -> str | float:
        if isinstance(cell, str):
            return "'" * cell.startswith(_FORMULA) + cell
        return "" if math.isnan(cell) else f"{cell:.12g}"

    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([written(cell) for cell in row] for row in rows)
