"""The table and the counts of a batch of files."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from ommatid.io.tables.csv_files import write_table
from ommatid.objects.measuring import Columns

_ROWS_AT_A_TIME = 10_000


class Tally(NamedTuple):
    """One file's: for each plane, or each frame of volumes, its ``counts`` by class, and any ``tables``."""

    counts: list[dict[str, int]]
    tables: list[Columns]
    unit: str = "plane"


class Census:
    """Takes one file's `Tally` after another. Their rows wait in a ``spool``, since the header needs all columns."""

    def __init__(self, spool: IO[bytes], classes: Sequence[str]) -> None:
        self._spool = spool
        self._classes = list(classes)
        self._spooled: list[tuple[str, list[str]]] = []
        self._counts: list[tuple[str, int, dict[str, int]]] = []
        self._unit = "plane"

    def add(self, name: str, tally: Tally) -> None:
        """Under the image's name."""
        self._counts += [(name, plane, counts) for plane, counts in enumerate(tally.counts)]
        if len(tally.counts) > 1:
            self._unit = tally.unit
        for table in tally.tables:
            self._spooled.append((name, list(table)))
            for values in table.values():
                np.save(self._spool, values)

    def count_rows(self, *, by_plane: bool = True) -> list[list[str]]:
        """A header, and a row for each image, or for each plane if there are stacks."""
        by_plane = by_plane and any(plane for _, plane, _ in self._counts)
        totals: dict[tuple[str, ...], np.ndarray] = {}
        for name, plane, counts in self._counts:
            key = (name, str(plane)) if by_plane else (name,)
            totals[key] = totals.get(key, 0) + np.array([counts.get(kind, 0) for kind in self._classes])

        def cells(counts: np.ndarray) -> list[str]:
            return [str(number) for number in [counts.sum(), *counts][: len(counts) + 1 if len(counts) > 1 else 1]]

        header = ["image", *[self._unit] * by_plane, "count"]
        header += [f"class {kind}" for kind in self._classes] if len(self._classes) > 1 else []
        return [header, *([*key, *cells(counts)] for key, counts in totals.items())]

    def write(self, path: Path) -> None:
        """The table of all objects. A column that an image lacks is empty."""
        write_table(path, self._rows())

    def _rows(self) -> Iterator[Sequence[str | float]]:
        header = list(dict.fromkeys(key for _, keys in self._spooled for key in keys))
        yield ["image", *header]
        self._spool.seek(0)
        for name, keys in self._spooled:
            table = {key: np.load(self._spool) for key in keys}
            missing = np.broadcast_to(np.nan, len(table["label"]))
            for start in range(0, len(missing), _ROWS_AT_A_TIME):
                columns = [table.get(key, missing)[start : start + _ROWS_AT_A_TIME].tolist() for key in header]
                yield from ((name, *row) for row in zip(*columns, strict=True))


@contextmanager
def taking_census(classes: Sequence[str] = ("object",)) -> Iterator[Census]:
    """Of objects of these classes."""
    with tempfile.TemporaryFile() as spool:
        yield Census(spool, classes)
