"""Applying a model to a volume, a block at a time: to its planes, or to its sections along all three axes.

Every window is aligned with the whole volume, so neither blocks nor threads change the result.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ommatid.images.cache import Spool, shelf_on_disk
from ommatid.images.tiles import ArraySink, Sink, Source, aligned_halo, even_side, round_up, spans
from ommatid.intensity.standardisation import Statistics
from ommatid.intensity.survey import check_finite
from ommatid.operators.engine import Engine
from ommatid.operators.targets.classes import softmax
from ommatid.threads import Map, Progress, thread_count, thread_map
from ommatid.volumes import Block, Volume, blocks

# Beyond this aspect, sections are too unlike planes.
MOST_ASPECT = 3.0
# Voxels this near to cubes are taken for cubes.
_CUBIC = 1.1
# In pixels of a section. A thinner volume's sections are mostly border.
_LEAST_DEPTH = 24
_BLOCK_BYTES = 350e6
_LONGEST_SIDE = 512
_MOST_PLANES = 64
# Gives a block's pixels as (depths, rows, columns), or that and channels.
Compute = Callable[[Block, Map], np.ndarray]


def why_not_sections(volume: Volume, aspect: float) -> str:
    """What speaks against looking at a volume from its sides, if anything does."""
    spacing = volume.spacing
    if not 1 / MOST_ASPECT <= aspect <= MOST_ASPECT * 1.001:
        return f"its planes are {aspect:.2g} pixels apart"
    if spacing and not 1 / _CUBIC <= spacing.down / spacing.across <= _CUBIC:
        return "its pixels are not square"
    return f"it has only {len(volume.planes)} planes" if len(volume.planes) * aspect < _LEAST_DEPTH else ""


@dataclass(frozen=True)
class VolumePass:
    """An engine's work on one volume. It may be sent to another machine.

    Attributes
    ----------
    aspect : float or None
        How many pixels apart the planes are in a section. None for planes alone.
    """

    engine: Engine
    volume: Volume
    statistics: Statistics
    aspect: float | None

    @classmethod
    def of(cls, engine: Engine, volume: Volume, parallel_map: Map = map) -> "VolumePass":
        """This passes over the volume for its statistics. One without a spacing is taken to be as in training."""
        assert engine.views is not None
        statistics = engine.standardisation.measure(volume.layers[0], volume.name, parallel_map)
        aspect = volume.spacing.aspect if volume.spacing else engine.views.aspect
        if engine.views.axes == 1 or why_not_sections(volume, aspect):
            return cls(engine, volume, statistics, None)
        return cls(engine, volume, statistics, 1.0 if 1 / _CUBIC <= aspect <= _CUBIC else aspect)

    def block_size(self, threads: int, wanted: int | None = None) -> tuple[int, int, int]:
        """Large, since halos are wasted work, but within the memory. ``wanted`` is about the side."""
        engine = self.engine
        pixel_bytes = engine.standardisation.channels * self.volume.planes[0].dtype.itemsize
        result_bytes = engine.decoder.channels * np.dtype(engine.decoder.dtype).itemsize
        if self.aspect is None:
            side = engine.tile_side(threads, wanted)
            with_halo = (side + 2 * engine.runner.halo) ** 2
            depth = min(_MOST_PLANES, _BLOCK_BYTES / 2 / (with_halo * pixel_bytes + side**2 * result_bytes))
        else:
            step = engine.runner.alignment
            sides = np.arange(step, _LONGEST_SIDE + 1, step)
            # One view's voxels are held twice while they are read, beside the sum of the views and two results.
            read = 2 * pixel_bytes * sides * (sides + 2 * engine.runner.halo) ** 2
            held = (4 * engine.decoder.outputs + 2 * result_bytes) * sides**3
            affordable = sides[(read + held) / self.aspect <= _BLOCK_BYTES].max(initial=step)
            side = round_up(wanted, step) if wanted else int(affordable)
            depth = side / self.aspect
        return even_side(len(self.volume.planes), max(1, int(depth))), side, side

    def results(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        """A `Compute`."""
        depths, rows, columns = (span.stop - span.start for span in block)
        results = np.empty((depths, rows, columns, *self.engine.channel_shape), self.engine.decoder.dtype)
        for result, (outputs, planes) in zip(results, self.outputs(block, parallel_map), strict=True):
            result[...] = self.engine.decoder.decode(outputs, planes).reshape(result.shape)
        return results

    def outputs(self, block: Block, parallel_map: Map = map) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each of a block's planes, as `Engine.outputs`. Those of three views are the log of their mean."""
        totals = self._from_sides(block, parallel_map) if self.aspect else None
        (rows, inner_rows), (columns, inner_columns) = (self._around(block[n], self.volume.shape[n]) for n in (1, 2))
        voxels = self.volume[block[0], rows, columns]
        check_finite(voxels, self.volume.name)

        def from_above(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.engine.outputs(pixels, self.statistics, (rows, columns), (inner_rows, inner_columns))

        for number, (outputs, planes) in enumerate(parallel_map(from_above, voxels)):
            if totals is not None:
                outputs = np.log((totals[:, number] + softmax(outputs, axis=0)) / np.float32(3))
            yield outputs, planes

    def _around(self, span: slice, length: int) -> tuple[slice, slice]:
        return aligned_halo(span, self.engine.runner.halo, self.engine.runner.alignment, length)

    def _sections(self, wanted: slice) -> "_Sections":
        """How to make the sections that give these planes."""
        assert self.aspect is not None
        last = len(self.volume.planes) - 1
        own_rows = np.rint(np.arange(wanted.start, wanted.stop) * self.aspect).astype(int)
        outer, inner = self._around(slice(int(own_rows[0]), int(own_rows[-1]) + 1), round(last * self.aspect) + 1)
        places = (np.arange(outer.start, outer.stop) / self.aspect).clip(0, last)
        depths = slice(int(places[0]), math.ceil(places[-1]) + 1)
        return _Sections(depths, places, inner, own_rows - own_rows[0])

    def _from_sides(self, block: Block, parallel_map: Map) -> np.ndarray:
        """The sum of both side views' probabilities, as (classes, depths, rows, columns)."""
        sections = self._sections(block[0])
        totals = np.zeros((self.engine.decoder.outputs, *(span.stop - span.start for span in block)), np.float32)

        def add_view(voxels: np.ndarray, totals: np.ndarray, inner: slice) -> None:
            """Of the sections at each index of the second axis."""
            check_finite(voxels, self.volume.name)

            def add_section(number: int) -> None:
                planes = self.engine.standardisation.apply(voxels[:, number], self.statistics, np.s_[:, :])
                outputs = self.engine.run(sections.stretched(planes), (sections.inner, inner))
                totals[:, :, number] += softmax(outputs[:, sections.kept], axis=0)

            for _ in parallel_map(add_section, range(voxels.shape[1])):
                pass

        _, rows, columns = block
        outer, inner = self._around(columns, self.volume.shape[2])
        add_view(self.volume[sections.depths, rows, outer], totals, inner)
        outer, inner = self._around(rows, self.volume.shape[1])
        add_view(self.volume[sections.depths, outer, columns].swapaxes(1, 2), totals.swapaxes(2, 3), inner)
        return totals


@dataclass(frozen=True)
class _Sections:
    """They are made of the planes at ``depths``, with a row at each of the ``places`` among the volume's planes.

    The network runs on their rows ``inner``, and of those the ``kept`` lie on the wanted planes.
    """

    depths: slice
    places: np.ndarray
    inner: slice
    kept: np.ndarray

    def stretched(self, planes: np.ndarray) -> np.ndarray:
        """(channels, depths, columns), interpolated linearly to square pixels."""
        above = self.places.astype(int) - self.depths.start
        below = np.ceil(self.places).astype(int) - self.depths.start
        share = (self.places % 1).astype(np.float32)[:, None]
        return np.ascontiguousarray(planes[:, above] + share * (planes[:, below] - planes[:, above]))


@dataclass(frozen=True)
class Workers:
    """A ``local`` map shares out the planes of one block. A ``cluster`` takes whole blocks instead."""

    local: Map = map
    cluster: Map | None = None

    @property
    def on_tiles(self) -> Map:
        """The map for tiles that stand alone: the cluster's, if there is one."""
        return self.cluster or self.local

    def compute(self, compute: Compute, wanted: list[Block]) -> Iterator[np.ndarray]:
        """Lazily, and in order."""
        if self.cluster:
            return iter(self.cluster(partial(compute, parallel_map=map), wanted))  # type: ignore[call-arg]
        return (compute(block, self.local) for block in wanted)


def fill(
    sink: Sink, first: int, compute: Compute, wanted: list[Block], workers: Workers, progress: Progress | None = None
) -> None:
    """Put the blocks that a sink lacks into it. Its plane ``first`` is the volume's first."""

    def is_done(block: Block) -> bool:
        return all(sink.has(first + depth, block[1:]) for depth in range(block[0].start, block[0].stop))

    def write(block: Block, result: np.ndarray, number: int) -> None:
        sink.write(first + block[0].start + number, block[1:], result[number])

    waiting = [block for block in wanted if not is_done(block)]
    for done, (block, result) in enumerate(zip(waiting, workers.compute(compute, waiting), strict=True)):
        list(workers.local(partial(write, block, result), range(len(result))))
        if progress:
            progress(len(wanted) - len(waiting) + done + 1, len(wanted))


def spooled_planes(
    compute: Compute, form: np.ndarray, size: tuple[int, int, int], workers: Workers, progress: Progress | None = None
) -> Iterator[Source]:
    """The planes of a result of this ``form``, in order. Each slab waits on the disk until the next is asked for."""
    for depths in spans(len(form), size[0]):
        with shelf_on_disk() as shelf:
            spool = Spool(shelf, form.shape[1:], form.dtype, size[1:])
            fill(spool, 0, compute, [block for block in blocks(form.shape, size) if block[0] == depths], workers)
            for depth in range(depths.start, depths.stop):
                if progress:
                    progress(depth, len(form))
                yield spool.plane(depth)


def apply_to_volume(engine: Engine, volume: Volume, threads: int | None, side: int | None = None) -> np.ndarray:
    """The whole result, in memory. ``side`` is about that of the blocks."""
    threads = thread_count(threads)
    result = np.empty(volume.shape[:3] + engine.channel_shape, engine.decoder.dtype)
    with thread_map(threads) as parallel_map:
        work = VolumePass.of(engine, volume, parallel_map)
        wanted = list(blocks(volume.shape, work.block_size(threads, side)))
        fill(ArraySink(result), 0, work.results, wanted, Workers(parallel_map))
    return result
