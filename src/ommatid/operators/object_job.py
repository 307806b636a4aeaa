"""Finding the objects in one file: its label image, its table and its outlines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.cache import Shelf, shelf_on_disk
from ommatid.images.tiles import Source, round_up, tiles
from ommatid.io import Image, write_image
from ommatid.io.depth import volumes_of
from ommatid.io.formats.regions import Chunked
from ommatid.io.formats.tiff.writing import write_tiff_pages, write_tiff_pieces
from ommatid.io.formats.zarr.writing import writing_zarr
from ommatid.io.outputs.atomic import Result
from ommatid.io.paths import suffix_of
from ommatid.io.readers import read_pages
from ommatid.io.write import FORMATS, holds
from ommatid.objects.census import Tally
from ommatid.objects.label_images import measure_file
from ommatid.objects.labelling import Labelling
from ommatid.objects.stacks import FileObjects, Plane, Slices, open_planes, planes_of
from ommatid.operators.applying import note_if_unnamed
from ommatid.operators.file_job import WHOLE_PLANE_BYTES, FileJob
from ommatid.operators.instances import ObjectFinder
from ommatid.operators.model import intake_of, make_finder
from ommatid.operators.targets import ClassTarget, ObjectTarget
from ommatid.operators.three_axes import Workers
from ommatid.threads import Map, Progress, progress_within, thread_count, thread_map

_STORED_SIDE = 512


@dataclass(frozen=True)
class ObjectJob:
    """A `FileJob` whose results are numbered objects.

    Attributes
    ----------
    measures : bool
        Whether a table is wanted.
    """

    job: FileJob
    scale: float = 1.0
    measures: bool = False

    def __post_init__(self) -> None:
        if self.job.probabilities or self.job.bilevel:
            raise InputError(
                "numbered objects are written as labels; leave out --probabilities, and the formats g4 and pdf"
            )
        _ = self.finder  # This refuses a model of images.

    @cached_property
    def finder(self) -> ObjectFinder:
        """What computes the results."""
        return make_finder(self.job.model, device=self.job.device, scale=self.scale)

    @cached_property
    def class_names(self) -> list[str]:
        """For each kind of a labelling's objects from 1: its class's stored value, or "object" if there is only one."""
        target = self.job.model.target
        assert isinstance(target, ClassTarget)
        if isinstance(target, ObjectTarget) or target.class_count == 2:
            return ["object"] * 2
        return ["/".join(f"{part:g}" for part in value) for value in target.values]

    @property
    def classes(self) -> list[str]:
        """Those that objects can have."""
        target = self.job.model.target
        assert isinstance(target, ClassTarget)
        return [name for label, name in enumerate(self.class_names) if label != target.ground]

    def run(
        self,
        path: Path,
        result: Result,
        outlines: tuple[Result, Result] | None,
        cluster: Map | None = None,
        progress: Progress | None = None,
    ) -> Tally:
        """All planes are labelled before any is written, since the result's type depends on the counts."""
        with shelf_on_disk() as shelf, thread_map(thread_count(self.job.threads)) as local_map:
            found = FileObjects(self.measures, local_map)
            stream = self.job.stream(path)
            if stream:
                planes = list(open_planes(path, self.job.axes))
                self._label(stream, path, planes, found, shelf, Workers(local_map, cluster), progress)
                forms = [stream.outline]
            else:
                forms = list(self._label_pages(path, found, shelf, progress))
            _write_labels(result, found.labellings, forms, stream, path, local_map)
            if outlines:
                found.write_outlines(*outlines)
            return found.tally

    @property
    def can_reread(self) -> bool:
        """Whether a finished result tells all. It does not hold the objects' classes."""
        return len(self.classes) == 1

    def reread(self, path: Path, result: Result, outlines: tuple[Result, Result] | None) -> Tally:
        """What `run` gave, from its result."""
        image = path if self.measures else None
        return measure_file(result.path, image, self.job.axes, self.job.threads, outlines, as_numbered=True)

    def _label_pages(self, path: Path, found: FileObjects, shelf: Shelf, progress: Progress | None) -> Iterator[Image]:
        """Yields each page's form."""
        pages = read_pages(path, self.job.axes)
        intake = intake_of(self.job.model, self.job.channel)
        for number, page in enumerate(pages.items):
            planes = planes_of(page, path, number if pages.length > 1 else None)
            within = progress and partial(progress_within, progress, number, pages.length)
            self._label(intake.take(page, path), path, planes, found, shelf, Workers(found.parallel_map), within)
            yield replace(page, pixels=np.broadcast_to(np.uint8(0), page.pixels.shape))

    def _label(
        self,
        taken: Image | Chunked,
        path: Path,
        planes: list[Plane],
        found: FileObjects,
        shelf: Shelf,
        workers: Workers,
        progress: Progress | None,
    ) -> None:
        """``taken`` has the model's channels, and the ``planes`` have all that are measured."""
        threads = thread_count(self.job.threads)
        # A slide needs its memory for its objects.
        wanted = self.finder.tile_side(2 * threads) if isinstance(taken, Chunked) else None
        side = self.finder.even_side(planes[0].pixels.shape, threads, wanted)
        note_if_unnamed(self.finder, taken.outline if isinstance(taken, Chunked) else taken, path)

        volumes = volumes_of(taken, path)
        for number, volume in enumerate(volumes):
            within = progress and partial(progress_within, progress, number, len(volumes))
            labellings, labels = self.finder.label_volume(volume, side, shelf, workers, within)
            parts = zip(labellings, planes[number * len(labellings) :], labels, strict=False)
            found.add_volume([Slices(own, plane, plane.pixels, its, self._classes(own)) for own, plane, its in parts])
        sources: Sequence[Source] = [] if volumes else taken.planes()
        for number, (source, plane) in enumerate(zip(sources, planes, strict=False)):
            within = progress and partial(progress_within, progress, number, len(planes))
            labelling = self.finder.label(source, plane.name, side, shelf, workers.on_tiles, within)
            found.add(labelling, plane, plane.pixels, np.arange(1, len(labelling.facts) + 1), self._classes(labelling))

    def _classes(self, labelling: Labelling) -> np.ndarray | None:
        return np.array(self.class_names)[labelling.facts["kind"] - 1] if len(self.classes) > 1 else None


