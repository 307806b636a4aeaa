"""The one prediction, for planes and volumes from any source.

`predict` passes over a frame once for its statistics, and returns a frame of the results. Any block of that is read
with its halo, standardised, run and decoded when it is asked for. How it is cut into blocks never changes a pixel.
"""

import logging
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ommatid.images.blocks import read_frame
from ommatid.images.frame import DerivedFrame, Frame, MappedFrame, as_plane
from ommatid.images.info import ImageInfo
from ommatid.images.tiles import Block, even_side, lengths_of, round_up
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.standardisation import Statistics
from ommatid.intensity.survey import check_finite
from ommatid.io.write import TILE_ALIGNMENT
from ommatid.operators.engine import Engine
from ommatid.operators.targets.classes import softmax
from ommatid.operators.targets.undecoded import Undecoded
from ommatid.operators.three_axes import Sections, section_aspect, side_probabilities
from ommatid.threads import Map, Workers, working

_log = logging.getLogger(__name__)

# One block of a volume takes about this much memory, and has at most these sides.
_BLOCK_BYTES = 350e6
_LONGEST_SIDE = 512
_MOST_PLANES = 64
# A plane of up to so many pixels is quickly measured by one thread.
_SMALL_PLANE = 2048**2
# Several planes of one volume may be predicted one by one, as for a picture, and each needs the volume's measures.
_VOLUME_MEASUREMENTS: WeakKeyDictionary[Frame, dict[tuple[int, float], Measurement]] = WeakKeyDictionary()


def predict(
    engine: Engine,
    frame: Frame,
    workers: Workers | None = None,
    *,
    tile: int | None = None,
    measurement: Measurement | None = None,
) -> Frame:
    """Measure a frame, and return what the engine's decoder makes of it. Refuse a frame that the model would get wrong.

    A volume is standardised as a whole. ``tile`` is about the side of the blocks. A caller that has the frame's
    ``measurement`` from `measure_frame` already may pass it.
    """
    workers = workers or Workers()
    zoom = engine.zoom_for(frame)
    if zoom == 1:
        return predict_as_seen(engine, frame, workers, tile=tile, measurement=measurement)
    from ommatid.images.resizing import ResizedFrame

    # The outputs are resized before they are decoded, which keeps the outlines of classes smooth.
    undecoded = Undecoded(engine.decoder, engine.standardisation.channels)
    seen = predict_as_seen(replace(engine, decoder=undecoded), frame, workers, tile=tile, measurement=measurement)
    depth, *sides = _block_shape(engine, frame, seen.aspect, workers.threads, tile)
    block_shape = depth, *(round_up(int(side / max(1, zoom)), TILE_ALIGNMENT) for side in sides)
    at_full_size = ResizedFrame(seen, frame.size, block_shape)
    return MappedFrame(at_full_size, _result_info(engine, frame.info), undecoded.finish)


def predict_as_seen(
    engine: Engine, frame: Frame, workers: Workers, *, tile: int | None = None, measurement: Measurement | None = None
) -> "Prediction":
    """Do as `predict` does, but leave the prediction at the size at which the network sees the frame."""
    zoom = engine.zoom_for(frame)
    is_rescaled = zoom != engine.magnification.zoom
    if is_rescaled and not engine.magnification.scale and frame.info.first_plane == 0:
        scale = engine.magnification.zoom / zoom
        _log.info(
            "%s states another pixel size than the training images, so it is taken at --scale %.3g.", frame.name, scale
        )
    measurement = measurement or measure_frame(engine, frame, workers)
    statistics = engine.standardisation.checked_statistics(measurement, frame, is_rescaled=is_rescaled)
    seen = _as_seen(engine, frame)
    aspect = section_aspect(engine.views, frame, zoom)
    return Prediction(engine, seen, statistics, aspect, _block_shape(engine, seen, aspect, workers.threads, tile))


def measure_frame(engine: Engine, frame: Frame, workers: Workers) -> Measurement:
    """Pass over a frame for its statistics. Refuse other channels than in training, and NaN."""
    engine.standardisation.check_form(frame.plane(), frame.name)
    # A small plane of a stack is measured here, while the workers go on with the planes before it.
    is_overlapped = frame.info.first_plane > 0 and np.prod(frame.shape[:3]) <= _SMALL_PLANE
    measuring_map = map if is_overlapped else workers.on_tiles if frame.info.storage.is_streamed else workers.local
    standardisation = engine.standardisation
    if not frame.is_volume:
        return standardisation.inspect(_as_seen(engine, frame), measuring_map)
    known, key = _VOLUME_MEASUREMENTS.setdefault(frame, {}), (standardisation.channels, standardisation.limit)
    if key not in known:
        known[key] = standardisation.inspect(frame, measuring_map)
    return known[key]


def _as_seen(engine: Engine, frame: Frame) -> Frame:
    zoom = engine.zoom_for(frame)
    if zoom == 1:
        return frame
    from ommatid.images.resizing import resized, zoomed_size

    return resized(frame, zoomed_size(frame.size, zoom))


