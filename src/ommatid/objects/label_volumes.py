"""The objects in a volume of labels from any tool, which may be a mere mask, or use a number twice."""

import logging

import numpy as np

from ommatid.images.cache import Shelf
from ommatid.images.image import Image
from ommatid.images.tiles import Source
from ommatid.objects.pieces import CRUMB, PIECES_A_NUMBER, PieceRule, objects_in
from ommatid.objects.stacks import Plane, Slices, planes_of
from ommatid.objects.stitching import numbered_by_plane, touching
from ommatid.threads import Map

_log = logging.getLogger(__name__)


def slices_in(
    pairs: list[tuple[Plane, Source | None]], shelf: Shelf | None, parallel_map: Map, as_numbered: bool
) -> list[Slices]:
    """A number is one object through the volume, unless this is a mask, or its planes were numbered one by one."""
    rule = PieceRule(apart=True)
    labellings = [objects_in(plane.pixels, plane.name, rule, shelf, parallel_map) for plane, _ in pairs]
    labels = [labelling.facts["kind"] for labelling in labellings]
    numbers = np.concatenate(labels)
    if len(numbers) and not as_numbered:
        pieces = touching(labellings, parallel_map)
        sizes = np.bincount(pieces, np.concatenate([labelling.facts["area"] for labelling in labellings]))
        distinct, of_slice = np.unique(numbers, return_inverse=True)
        largest = np.zeros(len(distinct))
        np.maximum.at(largest, of_slice, sizes[pieces])
        counted = np.unique(pieces[sizes[pieces] >= CRUMB * largest[of_slice]])
        if (len(distinct) == 1 and len(sizes) > 1) or len(counted) > PIECES_A_NUMBER * len(distinct):
            cause = "is a mask" if len(distinct) == 1 else "gives one number to pieces that lie apart"
            _log.info("%s %s, so each such piece counts as an object.", pairs[0][0].name.rsplit(" (plane")[0], cause)
            labels = numbered_by_plane(pieces, labellings)
    return [Slices(own, *pair, its) for own, pair, its in zip(labellings, pairs, labels, strict=True)]


def renumbered_volume(keys: np.ndarray, name: str) -> np.ndarray:
    """From (depths, rows, columns) of any values, with 0 for the background: a number from 1 for each object."""
    labels = np.where(keys == 0, 0, 1 + np.searchsorted(np.unique(keys), keys))
    planes = planes_of(Image(labels, "ZYX"), name)
    slices = slices_in([(plane, None) for plane in planes], None, map, as_numbered=False)
    return np.stack([own.labelling.renumbered(own.labels)[:, :] for own in slices])
