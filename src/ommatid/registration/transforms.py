"""The table of transforms, which applies one stack's registration to another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io.failures import check_size
from ommatid.io.tables import column_key, read_table, write_table
from ommatid.registration.results import FailedRegistration, Outcome, Registration

_MATRIX = ("m00", "m01", "m02", "m10", "m11", "m12")


def write_transforms(path: Path, names: Sequence[str], outcomes: Sequence[Outcome]) -> None:
    """A row for each frame. A failed one has no numbers."""
    rows: list[list[str | float]] = [
        ["frame", "name", "status", "confidence", "shift_x", "shift_y", "degrees", "scale", *_MATRIX, "width", "height"]
    ]
    for index, (name, outcome) in enumerate(zip(names, outcomes, strict=True)):
        rows.append([index, name, "ok" if outcome else "failed", round(outcome.confidence, 3)])
        if isinstance(outcome, Registration):
            rows[-1] += [*np.round(outcome.summary(), 4) + 0, *outcome.matrix[:2].ravel(), *outcome.shape[::-1]]
        else:
            rows[-1] += [""] * 12
    write_table(path, rows)


def read_transforms(path: Path, shape: tuple[int, ...]) -> list[Outcome]:
    """The outcomes in the order of their frame numbers. ``shape`` serves where the table has no size."""
    table = read_table(path, lambda cell: column_key(cell) in (*_MATRIX, "frame"), "the columns frame and m00 to m12")
    places = [place for name in ("frame", *_MATRIX) if (place := table.column(name)) is not None]
    if len(places) < 7:
        raise table.error(
            table.header, "it needs the columns frame and m00 to m12; give a table that --transforms wrote"
        )
    status = table.column("status")
    sides = [place for name in ("height", "width") if (place := table.column(name)) is not None]
    outcomes: dict[float, Outcome] = {}
    for row in table.rows:
        if (frame := table.number(row, places[0])) in outcomes:
            raise table.error(row, f"frame {frame:g} is there twice; remove one")
        if status is not None and row.cells[status].casefold() == "failed":
            outcomes[frame] = FailedRegistration(f"it failed when {path} was made")
            continue
        size = tuple(int(table.number(row, place)) for place in sides) if len(sides) == 2 else shape
        if min(size) < 1:
            raise table.error(row, f"the size is {size[1]}x{size[0]}; it must be at least 1x1")
        check_size(path, size, 4)
        outcomes[frame] = Registration(
            np.array([*(table.number(row, place) for place in places[1:]), 0, 0, 1]).reshape(3, 3), 1.0, size
        )
    if sorted(outcomes) != list(range(len(outcomes))):
        raise InputError(f"{path} skips frames; give a row for each, numbered from 0")
    return [outcomes[frame] for frame in sorted(outcomes)]
