"""A plate's layout, which says what each well holds: as a list of wells, or as grids in the shape of the plate."""

import csv
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ommatid.errors import InputError
from ommatid.io.tables.csv_files import (
    Row,
    Table,
    column_key,
    find_header,
    is_missing,
    is_summary,
    read_table,
    read_text,
    split_rows,
)
from ommatid.io.tables.numbers import is_number
from ommatid.io.tables.wells import MOST_COLUMNS, ROW_NAMES, parse_well

_WELL_HEADINGS = ("well", "wells", "wellid", "wellname", "wellposition", "metadatawell")
_ROW_HEADINGS = ("row",)
_COLUMN_HEADINGS = ("column", "col")
_WANTED = "a column called well, or with the numbers of the plate's columns, none left out"

Value = str | float


class LayoutRow(NamedTuple):
    """A ``well`` as the file spells it, its ``values`` by their headings, and ``where`` the file says so."""

    well: str
    values: dict[str, Value]
    where: str


def read_layout(path: Path) -> list[LayoutRow]:
    """Read a layout of either form. A cell that is a number becomes one, and an empty one is empty text."""
    text = read_text(path)
    try:
        grid_separator = _grid_separator(text)
        rows = _read_grids(path, text, grid_separator) if grid_separator else _read_list(path)
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table ({error}); check its quotation marks") from error
    if not rows:
        raise InputError(f"{path} names no well; give a row for each well, or a grid with the rows A, B and so on")
    return rows


def _is_heading(cell: str) -> bool:
    return column_key(cell) in (*_WELL_HEADINGS, *_ROW_HEADINGS, *_COLUMN_HEADINGS)


def _column_number(cell: str) -> int | None:
    digits = cell.removesuffix(".0")
    return int(digits) if len(digits) <= 3 and digits.isdecimal() and 0 < int(digits) <= MOST_COLUMNS else None


def _grid_columns(row: Row) -> dict[int, int]:
    """If a row heads a grid, return the plate's column at each place of the rows below. They rise one by one."""
    places = [place for place, cell in enumerate(row.cells) if _column_number(cell)]
    numbers = [_column_number(row.cells[place]) or 0 for place in places]
    if not places or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return {}
    corner = row.cells[: places[0]]
    if sum(map(bool, corner)) > 1 or any(cell.upper() in ROW_NAMES or parse_well(cell) for cell in corner):
        return {}
    # Some programs leave the corner out.
    return {place + (places[0] == 0): number for place, number in zip(places, numbers, strict=True)}


def _grid_separator(text: str) -> str | None:
    """Return the separator if the text holds a grid, which is a row of column numbers above a row with a letter."""
    found = find_header(text, lambda cell: _column_number(cell) is not None)
    rows = list(split_rows(text, found[0])) if found else []
    for heading, below in pairwise(rows):
        if _is_list_header(heading):
            break
        if found and (columns := _grid_columns(heading)) and _row_name(below, columns):
            return found[0]
    return None


def _is_list_header(row: Row) -> bool:
    return any(map(_is_heading, row.cells)) and sum(map(bool, row.cells)) > 1 and not _grid_columns(row)


def _row_name(row: Row, columns: dict[int, int]) -> str:
    name = "".join(row.cells[min(columns) - 1 : min(columns)]).upper()
    return name if name in ROW_NAMES else ""


def _read_grids(path: Path, text: str, separator: str) -> list[LayoutRow]:
    """Read grids that stand below each other. Each is named in its corner, by a title above it, or after the file."""
    grids: dict[str, Table] = {}
    columns: dict[int, int] = {}
    title = ""
    for row in split_rows(text, separator):
        if columns and (letter := _row_name(row, columns)):
            table = list(grids.values())[-1]
            if any(cell for place, cell in enumerate(row.cells) if place >= min(columns) and place not in columns):
                raise table.error(row, "it has a cell under no column's number; quote any that holds the separator")
            cells = ((number, row.cells[place]) for place, number in columns.items() if place < len(row.cells))
            table.rows.extend(Row(row.line, [f"{letter}{number:02}", cell]) for number, cell in cells if cell)
        elif is_summary(row.cells[0]):
            continue
        elif headed := _grid_columns(row):
            columns = headed
            corner = "".join(row.cells[: min(columns)]) if not _column_number(row.cells[0]) else ""
            name = (corner if column_key(corner) and not _is_heading(corner) else title) or path.stem
            if name in grids:
                raise InputError(f"{path}, line {row.line}: a second grid is called {name}; name each in its corner")
            grids[name] = Table(path, separator, Row(row.line, ["well", name]), [])
            title = ""
        else:
            title = next(filter(None, row.cells))

    wells: dict[str, LayoutRow] = {}
    for name, table in grids.items():
        for row, value in zip(table.rows, _values(table, 1), strict=True):
            entry = wells.setdefault(row.cells[0], LayoutRow(row.cells[0], dict.fromkeys(grids, ""), table.where(row)))
            if entry.values[name] != "":
                raise table.error(row, f"the well {entry.well} is there twice; remove one row")
            entry.values[name] = value
    return list(wells.values())


def _read_list(path: Path) -> list[LayoutRow]:
    table = read_table(path, _is_heading, _WANTED)
    well_column = table.column(*_WELL_HEADINGS)
    keys = [table.column(*_ROW_HEADINGS), table.column(*_COLUMN_HEADINGS)] if well_column is None else [well_column]
    places = [place for place in keys if place is not None]
    if len(places) < len(keys):
        raise table.error(table.header, "there is no column called well, nor both a row and a column; add one")
    table.rows[:] = [row for row in table.rows if row.cells[places[0]] and not is_summary(row.cells[places[0]])]

    headings = {place: heading for place, heading in enumerate(table.header.cells) if heading and place not in places}
    if len(set(headings.values())) < len(headings):
        raise table.error(table.header, "two columns have the same heading; rename or remove one")
    columns = {heading: _values(table, place) for place, heading in headings.items()}
    return [
        LayoutRow(
            _well_name([row.cells[place] for place in places]),
            {heading: values[number] for heading, values in columns.items()},
            table.where(row),
        )
        for number, row in enumerate(table.rows)
    ]


def _well_name(cells: Sequence[str]) -> str:
    """Return the name in one cell, or in the two cells of a row and a column. A row may be a letter or a number."""
    if len(cells) == 1:
        return cells[0]
    row, column = (cell.removesuffix(".0") for cell in cells)
    return str(parse_well(f"r{row}c{column}" if row.isdecimal() else row + column) or row + column)


def _values(table: Table, column: int) -> list[Value]:
    """Return a column's cells. A code with a leading zero stays text, and so does "none" among words."""

    def is_value(cell: str) -> bool:
        return is_number(cell) and not is_missing(cell) and not (cell.isdecimal() and cell[0] == "0" and len(cell) > 1)

    cells = [row.cells[column] for row in table.rows]
    has_numbers = any(map(is_value, cells))
    return [
        table.number(row, column) if is_value(cell) else "" if has_numbers and is_missing(cell) else cell
        for row, cell in zip(table.rows, cells, strict=True)
    ]
