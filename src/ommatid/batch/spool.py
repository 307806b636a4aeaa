"""The tables of many images, which wait on the disk until the run's last image is done."""

import io
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ommatid.images.cache import TileCache
from ommatid.io.paths import PathLike
from ommatid.io.tables.writing import Cell, write_columns
from ommatid.objects.intensities import Columns
from ommatid.objects.table import concatenate_tables

# Tables are gathered until they have so many rows, and are then put away column by column.
_ROWS_AT_A_TIME = 20_000
# The column that says which of the added tables a row is from.
_OWNER = ""


class TableSpool:
    """Tables below each other. They can be written, or read one column at a time, in little memory."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._cache = TileCache()
        self._waiting: list[Columns] = []
        self._waiting_rows = 0
        self._stored: list[dict[str, int]] = []

    @property
    def column_names(self) -> list[str]:
        """The columns that any of the tables has."""
        return list(self._names)

    def add(self, table: Columns, owner: int | np.ndarray) -> None:
        """Take a table, with a number for all its rows or for each. A column that it lacks will be NaN in its rows."""
        self._names |= dict.fromkeys(table)
        length = len(next(iter(table.values()), ()))
        if length:
            self._waiting.append(table | {_OWNER: np.broadcast_to(owner, length)})
            self._waiting_rows += length
        if self._waiting_rows >= _ROWS_AT_A_TIME:
            self._put_away()

    def _put_away(self) -> None:
        if self._waiting:
            self._stored.append({name: self._put(values) for name, values in concatenate_tables(self._waiting).items()})
        self._waiting, self._waiting_rows = [], 0

    def _put(self, values: np.ndarray) -> int:
        if self._cache.reserve(values.nbytes):
            return self._cache.put(values)
        content = io.BytesIO()
        np.save(content, values)
        return self._cache.put(content.getvalue())

    def _fetch(self, items: Mapping[str, int], name: str) -> np.ndarray:
        if name not in items:
            return np.full(len(self._fetch(items, _OWNER)), np.nan)
        item = self._cache.fetch(items[name])
        return np.load(io.BytesIO(item)) if isinstance(item, bytes) else item

    def column(self, name: str) -> np.ndarray:
        """Return one column of all the tables."""
        self._put_away()
        return np.concatenate([self._fetch(items, name) for items in self._stored] or [np.zeros(0, int)])

    def owners(self) -> np.ndarray:
        """Return the number that was given with each row."""
        return self.column(_OWNER)

    def _parts(self) -> Iterator[tuple[np.ndarray, Sequence[np.ndarray]]]:
        """Yield the owners and all the columns of some rows at a time."""
        self._put_away()
        for items in self._stored:
            owners, *columns = (self._fetch(items, name) for name in (_OWNER, *self._names))
            for start in range(0, len(owners), _ROWS_AT_A_TIME):
                rows = slice(start, start + _ROWS_AT_A_TIME)
                yield owners[rows], [column[rows] for column in columns]

    def write(self, path: PathLike, headings: Sequence[str], beginnings: Sequence[Sequence[Cell]]) -> None:
        """Write all rows as CSV, each after the cells that its owner has among the ``beginnings``."""
        write_columns(path, [*headings, *self._names], beginnings, self._parts())
