"""The regression on long lags, against a loop over every node and row."""

import numpy as np
import pytest

from ommatid.sequences.long_lags import lag_changes
from ommatid.sequences.signals import LAGS


def slow_lag_changes(weights, levels, rows):
    nodes, lags, horizon = weights.shape
    changes = np.zeros((len(rows), horizon, nodes))
    for place, row in enumerate(rows):
        # The first level stands in for those before the start.
        earlier = np.arange(row - lags + 1, row).clip(0)
        for node in range(nodes):
            inputs = np.append(levels[earlier, node] - levels[row, node], 1)
            changes[place, :, node] = inputs @ weights[node]
    return changes


@pytest.mark.parametrize(
    ("nodes", "lags", "rows"),
    [(1, 12, np.arange(30)), (3, 20, np.array([25, 26, 90])), (17, 168, np.arange(100, 300))],
    ids=["from the start", "scattered rows", "several groups of nodes"],
)
def test_the_changes_are_those_of_a_loop(nodes, lags, rows):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(nodes, lags, 4)).astype(np.float32)
    history = rng.normal(size=(LAGS + 300, nodes)).astype(np.float32)
    expected = slow_lag_changes(weights, history[LAGS:], rows)
    np.testing.assert_allclose(lag_changes(weights, history, rows), expected, atol=1e-3)
