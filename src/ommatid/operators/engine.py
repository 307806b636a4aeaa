"""The tile loop for planes. Arrays, files, Dask and the held-out score all go through it.

An image is passed over once for its statistics. Then each tile is read with its halo, standardised,
padded, run, trimmed and decoded. How an image is tiled never changes its result.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ommatid.backends import Runner
from ommatid.images.tiles import ArraySink, Sink, Source, Tile, round_up, tiles, with_halo
from ommatid.intensity.standardisation import Standardisation, Statistics
from ommatid.operators.targets import Decoder
from ommatid.threads import Map, Progress, thread_count, thread_map

# All threads' tiles together stay near this many bytes.
_TILE_MEMORY = 200e6
_LARGEST_SIDE = 1024
_SMALLEST_SIDE = 200
_STRIP_ROWS = 512
# The sides of a TIFF's tiles must be multiples of this.
_TIFF_ALIGNMENT = 16
# On a canvas this is added to the background's output, which outweighs any other.
CANVAS_CERTAINTY = 1000.0


class Plane(NamedTuple):
    """One image of a stack, what messages call it, and the aligned tiles of it that are wanted."""

    source: Source
    name: str
    tiles: Sequence[Tile]


class _Job(NamedTuple):
    """One tile's work, which may be sent to another machine."""

    source: Source
    statistics: Statistics
    plane: int
    tile: Tile


class Views(NamedTuple):
    """How a model that has learned from volumes looks at one.

    Attributes
    ----------
    axes : {1, 3}
        Along how many it looks.
    aspect : float
        How many pixels apart the planes were in training.
    reason : str
        Why training chose so, in words.
    """

    axes: int
    aspect: float
    reason: str = ""

    def describe(self) -> str:
        """In words."""
        return ("along all three axes" if self.axes == 3 else "plane by plane") + f", since {self.reason}" * bool(
            self.reason
        )


