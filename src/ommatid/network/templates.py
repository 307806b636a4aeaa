"""Classical cellular networks (Chua and Yang 1988) as a special case of the cell (Anderson 2013, section 4.3)."""

import numpy as np
from numpy.typing import ArrayLike

from ommatid.errors import InputError
from ommatid.network.cell import Cell
from ommatid.network.lattice import Grid
from ommatid.network.network import Network

_MIDDLE = 4


def from_template(
    feedback: ArrayLike, control: ArrayLike, bias: float, *, iterations: int = 10, initial_state: float = 0.0
) -> tuple[Network, np.ndarray]:
    """Load a classical cellular network into a cell.

    Time is discrete: ``y = clip(A * y + B * u + z, -1, 1)``, where ``*`` correlates. Black is 1 and white is -1.

    Parameters
    ----------
    feedback, control : array_like of shape (3, 3)
        The templates A and B.
    bias : float
        The threshold z.
    iterations : int
        Steps of time.
    initial_state : float
        Every cell's y before the first step.

    Returns
    -------
    network : Network
        It takes u as inputs of shape (batch, 1, rows, columns).
    weights : ndarray
        The templates as its flat weights.

    Raises
    ------
    InputError
        If a template is not 3x3.

    Examples
    --------
    >>> edges = [[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]]
    >>> network, weights = from_template(np.zeros((3, 3)), edges, -1, iterations=1)
    >>> network.run(weights, np.ones((1, 1, 3, 3)))[0, 0, 1]
    array([ 1., -1.,  1.], dtype=float32)
    """
    a = np.asarray(feedback, float)
    b = np.asarray(control, float)
    if a.shape != (3, 3) or b.shape != (3, 3):
        raise InputError(f"the templates have shapes {a.shape} and {b.shape}; give two of 3x3")
    cell = Cell(pixels=1, window=8, nodes=1, activation="saturate")
    network = Network(cell, Grid(8), iterations, initial_state)

    # A cell's matrix lists its neighbours first, and then its own last state.
    from_neighbours = np.delete(a.ravel(), _MIDDLE)
    from_itself = a.ravel()[_MIDDLE]
    scaling_weight = 1.0
    return network, np.concatenate([b.ravel(), from_neighbours, [from_itself, bias, scaling_weight]])
