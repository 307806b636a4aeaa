"""A model's classes and its doubt, a tile at a time, exactly as `apply` would give them."""

import threading
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from ommatid.images.cache import RememberedFrame
from ommatid.images.frame import Frame
from ommatid.images.tiles import Tile
from ommatid.intensity.measurement import Measurement
from ommatid.operators.model import Operator, intake_of, make_engine
from ommatid.operators.predict import measure_frame, predict
from ommatid.operators.targets import Decoder
from ommatid.operators.three_axes import section_aspect
from ommatid.threads import Workers

_REMEMBERED_BYTES = 2**29


@dataclass(frozen=True)
class _ClassAndDoubt(Decoder):
    """Two channels: the class's value, and from 0 to 255 how likely the runner-up is beside it.

    ``values`` has one for each class, whose outputs come first among all the network's.
    """

    values: tuple[int, ...]
    output_count: int
    dtype: str = "uint8"

    @property
    def outputs(self) -> int:
        return self.output_count

    @property
    def channels(self) -> int:
        return 2

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        best, second = outputs[0], np.full_like(outputs[0], -np.inf)
        classes = np.full(best.shape, self.values[0], np.uint8)
        for output, value in zip(outputs[1:], self.values[1:], strict=False):
            classes[output > best] = value
            second = np.maximum(second, np.minimum(best, output))
            best = np.maximum(best, output)
        doubt = 255 * np.exp(np.maximum(second - best, -10))
        return np.dstack([classes, doubt.astype(np.uint8)])


class Overlays:
    """Gives the predictions that the page reads, and remembers what would take longer than one tile of them.

    That is each plane's measurement, which is the same for every model, and the blocks of a model that looks at a
    volume along three axes.
    """

    def __init__(self) -> None:
        self._measurements: WeakKeyDictionary[Frame, dict[tuple, Measurement]] = WeakKeyDictionary()
        self._along_three_axes: tuple[Operator, Frame, Frame] | None = None
        self._lock = threading.Lock()

    def tile(self, model: Operator, plane: Frame, tile: Tile) -> np.ndarray:
        """Return one tile's classes and doubt, as (rows, columns, 2). Refuse what `apply` would."""
        assert model.object_classes is not None
        decoder = _ClassAndDoubt(model.object_classes.of_the_network, model.target.outputs)
        engine = replace(make_engine(model), decoder=decoder, palette=None)
        whole = whole_frame(model, plane)
        frame = intake_of(model, None).take(whole)
        standardisation = model.standardisation
        key = repr(model.channels), standardisation.channels, standardisation.limit, engine.zoom_for(frame)
        with self._lock:
            measurements = self._measurements.setdefault(whole, {})
            if key not in measurements:
                measurements[key] = measure_frame(engine, frame, Workers())
            prediction = predict(engine, frame, measurement=measurements[key])
            if section_aspect(engine.views, frame):
                last = self._along_three_axes
                if last is None or last[0] is not model or last[1] is not whole:
                    last = self._along_three_axes = model, whole, RememberedFrame(prediction, _REMEMBERED_BYTES)
                prediction = last[2]
        return prediction.at_depth(plane.depth).plane()[tile]


def whole_frame(model: Operator, plane: Frame) -> Frame:
    """Return what the model takes as one frame: the plane's volume if it has learned from volumes, or the plane."""
    return plane.volume if plane.volume and model.views else plane
