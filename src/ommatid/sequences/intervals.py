"""The 80% interval of a forecast: held-out errors, widened and narrowed with how much each node has moved of late."""

from dataclasses import dataclass

import numpy as np

from ommatid.sequences.linear_path import running_mean

COVERAGE = 0.8
# The rows over which a node's unrest fades, and the share of its usual unrest that it never falls below.
_SPAN, _LEAST_UNREST = 50, 0.2


def usual_unrest(levels: np.ndarray) -> np.ndarray:
    """Return each node's mean change from row to row."""
    changes = np.abs(np.diff(levels, axis=0))
    counts = np.maximum(1, (~np.isnan(changes)).sum(axis=0))
    return (np.nansum(changes, axis=0) / counts).clip(1e-9).astype(np.float32)


def unrest(levels: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return a running mean of the changes up to each row, in usual changes. A gap counts as a usual change."""
    changes = np.abs(np.diff(levels, axis=0, prepend=np.nan)) / usual
    return _LEAST_UNREST + running_mean(np.nan_to_num(changes, nan=1), _SPAN, np.ones_like(usual))


@dataclass(frozen=True, eq=False)
class Intervals:
    """``reach`` (2, horizon, nodes) is how far below and above a forecast its bounds lie, at an `unrest` of 1."""

    usual: np.ndarray
    reach: np.ndarray

    @property
    def are_known(self) -> bool:
        """Whether the model has learned how far its bounds lie. If not, ``reach`` is NaN."""
        return not np.isnan(self.reach).all()

    @classmethod
    def of(cls, errors: np.ndarray, unrests: np.ndarray, usual: np.ndarray) -> "Intervals":
        """Fit intervals to held-out ``errors`` (rows, horizon, nodes), which are NaN where they are unknown."""
        errors = np.ma.masked_invalid(errors / unrests[:, None])
        # A node without held-out readings is taken for a random walk.
        walk = usual * np.sqrt(np.arange(1, errors.shape[1] + 1))[:, None]
        sizes = np.where(errors.count(axis=0) > 0, np.abs(errors).mean(axis=0).filled(0), walk)

        # One node's errors are too few to show their tails, so the nodes share the shape of theirs.
        tails = []
        for ahead, own_sizes in enumerate(sizes):
            moving = own_sizes > 1e-6
            pooled = (errors[:, ahead, moving] / own_sizes[moving]).compressed()
            shares = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
            # This method makes room for the new error among the known ones, which matters when they are few.
            tails.append(np.quantile(pooled, shares, method="weibull") if len(pooled) > 1 else [-1.6, 1.6])
        low, high = np.array(tails).T
        reach = np.stack([low.clip(max=0), high.clip(0)])[..., None] * sizes
        return cls(usual, reach.astype(np.float32))
