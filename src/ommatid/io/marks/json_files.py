"""Boxes in COCO's and in labelme's JSON."""

import math
from itertools import chain
from pathlib import Path
from typing import Any

from ommatid.io.marks.mark import DEFAULT_LABEL, Box, Mark, MarkFile, bounds, note_left_out, stated_size, turned_bounds


def read_json(path: Path, content: dict[str, Any]) -> MarkFile:
    return _read_labelme(path, content) if "shapes" in content else _read_coco(path, content)


def _read_coco(path: Path, content: dict[str, Any]) -> MarkFile:
    images = {image["id"]: image for image in content["images"]}
    labels = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
    marks = []
    for number, annotation in enumerate(content["annotations"], 1):
        image = images[annotation["image_id"]]
        marks.append(
            Mark(
                image=str(image["file_name"]),
                label=labels.get(annotation.get("category_id"), DEFAULT_LABEL),
                box=_coco_box(annotation),
                where=f"{path}, annotation {number}",
                size=stated_size(image.get("width"), image.get("height")),
                role="crowd" if annotation.get("iscrowd") else "object",
            )
        )
    return MarkFile(marks, tuple(str(image["file_name"]) for image in images.values()))


def _coco_box(annotation: dict[str, Any]) -> Box:
    if not annotation.get("bbox"):
        return bounds(list(chain.from_iterable(annotation["segmentation"])))
    box = tuple(float(annotation["bbox"][place]) for place in range(4))
    # CVAT gives a turned box as it was before it was turned.
    return turned_bounds(box, float((annotation.get("attributes") or {}).get("rotation") or 0))


def _read_labelme(path: Path, content: dict[str, Any]) -> MarkFile:
    size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
    marks = []
    for number, shape in enumerate(content["shapes"], 1):
        if box := _labelme_box(shape):
            label = str(shape.get("label") or DEFAULT_LABEL)
            mark = Mark(content.get("imagePath"), label, box, f"{path}, shape {number}", size=size)
            marks.append(mark._replace(role="difficult") if shape.get("difficult") else mark)
    note_left_out(path, len(content["shapes"]) - len(marks))
    return MarkFile(marks, for_one_image=True)


def _labelme_box(shape: dict[str, Any]) -> Box | None:
    kind = shape.get("shape_type")
    if kind in ("point", "points", "line", "linestrip"):
        return None
    if kind == "circle":
        centre, on_rim = shape["points"]
        radius = math.dist(centre, on_rim)
        return centre[0] - radius, centre[1] - radius, 2 * radius, 2 * radius
    return bounds(shape["points"])
