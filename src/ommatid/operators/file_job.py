"""Applying an operator to one file: whole, a page at a time, or a tile at a time where it is large."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.channels import Wanted, take_channels
from ommatid.images.image import plane_names
from ommatid.images.tiles import Source, round_up, tiles
from ommatid.io import Image, read_stack, write_image
from ommatid.io.depth import depth_of, volumes_of
from ommatid.io.formats.bilevel import write_bilevel
from ommatid.io.formats.regions import Chunked
from ommatid.io.formats.stored import Parts
from ommatid.io.formats.tiff.writing import write_tiff_pages, write_tiff_pieces
from ommatid.io.formats.zarr.writing import writing_zarr
from ommatid.io.outputs.atomic import Result
from ommatid.io.paths import suffix_of
from ommatid.io.readers import read_pages
from ommatid.io.streams import open_stream
from ommatid.io.write import FORMATS, check_format
from ommatid.operators.applying import note_if_unnamed, plane_results
from ommatid.operators.engine import Engine, Plane
from ommatid.operators.model import Operator, intake_of, make_engine
from ommatid.operators.three_axes import VolumePass, Workers, fill, spooled_planes
from ommatid.threads import Map, Progress, progress_within, thread_count, thread_map
from ommatid.volumes import blocks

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
        suffix = suffix_of(result.path)
        to_zarr = suffix == ".zarr"
        stream = self.stream(path) if to_zarr or (FORMATS.get(suffix) == "TIFF" and not self.bilevel) else None
        if stream is None and to_zarr:
            image = intake_of(self.model, self.channel).take(read_stack(path, axes=self.axes), path)
            stream = Chunked(path, image.pixels, image.axes, image.calibration, image.channel_names)
        if stream is None:
            self._write_pages(path, result, progress)
            return

        with thread_map(thread_count(self.threads)) as local_map:
            write = self._write_zarr if to_zarr else self._write_tiff
            note_if_unnamed(self.engine, stream.outline, path)
            write(stream, result, Workers(local_map, cluster), progress)

    def stream(self, path: Path) -> Chunked | None:
        """The channels that the model takes, if the file can be read a tile at a time."""
        stream = open_stream(path, self.axes)
        if stream is None:
            return None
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
            channel_names=source.channel_names if self.model.summary.noise else (),
            label_colours=decoder.label_colours,
        )

    def _write_pages(self, path: Path, result: Result, progress: Progress | None) -> None:
        pages = self.pages(path)
        if pages.length > 1 and not self.bilevel and FORMATS[suffix_of(result.path)] != "TIFF":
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
            planes = list(plane_results(self.engine, page, name, self.threads))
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

    def _passes(self, stream: Chunked, workers: Workers) -> Iterator[VolumePass]:
        """One for each of a file's volumes."""
        for volume in volumes_of(stream, stream.path):
            yield VolumePass.of(self.engine, volume, workers.on_tiles)

    def _volume_planes(self, stream: Chunked, workers: Workers, progress: Progress | None) -> Iterator[Source]:
        count = len(stream.planes()) // depth_of(stream)
        for number, work in enumerate(self._passes(stream, workers)):
            shape = work.volume.shape[:3] + self.engine.channel_shape
            form = np.broadcast_to(np.zeros((), self.engine.decoder.dtype), shape)
            within = progress and partial(progress_within, progress, number, count)
            yield from spooled_planes(work.results, form, work.block_size(thread_count(self.threads)), workers, within)

    def _write_tiff(self, stream: Chunked, result: Result, workers: Workers, progress: Progress | None) -> None:
        outline = self._outline(stream.form)
        planes, side = self._tiled_planes(stream)
        is_tiled = stream.tiled or outline.pixels.nbytes / len(planes) > WHOLE_PLANE_BYTES
        pieces: Iterable[np.ndarray]
        if self.engine.views and depth_of(stream):
            parts = planes[0].tiles if is_tiled else [np.s_[:, :]]
            pieces = (plane[part] for plane in self._volume_planes(stream, workers, progress) for part in parts)
        elif is_tiled:
            pieces = self.engine.results(planes, workers.on_tiles, progress)
        else:
            pieces = self._whole_planes(stream.planes(), stream.path, progress)
        # A small image is one tile, which need not be padded to the full side.
        write_tiff_pieces(result, outline, pieces, min(side, round_up(max(outline.size), 16)) if is_tiled else None)

    def _write_zarr(self, stream: Chunked, result: Result, workers: Workers, progress: Progress | None) -> None:
        are_labels = self.model.target.class_count > 0 and not self.probabilities
        writing = partial(
            writing_zarr,
            result,
            stream,
            self._outline(stream.form),
            resume=self.resume,
            are_labels=are_labels,
            parallel_map=workers.local,
        )
        depth = depth_of(stream) if self.engine.views else 0
        if not depth:
            planes, side = self._tiled_planes(stream)
            with writing(side) as sink:
                self.engine.write(planes, sink, workers.on_tiles, progress)
            return

        passes = list(self._passes(stream, workers))
        size = passes[0].block_size(thread_count(self.threads))
        with writing(size[1]) as sink:
            for number, work in enumerate(passes):
                within = progress and partial(progress_within, progress, number, len(passes))
                fill(sink, number * depth, work.results, list(blocks(work.volume.shape, size)), workers, within)
