"""Classical cellular networks (Chua and Yang 1988) as a special case of the cell (Anderson 2013, section 4.3)."""

import numpy as np
from numpy.typing import ArrayLike

from ommatid.errors import InputError
from ommatid.network.cell import Cell
from ommatid.network.lattice import Grid
from ommatid.network.network import Network


def from_template(
    feedback: ArrayLike, control: ArrayLike, bias: float, *, iterations: int = 10, initial_state: float = 0.0
) -> tuple[Network, np.ndarray]:
    """The network and weights of the 3x3 templates A (``feedback``) and B (``control``), and z (``bias``).

    Time is discrete: ``y = clip(A * y + B * u + z, -1, 1)``, where ``*`` correlates. Black is 1 and white is -1.

    >>> edges = from_template(np.zeros((3, 3)), [[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]], -1, iterations=1)
    >>> edges[0].run(edges[1], np.ones((1, 1, 3, 3)))[0, 0, 1]
    array([ 1., -1.,  1.], dtype=float32)
    """
    a, b = np.asarray(feedback, float), np.asarray(control, float)
    if a.shape != (3, 3) or b.shape != (3, 3):
        raise InputError(f"the templates have shapes {a.shape} and {b.shape}; give two of 3x3")
    network = Network(Cell(pixels=1, window=8, nodes=1, activation="saturate"), Grid(8), iterations, initial_state)
    return network, np.concatenate([b.ravel(), np.delete(a.ravel(), 4), [a[1, 1], bias, 1.0]])
