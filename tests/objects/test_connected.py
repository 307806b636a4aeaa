"""Joining items by pairs, against SciPy; and giving holes to their outlines."""

import numpy as np
import pytest
from scenes import clouds
from scipy import sparse
from skimage.measure import points_in_poly

from ommatid import Objects
from ommatid.objects.labelling import connected
from ommatid.objects.tracing import outlines


@pytest.mark.parametrize("pair_count", [0, 40, 150, 900])
def test_each_item_gets_the_lowest_that_it_is_connected_to(pair_count):
    rng = np.random.default_rng(pair_count)
    path = rng.permutation(300)[:100]
    pairs = np.vstack([rng.integers(0, 300, (pair_count, 2)), np.column_stack([path[1:], path[:-1]])[:pair_count]])
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (300, 300))
    groups = sparse.csgraph.connected_components(graph, directed=False)[1]
    assert connected(300, pairs).tolist() == [np.argmax(groups == group) for group in groups]


def test_each_hole_of_a_porous_object_lies_in_its_own_piece():
    mask = np.pad(clouds(0, (70, 90), 1.0) > 0.47, [(9, 0), (30, 0)])
    mask[12:40, 40:70] = np.abs(np.indices((28, 30)) - 14).max(axis=0) % 4 < 2
    (labelling,) = Objects.from_labels(mask.astype(int), relabel=True).frames[0].labellings
    centres = np.argwhere(np.ones_like(mask))[:, ::-1] + 0.5
    covered = np.zeros(mask.size, int)
    for outer, *holes in (polygon for _, polygons in outlines(labelling, "") for polygon in polygons):
        covered += points_in_poly(centres, outer) & ~np.any([points_in_poly(centres, hole) for hole in holes], axis=0)
    np.testing.assert_array_equal(covered.reshape(mask.shape), mask)
