"""The table and the counts of the objects in a batch of files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ommatid.batch.counts import CountTable
from ommatid.batch.findings import FoundObjects
from ommatid.batch.spool import TableSpool
from ommatid.io.sources import Source, field_names, naming_cells
from ommatid.io.tables.writing import write_table
from ommatid.objects.table import has_class


class ObjectTables:
    """The `BatchSummary` of objects of these ``classes``. Their rows wait in a spool, as the header needs all columns.

    Attributes
    ----------
    counts : CountTable
        Each image's count, and that of each class.
    sizes : Counter
        How many images were measured with each size of a pixel, as `FoundObjects` describes it.
    left_out : Counter
        How many objects each rule has left out.
    """

    def __init__(self, table: Path | None, counts: Path | None, classes: Sequence[str] = ()) -> None:
        self.paths = (table, counts)
        self._classes = list(classes)
        self.counts = CountTable(["count", *(f"class {name}" for name in self._classes)])
        self.sizes: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self._spool = TableSpool()
        self._images: list[Source] = []

    def add(self, image: Source, found: FoundObjects) -> None:
        """Take one file's objects."""
        frames = found.table[found.frame_column]
        subsets = [frames, *(frames[has_class(found.table["class"], name)] for name in self._classes)]
        counts = np.column_stack([np.bincount(subset, minlength=len(found.times)) for subset in subsets])
        self.counts.add(image, counts, found.frame_column, has_unknown_axes=found.has_unknown_axes)
        self.left_out.update(found.left_out)
        if self.paths[0]:
            self.sizes.update(found.sizes)
            self._spool.add(found.table, len(self._images))
            self._images.append(image)

    def add_failure(self, image: Source, reason: str) -> None:
        """Note that a file has no objects to report."""
        self.counts.add_failure(image, reason)

    def write(self) -> None:
        """Write the tables that are wanted. A column that an image lacks is empty in its rows."""
        table, counts = self.paths
        if table and self.counts.has_counts:
            fields = field_names(self._images)
            self._spool.write(table, ["image", *fields], [naming_cells(image, fields) for image in self._images])
        if counts:
            write_table(counts, self.counts.rows())
