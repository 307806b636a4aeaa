"""Placing all frames at once from the links between them, by robust least squares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from ommatid.registration.motions import step_matrices, steps_of, with_unit_depth
from ommatid.registration.stacks.links import Link

_ROUNDS = 6
# A link loses half of its weight where it disagrees with the others by this many pixels, or planes.
_TOLERATED_PIXELS = 1.0
_TOLERATED_PLANES = 0.5
# Interpolation biases a link by about this many pixels, however clean its frames are.
_LEAST_UNCERTAINTY = 0.002


class Place(NamedTuple):
    """The ``matrix`` from the anchor's pixels into a frame's, and the frame's shift in depth."""

    matrix: np.ndarray
    depth_shift: float


def chained(links: Sequence[Link], anchor: int) -> dict[int, Place]:
    """Return the place of each frame that the links join to the anchor, by way of the fewest links."""
    between = {(link.source, link.target): link for link in links}
    order, parents = csgraph.breadth_first_order(_adjacency(links, anchor + 1), anchor, directed=False)
    places = {anchor: Place(np.eye(3), 0.0)}
    for frame in order[1:].tolist():
        parent = int(parents[frame])
        matrix, depth = places[parent]
        if link := between.get((parent, frame)):
            places[frame] = Place(link.matrix @ matrix, depth + link.depth_shift)
        else:
            link = between[frame, parent]
            places[frame] = Place(np.linalg.solve(link.matrix, matrix), depth - link.depth_shift)
    return places


def first_of_largest_group(links: Sequence[Link]) -> int:
    """Return the first of the most frames that are joined to each other."""
    _, groups = csgraph.connected_components(_adjacency(links, 1), directed=False)
    return int(np.argmax(groups == np.bincount(groups).argmax()))


def adjusted(places: dict[int, Place], links: Sequence[Link], shape: tuple[int, ...], motion: str) -> dict[int, Place]:
    """Return the places that suit all links best. The first one is the anchor, of this ``shape``, and stays."""
    numbers = {frame: number for number, frame in enumerate(places)}
    links = [link for link in links if link.source in numbers]
    if not links:
        return places
    sources = np.array([numbers[link.source] for link in links])
    targets = np.array([numbers[link.target] for link in links])
    frames = sparse.eye_array(len(places), format="csr")
    differences = (frames[targets] - frames[sources])[:, 1:]

    measured = np.array([link.matrix for link in links])
    measured_depths = np.array([link.depth_shift for link in links])
    precisions = 1 / (np.array([link.uncertainty for link in links]) ** 2 + _LEAST_UNCERTAINTY**2)
    matrices = np.array([place.matrix for place in places.values()])
    depths = np.array([place.depth_shift for place in places.values()])
    for _ in range(_ROUNDS):
        # What each link would add to its target's place, as a step in the anchor's coordinates.
        residuals = steps_of(np.linalg.solve(matrices[targets], measured @ matrices[sources]), shape)
        pixels = np.linalg.norm(residuals, axis=1) * max(shape) / 2
        steps = _solved(differences, precisions / (1 + (pixels / _TOLERATED_PIXELS) ** 2), residuals)
        matrices[1:] = with_unit_depth(matrices[1:] @ step_matrices(steps, shape, motion), shape, motion)

        planes = measured_depths - (depths[targets] - depths[sources])
        depths[1:] += _solved(differences, 1 / (1 + (planes / _TOLERATED_PLANES) ** 2), planes[:, None])[:, 0]
    return {frame: Place(matrices[number], float(depths[number])) for frame, number in numbers.items()}


def _adjacency(links: Sequence[Link], least_count: int) -> sparse.csr_array:
    ends = np.array([(link.source, link.target) for link in links], np.int32).reshape(-1, 2)
    count = max(least_count, ends.max(initial=0) + 1)
    return sparse.csr_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(count, count))


def _solved(differences: sparse.csr_array, weights: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Weighted least squares, for each column of ``wanted``."""
    weighted = differences.T @ sparse.diags_array(weights)
    return splu(sparse.csc_array(weighted @ differences), permc_spec="MMD_AT_PLUS_A").solve(weighted @ wanted)
