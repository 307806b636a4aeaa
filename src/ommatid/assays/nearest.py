"""The object that lies nearest to each pixel, within a reach."""

import numpy as np

from ommatid.compiled.compiler import kernel

Array = np.ndarray


def nearest_objects(labels: Array, reach: float, sides: Array) -> tuple[Array, Array]:
    """Return each voxel's nearest label, or 0 beyond the ``reach``; and its squared distance from that.

    This is an exact Euclidean distance transform, axis by axis, for voxels with these three ``sides``. Of two objects
    at one distance the lower label wins, so that the result does not depend on the window.
    """
    owners = labels.astype(np.uint32, order="C")
    squares = np.where(owners > 0, np.float32(0), np.float32(np.inf))
    most = np.float32(reach**2 * (1 + 1e-6))
    for axis in np.flatnonzero(np.greater(labels.shape, 1)):
        shape = (int(np.prod(labels.shape[:axis])), labels.shape[axis], -1)
        owners, squares = _spread(owners.reshape(shape), squares.reshape(shape), np.float32(sides[axis]), most)
    return owners.reshape(labels.shape), squares.reshape(labels.shape)


@kernel
def _spread(owners: Array, squares: Array, side: float, most: float) -> tuple[Array, Array]:
    """Offer each pixel's owner to the pixels before and after it along the middle axis."""
    new_owners, new_squares = owners.copy(), squares.copy()
    outer, length, inner = owners.shape
    for slab in range(outer):
        for place in range(length):
            for line in range(inner):
                owner = owners[slab, place, line]
                if owner == 0:
                    continue
                for direction in (-1, 1):
                    other = place + direction
                    # Beyond another pixel of an object, that pixel is the nearer one.
                    while 0 <= other < length and squares[slab, other, line] > 0:
                        square = np.float32(squares[slab, place, line] + (side * (other - place)) ** 2)
                        if square > most:
                            break
                        best = new_squares[slab, other, line]
                        if square < best or (square == best and owner < new_owners[slab, other, line]):
                            new_owners[slab, other, line], new_squares[slab, other, line] = owner, square
                        other += direction
    return new_owners, new_squares
