"""Applying an operator to one file: whole, or a tile at a time where it is large."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ommatid.io import Image, read_stack, write_image
from ommatid.io.chunked import Chunked
from ommatid.io.image import plane_names
from ommatid.io.ome_zarr import open_zarr, writing_zarr
from ommatid.io.outputs import is_zarr
from ommatid.io.tiff_streams import open_tiff, write_pieces
from ommatid.io.writers import FORMATS, check_format
from ommatid.operators.engine import Engine, Plane
from ommatid.operators.model import Operator, make_engine
from ommatid.threads import Map, Progress, thread_count, thread_map
from ommatid.tiles import Source, round_up, tiles

# Not every program opens tiled TIFF, so a result is tiled only if its input is, or if its planes are larger than this.
_WHOLE_PLANE_BYTES = 2**28


@dataclass(frozen=True)
class FileJob:
    """A model, and how it is to be applied to files. With ``resume``, a Zarr's finished tiles are kept."""

    model: Operator
    probabilities: bool = False
    axes: str | None = None
    threads: int | None = None
    resume: bool = False

    @cached_property
    def engine(self) -> Engine:
        """What computes the results."""
        return make_engine(self.model, probabilities=self.probabilities)

    def run(self, path: Path, result: Path, cluster: Map | None = None, progress: Progress | None = None) -> None:
        """Apply the model to each plane of one file. A ``cluster`` may spread the tiles over other machines."""
        suffix = result.suffix.lower()
        to_zarr = suffix == ".zarr"
        stream = None
        if to_zarr or FORMATS[suffix] == "TIFF":
            stream = open_zarr(path) if is_zarr(path) else open_tiff(path)

        if stream:
            stream = stream.named(self.axes)
        elif to_zarr:
            image = read_stack(path, axes=self.axes)
            stream = Chunked(path, image.pixels, image.axes, image.calibration)
        else:
            self._write_whole(path, result)
            return

        with thread_map(thread_count(self.threads)) as local_map:
            write = self._write_zarr if to_zarr else self._write_tiff
            write(stream, result, cluster or local_map, progress)

    def _outline(self, source: Image) -> Image:
        """An image of the result's form, whose pixels are blank and take no memory."""
        decoder = self.engine.decoder
        if decoder.axes == "CYX":
            plane_shape = self.engine.channel_shape + source.size
        else:
            plane_shape = source.size + self.engine.channel_shape
        blank = np.broadcast_to(np.zeros((), decoder.dtype), source.stack_shape + plane_shape)
        palette = None if self.probabilities else self.model.palette
        return replace(source, pixels=blank, axes=source.stack_axes + decoder.axes, palette=palette)

    def _write_whole(self, path: Path, result: Path) -> None:
        source = read_stack(path, axes=self.axes)
        outline = self._outline(source)
        check_format(result, outline.pixels.dtype, outline.axes)
        planes = list(self._whole_planes(source.planes(), path, None))
        image = source.with_planes(planes, colour="S" in outline.axes)
        write_image(result, replace(image, palette=outline.palette))

    def _whole_planes(self, planes: Sequence[Source], path: Path, progress: Progress | None) -> Iterator[np.ndarray]:
        for number, name in enumerate(plane_names(path, len(planes))):
            if progress:
                progress(number, len(planes))
            yield self.engine.apply(planes[number], name, self.threads)

    def _tiled_planes(self, stream: Chunked) -> tuple[list[Plane], int]:
        """The planes with their square tiles, and the side of those."""
        side = self.engine.tile_side(thread_count(self.threads))
        squares = list(tiles(stream.outline.size, (side, side)))
        sources = stream.planes()
        names = plane_names(stream.path, len(sources))
        return [Plane(source, name, squares) for source, name in zip(sources, names, strict=True)], side

    def _write_tiff(self, stream: Chunked, result: Path, parallel_map: Map, progress: Progress | None) -> None:
        outline = self._outline(stream.outline)
        planes, side = self._tiled_planes(stream)
        if stream.tiled or outline.pixels.nbytes / len(planes) > _WHOLE_PLANE_BYTES:
            # A small image is one tile, which need not be padded to the full side.
            stored_side = min(side, round_up(max(outline.size), 16))
            write_pieces(result, outline, self.engine.results(planes, parallel_map, progress), stored_side)
        else:
            write_pieces(result, outline, self._whole_planes(stream.planes(), stream.path, progress), None)

    def _write_zarr(self, stream: Chunked, result: Path, parallel_map: Map, progress: Progress | None) -> None:
        planes, side = self._tiled_planes(stream)
        facts = (self.model.weights.tobytes(), self.probabilities, self.axes, stream.path.resolve())
        digest = hashlib.sha256(repr((*facts, last_change(stream.path))).encode()).hexdigest()
        with writing_zarr(result, stream, self._outline(stream.outline), side, digest, self.resume) as sink:
            self.engine.write(planes, sink, parallel_map, progress)


def last_change(path: Path) -> int:
    """When a file, or any file of a Zarr, was last written, in nanoseconds."""
    return max(file.stat().st_mtime_ns for file in [path, *path.rglob("*")])
