"""Applying an operator to one file: whole, a page at a time, or a tile at a time where it is large."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io import Image, read_stack, write_image
from ommatid.io.atomic import Result
from ommatid.io.bilevel import write_bilevel
from ommatid.io.channels import Wanted, take_channels
from ommatid.io.chunked import Chunked
from ommatid.io.image import plane_names
from ommatid.io.ome_zarr import open_zarr
from ommatid.io.paths import is_zarr
from ommatid.io.readers import read_pages
from ommatid.io.stored import Parts
from ommatid.io.tiff_streams import open_tiff
from ommatid.io.tiff_writer import write_tiff_pages, write_tiff_pieces
from ommatid.io.writers import FORMATS, check_format
from ommatid.io.zarr_writer import writing_zarr
from ommatid.operators.engine import Engine, Plane
from ommatid.operators.model import Operator, intake_of, make_engine
from ommatid.threads import Map, Progress, thread_count, thread_map
from ommatid.tiles import Source, round_up, tiles

# Not every program opens tiled TIFF, so a result is tiled only if its input is, or if its planes are larger than this.
WHOLE_PLANE_BYTES = 2**28


@dataclass(frozen=True)
class FileJob:
    """A model, and how it is to be applied to files.

    Attributes
    ----------
    bilevel : bool
        Write black and white pages, as Group 4 TIFF or as PDF.
    resume : bool
        Keep what an earlier run has finished.
    """

    model: Operator
    probabilities: bool = False
    channel: Wanted | None = None
    axes: str | None = None
    bilevel: bool = False
    threads: int | None = None
    resume: bool = False
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.bilevel and (self.probabilities or self.model.target.class_count != 2):
            gives = "probabilities" if self.probabilities else self.model.target.describe()
            raise InputError(f"Group 4 and PDF hold black and white, but the result is {gives}; choose another format")

    @cached_property
    def engine(self) -> Engine:
        """What computes the results."""
        return make_engine(self.model, probabilities=self.probabilities, device=self.device)

    def run(self, path: Path, result: Result, cluster: Map | None = None, progress: Progress | None = None) -> None:
        """Apply the model to each plane of one file. A ``cluster`` may spread the tiles over other machines."""
        suffix = result.path.suffix.lower()
        to_zarr = suffix == ".zarr"
        stream = self.stream(path) if to_zarr or (FORMATS.get(suffix) == "TIFF" and not self.bilevel) else None
        if stream is None and to_zarr:
            image = intake_of(self.model, self.channel).take(read_stack(path, axes=self.axes), path)
            stream = Chunked(path, image.pixels, image.axes, image.calibration)
        if stream is None:
            self._write_pages(path, result, progress)
            return

        with thread_map(thread_count(self.threads)) as local_map:
            write = self._write_zarr if to_zarr else self._write_tiff
            write(stream, result, cluster or local_map, progress)

    def stream(self, path: Path) -> Chunked | None:
        """The channels that the model takes, if the file can be read a tile at a time."""
        stream = open_zarr(path) if is_zarr(path) else open_tiff(path)
        if stream is None:
            return None
        stream = stream.named(self.axes)
        numbers = intake_of(self.model, self.channel).numbers(stream.corners, path)
        return stream.then(partial(take_channels, numbers=numbers))

    def pages(self, path: Path) -> Parts[Image]:
        """The channels that the model takes, of each page or of the whole."""
        intake = intake_of(self.model, self.channel)
        pages = read_pages(path, self.axes)
        return Parts(pages.length, (intake.take(page, path) for page in pages.items))

    def _outline(self, source: Image) -> Image:
        """An image of the result's form, whose pixels are blank and take no memory."""
        decoder = self.engine.decoder
        if decoder.axes == "CYX":
            plane_shape = self.engine.channel_shape + source.size
        else:
            plane_shape = source.size + self.engine.channel_shape
        return replace(
            source,
            pixels=np.broadcast_to(np.zeros((), decoder.dtype), source.stack_shape + plane_shape),
            axes=source.stack_axes + decoder.axes,
            palette=None if self.probabilities else self.model.palette,
            channel_names=(),
            label_colours=decoder.label_colours,
        )

    def _write_pages(self, path: Path, result: Result, progress: Progress | None) -> None:
        pages = self.pages(path)
        if pages.length > 1 and not self.bilevel and FORMATS[result.path.suffix.lower()] != "TIFF":
            raise InputError(f"{result} cannot hold the {pages.length} pages of {path}; end it with .tif")
        images = self._page_results(pages, path, result, progress)
        if self.bilevel:
            white = partial(self.model.target.is_white, palette=self.model.palette)
            write_bilevel(result, ((white(plane), image.calibration) for image in images for plane in image.planes()))
        elif pages.length == 1:
            write_image(result, next(images))
        else:
            first = next(images)
            write_tiff_pages(result, chain([first], images), first.pixels.nbytes * pages.length)

    def _page_results(
        self, pages: Parts[Image], path: Path, result: Result, progress: Progress | None
    ) -> Iterator[Image]:
        for number, page in enumerate(pages.items):
            outline = self._outline(page)
            if not self.bilevel:
                check_format(result.path, outline.pixels.dtype, outline.axes)
            if progress:
                progress(number, pages.length)
            name = f"{path} (page {number + 1})" if pages.length > 1 else str(path)
            planes = list(self._whole_planes(page.planes(), name, None))
            yield replace(outline, pixels=page.with_planes(planes, colour="S" in outline.axes).pixels)

    def _whole_planes(
        self, planes: Sequence[Source], source: object, progress: Progress | None
    ) -> Iterator[np.ndarray]:
        for number, name in enumerate(plane_names(source, len(planes))):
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

    def _write_tiff(self, stream: Chunked, result: Result, parallel_map: Map, progress: Progress | None) -> None:
        outline = self._outline(stream.outline)
        planes, side = self._tiled_planes(stream)
        if stream.tiled or outline.pixels.nbytes / len(planes) > WHOLE_PLANE_BYTES:
            # A small image is one tile, which need not be padded to the full side.
            stored_side = min(side, round_up(max(outline.size), 16))
            write_tiff_pieces(result, outline, self.engine.results(planes, parallel_map, progress), stored_side)
        else:
            write_tiff_pieces(result, outline, self._whole_planes(stream.planes(), stream.path, progress), None)

    def _write_zarr(self, stream: Chunked, result: Result, parallel_map: Map, progress: Progress | None) -> None:
        planes, side = self._tiled_planes(stream)
        with writing_zarr(result, stream, self._outline(stream.outline), side, resume=self.resume) as sink:
            self.engine.write(planes, sink, parallel_map, progress)
