"""What a network learns of each pixel of an object: its distance from the outline, and the way to the middle."""

import numpy as np

from ommatid.objects.distances import distances_within

Array = np.ndarray
_MOST_DEPTH = 1024
# One sparse solve does so many pixels' objects.
_PIXELS_A_SOLVE = 50_000
_NEIGHBOURS = ((-1, 0), (1, 0), (0, -1), (0, 1))


def inscribed_radii(labels: Array) -> Array:
    """Return the inscribed radius of each object from 1 on. No number may be missing."""
    radii = np.zeros(int(labels.max()) + 1, np.float32)
    np.maximum.at(radii, labels.ravel(), distances_within(labels.astype(np.int32), _MOST_DEPTH).ravel())
    return radii[1:]


def fields(labels: Array) -> Array:
    """Return (rows, columns, 3): the distance over its object's largest, and a unit vector down and right.

    The vector is the gradient of heat that flows from an object's middle to its outline, which the image's edge is not.
    """
    from skimage.measure import label

    # Heat cannot cross a gap, so each piece has a middle of its own.
    pieces = label(labels, connectivity=1).astype(np.int32)
    result = np.zeros((*labels.shape, 3), np.float16)
    radii = np.append(np.float32(1), inscribed_radii(pieces))
    result[..., 0] = distances_within(pieces, _MOST_DEPTH) / radii[pieces]

    places = np.flatnonzero(pieces)
    places = places[np.argsort(pieces.flat[places], kind="stable")]
    starts = np.flatnonzero(np.diff(pieces.flat[places], prepend=0))
    cuts = starts[np.flatnonzero(np.diff(starts // _PIXELS_A_SOLVE)) + 1]
    unknowns = np.zeros(labels.shape, np.int32)
    for some in np.split(places, cuts) if len(places) else []:
        rows, columns = np.divmod(some, labels.shape[1])
        unknowns[rows, columns] = np.arange(len(some))
        result[rows, columns, 1:] = _flows(pieces, unknowns, rows, columns)
    return result


def _flows(pieces: Array, unknowns: Array, rows: Array, columns: Array) -> Array:
    """Return the flows at the pixels of some whole pieces, in the order of their ``unknowns``."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    count = len(rows)
    piece_numbers = pieces[rows, columns]
    # Beyond the image a pixel is its own neighbour, so no heat leaves there. The last unknown is the cold outside.
    neighbours = []
    for down, right in _NEIGHBOURS:
        there = (rows + down).clip(0, len(pieces) - 1), (columns + right).clip(0, pieces.shape[1] - 1)
        neighbours.append(np.where(pieces[there] == piece_numbers, unknowns[there], count))
    entries = (np.ones(4 * count), (np.tile(np.arange(count), 4), np.concatenate(neighbours)))
    adjacency = sparse.csc_array(entries, (count, count + 1))[:, :count]
    # The small loss keeps it solvable for a piece that fills the image.
    laplacian = sparse.csc_array((4 + 1e-9) * sparse.eye_array(count) - adjacency)

    sources = np.zeros(count)
    sources[_middles(piece_numbers - piece_numbers[0], rows, columns)] = 1
    heat = np.append(splu(laplacian, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(sources), 0)
    above, below, left, right = heat[neighbours]
    gradient = np.column_stack([below - above, right - left])
    lengths = np.hypot(*gradient.T)[:, None]
    # At the middle the two sides cancel but for rounding.
    return np.divide(gradient, lengths, out=np.zeros_like(gradient), where=lengths > 1e-6 * heat[:-1, None])


def _middles(pieces: Array, rows: Array, columns: Array) -> Array:
    """Return each piece's pixel that is nearest its centroid. The pieces count from 0, in rising order."""
    areas = np.bincount(pieces)
    down, right = (along - (np.bincount(pieces, along) / areas)[pieces] for along in (rows, columns))
    return np.lexsort((np.hypot(down, right), pieces))[np.cumsum(areas) - areas]
