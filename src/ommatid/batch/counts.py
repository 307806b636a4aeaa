"""The table of each image's counts, which also names the images that failed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ommatid.io.sources import Source, field_names, naming_cells


class _Counted(NamedTuple):
    image: Source
    counts: np.ndarray | None
    reason: str = ""
    is_summed: bool = True


class CountTable:
    """Has these ``columns`` of counts, and gathers a row for each plane or volume of each image."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = list(columns)
        self._images: list[_Counted] = []
        self._frame_column = ""

    @property
    def has_counts(self) -> bool:
        """Whether any image has been counted."""
        return any(counted.counts is not None for counted in self._images)

    @property
    def not_summed(self) -> list[Source]:
        """The stacks whose planes may show the same objects again, and so have no total."""
        return [counted.image for counted in self._images if not counted.is_summed]

    def add(self, image: Source, counts: np.ndarray, frame_column: str = "plane", *, has_unknown_axes: bool) -> None:
        """Take one image's counts as (frames, columns). ``frame_column`` is what its frames are called."""
        self._images.append(_Counted(image, counts, is_summed=not has_unknown_axes))
        if len(counts) > 1:
            self._frame_column = frame_column

    def add_failure(self, image: Source, reason: str) -> None:
        """Note that an image has no counts, and why."""
        self._images.append(_Counted(image, None, reason))

    def sums(self) -> dict[str, int]:
        """Return each column's sum over all frames of all images."""
        counted = [each.counts for each in self._images if each.counts is not None]
        return {
            name: sum(int(counts[:, number].sum()) for counts in counted) for number, name in enumerate(self._columns)
        }

    def rows(self) -> list[list[str]]:
        """Return the file's header and rows. A failed image has no numbers, and its reason in a last column."""
        by_frame = bool(self._frame_column)
        has_failures = any(counted.counts is None for counted in self._images)
        fields = field_names(counted.image for counted in self._images)
        columns = [*[self._frame_column] * by_frame, *self._columns]
        rows = [["image", *fields, *columns, *["error"] * has_failures]]
        for image, counts, reason, _ in self._images:
            start = naming_cells(image, fields)
            if counts is None:
                rows.append([*start, *[""] * len(columns), f"failed: {reason}"])
                continue
            for number, row in enumerate(counts.tolist()):
                rows.append([*start, *[str(number)] * by_frame, *map(str, row), *[""] * has_failures])
        return rows

    def totals(self) -> list[list[str]]:
        """Return a header, a row for each image and, if several were counted, their total. This is for the terminal."""
        rows = [["image", *self._columns]]
        sums = []
        for image, counts, _, is_summed in self._images:
            if counts is None:
                rows.append([image.name, *["failed"] * len(self._columns)])
            elif is_summed:
                sums.append(counts.sum(axis=0))
                rows.append([image.name, *map(str, sums[-1])])
            else:
                rows.append([image.name, *map(_in_each_plane, counts.T)])
        if len(sums) > 1 and not self.not_summed:
            rows.append(["Total", *map(str, np.sum(sums, axis=0))])
        return rows


def _in_each_plane(counts: np.ndarray) -> str:
    extremes = dict.fromkeys((str(counts.min()), str(counts.max())))
    return f"{' to '.join(extremes)} in each of {len(counts)} planes"
