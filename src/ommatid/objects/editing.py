"""The tools that change one object: remove, cut, merge, add and classify. Each gives the patches that do it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.tiles import tile_around
from ommatid.io.marks.filling import filled, window_around
from ommatid.io.marks.outlines import Outline
from ommatid.objects.patches import Corrected, FramePlace, Patch, places_of, values_at

Array = np.ndarray
# Points are (x, y) from the top left corner of a plane.
Points = Sequence[tuple[float, float]]
_ALL_NEIGHBOURS = np.ones((3, 3), bool)
# A part that a cut leaves is an object if it has so many pixels.
_LEAST_PART = 4
# An outline leaves a neighbour whole if it covers less than this share of it, and removes it if less is left.
_SLIGHT_SHARE = 0.25
# The radius of an object where there are no others to go by, and the side of a click's window in radii.
_USUAL_RADIUS = 12.0
_WINDOW_RADII = 10


class Replacement(NamedTuple):
    """The patches that an edit takes away, and those that it adds."""

    old: list[Patch]
    new: list[Patch]


@dataclass(frozen=True)
class ObjectEditor:
    """Edits the ``objects`` of a frame, on the plane at one ``depth``. In a volume, an object changes in all planes.

    ``values`` has the class of each of the objects' labels, as the network or the user has given it.
    """

    objects: Corrected
    values: Array
    where: FramePlace
    depth: int = 0

    def remove(self, points: Points) -> Replacement:
        """Remove the objects along a path."""
        labels = self._labels_along(points)
        return self._replacing(labels, [self.where.patch(self._places(label), 0) for label in labels])

    def classify(self, points: Points, value: int) -> Replacement:
        """Make the objects along a path examples of a class."""
        labels = self._labels_along(points)
        examples = [self.where.patch(self._places(label), value, is_example=True) for label in labels]
        return self._replacing(labels, examples)

    def merge(self, points: Points) -> Replacement:
        """Make one object of all those along a path. It has the class of the largest."""
        labels = self._labels_along(points)
        if len(labels) < 2:
            raise InputError("that touches only one object; drag from one object into another")
        parts = {label: self._places(label) for label in labels}
        largest = max(labels, key=lambda label: len(parts[label]))
        return self._replacing(labels, [self._like(largest, np.sort(np.concatenate(list(parts.values()))))])

    def cut(self, points: Points) -> Replacement:
        """Cut the objects that a line goes through. The line's own pixels go to the nearer part, so none is lost."""
        line = self._path(points)
        parts = {label: self._cut_apart(self._places(label), line) for label in self._labels_along(points)}
        labels = [label for label in parts if len(parts[label]) > 1]
        if not labels:
            raise InputError("that line cuts no object in two; draw it right across one")
        return self._replacing(labels, [self._like(label, part) for label in labels for part in parts[label]])

    def outline(self, points: Points, value: int) -> Replacement:
        """Add the object within an outline. It leaves a neighbour that it grazes whole, and cuts into any other."""
        shape = Outline([[np.array(points, float)]], {})
        window = window_around(shape, (slice(0, self.where.shape[1]), slice(0, self.where.shape[2])))
        places = self._flat(np.argwhere(filled(shape, window)) + [span.start for span in window])
        if len(places) < _LEAST_PART:
            raise InputError("that outline holds too few pixels; draw it around a whole object")

        beneath = values_at(self.objects.frame, places)
        is_taken = np.ones(len(places), bool)
        labels, rests = [], []
        for label, shared in zip(*np.unique(beneath[beneath > 0], return_counts=True), strict=True):
            whole = self._places(label)
            if shared < _SLIGHT_SHARE * len(whole) and 2 * shared < len(places):
                is_taken &= beneath != label
                continue
            labels.append(int(label))
            rest = np.setdiff1d(whole, places, assume_unique=True)
            if len(rest):
                is_object = len(rest) >= _SLIGHT_SHARE * len(whole)
                rests.append(self._like(label, rest) if is_object else self.where.patch(rest, 0))
        if not is_taken.any():
            raise InputError("that outline holds only parts of other objects; cut those first")
        return self._replacing(labels, [*rests, self.where.patch(places[is_taken], value)])

    def add(self, point: tuple[float, float], image: Frame, value: int) -> Replacement:
        """Add the object at a point: the pixels around it that are more like it than like the background."""
        areas = self.objects.frame.labellings[self.depth].properties["area"]
        radius = max(3.0, math.sqrt(np.median(areas) / math.pi)) if len(areas) else _USUAL_RADIUS
        [pixel] = self._path([point])
        window = tile_around(image.size, pixel.tolist(), round(_WINDOW_RADII * radius))
        corner = np.array([span.start for span in window])
        block = slice(self.depth, self.depth + 1), *window
        is_free = self.objects.frame[block][0, ..., 0] == 0
        if not is_free[*(pixel - corner)]:
            raise InputError("there is an object already; to redraw it, drag an outline around it")
        mask = _grown_from(pixel - corner, image[block][0], is_free, radius)
        return Replacement([], [self.where.patch(self._flat(np.argwhere(mask) + corner), value)])

    def _places(self, label: int) -> Array:
        return places_of(self.objects.frame, label)

    def _flat(self, pixels: Array) -> Array:
        return (self.depth * self.where.shape[1] + pixels[:, 0]) * self.where.shape[2] + pixels[:, 1]

    def _path(self, points: Points) -> Array:
        """Return the row and the column of each pixel along a path, as far as it lies in the plane."""
        size = np.array(self.where.shape[1:])
        corners = np.clip(np.array(points)[:, ::-1], -size, 2 * size)
        lengths = np.append(0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1)))
        if lengths[-1] > 20 * size.sum():
            raise InputError("that line is too long; draw it in parts")
        along = np.append(np.arange(0, lengths[-1], 0.5), lengths[-1])
        pixels = np.floor([np.interp(along, lengths, corners[:, axis]) for axis in (0, 1)]).astype(int).T
        pixels = pixels[((pixels >= 0) & (pixels < size)).all(axis=1)]
        if len(pixels) == 0:
            raise InputError("that lies outside the image; point within it")
        return np.unique(pixels, axis=0)

    def _labels_along(self, points: Points) -> list[int]:
        labels = np.unique(values_at(self.objects.frame, self._flat(self._path(points))))
        if not labels.any():
            raise InputError("there is no object there; point at one")
        return labels[labels > 0].tolist()

    def _like(self, label: int, places: Array) -> Patch:
        """Return a patch of these places, with the class of an object."""
        patch = self.objects.patches.get(label)
        value = int(self.values[np.searchsorted(self.objects.frame.labels, label)])
        return self.where.patch(places, value, is_example=bool(patch and patch.is_example))

    def _replacing(self, labels: Sequence[int], new: list[Patch]) -> Replacement:
        return Replacement([self.objects.patches[label] for label in labels if label in self.objects.patches], new)

    def _cut_apart(self, places: Array, line: Array) -> list[Array]:
        """Return the places of an object's parts. Each pixel goes with the nearest part in the plane in view."""
        depths, *pixels = np.unravel_index(places, self.where.shape)
        corner = np.min(pixels, axis=1)
        rows, columns = pixels - corner[:, None]
        is_inside = np.zeros((rows.max() + 1, columns.max() + 1), bool)
        is_inside[rows[depths == self.depth], columns[depths == self.depth]] = True
        pieces_before = ndimage.label(is_inside, _ALL_NEIGHBOURS)[0]
        crossed = line[((line >= corner) & (line < corner + is_inside.shape)).all(axis=1)] - corner
        is_crossed = np.isin(pieces_before, pieces_before[*crossed.T]) & is_inside
        is_crossed[*crossed.T] = False

        # Neighbours by a corner do not count, since they would reach across a slanting line.
        parts = ndimage.label(is_crossed)[0]
        parts[np.bincount(parts.ravel())[parts] < _LEAST_PART] = 0
        if not parts.any():
            return [places]
        nearest = ndimage.distance_transform_edt(parts == 0, return_distances=False, return_indices=True)
        owners = parts[*nearest][rows, columns]
        return [places[owners == owner] for owner in np.unique(owners)]


def _grown_from(seed: Array, pixels: Array, is_free: Array, radius: float) -> Array:
    """Return a mask of the object at a ``seed``. Where that has no edge within the window, it is a disc."""
    sigma = max(1.0, radius / 8)
    smooth = ndimage.gaussian_filter(pixels.astype(np.float32), (sigma, sigma, 0))
    background = np.median(smooth[is_free], axis=0)
    contrast = smooth[*seed] - background
    is_alike = is_free & ((smooth - background) @ contrast >= contrast @ contrast / 2)
    pieces = ndimage.label(is_alike)[0]
    mask = ndimage.binary_fill_holes(pieces == pieces[*seed]) & is_free
    has_leaked = mask.sum() > mask.size / 5 or not is_alike[*seed]
    if has_leaked:
        distances = np.hypot(*(np.indices(mask.shape) - seed[:, None, None]))
        return is_free & (distances <= radius)
    return mask
