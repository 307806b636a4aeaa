"""Stage two for a bend: a stiff sheet that is fitted to the votes, in place of a matrix."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ommatid.compiled import imaging

# Keeps a sheet in place where nothing votes, as a share of its stiffness.
_ANCHORING = 1e-6


@dataclass(frozen=True, eq=False)
class Sheet:
    """A smooth displacement of an image's pixels.

    Attributes
    ----------
    nodes : ndarray of shape (2, rows, columns)
        The displacement in x and in y, in pixels, at nodes that are spread evenly from the image's
        first pixel to its last. Between them it is linear.
    shape : tuple of int
        The image's rows and columns.
    """

    nodes: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def flat(cls, shape: tuple[int, ...], cells: int) -> "Sheet":
        """Return a displacement field that moves nothing, with this many ``cells`` along the longer side."""
        counts = [1 + max(2, round(cells * side / max(shape))) for side in shape]
        return cls(np.zeros((2, *counts)), shape)

    @property
    def spacing(self) -> np.ndarray:
        """The pixels between its rows, and between its columns."""
        return (np.array(self.shape) - 1) / (np.array(self.nodes.shape[1:]) - 1)

    @property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the columns of the image at which its nodes lie."""
        rows, columns = (
            np.arange(count) * step for count, step in zip(self.nodes.shape[1:], self.spacing, strict=True)
        )
        return rows, columns

    @property
    def folds(self) -> bool:
        """Whether it lays any part of the image over another."""
        down = np.diff(self.nodes, axis=1) / self.spacing[0]
        across = np.diff(self.nodes, axis=2) / self.spacing[1]
        # The Jacobian's determinant is least at one of a cell's corners.
        for x_down, y_down in (down[:, :, :-1], down[:, :, 1:]):
            for x_across, y_across in (across[:, :-1], across[:, 1:]):
                if ((1 + x_across) * (1 + y_down) <= x_down * y_across).any():
                    return True
        return False

    def with_cells(self, cells: int) -> "Sheet":
        """Return the same displacement on other nodes."""
        return Sheet(self.on_grid(*Sheet.flat(self.shape, cells).places), self.shape)

    def on_grid(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the displacement (2, rows, columns) at each of these rows and columns of the image."""
        down, across = self.weights(rows, columns)
        return down @ self.nodes @ across.T

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the displacement (2, ...) at any points. Beyond the image it is that of the border."""
        row_step, column_step = self.spacing
        return np.array(
            [imaging.remap(plane, x / column_step, y / row_step, imaging.LINEAR)[0] for plane in self.nodes]
        )

    def weights(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's share in these rows, as (rows, nodes), and the same for the columns."""
        shares = []
        for wanted, places, step in zip((rows, columns), self.places, self.spacing, strict=True):
            distances = np.abs(wanted.clip(0, places[-1])[:, None] - places)
            shares.append((1 - distances / step).clip(0))
        return shares[0], shares[1]


class NodeVotes(NamedTuple):
    """The votes around each node, in pixels of their level.

    Attributes
    ----------
    trust : ndarray of shape (3, rows, columns)
        The sums of Pxx, Pxy and Pyy.
    pull : ndarray of shape (2, rows, columns)
        The sums of P v.
    level : int
        That of the votes.
    """

    trust: np.ndarray
    pull: np.ndarray
    level: int

    @classmethod
    def pooled(cls, votes: np.ndarray, sheet: Sheet, level: int) -> "NodeVotes":
        """Pool the five planes of votes on a whole level at the nodes."""
        x, y, xx, xy, yy = votes
        planes = np.stack([xx, xy, yy, xx * x + xy * y, xy * x + yy * y])
        down, across = sheet.weights(*(np.arange(side) * 2**level for side in x.shape))
        sums = (down.T.astype(np.float32) @ planes @ across.astype(np.float32)).astype(float)
        return cls(sums[:3], sums[3:], level)


def fit_sheet(sheet: Sheet, votes: NodeVotes, stiffness: float) -> Sheet:
    """Return the sheet that minimises the votes' misfit plus ``stiffness`` times the sheet's bending energy."""
    unit = 2**votes.level
    rows, columns = sheet.nodes.shape[1:]
    bending, bands = _bending(rows, columns)
    # A second difference is a curvature times a cell's area, and the energy counts once for that area.
    weight = stiffness * unit**2 / sheet.spacing.prod()

    # The unknowns are x and y of each node in turn, so the normal matrix is banded.
    normal = weight * bands
    xx, xy, yy = votes.trust.reshape(3, -1)
    normal[0, 0::2] += xx + _ANCHORING * weight
    normal[0, 1::2] += yy + _ANCHORING * weight
    normal[1, 0::2] += xy
    right = votes.pull.reshape(2, -1).T - weight * (bending @ sheet.nodes.reshape(2, -1).T) / unit
    change = linalg.solveh_banded(normal, right.ravel(), overwrite_ab=True, lower=True, check_finite=False)
    return Sheet(sheet.nodes + unit * change.reshape(-1, 2).T.reshape(2, rows, columns), sheet.shape)


@lru_cache(maxsize=8)
def _bending(rows: int, columns: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the quadratic form of a plane's squared second differences.

    Its lower bands follow, for x and y in turn.
    """

    def form(count: int, order: int) -> sparse.csr_array:
        differences = np.diff(np.eye(count), order, axis=0)
        return sparse.csr_array(differences.T @ differences)

    down = sparse.kron(form(rows, 2), form(columns, 0))
    across = sparse.kron(form(rows, 0), form(columns, 2))
    twist = sparse.kron(form(rows, 1), form(columns, 1))
    bending = sparse.csr_array(down + across + 2 * twist)

    lower = sparse.tril(sparse.kron(bending, sparse.eye(2), format="coo"), format="coo")
    lower.eliminate_zeros()
    bands = np.zeros((4 * columns + 1, 2 * rows * columns), order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    return bending, bands
