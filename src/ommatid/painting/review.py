"""Keeping marks off any other picture than the one that they were made on.

The marks of an image that is replaced, missing or broken are moved to ``set-aside``, and come back if it does.
"""

import logging
from pathlib import Path

from msgspec.structs import replace

from ommatid.errors import InputError, attempt
from ommatid.painting.box_table import read_box_table, write_box_table
from ommatid.painting.pictures import Picture
from ommatid.painting.project import Project
from ommatid.projects.files import ProjectFiles
from ommatid.projects.settings import MarkedImage

_log = logging.getLogger(__name__)


def review_images(project: Project) -> None:
    """Compare each marked image with its file. No edit may come meanwhile."""
    project.save()
    pictures = project.pictures
    # Marks from an older release or another program belong to the picture that is there when they are first seen.
    boxed = {pictures.numbers[box.image] for box in project.boxes if box.image in pictures.numbers}
    for marked_number in project.painted | boxed:
        attempt(project.note_marked, marked_number)

    has_moved = False
    for name, marked in project.settings.marked.items():
        number = pictures.numbers.get(name)
        if number is not None and pictures.stamp(number) == marked.stamp:
            continue
        picture = None if number is None else attempt(pictures.current, number)
        if isinstance(picture, Picture) and picture.digest == marked.pixels:
            project.change_settings(marked=project.settings.marked | {name: replace(marked, stamp=picture.stamp)})
        else:
            is_there = number is not None and pictures.stamp(number)
            cause = (
                "is another picture now"
                if isinstance(picture, Picture)
                else "cannot be read"
                if is_there
                else "is missing"
            )
            _set_aside(project, name, marked, cause)
            has_moved = True
    for number in range(len(pictures)) if (project.folder / "set-aside").is_dir() else ():
        has_moved |= _bring_back(project, number)
    if has_moved:
        project.read_marks()
    project.save()


def _place_aside(project: Project, stem: str, pixels: str) -> ProjectFiles:
    return ProjectFiles(project.folder / "set-aside" / stem / pixels[:12])


def _files_of(place: ProjectFiles, stem: str) -> list[Path]:
    return [*place.labels(stem), place.corrections(stem)]


def _move(stem: str, source: ProjectFiles, destination: ProjectFiles) -> bool:
    """Move an image's strokes and corrections, and say whether there were any."""
    pairs = [
        pair for pair in zip(_files_of(source, stem), _files_of(destination, stem), strict=True) if pair[0].exists()
    ]
    for old, new in pairs:
        new.parent.mkdir(parents=True, exist_ok=True)
        old.replace(new)
    return bool(pairs)


def _set_aside(project: Project, name: str, marked: MarkedImage, cause: str) -> None:
    aside = _place_aside(project, marked.stem, marked.pixels)
    all_boxes = read_box_table(project.files.boxes, [*project.pictures.names, name])
    boxes = [box for box in all_boxes if box.image == name]
    if boxes:
        write_box_table(aside.boxes, boxes)
        write_box_table(project.files.boxes, [box for box in all_boxes if box.image != name])
    if _move(marked.stem, project.files, aside) or boxes:
        note = f"{name} {cause}. What you marked on it is kept in {aside.folder}, and comes back if that picture does."
        project.notes.append(note)
        _log.warning("%s", note)
    project.change_settings(marked={other: each for other, each in project.settings.marked.items() if other != name})


def _bring_back(project: Project, number: int) -> bool:
    """Give an image without marks those that were set aside for its picture, and say whether there were any."""
    name, stem = project.pictures.names[number], project.pictures.stems[number]
    if not (project.folder / "set-aside" / stem).is_dir() or any(map(Path.exists, _files_of(project.files, stem))):
        return False
    picture = attempt(project.pictures.current, number)
    if isinstance(picture, InputError):
        return False
    aside = _place_aside(project, stem, picture.digest)
    boxes = read_box_table(aside.boxes, [name])
    if not (boxes or any(map(Path.exists, _files_of(aside, stem)))):
        return False
    project.note_marked(number)
    _move(stem, aside, project.files)
    write_box_table(project.files.boxes, [*read_box_table(project.files.boxes, project.pictures.names), *boxes])
    aside.boxes.unlink(missing_ok=True)
    project.notes[:] = [note for note in project.notes if str(aside.folder) not in note]
    return True
