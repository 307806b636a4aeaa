"""Making the page's edits in a project's memory, each only once, and taking them back."""

from collections import OrderedDict
from functools import partial
from pathlib import Path

import numpy as np

from ommatid.detection.detector import BACKGROUND
from ommatid.detection.training import SMALLEST_SIDE
from ommatid.errors import InputError
from ommatid.io.marks.outlines import Outline
from ommatid.io.model_file import READY_MADE
from ommatid.objects.editing import Replacement
from ommatid.painting import changes, class_changes, edits
from ommatid.painting.box_table import Box
from ommatid.painting.brush import covered_places
from ommatid.painting.edits import Change, Edit
from ommatid.painting.labels import REMEMBERED_EDITS
from ommatid.painting.project import Project
from ommatid.painting.scenes import Scenes
from ommatid.painting.starting import read_start, start_from
from ommatid.projects.settings import PaintClass


class Editor:
    """Saving is up to the caller. ``scenes`` has the objects that the page shows."""

    def __init__(self, project: Project, scenes: Scenes) -> None:
        self._project = project
        self._scenes = scenes
        self._ways_back: OrderedDict[str, tuple[int, Change]] = OrderedDict()

    def apply(self, edit: Edit) -> None:
        """Make an edit. Refuse one that does not suit the project, which is then unchanged."""
        if edit.id not in self._ways_back:
            # Preparing may take long, and needs no lock.
            change = self._prepared(edit)
            with self._project.lock:
                self._ways_back[edit.id] = self._project.generation, change()
        if len(self._ways_back) > REMEMBERED_EDITS:
            self._ways_back.popitem(last=False)

    def _prepared(self, edit: Edit) -> Change:
        project = self._project
        if label := getattr(edit, "label", 0):
            project.settings.class_of(label)
        match edit:
            case edits.Stroke():
                return self._stroke(edit)
            case edits.AddBox():
                return partial(changes.swap_boxes, project, [], [self._new_box(edit)])
            case edits.RemoveBox():
                return partial(changes.swap_boxes, project, [Box(edit.name, "", *edit.box)], [])
            case edits.ChangeObject():
                return partial(changes.swap_patches, project, edit.name, *self._replacement(edit))
            case edits.Revert():
                generation, way_back = self._ways_back.get(edit.of, (None, None))
                if way_back is None or generation != project.generation:
                    raise InputError("that step is too old to undo; use the eraser")
                return way_back
            case edits.AddClass():
                return partial(class_changes.add_class, project)
            case edits.ChangeClass():
                changed = PaintClass(edit.name.strip(), edit.colour, edit.label, edit.is_counted)
                return partial(class_changes.change_class, project, changed)
            case edits.RemoveClass():
                self._check_removable(edit.label)
                return partial(class_changes.remove_class, project, edit.label)
            case edits.LimitSizes():
                return partial(changes.set_settings, project, sizes=edit.sizes)
            case edits.DrawRegion():
                return partial(changes.set_region, project, _region(edit))
            case edits.Start():
                return self._start(edit)

    def _number(self, edit: edits.OnImage) -> int:
        """Return the number of an edit's image, and remember which picture that is."""
        number = self._project.pictures.numbers.get(edit.name)
        if number is None:
            raise InputError(f"{edit.name} is not among the images any more; put it back")
        self._project.note_marked(number)
        return number

    def _stroke(self, stroke: edits.Stroke) -> Change:
        if not self._scenes.takes_strokes:
            raise InputError("the model in use finds whole objects, which strokes cannot correct; use the object tools")
        number = self._number(stroke)
        places = covered_places(stroke.points, stroke.size, self._project.pictures[number].plane(stroke.plane).size)
        return partial(changes.paint, self._project, number, stroke.plane, places, stroke.label)

    def _new_box(self, edit: edits.AddBox) -> Box:
        picture = self._project.pictures[self._number(edit)]
        if len(picture.planes) > 1:
            raise InputError(f"{edit.name} is a stack, and the detector takes single images; use the brush")
        x, y, width, height = edit.box
        size = picture.planes[0].size[::-1]
        corner, end = np.clip([[x, y], [x + width, y + height]], 0, size).round(1)
        if min(end - corner) < SMALLEST_SIDE:
            raise InputError("that box is too small; drag it around a whole object")
        label = self._project.settings.class_of(edit.label).name if edit.label else BACKGROUND
        return Box(edit.name, label, *corner.tolist(), *(end - corner).round(1).tolist())

    def _replacement(self, edit: edits.ChangeObject) -> Replacement:
        scene = self._scenes.as_shown(self._number(edit), edit.plane)
        editor = scene.editor(edit.plane)
        value = edit.label if edit.label in scene.network_classes else scene.network_classes[0]
        match edit.tool:
            case "remove":
                return editor.remove(edit.points)
            case "cut":
                return editor.cut(edit.points)
            case "merge":
                return editor.merge(edit.points)
            case "add" if len(edit.points) == 1:
                return editor.add(edit.points[0], scene.found.seen, value)
            case "add":
                return editor.outline(edit.points, value)
        if edit.label in (0, scene.found.ground_class):
            raise InputError("the background holds no objects; choose another class, or use Remove")
        return editor.classify(edit.points, edit.label)

    def _check_removable(self, value: int) -> None:
        settings = self._project.settings
        if (settings.start or settings.lessons) and value in self._scenes.network_classes:
            name = settings.class_of(value).name
            raise InputError(f"{name} is a class of the model in use; to leave it out, take the tick from its count")

    def _start(self, edit: edits.Start) -> Change:
        project = self._project
        if edit.is_ready_made:
            channel = edit.channel or project.settings.channel
            model = read_start(Path(READY_MADE["nuclei"]), project.listing, channel, project.settings.axis_options)

        def change() -> Change:
            settings = project.settings
            way_back = partial(changes.set_settings, project, start=settings.start, classes=settings.classes)
            if edit.is_ready_made:
                start_from(project, model)
            elif settings.lessons or project.painted_planes():
                raise InputError("the model has learned from your corrections; take those back first")
            else:
                project.change_settings(start="")
            return way_back

        return change


def _region(edit: edits.DrawRegion) -> tuple[Outline, ...]:
    if not edit.points:
        return ()
    ring = np.array(edit.points)
    if len(ring) < 3 or np.ptp(ring, axis=0).min() < 4:
        raise InputError("that region is too small; drag around all that should be counted")
    return (Outline([[ring]], {}),)
