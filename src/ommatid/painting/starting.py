"""Starting a project from a model, in place of from strokes."""

from dataclasses import replace
from pathlib import Path

import msgspec

from ommatid.errors import InputError, attempt
from ommatid.images.channels import Channels
from ommatid.io.listing import Listing
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.sources import Source
from ommatid.objects.classes import ObjectClass, ObjectClasses
from ommatid.operators.model import Operator, intake_of, open_operator, operator_to_file
from ommatid.operators.targets import ClassTarget
from ommatid.painting.project import Project
from ommatid.projects.settings import MOST_CLASSES, default_class


def read_start(path: Path, listing: Listing, channel: str | None, options: AxisOptions) -> Operator:
    """Open a model, with the channel that it should take. Refuse one that suits none of the first few images."""
    model = open_operator(path)
    if not isinstance(model.target, ClassTarget) or model.target.class_count > MOST_CLASSES:
        raise InputError(f"{path} gives {model.target.describe()}; start from a model of masks, classes or objects")

    def for_image(image: Source) -> Operator:
        plane = next(open_stack(image, options).frames(volumes=False))
        taken = intake_of(model, channel).take(plane)
        model.standardisation.check_form(taken.plane(), taken.name)
        return replace(model, channels=Channels.choose(plane.info, channel)) if channel else model

    outcomes = []
    for image in listing.images[:3]:
        outcomes.append(attempt(for_image, image))
        if isinstance(outcomes[-1], Operator):
            return outcomes[-1]
    raise outcomes[0]


def start_from(project: Project, model: Operator) -> None:
    """Make a model the start of a project that has none and no strokes. Its classes become the project's."""
    checksum = operator_to_file(replace(model, channels=None)).checksum()
    if project.settings.start == checksum:
        return
    if project.settings.start or project.settings.lessons or project.painted_planes():
        raise InputError(f"{project.folder} has strokes or another start already; begin another project with -o")
    classes = model.object_classes or _numbered_classes(model)
    replace(model, object_classes=classes).save(project.files.start)
    painted = [
        msgspec.structs.replace(default_class(each.value), name=each.name, is_counted=each.is_counted)
        for each in classes.classes
    ]
    view = msgspec.structs.replace(project.settings.view, counting=True)
    project.change_settings(start=checksum, classes=tuple(painted), view=view)


def _numbered_classes(model: Operator) -> ObjectClasses:
    """Return a class for each of the network's, with the value that strokes on it should have."""
    target = model.target
    assert isinstance(target, ClassTarget)
    values = [int(value[0]) or 1 for value in target.values]
    if target.channels > 1 or len(set(values)) < len(values) or not all(0 < value <= MOST_CLASSES for value in values):
        values = list(range(1, len(values) + 1))
    names = ["Object" if len(values) == 2 else f"Class {value}" for value in values]
    names[target.ground] = "Background"
    return ObjectClasses(tuple(map(ObjectClass, values, names)), tuple(values))
