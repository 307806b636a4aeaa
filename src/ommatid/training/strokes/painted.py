"""Strokes as lists of pixels, and patches of the images around them. No work here grows with an image's size."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ommatid.images.tiles import Tile, round_up, with_halo
from ommatid.intensity.standardisation import Standardisation, Statistics
from ommatid.operators.pairs import Pair
from ommatid.operators.targets.classes import UNLABELLED, value_keys

# An image is cut into squares. A patch is one of them, with enough around it for the cell's states to be nearly exact.
SQUARE = 128
MARGIN = 24
# A patch is padded to hold at least one crop, and to whole cells of any pyramid that fits a crop.
CROP = 64
_ALIGNMENT = 16


@dataclass(frozen=True, eq=False)
class Strokes:
    """One image's painted pixels.

    Attributes
    ----------
    places : ndarray
        Their flat indices, in rising order.
    values : ndarray
        Their stored values, as one row.
    numbers : ndarray
        The stroke that each belongs to, from 0. A stroke is a set of touching pixels of one class.
    """

    places: np.ndarray
    values: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, pair: Pair) -> "Strokes":
        """Take the strokes of a label image in which 0 is unlabelled."""
        truth = pair.truth
        # In a large image most rows have no paint, and a row's extremes are quick to find.
        by_row = truth.reshape(len(truth), -1)
        painted_rows = np.flatnonzero((by_row.max(axis=1) != 0) | (by_row.min(axis=1) != 0))
        painted = value_keys(truth[painted_rows]) != 0
        if pair.known is not None:
            painted &= pair.known[painted_rows]
        among_rows, columns = np.divmod(np.flatnonzero(painted), truth.shape[1])
        rows = painted_rows[among_rows]
        places, values = rows * truth.shape[1] + columns, truth[rows, columns][None]
        return cls(places, values, _number_strokes(places, value_keys(values)[0], truth.shape[1]))

    @property
    def count(self) -> int:
        """How many numbers its strokes take up."""
        return int(self.numbers.max(initial=-1)) + 1

    @cached_property
    def digest(self) -> bytes:
        """A hash of the painted places and their values."""
        return hashlib.sha256(self.places.tobytes() + value_keys(self.values).astype(float).tobytes()).digest()

    def select(self, is_kept: np.ndarray) -> "Strokes":
        """Return only those of the painted pixels."""
        return Strokes(self.places[is_kept], self.values[:, is_kept], self.numbers[is_kept])

    def resized(self, old: Sequence[int], new: Sequence[int]) -> "Strokes":
        """Return them on an image of another size. However thin a stroke is, it stays."""
        rows, columns = np.divmod(self.places, old[1])
        rows, columns = (2 * rows + 1) * new[0] // (2 * old[0]), (2 * columns + 1) * new[1] // (2 * old[1])
        places, first = np.unique(rows * new[1] + columns, return_index=True)
        return Strokes(places, self.values[:, first], self.numbers[first])

    def not_in(self, other: "Strokes | None") -> np.ndarray:
        """Say for each pixel whether the other strokes lack it or give it another class."""
        if other is None or len(other.places) == 0:
            return np.ones(len(self.places), bool)
        nearest = np.searchsorted(other.places, self.places).clip(max=len(other.places) - 1)
        same_place = other.places[nearest] == self.places
        return ~(same_place & (value_keys(other.values)[0, nearest] == value_keys(self.values)[0]))


def _number_strokes(places: np.ndarray, keys: np.ndarray, width: int) -> np.ndarray:
    """Return the connected component of each painted pixel, among its eight neighbours of the same value."""
    links = []
    for down, right in ((0, 1), (1, -1), (1, 0), (1, 1)):
        wanted = places + down * width + right
        found = np.searchsorted(places, wanted).clip(max=len(places) - 1)
        column = places % width + right
        is_linked = (places[found] == wanted) & (keys[found] == keys) & (column >= 0) & (column < width)
        links.append([np.flatnonzero(is_linked), found[is_linked]])
    ends = np.hstack(links)
    graph = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(places), len(places)))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


class Painted(NamedTuple):
    """An image that has strokes.

    Attributes
    ----------
    image : ndarray
        In its stored type.
    statistics : Statistics
        How to standardise it.
    places, labels, is_new, numbers : ndarray
        For each painted pixel its flat place, in rising order; its class; whether the model has yet to learn it; and
        the number of its stroke, among those of all the images.
    """

    image: np.ndarray
    statistics: Statistics
    places: np.ndarray
    labels: np.ndarray
    is_new: np.ndarray
    numbers: np.ndarray

    @property
    def squares(self) -> tuple[int, int]:
        """How many rows and columns of squares it has."""
        return -(-self.image.shape[0] // SQUARE), -(-self.image.shape[1] // SQUARE)


class PaintedPatch(NamedTuple):
    """A square of an image, with its margin.

    Attributes
    ----------
    planes : ndarray of float32, of shape (channels, rows, columns)
        Standardised.
    labels : ndarray of int8
        The class of each pixel under a stroke, and `UNLABELLED` elsewhere.
    is_new, is_image : ndarray of bool
        The pixels under new strokes, and those that are no padding.
    numbers : ndarray
        The stroke of each painted pixel within the square, row by row.
    square : Tile
        Where the square lies in it.
    is_typical : bool
        Whether it was drawn by chance, and so speaks for the image as a whole.
    """

    planes: np.ndarray
    labels: np.ndarray
    is_new: np.ndarray
    is_image: np.ndarray
    numbers: np.ndarray
    square: Tile
    is_typical: bool


def has_all_classes(images: Sequence[Painted], class_count: int) -> bool:
    """Say whether each class has strokes, which one may lack after a reduction."""
    return bool(np.bincount(np.concatenate([painted.labels for painted in images]), minlength=class_count).all())


def choose_patches(
    images: Sequence[Painted],
    standardisation: Standardisation,
    most_painted: int,
    most_typical: int,
    rng: np.random.Generator,
) -> list[PaintedPatch]:
    """Return some patches with strokes, among them new strokes and each class, and some from anywhere."""
    first_numbers = np.cumsum([0, *(np.prod(painted.squares) for painted in images)])
    typical = rng.choice(first_numbers[-1], min(most_typical, first_numbers[-1]), replace=False).tolist()
    # The first turn, with one square for new strokes and one for each class, is never cut short.
    first_turn = 2 + max(int(painted.labels.max(initial=0)) for painted in images)
    wanted = _painted_squares(images, first_numbers, rng)[: max(most_painted, first_turn)]

    patches = []
    for number in sorted({*wanted, *typical}):
        index = int(np.searchsorted(first_numbers, number, side="right")) - 1
        row, column = divmod(int(number - first_numbers[index]), images[index].squares[1])
        patches.append(_cut(images[index], standardisation, row * SQUARE, column * SQUARE, number in typical))
    return patches


def _painted_squares(images: Sequence[Painted], first_numbers: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Return the numbers of all squares with strokes.

    New strokes and the classes take turns, so any first few are fair.
    """
    by_image = []
    for painted, first in zip(images, first_numbers, strict=False):
        rows, columns = np.divmod(painted.places, painted.image.shape[1])
        by_image.append(first + rows // SQUARE * painted.squares[1] + columns // SQUARE)
    squares = np.concatenate(by_image)
    labels = np.concatenate([painted.labels for painted in images])
    is_new = np.concatenate([painted.is_new for painted in images])

    groups = [is_new, *(labels == label for label in range(labels.max() + 1))]
    queues = [rng.permutation(np.flatnonzero(np.bincount(squares[group]))) for group in groups]
    turns = np.concatenate([np.arange(len(queue)) for queue in queues])
    in_turn = np.concatenate(queues)[np.argsort(turns, kind="stable")]
    return list(dict.fromkeys(in_turn.tolist()))


def _cut(painted: Painted, standardisation: Standardisation, top: int, left: int, is_typical: bool) -> PaintedPatch:
    height, width = painted.image.shape[:2]
    square = slice(top, min(top + SQUARE, height)), slice(left, min(left + SQUARE, width))
    (rows, columns), inner = with_halo(square, MARGIN, (height, width))
    planes = standardisation.apply(painted.image[rows, columns], painted.statistics, (rows, columns))

    # As in `apply`, the image is mirrored where it falls short.
    padding = [(0, max(CROP, round_up(side, _ALIGNMENT)) - side) for side in planes.shape[1:]]
    is_image = np.pad(np.ones(planes.shape[1:], bool), padding)
    planes = np.pad(planes, [(0, 0), *padding], "symmetric")

    in_rows = np.arange(*np.searchsorted(painted.places, [rows.start * width, rows.stop * width]))
    down, right = np.divmod(painted.places[in_rows], width)
    inside = (right >= columns.start) & (right < columns.stop)
    pixels = down[inside] - rows.start, right[inside] - columns.start
    labels = np.full(is_image.shape, UNLABELLED, np.int8)
    labels[pixels] = painted.labels[in_rows[inside]]
    is_new = np.zeros_like(is_image)
    is_new[pixels] = painted.is_new[in_rows[inside]]
    in_square = (down >= top) & (down < square[0].stop) & (right >= left) & (right < square[1].stop)
    return PaintedPatch(planes, labels, is_new, is_image, painted.numbers[in_rows[in_square]], inner, is_typical)
