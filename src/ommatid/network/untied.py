"""A network with shared weights, laid out so that each cell, or each copy of it, has its own.

One pass of the general kernel then gives each cell's share of a gradient, or the outputs for many sets of weights.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ommatid.errors import InputError
from ommatid.network.cell import Cell
from ommatid.network.links import Links
from ommatid.network.network import Network
from ommatid.network.own import Wired
from ommatid.network.windows import with_windows


def without_window(cell: Cell) -> Cell:
    """Return the cell with the same weights that takes `with_windows` of the inputs, and looks at no other pixel."""
    return replace(cell, pixels=0, window=0, externals=cell.input_columns) if cell.window else cell


def can_untie(network: Network, shape: tuple[int, ...]) -> bool:
    """Say whether it has one set of weights and one spacing, and inputs of this shape have no time axis."""
    lattice = network.lattice
    return lattice.weight_sets == 1 and max(network.spacings) == 1 and len(shape) == 2 + lattice.axes


@lru_cache(maxsize=8)
def _untied(network: Network, cells: tuple[int, ...], copies: int, cells_a_set: int) -> Network:
    """Return so many copies of the lattice in one row of cells."""
    count = math.prod(cells)
    links = network.lattice.links(cells)
    firsts = count * np.arange(copies)[:, None]
    repeated = Links(
        target=(firsts + links.target).ravel(),
        slot=np.tile(links.slot, copies),
        source=(firsts + links.source).ravel(),
        weight=np.tile(links.weight, copies),
    )
    sets = np.arange(copies * count) // cells_a_set
    lattice = Wired((copies * count,), repeated, network.lattice.neighbours, sets)
    return replace(network, cell=without_window(network.cell), lattice=lattice)


def _in_one_row(network: Network, inputs: np.ndarray) -> np.ndarray:
    """Reorder (batch, planes, cells...) to (1, columns, batch * cells)."""
    columns = with_windows(inputs, network.cell)
    return np.moveaxis(columns, 1, 0).reshape(1, columns.shape[1], -1)


def _joined(network: Network, weights: np.ndarray) -> np.ndarray:
    """Return rows of flat weights as one flat vector, which goes matrix by matrix."""
    return np.concatenate([weights[:, part].ravel() for part in network.layout.slices.values()])


def outputs_for_each(network: Network, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return the outputs before any hard limiter for each row of ``weights``, along a new first axis."""
    batch, _, *cells = inputs.shape
    untied = _untied(network, tuple(cells), len(weights) * batch, batch * math.prod(cells))
    row = np.tile(_in_one_row(network, inputs), len(weights))
    unlimited = replace(untied, cell=replace(untied.cell, hard_limit=False)) if network.cell.hard_limit else untied
    outputs = unlimited.run(_joined(network, weights), row)
    return np.moveaxis(outputs.reshape(-1, len(weights), batch, *cells), 0, 2)


def gradient_by_cell(network: Network, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the outputs, and for each the derivative of all outputs' sum by its own cell's copy of the weights."""
    if not can_untie(network, inputs.shape) or network.cell.outputs != 1:
        raise InputError(
            "the Jacobian by cell needs shared weights, one output, one spacing and no time axis; use the true one"
        )
    batch, _, *cells = inputs.shape
    count = batch * math.prod(cells)
    row = _in_one_row(network, inputs)
    untied = _untied(network, tuple(cells), batch, 1)
    tape = untied.tape(row.shape)
    outputs = tape.forward(_joined(network, np.broadcast_to(weights, (count, len(weights)))), row)
    gradient = tape.backward(np.ones_like(outputs))
    rows = np.hstack([gradient[part].reshape(count, -1) for part in untied.layout.slices.values()])
    return outputs.reshape(batch, 1, *cells), rows.reshape(batch, 1, *cells, -1)
