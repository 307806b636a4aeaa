"""Stage one: each cell's vote v, meaning template(x) = warped(x + v), and its 2x2 confidence P.

Votes are five planes: vx, vy, Pxx, Pxy, Pyy. A matrix lets a cell on an edge vote only across that edge.
"""

from functools import cache

import numpy as np

from ommatid.compiled.compiler import kernel
from ommatid.compiled.imaging import blur
from ommatid.registration.pairs.comparison import ViewPairs
from ommatid.trained import TrainedNetwork
from ommatid.trained.model import shipped_network

LOG_RANGE = (-6, 4)


def lucas_kanade(views: ViewPairs) -> np.ndarray:
    """Return the least-squares displacement of each neighbourhood."""
    pooled = blur(views.products(), 2.0)
    _solve(pooled.reshape(6, -1), views.voting.ravel())
    return pooled[:5]


@kernel
def _solve(planes: np.ndarray, voting: np.ndarray) -> None:
    """Turn pooled products into votes, in place."""
    for i in range(len(voting)):
        xx = planes[0, i] + np.float32(0.001)
        xy = planes[1, i]
        yy = planes[2, i] + np.float32(0.001)
        xe, ye, determinant = planes[3, i], planes[4, i], xx * yy - xy * xy
        x, y = (yy * xe - xy * ye) / determinant, (xx * ye - xy * xe) / determinant
        trust = np.float32(voting[i]) / (max(planes[5, i] - x * xe - y * ye, np.float32(0)) + np.float32(0.1))
        planes[0, i] = x
        planes[1, i] = y
        planes[2, i] = xx * trust
        planes[3, i] = xy * trust
        planes[4, i] = yy * trust


def cell_inputs(views: ViewPairs) -> np.ndarray:
    """Return the products and the size of the local correlation, since the cell itself cannot multiply."""
    return np.concatenate([views.products(), np.abs(views.correlation)[None]]).swapaxes(0, 1)


@cache
def shipped_cell() -> TrainedNetwork:
    """Return the network that ``scripts/train_voting_cell.py`` makes."""
    return shipped_network("ommatid.registration.pairs", "voting_cell.safetensors")


def cell(views: ViewPairs) -> np.ndarray:
    """Return the cellular network's votes. It gives v and the Cholesky factor of P: log l1, l2 and log l3."""
    x, y, log_first, second, log_third = shipped_cell().run(cell_inputs(views)).swapaxes(0, 1)
    first, third = np.exp(log_first.clip(*LOG_RANGE)), np.exp(log_third.clip(*LOG_RANGE))
    return np.stack([x, y, *(part * views.voting for part in (first**2, first * second, second**2 + third**2))])
