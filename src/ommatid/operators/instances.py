"""From a frame to its numbered objects: a network's outputs, at the right size, under a rule that separates them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.blocks import planes_in_order, report_progress
from ommatid.images.cache import TileCache
from ommatid.images.frame import Frame
from ommatid.images.resizing import resized
from ommatid.images.tiles import Tile, round_up, tiles
from ommatid.objects.checkpoints import Checkpoints
from ommatid.objects.classes import PLAIN_CLASS
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.labelling import SplittingRule, label_plane
from ommatid.objects.regions import RegionRule
from ommatid.objects.stitching import numbered_by_plane, stitch, touching
from ommatid.operators.engine import Engine
from ommatid.operators.predict import predict_as_seen
from ommatid.operators.splitting import split_regions
from ommatid.operators.targets import ClassTarget, Decoder, ObjectTarget
from ommatid.operators.targets.classes import value_in_words
from ommatid.operators.three_axes import aspect_of, section_aspect
from ommatid.threads import Progress, Workers, progress_of_part

_SMALLEST_SIDE = 256
# The rule's halo comes on top of the network's, so tiles are larger than the engine's.
_WIDER = 1.35
_LEAST_ODDS = -6.0


@dataclass(frozen=True)
class _RuleInputs(Decoder):
    """The planes that a target's rule takes.

    With ``as_mask``, a model of objects gives only the planes of its two classes.
    Those from three axes wait in a cache. So they are ``compact``: cut-off log odds against the likeliest class.
    """

    target: ClassTarget
    compact: bool = False
    is_rgb: bool = False
    as_mask: bool = False

    @property
    def dtype(self) -> str:  # type: ignore[override]
        return "float16" if self.compact else "float32"

    @property
    def outputs(self) -> int:
        return self.target.outputs

    @property
    def channels(self) -> int:
        return self.target.class_count if self.as_mask else self.outputs - isinstance(self.target, ObjectTarget)

    @property
    def canvas_class(self) -> int | None:
        # A canvas holds no objects, whichever class a picture of the classes shows there.
        return None if self.target.canvas_class is None else self.target.ground

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        if isinstance(self.target, ObjectTarget) and not self.as_mask:
            outputs[1] -= outputs[0]
            outputs = outputs[1:]
        else:
            outputs = outputs[: self.target.class_count]
            outputs = (outputs - outputs.max(axis=0)).clip(_LEAST_ODDS) if self.compact else outputs
        return np.moveaxis(outputs.astype(self.dtype, copy=False), 0, 2)


@dataclass(frozen=True)
class ObjectFinder:
    """Finds the objects of a model of objects, or splits the regions of any other model's classes.

    Unless it ``separates`` them, each connected region is one object, and none is left out.
    """

    engine: Engine
    target: ClassTarget
    separates: bool = True

    @classmethod
    def of(cls, engine: Engine) -> "ObjectFinder":
        """Make a finder from the engine that gives a model's results."""
        if not isinstance(engine.decoder, ClassTarget):
            raise InputError("this model gives images, which cannot be split into objects; train on masks or labels")
        return cls(engine, engine.decoder)

    def rule_for(self, frame: Frame) -> SplittingRule:
        """Return the rule that finds the objects or regions in the network's outputs, at the frame's own size."""
        enlargement = 1 / self.engine.zoom_for(frame)
        if isinstance(self.target, ObjectTarget) and self.separates:
            return self.target.flow_rule(enlargement)
        return RegionRule(self.target.ground, enlargement, keeps_specks=not self.separates)

    @property
    def _class_names(self) -> list[str]:
        """Each class's stored value as text. If there is only one class of objects, it is called "object"."""
        if self.target.class_count == 2:
            return [PLAIN_CLASS] * 2
        return list(map(value_in_words, self.target.values))

    @property
    def classes(self) -> list[str]:
        """The names of the classes that objects can have."""
        return [name for number, name in enumerate(self._class_names) if number != self.target.ground]

    def classes_of(self, frame: LabelFrame) -> np.ndarray:
        """Return the name of the class of each label in a frame that `find` has given."""
        return np.array(self._class_names)[frame.kinds - 1]

    def engine_for(self, frame: Frame) -> Engine:
        """Return the engine whose predictions on this frame are what the rule takes."""
        is_from_sides = section_aspect(self.engine.views, frame) is not None
        decoder = _RuleInputs(self.target, compact=is_from_sides, as_mask=not self.separates)
        return replace(self.engine, decoder=decoder, palette=None)

    def find(
        self,
        frame: Frame,
        workers: Workers,
        cache: TileCache | None = None,
        *,
        tile: int | None = None,
        progress: Progress | None = None,
        checkpoint_folder: Path | None = None,
    ) -> LabelFrame:
        """Find the objects of a plane, or find those of each plane of a volume and join them.

        With a ``checkpoint_folder``, each tile is saved there, and a tile that is there already is not computed.
        """
        side = self._tile(frame, workers.threads, tile)
        rule = self.rule_for(frame)
        checkpoints = [_checkpoints(checkpoint_folder, plane) for plane in frame.planes()]
        saved = takewhile(lambda plane: plane and plane.has_all(tiles(frame.size, side)), checkpoints)
        cache = cache or TileCache()
        splits = isinstance(rule, RegionRule) and self.separates

        labellings, are_specks = [], []
        for depth, values in enumerate(self._rule_inputs(frame, workers, progress, len(list(saved)))):
            is_remote = bool(workers.cluster) and values.is_computed
            of_plane = partial(_report_plane, progress if values.is_computed else None, frame, depth)
            labelling = label_plane(
                partial(read_planes, values),
                rule.for_slices() if frame.is_volume else rule,
                frame.size,
                side,
                TileCache() if splits else cache,
                workers.on_tiles if is_remote else workers.local,
                progress_of_part(of_plane, 0, 1 + splits),
                is_remote=is_remote,
                checkpoints=checkpoints[depth],
            )
            is_speck = rule.are_specks(labelling.properties)
            if splits:
                read_image = partial(read_planes, frame.at_depth(depth))
                of_splitting = progress_of_part(of_plane, 1, 2)
                labelling, regions = split_regions(labelling, read_image, cache, workers.local, of_splitting)
                is_speck = is_speck[regions]
            labellings.append(labelling)
            are_specks.append(is_speck)

        if not frame.is_volume:
            return LabelFrame(
                frame.info, labellings, [np.arange(1, len(labellings[0].properties) + 1)], labellings[0].left_out
            )
        if not self.separates:
            return LabelFrame(
                frame.info, labellings, numbered_by_plane(touching(labellings, workers.local), labellings)
            )
        aspect = aspect_of(frame, self.engine.views.aspect if self.engine.views else 1.0)
        return LabelFrame(
            frame.info, labellings, *stitch(labellings, aspect, np.concatenate(are_specks), workers.local)
        )

    def _rule_inputs(self, frame: Frame, workers: Workers, progress: Progress | None, skipped: int) -> Iterator[Frame]:
        """Yield what the rule takes for each plane, at the frame's size. The first ``skipped`` will not be read."""
        engine = self.engine_for(frame)
        # A model that has learned from single images takes each plane of a volume by itself.
        for part in [frame] if engine.views else frame.planes():
            prediction = predict_as_seen(engine, part, workers)
            planes = prediction.planes()
            if prediction.aspect:
                planes = planes_in_order([prediction], workers, progress, skipped=skipped)
            yield from (resized(plane, frame.size) for plane in planes)

    def _tile(self, frame: Frame, threads: int, wanted: int | None) -> tuple[int, int]:
        """Choose the tiles in the frame's pixels, of which one that is enlarged has fewer to a tile."""
        if wanted:
            return self.engine.even_tile(frame.size, wanted, 1)
        # A slide needs its memory for its objects.
        shares = 2 * threads if frame.info.storage.is_streamed else threads
        side = _WIDER * self.engine.tile_side(shares) / max(1.0, self.engine.zoom_for(frame))
        return self.engine.even_tile(frame.size, round_up(max(_SMALLEST_SIDE, int(side)), 32), threads)


def read_planes(values: Frame, window: Tile) -> np.ndarray:
    """Return a window of a plane as (channels, rows, columns), which is how a rule takes it."""
    return np.moveaxis(values.read((slice(0, 1), *window))[0], 2, 0)


def _checkpoints(folder: Path | None, plane: Frame) -> Checkpoints | None:
    return Checkpoints(folder, f"{plane.info.page}-{plane.info.first_plane}") if folder else None


def _report_plane(progress: Progress | None, frame: Frame, depth: int, tiles_done: int, tile_count: int) -> None:
    report_progress(progress, frame.info, depth + tiles_done / tile_count)
