"""The objects in a label image from any tool, which may be a mere mask, or use a number twice."""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np

from ommatid.errors import InputError
from ommatid.images.cache import TileCache
from ommatid.images.tiles import PlaneLike, Tile
from ommatid.objects.fragments import NO_ENDS, Fragments, Window, join_pixels
from ommatid.objects.labelling import Labelling, Parts, connected, label_plane
from ommatid.threads import Map

Array = np.ndarray
_TILE = (1024, 1024)
# With more than so many pieces to a number, the numbers do not stand for objects.
PIECES_A_NUMBER = 1.5
# A piece under this share of its number's largest is a crumb, and no evidence of that.
CRUMB = 0.1
_MANY_PIXELS = 2000
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PieceRule:
    """Takes labels. The pieces of one number are one object, as when another lies across it, unless they are far apart.

    ``name`` is for a note that a number stands for several objects. Without one there is no note.
    With ``apart``, each connected piece is an object.
    """

    name: str = ""
    apart: bool = False
    halo: int = 1

    def fragments(self, values: Array, window: Window) -> Fragments:
        """See `Rule`. A fragment's kind is its stored number."""
        return join_pixels(window, values, values, NO_ENDS)

    def objects(self, parts: Parts) -> Array:
        """See `Rule`."""
        properties = parts.properties
        if self.apart:
            return np.arange(len(properties))
        by_size = np.lexsort((-properties["area"], properties["kind"]))
        numbers, starts, counts = np.unique(properties["kind"][by_size], return_index=True, return_counts=True)
        largest = np.repeat(by_size[starts], counts)
        piece, main = properties[by_size], properties[largest]

        is_mask = len(numbers) == 1
        if is_mask or np.count_nonzero(piece["area"] >= CRUMB * main["area"]) > PIECES_A_NUMBER * len(numbers):
            is_near = largest == by_size
        else:
            gaps = [piece["top"] - main["bottom"], main["top"] - piece["bottom"]]
            gaps += [piece["left"] - main["right"], main["left"] - piece["right"]]
            is_near = np.max(gaps, axis=0) <= np.maximum(main["bottom"] - main["top"], main["right"] - main["left"])
        if self.name and not is_near.all():
            cause = "is a mask" if is_mask else "gives one number to pieces that lie apart"
            _log.info("%s %s, so each such piece counts as an object.", self.name, cause)
        return connected(len(properties), np.column_stack([by_size, largest])[is_near])


def objects_in(
    labels: PlaneLike, name: str, rule: PieceRule, cache: TileCache | None = None, parallel_map: Map = map
) -> Labelling:
    """Find the objects in one plane of labels. Refuse what is no label image."""
    if len(labels.shape) != 2 and labels.shape[2:] != (1,):
        raise InputError(f"{name} has {labels.shape[2]} channels; give labels, with one number for each pixel")
    found = label_plane(partial(_read, labels, name), rule, labels.shape[:2], _TILE, cache, parallel_map)
    areas = found.properties["area"]
    is_covered = 2 * areas.sum() > labels.shape[0] * labels.shape[1]
    if is_covered and np.count_nonzero(areas == 1) > max(_MANY_PIXELS, len(areas) / 2):
        raise InputError(f"{name} looks like a photograph, since most of its pieces are single pixels; give labels")
    return found


def renumbered(labels: Array, name: str, *, quiet: bool = False) -> Array:
    """Return a plane of labels with a number from 1 for each object."""
    return objects_in(labels, name, PieceRule("" if quiet else name))[:, :]


def _read(labels: PlaneLike, name: str, tile: Tile) -> Array:
    values = np.asarray(labels[tile])
    if (values.dtype.kind == "f" and not np.array_equal(values, np.rint(values))) or values.min() < 0:
        raise InputError(f"{name} has fractions or negative values; give labels, with 0 for the background")
    if values.dtype.kind != "b" and values.max() >= 2**63:
        raise InputError(f"{name} has labels of 2^63 or more; give labels, with 0 for the background")
    return np.array(values.reshape(values.shape[:2]), np.int64, order="C")
