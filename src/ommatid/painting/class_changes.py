"""Adding, changing and removing a project's classes. Each function returns the change that takes it back."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from ommatid.detection.detector import BACKGROUND
from ommatid.errors import InputError
from ommatid.painting import changes
from ommatid.painting.edits import Change, in_turn
from ommatid.painting.project import Project
from ommatid.projects.settings import MOST_CLASSES, PaintClass, check_names, default_class


def add_class(project: Project) -> Change:
    """Add a class. It takes the value of a removed one only when there is no other."""
    classes = project.settings.classes
    names = {each.name.casefold() for each in classes}
    values = [each.value for each in classes]
    candidates = map(default_class, (*range(max(values) + 1, MOST_CLASSES + 1), *range(1, max(values))))
    for candidate in candidates:
        if candidate.value not in values and candidate.name.casefold() not in names:
            return _insert(project, len(classes), candidate, partial(in_turn, []))
    raise InputError(f"the limit is {MOST_CLASSES} classes; use one of those")


def _insert(project: Project, place: int, paint_class: PaintClass, restore_marks: Change) -> Change:
    classes = list(project.settings.classes)
    if any(each.value == paint_class.value for each in classes):
        raise InputError(f"another class has taken the place of {paint_class.name}; remove that one first")
    classes.insert(place, paint_class)
    _set_classes(project, classes)
    restore_marks()
    return partial(remove_class, project, paint_class.value)


def change_class(project: Project, new: PaintClass) -> Change:
    """Give a class another name or colour, or say whether it is counted. Its boxes follow its name."""
    old = project.settings.class_of(new.value)
    _set_classes(project, [new if each == old else each for each in project.settings.classes])
    project.boxes = [
        box._replace(label=new.name) if box.label == old.name != BACKGROUND else box for box in project.boxes
    ]
    return partial(change_class, project, old)


def remove_class(project: Project, value: int) -> Change:
    """Remove a class with its strokes and its boxes. Its examples stay as plain objects."""
    paint_class, classes = project.settings.class_of(value), project.settings.classes
    if len(classes) == 1:
        raise InputError("one class must stay; add another first")
    steps: list[Change] = [
        partial(changes.swap_boxes, project, [box for box in project.boxes if box.label == paint_class.name], [])
    ]
    for number in sorted(project.painted):
        labels = project.labels(number)
        for plane in sorted(labels.painted):
            if len(places := np.flatnonzero(labels.planes[plane] == value)):
                steps.append(partial(changes.paint, project, number, plane, places, 0))
    for name, patches in project.patches.items():
        if examples := [patch for patch in patches if patch.is_example and patch.value == value]:
            plain = [replace(patch, is_example=False) for patch in examples]
            steps.append(partial(changes.swap_patches, project, name, examples, plain))

    restore_marks = in_turn(steps)
    _set_classes(project, [each for each in classes if each != paint_class])
    return partial(_insert, project, classes.index(paint_class), paint_class, restore_marks)


def _set_classes(project: Project, classes: list[PaintClass]) -> None:
    check_names(tuple(classes))
    project.change_settings(classes=tuple(classes))
