"""How boxes overlap, and suppression of doubles. A box is x, y, width, height."""

import numpy as np
from scipy.spatial import KDTree

_EDGE = 2


def centres(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., :2] + boxes[..., 2:] / 2


def overlaps(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the intersection over the union, and over the smaller box. The two broadcast.

    >>> [round(float(share), 2) for share in overlaps(np.array([0, 0, 4, 4]), np.array([2, 0, 2, 2]))]
    [0.25, 1.0]
    """
    shared = (
        (np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]))
        .clip(0)
        .prod(axis=-1)
    )
    area_a, area_b = a[..., 2:].prod(axis=-1), b[..., 2:].prod(axis=-1)
    return shared / (area_a + area_b - shared), shared / np.minimum(area_a, area_b)


def touching(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the pairs (i, j) of boxes that may meet, and their `overlaps`, without comparing all with all."""
    if not len(a) or not len(b):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0)
    reach = (a[:, 2:].max(axis=0) + b[:, 2:].max(axis=0)) / 2
    near = KDTree(centres(a) / reach).sparse_distance_matrix(
        KDTree(centres(b) / reach), 1, p=np.inf, output_type="ndarray"
    )
    return near["i"], near["j"], *overlaps(a[near["i"]], b[near["j"]])


def most_overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return for each box of ``a``, its largest `overlaps` with any of ``b``, as two rows."""
    i, _, *shares = touching(a, b)
    most = np.zeros((2, len(a)))
    for row, share in zip(most, shares, strict=True):
        np.maximum.at(row, i, share)
    return most


def suppress(boxes: np.ndarray, scores: np.ndarray, union: float, smaller: float = 1.1) -> np.ndarray:
    """Return the indices, best first, of boxes that overlap no better kept one by these shares."""
    order = np.argsort(-scores, kind="stable")
    i, j, of_union, of_smaller = touching(boxes[order], boxes[order])
    rivals = (i < j) & ((of_union > union) | (of_smaller > smaller))
    kept = [True] * len(order)
    for better, worse in sorted(zip(i[rivals].tolist(), j[rivals].tolist(), strict=True)):
        kept[worse] = kept[worse] and not kept[better]
    return order[np.array(kept, bool)]


def clipped(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the boxes' parts within an image."""
    low = boxes[:, :2].clip(0, shape[1::-1])
    high = (boxes[:, :2] + boxes[:, 2:]).clip(0, shape[1::-1])
    return np.hstack([low, high - low])


def is_cut(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Say which boxes come within two pixels of the image's edge, so that their object may be cut."""
    return (boxes[:, :2] <= _EDGE).any(axis=1) | (boxes[:, :2] + boxes[:, 2:] >= np.array(shape[1::-1]) - _EDGE).any(
        axis=1
    )
