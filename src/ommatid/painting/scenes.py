"""The objects of a plane or a volume as the page shows them, which is as ``count`` gives them for the project."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.assays.regions import confined, outlined_frames
from ommatid.assays.selection import keep
from ommatid.errors import InputError
from ommatid.images.stack import ArrayLayout
from ommatid.io.marks.outlines import Outline
from ommatid.objects.classes import ObjectClasses
from ommatid.objects.editing import ObjectEditor
from ommatid.objects.objects import Objects
from ommatid.objects.table import size_column
from ommatid.operators.model import gives_objects
from ommatid.painting.display import tile_at
from ommatid.painting.finisher import Finisher
from ommatid.painting.found import FoundFrame, FoundFrames, Measured
from ommatid.painting.project import Project
from ommatid.projects.settings import SizeLimits

Array = np.ndarray
# The page asks for the outlines in blocks of this side.
OBJECT_BLOCK = 1024
_BINS = 40
_SHOWN_MEASURES = ("equivalent_diameter", "solidity", "intensity_mean")


@dataclass(frozen=True, eq=False)
class Scene:
    """One frame's objects under the project's ``classes``, its ``region`` and its limits of ``sizes``."""

    found: FoundFrame
    measured: Measured
    classes: ObjectClasses
    region: tuple[Outline, ...]
    sizes: SizeLimits

    @property
    def parts(self) -> tuple:
        """All that it is made of."""
        return self.found, self.measured, self.classes, self.region, self.sizes

    @property
    def network_classes(self) -> list[int]:
        """The classes that the network gives objects."""
        return self.found.classes.of_objects(self.found.ground)

    def editor(self, plane: int) -> ObjectEditor:
        """Return the tools for the objects in one plane."""
        objects, _, given, examples, _ = self.measured
        where = self.found.where
        return ObjectEditor(objects, np.where(examples > 0, examples, given), where, plane - where.first_plane)

    @cached_property
    def values(self) -> Array:
        """Each object's class."""
        return self.classes.decided(self.measured.table, self.measured.given, self.measured.examples)

    @cached_property
    def _in_region(self) -> Objects:
        frame = self.measured.objects.frame
        objects = Objects([frame], {"label": frame.labels} | self.measured.table, None, ArrayLayout("YX", frame.size))
        return (
            confined(objects, outlined_frames(self.region, Path("the region"), [frame]), map)
            if self.region
            else objects
        )

    @cached_property
    def is_within_limits(self) -> Array:
        """Which objects lie in the region and have a size that counts."""
        objects = self._in_region
        for condition in self.sizes.conditions:
            objects = keep(objects, condition)
        return np.isin(self.measured.objects.frame.labels, objects.table["label"])

    @cached_property
    def _is_of_counted_class(self) -> Array:
        return np.isin(self.values, list(self.classes.counted_names(self.found.ground)))

    @property
    def is_counted(self) -> Array:
        """Which objects the tables have."""
        return self.is_within_limits & self._is_of_counted_class

    @property
    def _size_column(self) -> str:
        """That of the limits, or else the one in the truest unit."""
        size = size_column(self.measured.objects.frame)
        true = next((name for name in (f"{size}_um2", f"{size}_um3") if name in self.measured.table), size)
        return self.sizes.column if self.sizes.conditions else true

    def tally(self) -> dict[str, Any]:
        """Return the count, that of each class, and a histogram of the sizes with bins of equal ratio."""
        is_counted = self.is_counted
        values, counts = np.unique(self.values[self.is_within_limits], return_counts=True)
        is_in_region = np.isin(self.measured.objects.frame.labels, self._in_region.table["label"])
        sizes = self.measured.table[self._size_column][is_in_region & self._is_of_counted_class]
        ends = [*sizes, *filter(None, (self.sizes.least, self.sizes.greatest))] or [1]
        edges = np.geomspace(min(ends) / 1.2, 1.2 * max(ends), _BINS + 1)
        return {
            "count": int(is_counted.sum()),
            "leftOut": int((~is_counted).sum()),
            "byClass": dict(zip(values.tolist(), counts.tolist(), strict=True)),
            "isVolume": self.found.image.is_volume,
            "column": self._size_column,
            "ends": [edges[0], edges[-1]],
            "histogram": np.histogram(sizes, edges)[0].tolist(),
        }

    def outlines(self, plane: int, row: int, column: int) -> list[dict[str, Any]]:
        """Return the objects whose boxes reach into one block of a plane."""
        frame, depth = self.measured.objects.frame, plane - self.found.where.first_plane
        down, across = tile_at(frame.size, OBJECT_BLOCK, row, column)
        boxes = frame.labellings[depth].properties
        is_inside = (boxes["bottom"] > down.start) & (boxes["top"] < down.stop)
        is_inside &= (boxes["right"] > across.start) & (boxes["left"] < across.stop)
        rows = frame.rows_of(depth)[is_inside]
        columns = {
            "label": frame.labels[rows].tolist(),
            "value": self.values[rows].tolist(),
            "isCounted": self.is_counted[rows].tolist(),
            "isExample": (self.measured.examples[rows] > 0).tolist(),
            "path": self.found.paths(self.measured, depth, rows),
        }
        return [dict(zip(columns, facts, strict=True)) for facts in zip(*columns.values(), strict=True)]

    def object_at(self, plane: int, x: int, y: int) -> dict[str, Any] | None:
        """Return the outline and a few measures of the object at a pixel, if there is one."""
        frame, depth = self.measured.objects.frame, plane - self.found.where.first_plane
        label = frame.plane(depth)[y : y + 1, x : x + 1].item() if y < frame.size[0] and x < frame.size[1] else 0
        if not label:
            return None
        rows = np.searchsorted(frame.labels, [label])
        table = self.measured.table
        names = [self._size_column, *(name for kind in _SHOWN_MEASURES for name in table if name.startswith(kind))]
        measures = {name: table[name][rows].item() for name in names if f"{name}_um" not in table and name in table}
        return {
            "label": label,
            "value": self.values[rows].item(),
            "isCounted": self.is_counted[rows].item(),
            "path": self.found.paths(self.measured, depth, rows)[0],
            "measures": {name: value for name, value in measures.items() if np.isfinite(value)},
        }


