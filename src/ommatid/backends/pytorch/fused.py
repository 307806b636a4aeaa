"""The image cell as one Triton kernel for each iteration.

With so few nodes a GPU waits for memory, not for arithmetic. So an iteration reads and writes the states once,
as (rows, columns, nodes), and the inputs' window, the merge and the read-out all happen in between. Sums are float32.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch.nn import functional

from ommatid.backends.pytorch.plain import input_levels, to_tensor
from ommatid.network.program import MERGE_GAIN, Filters, Merge, Pool, Program, Update

# Each instance of the kernel holds this many sums: its cells times their nodes.
_SUMS = 2048
_MERGE_GAIN = tl.constexpr(MERGE_GAIN)


def serves(program: Program, filters: Filters, *, half: bool) -> bool:
    """Say whether this kernel suits a network. Its nodes must number a power of two, and not wait for each other.

    In float32, the products of 64 nodes would spill 7 kB of each thread's registers into memory.
    """
    return program.cell.size in ((16, 32, 64) if half else (16, 32)) and not filters.earlier.any()


@triton.jit
def iterate(
    pixels: tl.tensor,
    state: tl.tensor,
    coarser: tl.tensor,
    result: tl.tensor,
    pixel_taps: tl.tensor,
    state_taps: tl.tensor,
    bias: tl.tensor,
    gain: tl.tensor,
    readout: tl.tensor,
    height: tl.int32,
    width: tl.int32,
    planes: tl.constexpr,
    nodes: tl.constexpr,
    outputs: tl.constexpr,
    cells: tl.constexpr,
    relu: tl.constexpr,
) -> None:
    """Run one iteration on some ``cells``. The ``result`` is the next state or, with a ``readout``, the outputs.

    The first has no ``state``, and only those after a merge have a ``coarser`` one.
    ``pixel_taps`` is (9, planes, nodes), and ``state_taps`` is (9, nodes in, nodes out).
    """
    area = height * width
    cell = tl.program_id(0).to(tl.int64) * cells + tl.arange(0, cells)
    exists = cell < area
    node = tl.arange(0, nodes)
    net = tl.zeros((cells, nodes), tl.float32) + tl.load(bias + node)[None, :]

    for tap in tl.static_range(9):
        y = cell // width + (tap // 3 - 1)
        x = cell % width + (tap % 3 - 1)
        inside = exists & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        for plane in tl.static_range(planes):
            pixel = tl.load(pixels + (plane * height + y) * width + x, inside, 0.0)
            net += pixel[:, None] * tl.load(pixel_taps + (tap * planes + plane) * nodes + node)[None, :]
        if state is not None:
            seen = tl.load(state + (y * width + x)[:, None] * nodes + node[None, :], inside[:, None], 0.0)
            if coarser is not None:
                coarse_cell = y // 2 * (width // 2) + x // 2
                coarse = tl.load(coarser + coarse_cell[:, None] * nodes + node[None, :], inside[:, None], 0.0)
                seen = ((seen.to(tl.float32) + coarse.to(tl.float32)) * _MERGE_GAIN).to(seen.dtype)
            matrix = tl.load(state_taps + (tap * nodes + node[:, None]) * nodes + node[None, :])
            net = tl.dot(seen, matrix, net, input_precision="ieee")

    # Triton has no tanh on every make of card.
    active = tl.maximum(net, 0.0) if relu else 2 * tl.sigmoid(2 * net) - 1
    active *= tl.load(gain + node)[None, :]
    if readout is None:
        tl.store(result + cell[:, None] * nodes + node[None, :], active, exists[:, None])
    else:
        for output in tl.static_range(outputs):
            weights = readout + output * (nodes + 1)
            value = tl.sum(active * tl.load(weights + node)[None, :], 1) + tl.load(weights + nodes)
            tl.store(result + output * area + cell, value, exists)


class FusedNetwork:
    """From float32 (inputs, rows, columns) to float32 (outputs, rows, columns). With ``half``, states are float16."""

    def __init__(self, program: Program, filters: Filters, device: torch.device, *, half: bool) -> None:
        self._program = program
        self._dtype = torch.float16 if half else torch.float32
        self._pixel_taps = to_tensor(filters.inputs.transpose(0, 3, 4, 2, 1), device)
        self._state_taps = to_tensor(filters.state.transpose(0, 3, 4, 2, 1), device, self._dtype)
        self._bias = to_tensor(filters.bias, device)
        self._gain = to_tensor(filters.gain, device)
        self._readout = to_tensor(filters.readout, device)

    def __call__(self, planes: torch.Tensor) -> torch.Tensor:
        levels = input_levels(self._program, planes.contiguous())
        state: Any = None
        coarser = None
        stack = []
        for step in self._program.steps:
            match step:
                case Pool():
                    stack.append(state)
                    state = functional.avg_pool2d(state.permute(2, 0, 1)[None], 2)[0].permute(1, 2, 0).contiguous()
                case Merge():
                    state, coarser = stack.pop(), state
                case Update(spacing, iteration):
                    state, coarser = self._update(levels[spacing], state, coarser, iteration), None
        return state

    def _update(self, pixels: torch.Tensor, state: Any, coarser: Any, iteration: int) -> torch.Tensor:
        """Return the next state or, after the last iteration, the outputs."""
        cell = self._program.cell
        planes, height, width = pixels.shape
        is_last = iteration == len(self._program.spacings) - 1
        if is_last:
            result = pixels.new_empty((cell.outputs, height, width))
        else:
            result = pixels.new_empty((height, width, cell.size), dtype=self._dtype)
        matrix = self._program.matrices[iteration]
        cells = _SUMS // cell.size
        iterate[(triton.cdiv(height * width, cells),)](
            pixels,
            state,
            coarser,
            result,
            self._pixel_taps[matrix],
            self._state_taps[matrix],
            self._bias[iteration],
            self._gain[iteration],
            self._readout if is_last else None,
            height,
            width,
            planes=planes,
            nodes=cell.size,
            outputs=cell.outputs,
            cells=cells,
            relu=cell.activation == "relu",
        )
        return result
