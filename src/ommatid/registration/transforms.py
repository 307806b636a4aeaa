"""The table of transforms, to apply a registration again. docs/guides/registration.md has its columns."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io.formats.failures import check_size
from ommatid.io.paths import PathLike
from ommatid.io.tables.csv_files import Row, Table, column_key, read_table
from ommatid.io.tables.writing import write_table
from ommatid.registration.elastic.sheet import Sheet
from ommatid.registration.motions import MOTIONS
from ommatid.registration.results import FailedRegistration, Outcome, Registration

# Format 1 has no column for its version, and ends with the height.
FORMAT = 2
_MATRIX = ("m00", "m01", "m02", "m10", "m11", "m12")
_PERSPECTIVE = ("m20", "m21", "m22")
_COLUMNS = (
    *("frame", "name", "status", "confidence", "shift_x", "shift_y", "degrees", "scale", *_MATRIX, "width", "height"),
    *("format", "motion", *_PERSPECTIVE, "shift_z", "frame_width", "frame_height", "sheet"),
)


def write_transforms(path: PathLike, results: Sequence[Outcome], names: Sequence[str] | None = None) -> None:
    """Save registrations as the table that ``ommatid register --apply`` takes.

    Parameters
    ----------
    path : str or path-like
        The CSV file to write.
    results : sequence of Registration or FailedRegistration
        Each gets a row. A failed one has no numbers.
    names : sequence of str, optional
        One for each, for whoever reads the table.

    Raises
    ------
    InputError
        If the file cannot be written.
    """
    rows: list[Sequence[str | float]] = [_COLUMNS]
    for frame, (name, result) in enumerate(zip(names or [""] * len(results), results, strict=True)):
        cells: dict[str, str | float] = {"frame": frame, "name": name, "format": FORMAT}
        cells |= {"status": "ok" if result else "failed", "confidence": round(result.confidence, 3)}
        if isinstance(result, Registration):
            cells |= _cells_of(result)
        rows.append([cells.get(column, "") for column in _COLUMNS])
    write_table(path, rows)


def _cells_of(result: Registration) -> dict[str, str | float]:
    cells: dict[str, str | float] = {"motion": result.motion, "shift_z": result.depth_shift}
    # Adding zero takes the sign off a negative zero.
    cells.update(zip(("shift_x", "shift_y", "degrees", "scale"), np.round(result.summary(), 4) + 0, strict=True))
    cells.update(zip(_MATRIX + _PERSPECTIVE, result.matrix.ravel(), strict=True))
    cells.update(zip(("height", "width"), result.shape, strict=True))
    if result.moving_shape:
        cells.update(zip(("frame_height", "frame_width"), result.moving_shape, strict=True))
    if result.sheet:
        _, rows, columns = result.sheet.nodes.shape
        cells["sheet"] = f"{rows}x{columns}:{base64.b64encode(result.sheet.nodes.astype('<f4').tobytes()).decode()}"
    return cells


def read_transforms(path: PathLike, shape: tuple[int, ...] | None = None) -> list[Outcome]:
    """Open a table that `write_transforms` or ``ommatid register --transforms`` wrote.

    Parameters
    ----------
    path : str or path-like
        The CSV file.
    shape : tuple of int, optional
        The reference's rows and columns, for a table that does not give them.

    Returns
    -------
    list of Registration or FailedRegistration
        In the order of their frame numbers, each with a confidence of 1.

    Raises
    ------
    InputError
        If the table is damaged, skips frames, or is from a later release.
    """
    table = read_table(path, lambda cell: column_key(cell) in (*_MATRIX, "frame"), "the columns frame and m00 to m12")
    frame_column = table.column("frame")
    if frame_column is None or any(table.column(name) is None for name in _MATRIX):
        problem = "it needs the columns frame and m00 to m12; give a table that --transforms wrote"
        raise table.error(table.header, problem)
    table = table.without_notes(frame_column)
    if not table.rows:
        raise InputError(f"{path} has no rows below its header; give a table that --transforms wrote")
    outcomes: dict[float, Outcome] = {}
    for row in table.rows:
        (frame,) = _numbers(table, row, "frame")
        if frame in outcomes:
            raise table.error(row, f"frame {frame:g} is there twice; remove one")
        outcomes[frame] = _outcome(table, row, shape)
    if sorted(outcomes) != list(range(len(outcomes))):
        raise InputError(f"{path} skips frames; give a row for each, numbered from 0")
    return [outcomes[frame] for frame in sorted(outcomes)]


def _outcome(table: Table, row: Row, shape: tuple[int, ...] | None) -> Outcome:
    (version,) = _optional_numbers(table, row, "format") or [1]
    if version > FORMAT:
        raise table.error(row, f"it has format {version:g}, from a later release; upgrade ommatid")
    if _text(table, row, "status").casefold() == "failed":
        return FailedRegistration(f"it failed when {table.path} was made")

    shape = _size(table, row, "height", "width") or shape
    if shape is None:
        raise table.error(row, "it gives no size; add the columns width and height")
    last_row = _optional_numbers(table, row, *_PERSPECTIVE) or [0, 0, 1]
    matrix = np.array([*_numbers(table, row, *_MATRIX), *last_row], float).reshape(3, 3)
    motion = _text(table, row, "motion").casefold() or ("affine" if last_row == [0, 0, 1] else "projective")
    if motion not in MOTIONS:
        raise table.error(row, f"the motion is {motion!r}; it must be one of {', '.join(MOTIONS)}")

    (depth_shift,) = _optional_numbers(table, row, "shift_z") or [0.0]
    moving_shape = _size(table, row, "frame_height", "frame_width")
    if moving_shape is None and (matrix == np.eye(3)).all():
        # This frame is the reference, so its size is known all the same.
        moving_shape = shape
    result = Registration(matrix, 1.0, shape, motion, None, depth_shift, moving_shape)
    return replace(result, sheet=_sheet(table, row, shape)) if motion == "elastic" else result


def _sheet(table: Table, row: Row, shape: tuple[int, ...]) -> Sheet:
    counts, _, encoded = _text(table, row, "sheet").partition(":")
    try:
        rows, columns = map(int, counts.split("x"))
        nodes = np.frombuffer(base64.b64decode(encoded, validate=True), "<f4").reshape(2, rows, columns)
        if min(rows, columns, *shape) < 2 or not np.isfinite(nodes).all():
            raise ValueError
    except ValueError:
        raise table.error(row, "its sheet is missing or damaged; give the table as --transforms wrote it") from None
    return Sheet(nodes.astype(float), shape)


def _size(table: Table, row: Row, *names: str) -> tuple[int, ...] | None:
    size = tuple(map(int, _optional_numbers(table, row, *names)))
    if not size:
        return None
    if min(size) < 1:
        raise table.error(row, f"the size is {size[1]}x{size[0]}; it must be at least 1x1")
    check_size(Path(table.path), size, 4)
    return size


def _text(table: Table, row: Row, name: str) -> str:
    place = table.column(column_key(name))
    return "" if place is None else row.cells[place]


def _optional_numbers(table: Table, row: Row, *names: str) -> list[float]:
    """Nothing if all are left out."""
    return _numbers(table, row, *names) if any(_text(table, row, name) for name in names) else []


def _numbers(table: Table, row: Row, *names: str) -> list[float]:
    numbers = []
    for name in names:
        place = table.column(column_key(name))
        if place is None:
            raise table.error(table.header, f"it has no column {name}; add that")
        numbers.append(table.number(row, place))
    return numbers
