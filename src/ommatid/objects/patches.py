"""A user's corrections of single objects, as a sparse layer of pixels over whatever a model finds.

A correction holds the pixels themselves, so it means the same after the model has been trained again.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from ommatid.images.frame import Frame
from ommatid.images.tiles import Block
from ommatid.objects.label_frame import LabelFrame

Array = np.ndarray
_Index = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class Patch(msgspec.Struct, frozen=True, cache_hash=True):
    """Pixels that are one object, or that are none.

    Attributes
    ----------
    runs : tuple
        Each has a plane of the file, a row, and the columns at which it starts and stops.
    value : int
        That of the object's class, or 0 if no object is there.
    is_example : bool
        Whether the user has chosen that class, which then holds whatever a classifier says.
    """

    runs: Annotated[tuple[tuple[_Index, _Index, _Index, _Index], ...], msgspec.Meta(min_length=1)]
    value: _Index
    is_example: bool = False


class FramePlace(NamedTuple):
    """A frame's ``shape`` in depths, rows and columns, and the number of its ``first_plane`` among all of its file."""

    shape: tuple[int, ...]
    first_plane: int = 0

    def holds(self, patch: Patch) -> bool:
        """Say whether a patch lies in this frame."""
        return 0 <= patch.runs[0][0] - self.first_plane < self.shape[0]

    def patch(self, places: Array, value: int, *, is_example: bool = False) -> Patch:
        """Make a patch of the pixels at these flat places, which are in rising order."""
        starts = np.flatnonzero((np.diff(places, prepend=-2) != 1) | (places % self.shape[2] == 0))
        depths, rows, columns = np.unravel_index(places[starts], self.shape)
        runs = np.column_stack(
            [depths + self.first_plane, rows, columns, columns + np.diff(starts, append=len(places))]
        )
        return Patch(tuple(map(tuple, runs.tolist())), value, is_example)

    def places(self, patch: Patch) -> Array:
        """Return the flat places of a patch's pixels."""
        planes, rows, starts, stops = np.array(patch.runs).T
        lengths = stops - starts
        firsts = np.ravel_multi_index((planes - self.first_plane, rows, starts), self.shape, mode="clip")
        return np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


class Corrected(NamedTuple):
    """A frame's objects with their corrections. Those that no patch touches keep their pixels and their labels.

    Attributes
    ----------
    frame : LabelFrame
        All the objects.
    patches : dict
        Under its label, the patch of each object that the user has made.
    redrawn : dict
        Under its label, the flat places of each of those, and of each object that has lost pixels to a patch.
    """

    frame: LabelFrame
    patches: dict[int, Patch]
    redrawn: dict[int, Array]


def corrected(found: LabelFrame, patches: Sequence[Patch], first_plane: int = 0) -> Corrected:
    """Lay those of a file's patches that lie in one frame over the objects that were found there.

    An object goes if the patches cover over half of it, and otherwise it loses only what they cover.
    """
    where = FramePlace(found.shape[:3], first_plane)
    places = {patch: where.places(patch) for patch in patches if where.holds(patch)}
    if not places:
        return Corrected(found, {}, {})
    beneath = {patch: values_at(found, some) for patch, some in places.items()}
    covered, firsts = np.unique(np.concatenate(list(places.values())), return_index=True)
    touched, counts = np.unique(np.concatenate(list(beneath.values()))[firsts], return_counts=True)
    touched, counts = touched[touched > 0], counts[touched > 0]
    is_replaced = 2 * counts > found.pixel_counts[np.searchsorted(found.labels, touched)]

    redrawn = {}
    for label in touched[~is_replaced].tolist():
        redrawn[label] = np.setdiff1d(places_of(found, label), covered, assume_unique=True)
    # An object of the user's takes the label of the one that it replaces, if that is still free.
    free_labels = set(touched[is_replaced].tolist())
    next_label = int(found.labels.max(initial=0)) + 1
    made = {}
    for patch in (patch for patch in places if patch.value):
        labels, shares = np.unique(beneath[patch], return_counts=True)
        by_share = labels[np.argsort(-shares, kind="stable")].tolist()
        label = next((label for label in by_share if label in free_labels), next_label)
        free_labels.discard(label)
        next_label += label == next_label
        made[label], redrawn[label] = patch, places[patch]
    untouched = found.relabelled(np.where(np.isin(found.labels, touched), 0, found.labels))
    return Corrected(with_objects(untouched, redrawn), made, redrawn)


def with_objects(frame: LabelFrame, objects: dict[int, Array]) -> LabelFrame:
    """Return the frame with more objects, which are given as flat places under their labels."""
    plane_size = frame.shape[1] * frame.shape[2]
    slices: list[dict[int, Array]] = [{} for _ in frame.labellings]
    for label, places in objects.items():
        for part in np.split(places, np.flatnonzero(np.diff(places // plane_size)) + 1):
            slices[part[0] // plane_size][label] = part % plane_size
    labellings = [each.with_objects(list(new.values())) for each, new in zip(frame.labellings, slices, strict=True)]
    labels = [np.append(old, list(new)) for old, new in zip(frame.plane_labels, slices, strict=True)]
    return LabelFrame(frame.info, labellings, labels, frame.left_out)


def values_at(frame: Frame, places: Array) -> Array:
    """Return a frame's first channel at some flat places. Only the box around them is read."""
    points = np.array(np.unravel_index(places, frame.shape[:3]))
    corner = points.min(axis=1)
    return frame[_block(corner, points.max(axis=1) + 1)][*(points - corner[:, None]), 0].astype(np.int64)


def places_of(frame: LabelFrame, label: int) -> Array:
    """Return the flat places of one object's pixels, in rising order."""
    corner, end = frame.bounds[np.searchsorted(frame.labels, label)]
    points = np.argwhere(frame[_block(corner, end)][..., 0] == label) + corner
    return np.ravel_multi_index(tuple(points.T), frame.shape[:3])


def _block(corner: Array, end: Array) -> Block:
    depths, rows, columns = map(slice, corner.tolist(), end.tolist())
    return depths, rows, columns
