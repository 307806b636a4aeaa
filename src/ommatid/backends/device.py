"""Running a network on a PyTorch device. PyTorch is imported only where a tile is computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid.errors import InputError, optional
from ommatid.images.tiles import Tile, round_up, with_halo
from ommatid.network.program import Program


def check_device(name: str) -> None:
    """Refuse a device that this machine lacks."""
    _pytorch(name).open_device(name)


def _pytorch(device: str) -> Any:
    return optional("ommatid.backends.pytorch", "gpu", f"the device {device!r} needs PyTorch")


@dataclass(frozen=True, eq=False)
class DeviceRunner:
    """A `Runner` on any ``device``. With ``half``, the fused kernel keeps its states in float16."""

    program: Program
    weights: np.ndarray
    device: str
    half: bool

    @property
    def halo(self) -> int:
        """How many pixels around a tile its outputs depend on."""
        return self.program.halo

    @property
    def alignment(self) -> int:
        """The coarsest spacing."""
        return self.program.alignment

    @property
    def padding(self) -> int:
        """The coarsest spacing."""
        return self.program.alignment

    def __call__(self, planes: np.ndarray, wanted: Tile) -> np.ndarray:
        network = _pytorch(self.device).on_device(self.program, self.weights, self.device, half=self.half)
        try:
            return network(planes, wanted)
        except MemoryError:
            # The traceback holds the device's tensors until this block ends.
            pass
        return self._in_halves(planes, wanted)

    def _in_halves(self, planes: np.ndarray, wanted: Tile) -> np.ndarray:
        lengths = [span.stop - span.start for span in wanted]
        axis = int(np.argmax(lengths))
        if lengths[axis] <= max(self.halo, self.alignment):
            raise InputError(f"the device {self.device!r} has no memory for the smallest tile; free some, or use 'cpu'")

        span = wanted[axis]
        middle = span.start + round_up(lengths[axis] // 2, self.alignment)
        results = []
        for half in (slice(span.start, middle), slice(middle, span.stop)):
            rows, columns = (wanted[0], half) if axis else (half, wanted[1])
            # At the image's edge a tile can end between two cells of the coarsest spacing.
            whole_cells = (self._to_whole_cells(rows), self._to_whole_cells(columns))
            outer, inner = with_halo(whole_cells, self.halo, planes.shape[1:])
            results.append(self(planes[:, *outer], inner)[:, : rows.stop - rows.start, : columns.stop - columns.start])
        return np.concatenate(results, axis=1 + axis)

    def _to_whole_cells(self, span: slice) -> slice:
        return slice(span.start, round_up(span.stop, self.alignment))
