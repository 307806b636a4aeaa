"""The elementary changes of a project. Each returns the change that takes it back."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ommatid.errors import InputError
from ommatid.io.marks.outlines import Outline
from ommatid.objects.patches import Patch
from ommatid.painting.box_table import Box
from ommatid.painting.edits import Change
from ommatid.painting.labels import StrokeLayer
from ommatid.painting.project import Project


def paint(project: Project, number: int, plane: int, places: np.ndarray, value: int) -> Change:
    """Lay a stroke over all others on one plane of an image."""
    return _switch(project, number, project.labels(number).new_layer(plane, places, value))


def _switch(project: Project, number: int, layer: StrokeLayer) -> Change:
    project.note_change(number, layer.plane, project.labels(number).switch(layer))
    return partial(_switch, project, number, layer)


def swap_boxes(project: Project, old: Sequence[Box], new: Sequence[Box]) -> Change:
    """Take away the boxes at the places of some, whatever their labels are by now, and add others."""
    places = {(box.image, box[2:]) for box in old}
    removed = [box for box in project.boxes if (box.image, box[2:]) in places]
    kept = [box for box in project.boxes if box not in removed]
    added = [box for box in new if box not in kept]
    project.boxes = kept + added
    return partial(swap_boxes, project, added, removed)


def swap_patches(project: Project, name: str, old: Sequence[Patch], new: Sequence[Patch]) -> Change:
    """Replace some of an image's patches. Refuse that if another tab has changed the same object since."""
    patches = project.patches.get(name, ())
    kept = tuple(patch for patch in patches if patch not in old)
    if not set(old) <= set(patches) or _share_pixels(new, kept):
        raise InputError("that object has been changed again since; undo that change first")
    project.patches = project.patches | {name: (*kept, *new)}
    return partial(swap_patches, project, name, new, old)


def _share_pixels(some: Sequence[Patch], others: Sequence[Patch]) -> bool:
    """Say whether an object among some patches overlaps one among the others."""
    spans: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for plane, row, start, stop in (run for patch in some if patch.value for run in patch.runs):
        spans.setdefault((plane, row), []).append((start, stop))
    runs = (run for patch in others if patch.value and spans for run in patch.runs)
    return any(start < run[3] and run[2] < stop for run in runs for start, stop in spans.get(run[:2], ()))


def set_settings(project: Project, **changes: object) -> Change:
    """Replace some of the settings."""
    earlier = {name: getattr(project.settings, name) for name in changes}
    project.change_settings(**changes)
    return partial(set_settings, project, **earlier)


def set_region(project: Project, region: tuple[Outline, ...]) -> Change:
    """Replace the region in which objects count."""
    earlier, project.region = project.region, region
    return partial(set_region, project, earlier)
