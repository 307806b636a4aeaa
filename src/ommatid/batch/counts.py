"""The table of each image's counts, which also names the images that failed."""

from collections.abc import Sequence

import numpy as np


class CountTable:
    """Has these ``columns`` of counts, and gathers a row for each plane or volume of each image."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = list(columns)
        self._images: list[tuple[str, np.ndarray | None, str]] = []
        self._frame_column = ""

    @property
    def has_counts(self) -> bool:
        """Whether any image has been counted."""
        return any(counts is not None for _, counts, _ in self._images)

    def add(self, name: str, counts: np.ndarray, frame_column: str = "plane") -> None:
        """Take one image's counts as (frames, columns). ``frame_column`` is what its frames are called."""
        self._images.append((name, counts, ""))
        if len(counts) > 1:
            self._frame_column = frame_column

    def add_failure(self, name: str, reason: str) -> None:
        """Note that an image has no counts, and why."""
        self._images.append((name, None, reason))

    def rows(self) -> list[list[str]]:
        """Return the file's header and rows. A failed image has no numbers, and its reason in a last column."""
        by_frame = bool(self._frame_column)
        has_failures = any(counts is None for _, counts, _ in self._images)
        header = ["image", *[self._frame_column] * by_frame, *self._columns, *["error"] * has_failures]
        rows = [header]
        for name, counts, reason in self._images:
            if counts is None:
                rows.append([name, *[""] * (len(header) - 2), f"failed: {reason}"])
                continue
            for number, row in enumerate(counts.tolist()):
                rows.append([name, *[str(number)] * by_frame, *map(str, row), *[""] * has_failures])
        return rows

    def totals(self) -> list[list[str]]:
        """Return a header, a row for each image and, if several were counted, their total. This is for the terminal."""
        rows = [["image", *self._columns]]
        sums = []
        for name, counts, _ in self._images:
            if counts is None:
                rows.append([name, *["failed"] * len(self._columns)])
            else:
                sums.append(counts.sum(axis=0))
                rows.append([name, *map(str, sums[-1])])
        if len(sums) > 1:
            rows.append(["Total", *map(str, np.sum(sums, axis=0))])
        return rows