@dataclass(frozen=True)
class Engine:
    """The three stages that turn stored pixels into a result. Without ``views``, a volume is just its planes."""

    standardisation: Standardisation
    runner: Runner
    decoder: Decoder
    views: Views | None = None

    @property
    def channel_shape(self) -> tuple[int, ...]:
        """A result's shape after its rows and columns."""
        return (self.decoder.channels,) if self.decoder.channels > 1 else ()

    def tile_side(self, threads: int, wanted: int | None = None) -> int:
        """The side of aligned square tiles: large, since halos are wasted work, but within all threads' memory."""
        halo = self.runner.halo
        if not wanted:
            # About four float32 copies of each plane are alive at once.
            bytes_a_pixel = 16 * (self.standardisation.channels + self.decoder.outputs)
            affordable = int(math.sqrt(_TILE_MEMORY / threads / bytes_a_pixel)) - 2 * halo
            wanted = min(affordable, _LARGEST_SIDE)
        return round_up(max(wanted, 2 * halo), math.lcm(_TIFF_ALIGNMENT, self.runner.alignment))

    def apply(self, image: Source, name: str, threads: int | None, side: int | None = None) -> np.ndarray:
        """The whole result, in memory. ``side`` is about that of the tiles."""
        threads = thread_count(threads)
        self.standardisation.check_form(image, name)
        result = np.empty(image.shape[:2] + self.channel_shape, self.decoder.dtype)
        plane = Plane(image, name, self.even_tiles(image.shape, threads, side))
        with thread_map(threads) as parallel_map:
            self.write([plane], ArraySink(result[None]), parallel_map)
        return result

    def apply_around(
        self, image: Source, centre: Sequence[float], side: int, name: str, threads: int | None
    ) -> tuple[np.ndarray, Tile]:
        """The result on about ``side`` pixels each way around a (row, column), and where that lies."""
        alignment = self.runner.alignment
        side = round_up(side, alignment)
        spans = []
        for length, middle in zip(image.shape[:2], centre, strict=True):
            start = round_up(max(0, min(int(middle) - side // 2, length - side)), alignment)
            spans.append(slice(start, min(length, start + side)))
        rows, columns = spans

        # In strips, so that all threads have work.
        height = round_up(_STRIP_ROWS, alignment)
        strips = [(slice(top, min(top + height, rows.stop)), columns) for top in range(rows.start, rows.stop, height)]
        with thread_map(thread_count(threads)) as parallel_map:
            return np.concatenate(list(self.results([Plane(image, name, strips)], parallel_map))), (rows, columns)

    def even_tiles(self, shape: tuple[int, ...], threads: int, side: int | None, longest: int = 0) -> list[Tile]:
        """Tiles of equal size, so that all threads finish together."""
        longest = max(side or longest or self.tile_side(threads), 1)
        counts = [math.ceil(length / longest) for length in shape[:2]]
        # Enough tiles for all threads, unless they would be so small that halos outweigh that.
        while not side and counts[0] * counts[1] < threads:
            lengths = np.divide(shape[:2], counts)
            if lengths.max() < 2 * _SMALLEST_SIDE:
                break
            counts[lengths.argmax()] += 1
        rows, columns = (round_up(math.ceil(shape[axis] / counts[axis]), self.runner.alignment) for axis in (0, 1))
        return list(tiles(shape, (rows, columns)))

    def results(
        self, planes: Sequence[Plane], parallel_map: Map = map, progress: Progress | None = None
    ) -> Iterable[np.ndarray]:
        """Lazily, the result on each tile of each plane, in order."""
        return parallel_map(self._compute, self._jobs(planes, None, parallel_map, progress))

    def write(
        self, planes: Sequence[Plane], sink: Sink, parallel_map: Map = map, progress: Progress | None = None
    ) -> None:
        """Put the tiles that a sink lacks into it. Whichever worker computes a tile also writes it."""

        def compute_and_write(job: _Job) -> None:
            sink.write(job.plane, job.tile, self._compute(job))

        for _ in parallel_map(compute_and_write, self._jobs(planes, sink.has, parallel_map, progress)):
            pass

    def _jobs(
        self,
        planes: Sequence[Plane],
        is_done: Callable[[int, Tile], bool] | None,
        parallel_map: Map,
        progress: Progress | None,
    ) -> Iterator[_Job]:
        """Each plane is measured only when its turn comes, and only if it has tiles left to do."""
        total = sum(len(plane.tiles) for plane in planes)
        passed = 0
        for number, plane in enumerate(planes):
            waiting = [tile for tile in plane.tiles if not (is_done and is_done(number, tile))]
            passed += len(plane.tiles) - len(waiting)
            if not waiting:
                continue
            # A small plane of a stack is measured here, while the workers go on with the planes before it.
            measuring_map = map if number > 0 and len(plane.tiles) <= 4 else parallel_map
            statistics = self.standardisation.measure(plane.source, plane.name, measuring_map)
            for tile in waiting:
                if progress:
                    progress(passed, total)
                passed += 1
                yield _Job(plane.source, statistics, number, tile)

    def _compute(self, job: _Job) -> np.ndarray:
        outer, inner = with_halo(job.tile, self.runner.halo, job.source.shape)
        return self.process(job.source[outer], job.statistics, outer, inner)

    def process(self, pixels: np.ndarray, statistics: Statistics, outer: Tile, inner: Tile) -> np.ndarray:
        """The result on the part ``inner`` of these ``pixels``, which are the image's part ``outer``."""
        result = self.decoder.decode(*self.outputs(pixels, statistics, outer, inner))
        return result if self.channel_shape else result[..., 0]

    def outputs(
        self, pixels: np.ndarray, statistics: Statistics, outer: Tile, inner: Tile
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `process`, but the network's outputs and its inputs."""
        planes = self.standardisation.apply(pixels, statistics, outer)
        outputs = self.run(planes, inner)
        if statistics.canvas and self.decoder.canvas_class is not None:
            on_canvas = statistics.canvas.covers(*outer)[inner]
            outputs[self.decoder.canvas_class][on_canvas] += CANVAS_CERTAINTY
        return outputs, planes[:, *inner]

    def run(self, planes: np.ndarray, inner: Tile) -> np.ndarray:
        """The network's outputs on the part ``inner`` of standardised planes."""
        return self.runner(_padded(planes, self.runner.padding), inner)


def _padded(planes: np.ndarray, alignment: int) -> np.ndarray:
    """Mirrored at the bottom and the right, up to multiples of ``alignment``. Only the image's edge needs it."""
    _, rows, columns = planes.shape
    below = round_up(rows, alignment) - rows
    beside = round_up(columns, alignment) - columns
    if below == beside == 0:
        return planes
    return np.pad(planes, [(0, 0), (0, below), (0, beside)], "symmetric")
