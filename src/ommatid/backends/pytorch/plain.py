"""A program in plain PyTorch, for any device and any cell that an operator can have."""

import threading

import numpy as np
import torch
from torch.nn import functional

from ommatid.network.program import MERGE_GAIN, Filters, Merge, Pool, Program, Update

_SWITCH = threading.Lock()


def to_tensor(array: np.ndarray, device: torch.device, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Return a contiguous copy on the device."""
    return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=device)


def input_levels(program: Program, planes: torch.Tensor) -> dict[int, torch.Tensor]:
    """Return the inputs, averaged down to each spacing."""
    levels = {1: planes}
    for spacing in program.levels[1:]:
        levels[spacing] = functional.avg_pool2d(levels[spacing // 2], 2)
    return levels


class PlainNetwork:
    """From (inputs, rows, columns) to (outputs, rows, columns), in float32."""

    def __init__(self, program: Program, filters: Filters, device: torch.device) -> None:
        self._program = program
        self._filters = {name: to_tensor(array, device) for name, array in filters._asdict().items()}
        self._activate = {"relu": torch.relu, "tanh": torch.tanh}[program.cell.activation]
        self._sees_earlier = np.flatnonzero(filters.earlier.any(axis=(0, 2))).tolist()

    def __call__(self, planes: torch.Tensor) -> torch.Tensor:
        # By default cuDNN rounds to TF32, which would move probabilities by 3e-3. The switch is one for all threads.
        with _SWITCH, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return self._run(planes)

    def _run(self, planes: torch.Tensor) -> torch.Tensor:
        levels = input_levels(self._program, planes)
        # What the inputs add to the nodes is the same for one matrix at one spacing.
        drives = {
            (spacing, matrix): functional.conv2d(levels[spacing][None], self._filters["inputs"][matrix], padding=1)
            for spacing, matrix in dict.fromkeys(zip(self._program.spacings, self._program.matrices, strict=True))
        }
        state = torch.zeros_like(drives[1, 0])
        stack = []
        for step in self._program.steps:
            match step:
                case Pool():
                    stack.append(state)
                    state = functional.avg_pool2d(state, 2)
                case Merge():
                    state = MERGE_GAIN * (functional.interpolate(state, scale_factor=2) + stack.pop())
                case Update(spacing, iteration, matrix):
                    state = self._update(state, drives[spacing, matrix], iteration, matrix)
        readout = self._filters["readout"]
        return functional.conv2d(state, readout[:, :-1, None, None], readout[:, -1].contiguous())[0]

    def _update(self, state: torch.Tensor, drive: torch.Tensor, iteration: int, matrix: int) -> torch.Tensor:
        net = drive + self._filters["bias"][iteration, :, None, None]
        if iteration > 0:
            net += functional.conv2d(state, self._filters["state"][matrix], padding=1)
        gain = self._filters["gain"][iteration]
        state = self._activate(net) * gain[:, None, None]
        for node in self._sees_earlier:
            from_earlier = torch.tensordot(self._filters["earlier"][matrix, node, :node], state[0, :node], 1)
            state[0, node] = self._activate(net[0, node] + from_earlier) * gain[node]
        return state
