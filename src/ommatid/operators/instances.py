"""From an image to its numbered objects: a network's outputs, at the right size, under a rule that separates them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ommatid.errors import InputError
from ommatid.images.cache import Shelf
from ommatid.images.image import plane_names
from ommatid.images.resizing import Resized, read_resized, zoomed_size
from ommatid.images.tiles import Source, Tile, aligned_halo, round_up
from ommatid.intensity.standardisation import Standardisation, Statistics
from ommatid.objects.basins import BasinRule
from ommatid.objects.labelling import Labelling, SplittingRule, label_plane
from ommatid.objects.stitching import stitch
from ommatid.operators.engine import Engine
from ommatid.operators.targets import ClassTarget, ObjectTarget
from ommatid.operators.three_axes import VolumePass, Workers, spooled_planes
from ommatid.threads import Map, Progress, thread_count, thread_map
from ommatid.volumes import Block, Layer, Volume

# Beyond these, images would be enlarged past all use, or objects reduced to nothing.
_SCALES = (0.2, 20.0)
_SMALLEST_SIDE = 256
# The rule's halo comes on top of the network's, so tiles are larger than the engine's.
_WIDER = 1.35
_LEAST_ODDS = -6.0


@dataclass(frozen=True)
class ObjectFinder:
    """Stands in for an `Engine` where results are objects.

    Attributes
    ----------
    zoom : float
        The network sees images at this share of their size.
    """

    engine: Engine
    rule: SplittingRule
    zoom: float

    @classmethod
    def of(cls, engine: Engine, scale: float) -> "ObjectFinder":
        """For objects that are ``scale`` times as large as in training. Classes are split at their necks."""
        if not _SCALES[0] <= scale <= _SCALES[1]:
            raise InputError(
                f"scale is {scale}; give how many times larger the objects are than in training, from 0.2 to 20"
            )
        target = engine.decoder
        if isinstance(target, ObjectTarget):
            return cls(engine, target.flow_rule(scale / target.zoom), target.zoom / scale)
        if isinstance(target, ClassTarget):
            return cls(engine, BasinRule(target.ground), 1 / scale)
        raise InputError("this model gives images, which cannot be split into objects; train on masks or labels")

    @property
    def standardisation(self) -> Standardisation:
        """The engine's."""
        return self.engine.standardisation

    def tile_side(self, threads: int, wanted: int | None = None) -> int:
        """In the image's pixels, of which an enlarged one has fewer to a tile."""
        side = _WIDER * self.engine.tile_side(threads) / max(1.0, self.zoom)
        return round_up(wanted or max(_SMALLEST_SIDE, int(side)), 32)

    def seen(self, image: Source) -> Source:
        """The image as the network sees it."""
        return image if self.zoom == 1 else Resized(image, zoomed_size(image.shape, self.zoom))

    def values(self, image: Source, statistics: Statistics, window: Tile) -> np.ndarray:
        """What the rule takes, on any window of the image. ``statistics`` are those of the image as it is `seen`."""
        seen = self.seen(image)
        return read_resized(partial(self._outputs, seen, statistics), seen.shape, image.shape, window)

    def _outputs(self, seen: Source, statistics: Statistics, window: Tile) -> np.ndarray:
        engine = self.engine
        (rows, inner_rows), (columns, inner_columns) = (
            aligned_halo(span, engine.runner.halo, engine.runner.alignment, length)
            for span, length in zip(window, seen.shape, strict=False)
        )
        outputs, _ = engine.outputs(seen[rows, columns], statistics, (rows, columns), (inner_rows, inner_columns))
        if not isinstance(engine.decoder, ObjectTarget):
            return outputs
        outputs[1] -= outputs[0]
        return outputs[1:]

    def label(
        self,
        image: Source,
        name: str,
        side: tuple[int, int],
        shelf: Shelf | None = None,
        parallel_map: Map = map,
        progress: Progress | None = None,
    ) -> Labelling:
        """One plane's objects, by tiles of this ``side``."""
        self.standardisation.check_form(image, name)
        # A volume has its statistics at any zoom.
        statistics = self.standardisation.measure(
            image if isinstance(image, Layer) else self.seen(image), name, parallel_map
        )
        read = partial(self.values, image, statistics)
        return label_plane(read, self.rule, image.shape[:2], side, shelf, parallel_map, progress)

    def label_volume(
        self,
        volume: Volume,
        side: tuple[int, int],
        shelf: Shelf | None,
        workers: Workers,
        progress: Progress | None = None,
    ) -> tuple[list[Labelling], list[np.ndarray]]:
        """Each plane's slices of objects, and the number of each slice's object, or 0 for a speck."""
        finder = replace(self, rule=self.rule.for_slices())
        on_tiles = workers.on_tiles
        work = VolumePass.of(self.engine, volume, on_tiles) if self.engine.views else None
        reads: Iterable[Callable[[Tile], np.ndarray]]
        if work is None:
            seen = map(self.seen, volume.planes)
            measured = map(self.standardisation.measure, seen, plane_names(volume.name, len(volume.planes)))
            reads = map(partial(partial, self.values), volume.planes, measured)
        elif work.aspect and self.zoom == 1:
            form = np.broadcast_to(np.float16(0), (*volume.shape[:3], self.engine.decoder.outputs))
            spooled = spooled_planes(partial(_odds, work), form, work.block_size(1), workers)
            reads, on_tiles = (partial(_as_planes, plane) for plane in spooled), workers.local
        else:
            reads = (partial(self.values, plane, work.statistics) for plane in volume.planes)

        labellings: list[Labelling] = []
        for read in reads:
            if progress:
                progress(len(labellings), len(volume.planes))
            labellings.append(label_plane(read, finder.rule, volume.shape[1:3], side, shelf, on_tiles))
        known = volume.spacing or self.engine.views
        return labellings, stitch(labellings, known.aspect if known else 1.0, workers.local)

    def apply_to_volume(self, volume: Volume, threads: int | None, side: int | None = None) -> np.ndarray:
        """All its labels, in memory."""
        threads = thread_count(threads)
        with thread_map(threads) as parallel_map:
            sides = self.even_side(volume.shape[1:], threads, side)
            labellings, numbers = self.label_volume(volume, sides, None, Workers(parallel_map))
        return np.stack([own.renumbered(its)[:, :] for own, its in zip(labellings, numbers, strict=True)])

    def even_side(self, shape: tuple[int, ...], threads: int, side: int | None = None) -> tuple[int, int]:
        """Of tiles that share a plane evenly among the threads."""
        rows, columns = self.engine.even_tiles(shape, threads, side, longest=self.tile_side(threads))[0]
        return rows.stop, columns.stop

    def apply(self, image: Source, name: str, threads: int | None, side: int | None = None) -> np.ndarray:
        """See `Engine.apply`."""
        threads = thread_count(threads)
        self.standardisation.check_form(image, name)
        with thread_map(threads) as parallel_map:
            return self.label(image, name, self.even_side(image.shape, threads, side), None, parallel_map)[:, :]

    def apply_around(
        self, image: Source, centre: Sequence[float], side: int, name: str, threads: int | None
    ) -> tuple[np.ndarray, Tile]:
        """See `Engine.apply_around`. The part is taken for a whole image."""
        top, left = (max(0, min(int(at) - side // 2, n - side)) for at, n in zip(centre, image.shape, strict=False))
        part = np.s_[top : top + side, left : left + side]
        return self.apply(image[part], name, threads), part


def _odds(work: VolumePass, block: Block, parallel_map: Map) -> np.ndarray:
    """The log odds of each class against the likeliest, with the classes last. Cut off so, they compress well."""
    shape = [span.stop - span.start for span in block]
    odds = np.empty((*shape, work.engine.decoder.outputs), np.float16)
    for plane, (outputs, _) in zip(odds, work.outputs(block, parallel_map), strict=True):
        plane[...] = np.moveaxis((outputs - outputs.max(axis=0)).clip(_LEAST_ODDS), 0, 2)
    return odds


def _as_planes(odds: Source, window: Tile) -> np.ndarray:
    return np.moveaxis(odds[window], 2, 0)
