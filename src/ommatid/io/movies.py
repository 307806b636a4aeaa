"""A file's planes as frames in time, read one by one where the file is large."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ommatid.images.display import is_look_up_table
from ommatid.images.tiles import Source
from ommatid.io.formats.stored import Stored, shown
from ommatid.io.formats.tiff.metadata import read_display
from ommatid.io.formats.tiff.streaming import open_tiff
from ommatid.io.formats.zarr.reading import open_zarr
from ommatid.io.paths import is_zarr
from ommatid.io.readers import as_shown, read_whole


class MovieFile:
    """A file of any number of planes, which may hold NaN.

    A palette's indices are kept if it is only a look-up table, or with ``indices`` in any case.

    Attributes
    ----------
    outline : Image
        It has the file's axes, type and description, but its pixels are blank and take no memory.
    """

    def __init__(self, path: Path, axes: str | None, *, indices: bool = False) -> None:
        self._indices = indices
        self._palette: np.ndarray | None = None
        self._planes: Sequence[Source]
        stream = open_zarr(path) if is_zarr(path) else open_tiff(path, lambda own: shown(self._indexed(own)))
        if stream is None:
            image = as_shown(self._indexed(read_whole(path, finite=False)), axes, path)
            self._planes = image.planes()
            shape = image.pixels.shape
        else:
            stream = stream.named(axes)
            image = replace(stream.corners, calibration=stream.calibration)
            self._planes = stream.planes()
            size = dict(zip("YX", stream.outline.size, strict=True))
            shape = tuple(size.get(axis, side) for axis, side in zip(image.axes, image.pixels.shape, strict=True))

        blank = np.broadcast_to(np.zeros((), image.pixels.dtype), shape)
        # Under other names for the axes, the file's colours would be those of other channels.
        display = read_display(path) if axes is None or image.channel_names or "C" not in image.axes else None
        self.outline = replace(image, pixels=blank, palette=self._palette, display=display)

    @property
    def frame_axes(self) -> str:
        """The axes along which frames follow each other: time and any positions before it, or else the first."""
        stack_axes = self.outline.stack_axes
        return stack_axes[: stack_axes.find("T") + 1 or 1]

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The lengths of those axes."""
        return self.outline.stack_shape[: len(self.frame_axes)]

    def planes(self, frame: int | None = None) -> list[np.ndarray]:
        """Those of one frame, or else all. Each is (rows, columns) or (rows, columns, channels)."""
        numbers = range(len(self._planes))
        if frame is not None:
            depth = len(numbers) // math.prod(self.frame_shape)
            numbers = numbers[frame * depth : (frame + 1) * depth]
        return [self._planes[number][:, :] for number in numbers]

    def _indexed(self, stored: Stored) -> Stored:
        palette = stored.image.palette
        if palette is None or stored.image.pixels.dtype != np.uint8:
            return stored
        # A short palette is padded with black, which is smooth too.
        is_table = is_look_up_table(palette) and len(np.unique(palette, axis=0)) > len(palette) / 2
        if not (self._indices or is_table):
            return stored
        self._palette = palette
        return replace(stored, image=replace(stored.image, palette=None))
