"""The objects that a network finds in one plane or volume, just as ``count`` does, and their corrections.

Finding them takes long, so it is done once for each network. After a correction, only the objects that it has
touched are measured and outlined again.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ommatid.images.stack import Stack
from ommatid.objects.intensities import Columns
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.patches import Corrected, Patch, corrected
from ommatid.objects.table import concatenate_tables, measure_columns, take_rows
from ommatid.objects.tracing import outlines
from ommatid.operators.model import Operator, make_predictor
from ommatid.painting.pictures import Picture
from ommatid.threads import working

Array = np.ndarray
_REMEMBERED_FRAMES = 8


class Measured(NamedTuple):
    """A frame's corrected ``objects``, with a row in each array for each of their labels.

    Attributes
    ----------
    table : dict of ndarray
        Their measures.
    given, examples : ndarray
        See `ObjectClasses.given`.
    identities : ndarray
        A number for each, which stays the same for as long as its pixels do.
    """

    objects: Corrected
    table: Columns
    given: Array
    examples: Array
    identities: Array


class FoundFrame:
    """The objects that a ``model`` finds in the frame of a picture that has this ``number``.

    Attributes
    ----------
    image, seen : Frame
        The frame with all its channels, and with those that the model takes.
    ground : int
        The index of the network's class that holds no objects.
    """

    def __init__(self, model: Operator, picture: Picture, number: int) -> None:
        predictor = make_predictor(model, split=True)
        assert predictor.finder is not None
        assert model.object_classes is not None
        self.model = model
        self.picture = picture
        self.image, self.where = picture.frames[number], picture.places[number]
        self.seen = predictor.intake.take(self.image)
        self.classes, self.ground = model.object_classes, predictor.finder.target.ground
        with working(None) as workers:
            self._labels = predictor.finder.find(self.seen, workers)
            self._table = measure_columns([self._labels], self._stack, workers.local)
        self._identities: dict[bytes, int] = {}
        self._paths: dict[tuple[int, int], str] = {}
        self._last: tuple[Sequence[Patch], Measured] | None = None
        self._lock = threading.Lock()

    @property
    def _stack(self) -> Stack:
        return Stack(lambda: iter([self.image]))

    @property
    def ground_class(self) -> int:
        """The value of the class that holds no objects."""
        return self.classes.of_the_network[self.ground]

    def measured(self, patches: Sequence[Patch]) -> Measured:
        """Return the objects with those of their file's patches that lie in this frame."""
        with self._lock:
            if self._last is None or self._last[0] is not patches:
                self._last = patches, self._measure(corrected(self._labels, patches, self.where.first_plane))
            return self._last[1]

    def _measure(self, objects: Corrected) -> Measured:
        """Measure the objects. Each one's identity is its row in the table of all that have ever been measured."""
        frame = objects.frame
        keys = {label: objects.redrawn[label].tobytes() for label in sorted(objects.redrawn)}
        if new := [label for label, key in keys.items() if key not in self._identities]:
            first_row = len(self._table["centroid_x"])
            self._table = concatenate_tables([self._table, measure_columns([_only(frame, new)], self._stack, map)])
            self._identities |= {keys[label]: row for row, label in enumerate(new, first_row)}
        identities = np.searchsorted(self._labels.labels, frame.labels)
        identities[np.searchsorted(frame.labels, list(keys))] = [self._identities[key] for key in keys.values()]
        given, examples = self.classes.given(self._labels, objects, self.ground)
        return Measured(objects, take_rows(self._table, identities), given, examples, identities)

    def paths(self, measured: Measured, depth: int, rows: Array) -> list[str]:
        """Return the outlines of some objects in the plane at one depth, as SVG paths."""
        frame = measured.objects.frame
        keys = [(depth, identity) for identity in measured.identities[rows].tolist()]
        labels = frame.labels[rows].tolist()
        if new := {label: key for label, key in zip(labels, keys, strict=True) if key not in self._paths}:
            some = _only(frame, list(new))
            for index, polygons in outlines(some.labellings[depth], frame.name):
                rings = (ring.ravel().tolist() for polygon in polygons for ring in polygon)
                path = "".join(f"M{' '.join(map(str, ring))}Z" for ring in rings)
                self._paths[new[some.plane_labels[depth][index]]] = path
        return [self._paths[key] for key in keys]


def _only(frame: LabelFrame, labels: Sequence[int]) -> LabelFrame:
    return frame.relabelled(np.where(np.isin(frame.labels, labels), frame.labels, 0))


class FoundFrames:
    """Remembers the last few. Any thread may ask for one."""

    def __init__(self) -> None:
        self._frames: OrderedDict[Hashable, FoundFrame] = OrderedDict()
        self._finding = threading.Lock()

    def get(self, model: Operator, picture: Picture, number: int, *, is_any_model_good: bool = False) -> FoundFrame:
        """Return the objects that a model finds in a frame; or, if any model is good, those that were found last."""
        key = picture.path, picture.stamp, number

        def remembered() -> FoundFrame | None:
            found = self._frames.get(key)
            return found if found and (is_any_model_good or found.model is model) else None

        if found := remembered():
            return found
        with self._finding:
            found = self._frames[key] = remembered() or FoundFrame(model, picture, number)
            self._frames.move_to_end(key)
            if len(self._frames) > _REMEMBERED_FRAMES:
                self._frames.popitem(last=False)
        return found
