"""Boxes in Pascal VOC and in CVAT's XML for images."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from ommatid.errors import InputError
from ommatid.io.marks.mark import DEFAULT_LABEL, Box, Mark, MarkFile, bounds, note_left_out, stated_size, turned_bounds


def read_xml(path: Path, root: Element) -> MarkFile:
    if root.tag == "annotation":
        return _read_voc(path, root)
    if root.tag == "annotations":
        return _read_cvat(path, root)
    raise ValueError(f"it starts with {root.tag}")


def _read_voc(path: Path, root: Element) -> MarkFile:
    image = root.findtext("filename") or None
    size = stated_size(root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip())
    marks = []
    for number, element in enumerate(root.findall("object"), 1):
        label = element.findtext("name", "").strip() or DEFAULT_LABEL
        mark = Mark(image, label, _voc_box(element), f"{path}, object {number}", size=size)
        is_difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        marks.append(mark._replace(role="difficult") if is_difficult else mark)
    return MarkFile(marks, for_one_image=True)


def _voc_box(element: Element) -> Box:
    def numbers(parent: str, *names: str) -> list[float]:
        return [float(element.findtext(f"{parent}/{name}", f"no {name}")) for name in names]

    # This is how roLabelImg writes a turned box.
    if element.find("robndbox") is not None:
        x, y, width, height, radians = numbers("robndbox", "cx", "cy", "w", "h", "angle")
        return turned_bounds((x - width / 2, y - height / 2, width, height), math.degrees(radians))
    left, top, right, bottom = numbers("bndbox", "xmin", "ymin", "xmax", "ymax")
    # VOC counts from 1 and includes both ends.
    box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
    return turned_bounds(box, float(element.findtext("attributes/attribute[name='rotation']/value") or 0))


def _read_cvat(path: Path, root: Element) -> MarkFile:
    if root.find("track") is not None:
        raise InputError(f"{path} holds the tracks of a video; export it as 'CVAT for images'")
    marks = []
    left_out = 0
    for image in root.findall("image"):
        name = image.attrib["name"]
        size = stated_size(image.get("width"), image.get("height"))
        # A tag describes the whole image.
        shapes = [shape for shape in image if shape.tag != "tag"]
        for number, shape in enumerate(shapes, 1):
            if box := _cvat_box(shape):
                label = shape.get("label") or DEFAULT_LABEL
                marks.append(Mark(name, label, box, f"{path}, shape {number} of {name}", size=size))
            else:
                left_out += 1
    note_left_out(path, left_out)
    return MarkFile(marks, tuple(image.attrib["name"] for image in root.findall("image")))


def _cvat_box(shape: Element) -> Box | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    degrees = float(shape.get("rotation", 0))
    match shape.tag:
        case "box":
            return turned_bounds(bounds(numbers("xtl", "ytl", "xbr", "ybr")), degrees)
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return turned_bounds((x - across, y - down, 2 * across, 2 * down), degrees, ellipse=True)
        case "polygon":
            return bounds(re.split("[,;]", shape.attrib["points"]))
        case "mask":
            return tuple(numbers("left", "top", "width", "height"))
    return None
