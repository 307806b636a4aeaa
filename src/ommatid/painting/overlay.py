"""A model's classes and its doubt, a tile at a time, exactly as `apply` would give them."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, replace

import numpy as np

from ommatid.images.image import Image
from ommatid.images.tiles import Source, Tile, with_halo
from ommatid.intensity.standardisation import Measurement, Statistics
from ommatid.io.depth import SomeChannels, layers_of
from ommatid.operators.model import Operator, intake_of, make_engine
from ommatid.operators.targets import Decoder, Target

_REMEMBERED_PLANES = 64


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
    """Remembers the planes' measurements, which would take longer than a tile and are the same for every model."""

    def __init__(self) -> None:
        self._measurements: OrderedDict[object, Measurement] = OrderedDict()
        self._lock = threading.Lock()

    def tile(self, model: Operator, plane: Image, tile: Tile) -> np.ndarray:
        """Of shape (rows, columns, 2). The tile must start on a multiple of the page's tile side."""
        pixels, statistics = self.measured(model, plane)
        engine = replace(make_engine(model), decoder=_ClassAndDoubt(model.target))
        outer, inner = with_halo(tile, engine.runner.halo, plane.size)
        return engine.process(pixels[outer], statistics, outer, inner)

    def measured(self, model: Operator, plane: Image) -> tuple[Source, Statistics]:
        """The channels that the model takes, and how to standardise them. Refuses what `apply` would."""
        name = plane.name
        pixels = SomeChannels(np.atleast_3d(plane.planes()[0]), list(intake_of(model, None).numbers(plane, name)))
        standardisation = model.standardisation
        standardisation.check_form(pixels, name)
        (layer,) = layers_of(plane, pixels.numbers, name) if model.views else (None,)
        key = (
            layer.volume.name if layer else name,
            tuple(pixels.numbers),
            standardisation.channels,
            standardisation.limit,
        )
        with self._lock:
            if key not in self._measurements:
                self._measurements[key] = standardisation.inspect(layer or pixels, name)
            measurement = self._measurements[key]
            if len(self._measurements) > _REMEMBERED_PLANES:
                self._measurements.popitem(last=False)
        standardisation.check_scale(measurement, pixels.dtype, name)
        return pixels, standardisation.statistics(measurement)
