"""A model's classes and its doubt, a tile at a time, exactly as `apply` would give them."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, replace

import numpy as np

from ommatid.images.cache import RememberedFrame
from ommatid.images.frame import Frame
from ommatid.images.tiles import Tile
from ommatid.intensity.measurement import Measurement
from ommatid.operators.engine import Engine
from ommatid.operators.model import Operator, intake_of, make_engine
from ommatid.operators.predict import measure_frame, predict
from ommatid.operators.targets import Decoder, Target
from ommatid.operators.three_axes import section_aspect
from ommatid.threads import Workers

_REMEMBERED_PLANES = 64
_REMEMBERED_BYTES = 2**29


@dataclass(frozen=True)
class _ClassAndDoubt(Decoder):
    """Two channels: the class's value, and from 0 to 255 how likely the runner-up is beside it."""

    target: Target
    dtype: str = "uint8"

    @property
    def outputs(self) -> int:
        return self.target.outputs

    @property
    def channels(self) -> int:
        return 2

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        best, second = np.maximum(outputs[0], outputs[1]), np.minimum(outputs[0], outputs[1])
        for output in outputs[2:]:
            second = np.maximum(second, np.minimum(best, output))
            best = np.maximum(best, output)
        doubt = 255 * np.exp(np.maximum(second - best, -10))
        return np.dstack([self.target.decode(outputs, planes).astype(np.uint8), doubt.astype(np.uint8)])


class Overlays:
    """Gives the predictions that the page reads, and remembers what would take longer than one tile of them.

    That is each plane's measurement, which is the same for every model, and the blocks of a model that looks at a
    volume along three axes.
    """

    def __init__(self) -> None:
        self._measurements: OrderedDict[object, Measurement] = OrderedDict()
        self._along_three_axes: dict[type, tuple[Operator, str, Frame]] = {}
        self._lock = threading.Lock()

    def tile(self, model: Operator, plane: Frame, tile: Tile) -> np.ndarray:
        """Return one tile's classes and doubt, as (rows, columns, 2)."""
        engine = replace(make_engine(model), decoder=_ClassAndDoubt(model.target))
        return self.prediction(model, engine, plane).plane()[tile]

    def prediction(self, model: Operator, engine: Engine, plane: Frame) -> Frame:
        """Return what one of the model's engines gives for a plane. Refuse what `apply` would."""
        plane = intake_of(model, None).take(plane)
        frame = whole_frame(model, plane)
        standardisation = model.standardisation
        key = (
            frame.name,
            repr(model.channels),
            standardisation.channels,
            standardisation.limit,
            engine.zoom_for(frame),
        )
        with self._lock:
            if key not in self._measurements:
                self._measurements[key] = measure_frame(engine, frame, Workers())
            prediction = predict(engine, frame, measurement=self._measurements[key])
            if len(self._measurements) > _REMEMBERED_PLANES:
                self._measurements.popitem(last=False)
            result = self._remembered(model, engine, prediction) if section_aspect(engine.views, frame) else prediction
        return result.at_depth(plane.depth)

    def _remembered(self, model: Operator, engine: Engine, prediction: Frame) -> Frame:
        kind = type(engine.decoder)
        last = self._along_three_axes.get(kind)
        if last is None or last[0] is not model or last[1] != prediction.name:
            last = self._along_three_axes[kind] = model, prediction.name, RememberedFrame(prediction, _REMEMBERED_BYTES)
        return last[2]


def whole_frame(model: Operator, plane: Frame) -> Frame:
    """Return what the model takes as one frame: the plane's volume if it has learned from volumes, or the plane."""
    return plane.volume if plane.volume and model.views else plane
