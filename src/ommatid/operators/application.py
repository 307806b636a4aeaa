"""Applying an operator to files: whole, or a tile at a time where they are large."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ommatid.cluster import cluster_map
from ommatid.errors import InputError, attempt
from ommatid.io import Image, read_stack, write_image
from ommatid.io.chunked import Chunked
from ommatid.io.folders import Listing
from ommatid.io.naming import name_results
from ommatid.io.ome_zarr import open_zarr, writing_zarr
from ommatid.io.outputs import check_outputs, is_zarr
from ommatid.io.tiff_streams import open_tiff, write_pieces
from ommatid.io.writers import FORMATS, check_format
from ommatid.operators.files import named_planes
from ommatid.operators.model import Operator
from ommatid.threads import Map, Progress, thread_count, thread_map
from ommatid.tiles import Tile, tiles

# Not every program opens tiled TIFF, so a result is tiled only if its input is, or if its planes are larger than this.
_WHOLE_PLANE_BYTES = 2**28


@dataclass(frozen=True)
class Application:
    """A model, and how it is to be applied to files. With ``resume``, a Zarr's finished tiles are kept."""

    model: Operator
    probabilities: bool = False
    axes: str | None = None
    threads: int | None = None
    resume: bool = False

    def name_results(self, inputs: Listing, output: Path, suffix: str | None, model_path: Path) -> dict[Path, Path]:
        """Where each input's result goes. Refuses names that collide or that are inputs."""
        results = name_results(inputs, output, suffix, self._form(), zarr=True)
        check_outputs(results.values(), [*inputs.images, model_path], zarr=True)
        return results

    def _form(self) -> tuple[np.dtype, str]:
        extra, dtype = self.model.result_form(self.probabilities)
        return dtype, "YX" if not extra else "YXS" if extra == (3,) and not self.probabilities else "CYX"

    def apply_all(
        self, results: Mapping[Path, Path], scheduler: str | None, progress: Progress
    ) -> Iterator[tuple[Path, InputError | None]]:
        """Each input, and its error if it failed. A cluster shares out the tiles of a Zarr, and other files whole."""
        with cluster_map(scheduler) if scheduler else nullcontext() as each:
            whole = [path for path in results if each and not is_zarr(path)]
            if each:
                alone = replace(self, threads=self.threads or 1)
                jobs = [(path.absolute(), results[path].absolute()) for path in whole]
                for done, outcome in enumerate(each(lambda job: attempt(alone.apply, *job), jobs)):
                    progress(done + 1, len(results))
                    yield whole[done], outcome
            for done, path in enumerate([path for path in results if not each or is_zarr(path)], len(whole)):
                within = partial(_progress_within, progress, done, len(results))
                within(0, 1)
                yield path, attempt(self.apply, path, results[path], each, within)

    def apply(
        self, path: Path, result: Path, each: Map | None = None, progress: Progress = lambda done, total: None
    ) -> None:
        """Apply the model to each plane of one file. ``each`` may spread a Zarr's tiles over other machines."""
        to_zarr, source = result.suffix.lower() == ".zarr", None
        if to_zarr or FORMATS[result.suffix.lower()] == "TIFF":
            source = open_zarr(path) if is_zarr(path) else open_tiff(path)
        if source:
            source = source.named(self.axes)
        elif to_zarr:
            image = read_stack(path, axes=self.axes)
            source = Chunked(path, image.pixels, image.axes, image.calibration)
        else:
            return self._apply_whole(path, result)
        with thread_map(thread_count(self.threads)) as local:
            stream = _Stream(self, source, each or local, progress)
            return stream.to_zarr(result) if to_zarr else stream.to_tiff(result)

    def _apply_whole(self, path: Path, result: Path) -> None:
        source = read_stack(path, axes=self.axes)
        like = self.like(source)
        check_format(result, like.pixels.dtype, like.axes)
        each = named_planes(source, path)
        planes = [self.model.assemble(plane, name, self.probabilities, self.threads) for plane, name in each]
        write_image(result, replace(source.with_planes(planes, colour="S" in like.axes), palette=like.palette))

    def like(self, source: Image) -> Image:
        """An image of the result's form, whose pixels are blank and take no memory."""
        (extra, dtype), axes = self.model.result_form(self.probabilities), self._form()[1]
        shape = source.stack_shape + (extra + source.size if axes == "CYX" else source.size + extra)
        blank = np.broadcast_to(np.zeros((), dtype), shape)
        palette = None if self.probabilities else self.model.palette
        return replace(source, pixels=blank, axes=source.stack_axes + axes, palette=palette)


class _Job(NamedTuple):
    compute: Callable[[Tile], np.ndarray]
    plane: int
    tile: Tile


class _Stream:
    """Each plane is passed over once for its statistics, and again for its result."""

    def __init__(self, how: Application, source: Chunked, each: Map, progress: Progress) -> None:
        self._how, self._source, self._each, self._progress = how, source, each, progress
        self._like = how.like(source.outline)
        self._planes = named_planes(source, source.path)
        self._side = how.model.tile_side(thread_count(how.threads))
        self._tiles = list(tiles(self._like.size, (self._side, self._side)))

    def _jobs(self, wanted: Callable[[int, Tile], bool]) -> Iterator[_Job]:
        how, total = self._how, len(self._planes) * len(self._tiles)
        for plane, (pixels, name) in enumerate(self._planes):
            if waiting := [(number, tile) for number, tile in enumerate(self._tiles) if wanted(plane, tile)]:
                # A small plane is measured here, while the workers go on with the planes before it.
                each = self._each if len(self._tiles) > 4 else map
                compute = how.model.tile_function(pixels, how.probabilities, name, each)
            for number, tile in waiting:
                self._progress(plane * len(self._tiles) + number, total)
                yield _Job(compute, plane, tile)

    def to_tiff(self, path: Path) -> None:
        pieces: Iterable[np.ndarray]
        if self._source.tiled or self._like.pixels.nbytes / len(self._planes) > _WHOLE_PLANE_BYTES:
            pieces = self._each(lambda job: job.compute(job.tile), self._jobs(lambda plane, tile: True))
            write_pieces(path, self._like, pieces, min(self._side, 16 * math.ceil(max(self._like.size) / 16)))
        else:
            write_pieces(path, self._like, map(self._whole, range(len(self._planes))), None)

    def _whole(self, plane: int) -> np.ndarray:
        self._progress(plane, len(self._planes))
        return self._how.model.assemble(*self._planes[plane], self._how.probabilities, self._how.threads)

    def to_zarr(self, path: Path) -> None:
        how, source = self._how, self._source.path
        facts = (how.model.weights.tobytes(), how.probabilities, how.axes, source.resolve(), last_change(source))
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()
        with writing_zarr(path, self._source, self._like, self._side, digest, how.resume) as target:
            jobs = self._jobs(lambda plane, tile: not target.has(plane, tile))
            list(self._each(lambda job: target.write(job.plane, job.tile, job.compute(job.tile)), jobs))


def _progress_within(progress: Progress, file: int, files: int, done: int, total: int) -> None:
    progress(file * total + done, files * total)


def last_change(path: Path) -> int:
    """When a file, or any file of a Zarr, was last written, in nanoseconds."""
    return max(own.stat().st_mtime_ns for own in [path, *path.rglob("*")])


def is_done(result: Path, *sources: Path) -> bool:
    """Whether a result exists, and was written after the files that it was made from."""
    if not result.exists():
        return False
    return max(result.stat().st_mtime_ns, result.stat().st_ctime_ns) >= max(map(last_change, sources))