class Scenes:
    """Gives the scene of any plane, and remembers the last."""

    def __init__(self, project: Project, finisher: Finisher, found: FoundFrames) -> None:
        self._project = project
        self._finisher = finisher
        self._found = found
        self._last: Scene | None = None

    @property
    def takes_strokes(self) -> bool:
        """Whether strokes would change the model in use."""
        network, settings = self._finisher.finished.network, self._project.settings
        return not (settings.lessons or (settings.start and network and gives_objects(network)))

    @property
    def network_classes(self) -> tuple[int, ...]:
        """The classes that the network gives, with its background."""
        classes = self._finisher.finished.classes
        return classes.of_the_network if classes else ()

    def current(self, number: int, plane: int) -> Scene:
        """Return an image's objects under the newest model."""
        return self._scene(number, plane, is_any_model_good=False)

    def as_shown(self, number: int, plane: int) -> Scene:
        """Return the objects that the page was last given, even if the model has moved on since."""
        return self._scene(number, plane, is_any_model_good=True)

    def _scene(self, number: int, plane: int, *, is_any_model_good: bool) -> Scene:
        project = self._project
        network, classes, _ = self._finisher.finished
        if network is None or classes is None:
            raise InputError("there are no objects yet; paint two classes, or start from the ready-made nuclei")
        picture = project.pictures[number]
        found = self._found.get(network, picture, picture.frame_number(plane), is_any_model_good=is_any_model_good)
        measured = found.measured(project.patches.get(project.pictures.names[number], ()))
        parts = found, measured, classes, project.region, project.settings.sizes
        last = self._last
        if last is None or any(old is not new for old, new in zip(last.parts, parts, strict=True)):
            last = self._last = Scene(*parts)
        return last