def _write_labels(
    result: Result,
    labellings: list[Labelling],
    forms: list[Image],
    stream: Chunked | None,
    path: Path,
    parallel_map: Map,
) -> None:
    """In the layout of the input, whose pages have these ``forms``."""
    dtype = np.result_type(*{own.dtype for own in labellings})
    blanks = [_blank(form, dtype) for form in forms]
    suffix = suffix_of(result.path)
    if suffix != ".zarr" and (
        not holds(suffix, dtype, blanks[0].axes) or (len(forms) > 1 and FORMATS[suffix] != "TIFF")
    ):
        planes = f"{len(labellings)} planes" if len(labellings) > 1 else f"{len(labellings[0].facts):,} objects"
        raise InputError(f"{result} cannot hold the {planes} of {path}; end it with .tif, or add --format tif")

    def read(place: tuple[Labelling, tuple[slice, slice]]) -> np.ndarray:
        return place[0][place[1]].astype(dtype, copy=False)

    blank = blanks[0]
    side = min(_STORED_SIDE, round_up(max(blank.size), 16))
    if suffix == ".zarr":
        if len(forms) > 1:
            raise InputError(f"{path} holds images that differ in size or type; write a TIFF")
        source = stream or Chunked(path, blank.pixels, blank.axes, blank.calibration)
        with writing_zarr(
            result, source, blank, side, resume=False, are_labels=True, parallel_map=parallel_map
        ) as sink:
            places = [(number, tile) for number in range(len(labellings)) for tile in tiles(blank.size, (side, side))]
            for _ in parallel_map(lambda at: sink.write(at[0], at[1], read((labellings[at[0]], at[1]))), places):
                pass
    elif len(forms) == 1 and FORMATS[suffix] == "TIFF":
        is_tiled = bool(stream and stream.tiled) or blank.pixels.nbytes / len(labellings) > WHOLE_PLANE_BYTES
        squares = list(tiles(blank.size, (side, side) if is_tiled else blank.size))
        pieces = parallel_map(read, ((own, tile) for own in labellings for tile in squares))
        write_tiff_pieces(result, blank, pieces, side if is_tiled else None)
    else:
        planes_read = (read((own, np.s_[:, :])) for own in labellings)
        pages = (own.with_planes(list(islice(planes_read, len(own.planes()))), colour=False) for own in blanks)
        if len(forms) == 1:
            write_image(result, next(pages))
        else:
            write_tiff_pages(result, pages, sum(own.pixels.nbytes for own in blanks))


def _blank(form: Image, dtype: np.dtype) -> Image:
    """A label image for this input, whose pixels take no memory."""
    pixels = np.broadcast_to(np.zeros((), dtype), form.stack_shape + form.size)
    return Image(pixels, form.stack_axes + "YX", calibration=form.calibration)
