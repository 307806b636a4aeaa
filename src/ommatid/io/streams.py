"""Opening whichever file can be read a tile at a time."""

from collections.abc import Callable
from pathlib import Path

from ommatid.images.image import Image
from ommatid.io.formats.regions import Chunked
from ommatid.io.formats.stored import Stored, shown
from ommatid.io.formats.tiff.streaming import open_tiff
from ommatid.io.formats.zarr.reading import open_zarr
from ommatid.io.paths import is_zarr


def open_stream(path: Path, axes: str | None, show: Callable[[Stored], Image] = shown) -> Chunked | None:
    """A Zarr, or a tiled or large TIFF, under any names that the user gives its axes. Any other file gives None."""
    stream = open_zarr(path) if is_zarr(path) else open_tiff(path, show)
    return stream and stream.named(axes)
