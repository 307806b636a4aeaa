"""Decoding in two steps, so that a network's outputs can be resized in between."""

from dataclasses import dataclass

import numpy as np

from ommatid.operators.targets.base import Decoder


@dataclass(frozen=True)
class Undecoded(Decoder):
    """Gives all that another ``decoder`` takes as channels: the outputs, and then the ``input_count`` inputs."""

    decoder: Decoder
    input_count: int
    dtype: str = "float32"
    is_rgb: bool = False

    @property
    def outputs(self) -> int:
        return self.decoder.outputs

    @property
    def channels(self) -> int:
        return self.outputs + self.input_count

    @property
    def canvas_class(self) -> int | None:
        return self.decoder.canvas_class

    def decode(self, outputs: np.ndarray, planes: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.concatenate([outputs, planes]), 0, 2)

    def finish(self, block: np.ndarray) -> np.ndarray:
        """Return the other decoder's result for a block of these channels."""
        planes = np.moveaxis(block, 3, 1)
        return np.stack([self.decoder.decode(plane[: self.outputs], plane[self.outputs :]) for plane in planes])
