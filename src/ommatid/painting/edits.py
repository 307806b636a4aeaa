"""What the page may ask to change in a project, and how each change is taken back."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from ommatid.detection.detector import BACKGROUND
from ommatid.detection.training import SMALLEST_SIDE
from ommatid.errors import InputError
from ommatid.painting.box_table import Box
from ommatid.painting.brush import covered_places
from ommatid.painting.project import Project
from ommatid.painting.settings import MOST_CLASSES, Colour, Name, PaintClass, check_names, default_class

_REMEMBERED_EDITS = 1000
Id = Annotated[str, Meta(max_length=64)]
Index = Annotated[int, Meta(ge=0, le=10**7)]
Coordinate = Annotated[float, Meta(ge=-(10**7), le=10**7)]
Rectangle = tuple[Coordinate, Coordinate, Coordinate, Coordinate]


class _Edit(msgspec.Struct, tag_field="kind"):
    """The page sends an edit again until it hears that it is saved, so each has an ``id`` and is done only once."""

    id: Id


class _OnImage(_Edit):
    """The ``name`` is only compared. An edit may have waited for a later run, in which the numbers are others."""

    image: Index
    name: str


class Stroke(_OnImage, tag="stroke"):
    """The ``label`` 0 erases."""

    plane: Index
    label: Index
    size: Annotated[float, Meta(ge=1, le=256)]
    points: Annotated[list[tuple[Coordinate, Coordinate]], Meta(min_length=1)]


class AddBox(_OnImage, tag="box"):
    """The ``label`` 0 rejects a false alarm."""

    label: Index
    box: Rectangle


class RemoveBox(_OnImage, tag="unbox"):
    box: Rectangle


class Revert(_Edit, tag="revert"):
    """Undo another edit. To redo that, revert this one."""

    of: Id


class AddClass(_Edit, tag="add-class"):
    pass


class ChangeClass(_Edit, tag="class"):
    label: Index
    name: Name
    colour: Colour


class RemoveClass(_Edit, tag="remove-class"):
    """Only the last can go, since the others' values stand in the label images."""

    label: Index


Edit = Stroke | AddBox | RemoveBox | Revert | AddClass | ChangeClass | RemoveClass
# Makes a change, and gives the change that takes it back.
Change = Callable[[], "Change"]


class Editor:
    """Makes edits in a project's memory. Saving is up to the caller."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._ways_back: OrderedDict[str, Change | None] = OrderedDict()

    def apply(self, edit: Edit) -> None:
        """Refuses one that does not suit the project, which is then unchanged."""
        with self._project.lock:
            if edit.id not in self._ways_back:
                self._ways_back[edit.id] = self._make(edit)
            if len(self._ways_back) > _REMEMBERED_EDITS:
                self._ways_back.popitem(last=False)

    def _make(self, edit: Edit) -> Change | None:
        classes = self._project.settings.classes
        if getattr(edit, "label", 0) > len(classes):
            raise InputError("that class has been removed; choose another")
        match edit:
            case Stroke():
                return self._stroke(edit)
            case AddBox():
                return self._swap_boxes([], [self._new_box(edit)])
            case RemoveBox():
                return self._swap_boxes([box for box in self._project.boxes if _is_at(box, edit.name, edit.box)], [])
            case Revert():
                way_back = self._ways_back.get(edit.of)
                if way_back is None:
                    raise InputError("that step is too old to undo; use the eraser")
                return way_back()
            case AddClass():
                self._set_classes((*classes, default_class(len(classes) + 1)))
            case ChangeClass():
                self._change_class(edit)
            case RemoveClass():
                self._remove_class(edit.label)
        return None

    def _number(self, edit: _OnImage) -> int:
        names = self._project.pictures.names
        if edit.image < len(names) and names[edit.image] == edit.name:
            return edit.image
        if edit.name not in names:
            raise InputError(f"{edit.name} is not among the images any more; put it back")
        return names.index(edit.name)

    def _stroke(self, stroke: Stroke) -> Change:
        number = self._number(stroke)
        shape = self._project.pictures[number].plane(stroke.plane).size
        places = covered_places(stroke.points, stroke.size, shape)
        return self._paint(number, stroke.plane, places, np.full(len(places), stroke.label, np.uint8), None)

    def _paint(
        self, number: int, plane: int, places: np.ndarray, values: np.ndarray, expected: np.ndarray | None
    ) -> Change:
        """Where the ``expected`` values have been painted over since, as from another tab, that stays."""
        labels = self._project.labels(number)
        pixels = labels.planes[plane].reshape(-1)
        old = pixels[places]
        changes = (old != values) if expected is None else (old == expected)
        places, values, old = places[changes], values[changes], old[changes]
        if len(places):
            self._project.name_classes_up_to(int(values.max()))
            pixels[places] = values
            labels.is_saved = False
            self._project.note_change(number, plane)
        return partial(self._paint, number, plane, places, old, values)

    def _new_box(self, edit: AddBox) -> Box:
        picture = self._project.pictures[self._number(edit)]
        if len(picture.planes) > 1:
            raise InputError(f"{edit.name} is a stack, and the detector takes single images; use the brush")
        x, y, width, height = edit.box
        size = picture.planes[0].size[::-1]
        corner, end = np.clip([[x, y], [x + width, y + height]], 0, size).round(1)
        if min(end - corner) < SMALLEST_SIDE:
            raise InputError("that box is too small; drag it around a whole object")
        label = self._project.settings.classes[edit.label - 1].name if edit.label else BACKGROUND
        return Box(edit.name, label, *corner.tolist(), *(end - corner).round(1).tolist())

    def _swap_boxes(self, old: list[Box], new: list[Box]) -> Change:
        boxes = self._project.boxes
        removed = [box for box in boxes if any(_is_at(box, other.image, other[2:]) for other in old)]
        added = [box for box in new if box not in boxes]
        self._project.boxes = [box for box in boxes if box not in removed] + added
        return partial(self._swap_boxes, added, removed)

    def _change_class(self, edit: ChangeClass) -> None:
        classes = list(self._project.settings.classes)
        old_name = classes[edit.label - 1].name
        classes[edit.label - 1] = PaintClass(edit.name.strip(), edit.colour)
        self._set_classes(tuple(classes))
        new_name = classes[edit.label - 1].name
        self._project.boxes = [
            box._replace(label=new_name) if box.label == old_name != BACKGROUND else box for box in self._project.boxes
        ]

    def _remove_class(self, label: int) -> None:
        project = self._project
        *others, last = project.settings.classes
        if label != len(others) + 1 or len(others) < 2:
            raise InputError("only the last class can be removed, and two must stay")
        planes = (plane for number in sorted(project.painted) for plane in project.labels(number).planes)
        if any(box.label == last.name for box in project.boxes) or any((plane == label).any() for plane in planes):
            raise InputError(f"{last.name} has strokes or boxes; erase those first")
        self._set_classes(tuple(others))

    def _set_classes(self, classes: tuple[PaintClass, ...]) -> None:
        if len(classes) > MOST_CLASSES:
            raise InputError(f"the limit is {MOST_CLASSES} classes; use one of those")
        check_names(classes)
        self._project.settings = replace(self._project.settings, classes=classes)


def _is_at(box: Box, image: str, rectangle: tuple) -> bool:
    return box.image == image and box[2:] == tuple(rectangle)