def predict_plane(engine: Engine, frame: Frame, depth: int = 0, threads: int | None = 1) -> np.ndarray:
    """Return one plane's result in memory. Only that plane is looked at, with the statistics of its whole frame."""
    with working(threads) as workers:
        plane = predict(replace(engine, views=None), frame, workers).at_depth(depth)
        return as_plane(read_frame(plane, workers)[0])


class Prediction(DerivedFrame):
    """An engine's results on a frame, computed block by block. It may be sent to another machine.

    Attributes
    ----------
    aspect : float or None
        How many pixels apart the planes are in a section. It is None if only the planes are looked at.
    """

    is_computed = True

    def __init__(
        self,
        engine: Engine,
        source: Frame,
        statistics: Statistics,
        aspect: float | None = None,
        block_shape: tuple[int, int, int] | None = None,
    ) -> None:
        super().__init__(_result_info(engine, source.info), block_shape)
        self.source = source
        self.aspect = aspect
        self._engine = engine
        self._statistics = statistics

    def window(self, block: Block) -> Block:
        depths, rows, columns = self._from_pattern_start(block)
        if self.aspect:
            sections = Sections.through(depths, self.shape[0], self.aspect, self._engine).depths
            depths = slice(min(depths.start, sections.start), max(depths.stop, sections.stop))
        return depths, self._engine.around(rows, self.shape[1])[0], self._engine.around(columns, self.shape[2])[0]

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        engine = self._engine
        depths, rows, columns = computed = self._from_pattern_start(block)
        from_sides = None
        if self.aspect:
            from_sides = side_probabilities(engine, self.source, self._statistics, self.aspect, computed, parallel_map)

        outer_rows, inner_rows = engine.around(rows, self.shape[1])
        outer_columns, inner_columns = engine.around(columns, self.shape[2])
        voxels = self.source.read((depths, outer_rows, outer_columns))
        if self.is_volume:
            # Only some of a volume's planes have been surveyed.
            check_finite(voxels, self.name)

        def decode_plane(number: int) -> np.ndarray:
            outer, inner = (outer_rows, outer_columns), (inner_rows, inner_columns)
            outputs, inputs = engine.outputs(voxels[number], self._statistics, outer, inner)
            if from_sides is not None:
                outputs = np.log((from_sides[:, number] + softmax(outputs, axis=0)) / np.float32(3))
            decoded = engine.decoder.decode(outputs, inputs)
            return decoded[block[1].start - rows.start :, block[2].start - columns.start :]

        if len(voxels) == 1:
            return decode_plane(0)[None]
        results = np.empty((*lengths_of(block), self.shape[3]), self.dtype)
        for result, decoded in zip(results, parallel_map(decode_plane, range(len(voxels))), strict=True):
            result[...] = decoded
        return results

    def _from_pattern_start(self, block: Block) -> Block:
        """Widen a block so that it begins where any pattern of the decoder's does."""
        period = self._engine.decoder.period
        rows, columns = (slice(span.start // period * period, span.stop) for span in block[1:])
        return block[0], rows, columns


def _result_info(engine: Engine, source: ImageInfo) -> ImageInfo:
    decoder = engine.decoder
    return replace(
        source.with_values(decoder.dtype, decoder.channels, is_rgb=decoder.is_rgb),
        palette=engine.palette,
        channel_names=source.channel_names if engine.keeps_channel_names else (),
        label_colours=decoder.label_colours,
        holds_labels=decoder.gives_labels,
    )


def _block_shape(
    engine: Engine, frame: Frame, aspect: float | None, threads: int, wanted: int | None
) -> tuple[int, int, int]:
    """Choose blocks that are large, since halos are wasted work, but that fit the memory."""
    side = engine.tile_side(threads, wanted)
    if not frame.is_volume:
        if wanted or frame.info.storage.is_tiled:
            return 1, side, side
        return 1, *engine.even_tile(frame.size, side, threads)

    halo = engine.runner.halo
    pixel_bytes = engine.standardisation.channels * frame.dtype.itemsize
    result_bytes = engine.decoder.channels * np.dtype(engine.decoder.dtype).itemsize
    if aspect is None:
        plane_bytes = (side + 2 * halo) ** 2 * pixel_bytes + side**2 * result_bytes
        depth = min(_MOST_PLANES, _BLOCK_BYTES / 2 / plane_bytes)
    else:
        step = engine.tile_side(threads, 1)
        sides = np.arange(step, _LONGEST_SIDE + 1, step)
        # One view's voxels are held twice while they are read, beside the sum of the views and two results.
        read = 2 * pixel_bytes * sides * (sides + 2 * halo) ** 2
        held = (4 * engine.decoder.outputs + 2 * result_bytes) * sides**3
        affordable = sides[(read + held) / aspect <= _BLOCK_BYTES].max(initial=step)
        side = round_up(wanted, step) if wanted else int(affordable)
        depth = side / aspect
    return even_side(frame.shape[0], max(1, int(depth))), side, side
