"""Which files in a folder hold boxes, and which image each box belongs to."""

import re
from collections import defaultdict
from pathlib import Path, PurePath

from ommatid.errors import InputError
from ommatid.io.folders import SUFFIXES, name_key
from ommatid.io.listing import Listing
from ommatid.io.marks import imagej, yolo
from ommatid.io.marks.mark import Mark
from ommatid.io.marks.reading import read_marks
from ommatid.io.roles import without_role
from ommatid.io.sources import Source

_BOX_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xml", ".json", *imagej.SUFFIXES)
_NO_BOXES = re.compile(r"(classes|readme.*|licen[cs]e.*)\.txt|notes\.json", re.IGNORECASE)
_REGIONS_AFFIX = re.compile(r"[-_. ]?(roiset|rois?|results)$|^(roiset|rois?|results)[-_. ]")


def image_key(name: str) -> str:
    """Return an image's name as any program or system may have written it, for comparing."""
    path = PurePath(name.replace("\\", "/"))
    return name_key(path.with_suffix("") if path.suffix.lower() in SUFFIXES else path)


def box_files(root: Path, images: Listing) -> list[Path]:
    """Return ``root``, the box files in it and its subfolders, or the labels of a YOLO dataset that it describes."""
    if root.suffix.lower() in yolo.SETTINGS_SUFFIXES or (root / "data.yaml").is_file():
        if labels := [path for image in images.images if (path := _yolo_labels(image.path)) and path.is_file()]:
            return labels
        if not root.is_dir():
            raise InputError(f"{root} has no labels beside {images.root}; give the folder that holds their .txt files")
    if not root.is_dir():
        return [root]
    paths = []
    for path in sorted(root.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
        if hidden or path.suffix.lower() not in _BOX_SUFFIXES or _NO_BOXES.fullmatch(path.name):
            continue
        if path.suffix.lower() not in imagej.SUFFIXES or imagej.holds_rois(path):
            paths.append(path)
    if not paths:
        raise InputError(f"{root} has no box files; put tables, ImageJ regions or a labelling tool's files in it")
    return paths


def _yolo_labels(image: Path) -> Path | None:
    """YOLO keeps them under the same path, with labels in place of its last folder called images."""
    parts = list(image.absolute().with_suffix(".txt").parts)
    if "images" not in parts:
        return None
    parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


class _ImageNames:
    """Finds the images that a name in a box file may mean."""

    def __init__(self, images: Listing) -> None:
        self._by_path = {name_key(image.stem): image for image in images.images}
        self._by_name = {image.name: image for image in images.images if image.scene is not None}
        self._by_labels = {_yolo_labels(image.path): image for image in images.images}
        self._by_stem = defaultdict[str, list[Source]](list)
        for image in images.images:
            # Marks may have been drawn on any file of a set.
            for key in {image_key(path.name) for path in (image.path, *image.files)}:
                self._by_stem[key].append(image)

    def find(self, name: str) -> list[Source]:
        if name in self._by_name:
            return [self._by_name[name]]
        key = image_key(name)
        same_stem = self._by_stem.get(PurePath(key).name, [])
        same_name = [image for image in same_stem if image.path.name == PurePath(name).name]
        if len(same_name) == 1:
            return same_name
        # A subfolder in the name tells them apart, unless two lie in one folder.
        folders_differ = len({image.path.parent for image in same_stem}) == len(same_stem)
        if key in self._by_path and folders_differ:
            return [self._by_path[key]]
        return same_stem

    def of_file(self, file: Path, root: Path) -> list[Source]:
        """Return the images that a box file is named after. Single regions may lie in a folder with that name."""
        if file in self._by_labels:
            return [self._by_labels[file]]
        below_root = file.relative_to(root) if root in file.parents else PurePath(file.name)
        stem = name_key(below_root.with_suffix("").as_posix())
        names = [stem, without_role(stem), _REGIONS_AFFIX.sub("", PurePath(stem).name)]
        if file.suffix.lower() in imagej.SUFFIXES:
            names.append(_REGIONS_AFFIX.sub("", name_key(file.parent.name)))
        return next(filter(None, map(self.find, filter(None, names))), [])


def marks_by_image(root: Path, images: Listing) -> dict[Source, list[Mark]]:
    """Return each image's marks.

    One that names no image goes to the one that its file is named after, or the only one.
    """
    names = _ImageNames(images)
    found: dict[Source, list[Mark]] = {image: [] for image in images.images}
    for file in box_files(root, images):
        content = read_marks(file)
        of_file = names.of_file(file, root)
        may_be_any = not root.is_dir() or file.suffix.lower() in imagej.SUFFIXES
        by_default = of_file or (images.images if may_be_any else [])
        # ImageJ's title for an image is often not its file's name.
        titles = {mark.image for mark in content.marks if mark.unit == "imagej"}
        has_other_title = len(titles) == 1 and not any(title and names.find(title) for title in titles)
        file_decides = bool(of_file) if content.for_one_image else has_other_title and len(by_default) == 1

        for mark in content.marks:
            if mark.image is not None and not file_decides:
                matches = names.find(mark.image)
                cause = f"the image {mark.image!r} is {'ambiguous' if matches else 'unknown'}"
            else:
                matches = by_default
                cause = "it does not say which image it is for"
            if len(matches) != 1:
                raise InputError(
                    f"{mark.where}: {cause}; name one in {images.root}, in an image column or by the file's stem"
                )
            found[matches[0]].append(mark)
    return found
