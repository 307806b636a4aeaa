"""The boxes in a CSV table, or in a Pascal VOC, YOLO or COCO file, before they are matched with images."""

import json
import math
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ommatid.errors import InputError
from ommatid.io.tables import Table, column_key, read_table, read_text

DEFAULT_LABEL = "object"
_COLUMNS = {
    "x": ("bx", "xmin", "left", "x1", "x"),
    "y": ("by", "ymin", "top", "y1", "y"),
    "width": ("width", "w", "xmax", "right", "x2"),
    "height": ("height", "h", "ymax", "bottom", "y2"),
    "image": ("image", "imagename", "filename", "file", "picture"),
    "label": ("label", "class", "classname", "category", "type"),
}
_YOLO_LINE = re.compile(r"\s*\d+(\s+[-+.\deE]+){4,5}\s*")


class Mark(NamedTuple):
    """``box`` is x, y, width and height: in pixels or, if ``relative``, as shares of the image.

    ``image`` is None where the file does not name it. ``where`` is the place to name in a message.
    """

    image: str | None
    label: str
    box: tuple[float, ...]
    where: str
    relative: bool = False


def read_marks(path: Path) -> list[Mark]:
    """The content tells the format."""
    content = read_text(path)
    text = content.strip()
    if text.startswith(("<", "{")):
        try:
            return _voc(path, text) if text[0] == "<" else _coco(path, text)
        except (ElementTree.ParseError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} is not a whole {'Pascal VOC' if text[0] == '<' else 'COCO'} file ({error!r}); export it again"
            ) from error
    if path.suffix.lower() == ".txt" and (not text or _YOLO_LINE.fullmatch(text.splitlines()[0])):
        return _yolo(path, content.splitlines())
    names = {name for names in _COLUMNS.values() for name in names}
    return _table(read_table(path, lambda cell: column_key(cell) in names, "the columns x, y, width and height"))


def _table(table: Table) -> list[Mark]:
    at = {role: table.column(*names) for role, names in _COLUMNS.items()}
    if missing := [role for role in ("x", "y", "width", "height") if at[role] is None]:
        raise table.error(
            table.header, f"there is no column {' or '.join(missing)}; a box needs x, y, width and height"
        )
    places = [place for role, place in at.items() if place is not None and role not in ("image", "label")]
    corners = [column_key(table.header.cells[place]) not in ("width", "w", "height", "h") for place in places[2:]]
    # Beside xmax, a width is the image's, as in tables made from VOC.
    if (far := [table.column("xmax", "x2"), table.column("ymax", "y2")]) and None not in far:
        places[2:], corners = [place or 0 for place in far], [True, True]
    imagej = table.column("bx") is not None
    marks = []
    for row in table.rows:
        x, y, width, height = (table.number(row, place) for place in places)
        image, label = (None if (place := at[role]) is None else row.cells[place] for role in ("image", "label"))
        if imagej and label and at["label"] == table.column("label") and re.search(r"\.\w{3,4}(:|$)", label):
            # ImageJ's Label is the image's title, with the region's name after a colon.
            other = table.column(*_COLUMNS["label"][1:])
            image = image or label.split(":")[0]
            label = None if other is None else row.cells[other]
        if image == "" or label == "":
            raise table.error(row, f"the {'image' if image == '' else 'label'} is missing; fill it in")
        box = (x, y, width - x * corners[0], height - y * corners[1])
        marks.append(Mark(image, label or DEFAULT_LABEL, box, f"{table.path}, line {row.line}"))
    return marks


def _voc(path: Path, text: str) -> list[Mark]:
    """VOC counts from 1 and includes both ends."""
    root, marks = ElementTree.fromstring(text), []
    if root.tag != "annotation":
        raise ValueError(f"it starts with {root.tag}")
    for number, thing in enumerate(root.findall("object"), 1):
        left, top, right, bottom = (
            float(thing.findtext(f"bndbox/{name}", f"no {name}")) for name in ("xmin", "ymin", "xmax", "ymax")
        )
        box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
        marks.append(
            Mark(
                root.findtext("filename") or None,
                thing.findtext("name", "").strip() or DEFAULT_LABEL,
                box,
                f"{path}, object {number}",
            )
        )
    return marks


def _coco(path: Path, text: str) -> list[Mark]:
    content = json.loads(text)
    images = {image["id"]: image["file_name"] for image in content["images"]}
    labels = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
    return [
        Mark(
            images[mark["image_id"]],
            labels.get(mark.get("category_id"), DEFAULT_LABEL),
            tuple(float(mark["bbox"][i]) for i in range(4)),
            f"{path}, annotation {number}",
        )
        for number, mark in enumerate(content["annotations"], 1)
        if not mark.get("iscrowd")
    ]


def _yolo(path: Path, lines: list[str]) -> list[Mark]:
    """A line has a class's number, which classes.txt names, and a box's centre and size as shares of the image."""
    names_file = path.with_name("classes.txt")
    names = [name.strip() for name in read_text(names_file).splitlines()] if names_file.is_file() else []
    marks = []
    for line, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            number = int(text.split()[0])
            x, y, width, height = map(float, text.split()[1:5])
        except ValueError:
            x = y = width = height = math.inf
        if max(x, y, width, height) > 1.5:
            raise InputError(
                f"{path}, line {line}: YOLO needs a class and four numbers from 0 to 1; correct it, or add a header row"
            )
        label = names[number] if 0 <= number < len(names) else str(number)
        marks.append(
            Mark(None, label, (x - width / 2, y - height / 2, width, height), f"{path}, line {line}", relative=True)
        )
    return marks
