"""Detectors on files: reading marked images, and writing what was found."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.stack import Stack
from ommatid.io import Boxes
from ommatid.io.listing import Listing
from ommatid.io.marks.box_files import marks_by_image
from ommatid.io.marks.boxes import placed
from ommatid.io.marks.mark import Mark
from ommatid.io.marks.placing import ImageGeometry
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike
from ommatid.io.sources import Source, field_names, naming_cells
from ommatid.io.tables.writing import write_table

# If all objects are marked, so many planes without any are learned from too.
MOST_EMPTY_PLANES = 20


class PlaneFinds(NamedTuple):
    """The ``boxes`` that were found in one plane, its ``size`` in rows and columns, and its ``stack_axes``."""

    boxes: Boxes
    size: tuple[int, int]
    stack_axes: str


def marked_planes(stack: Stack, marks: Sequence[Mark]) -> Iterator[tuple[Frame, Boxes]]:
    """Yield each plane of a file with its marks, in its pixels. In a stack, each mark must name a plane."""
    count = 0
    for count, plane in enumerate(stack.frames(volumes=False), 1):
        is_alone = plane.info.plane_count == plane.info.page_count == 1
        yield (
            plane,
            placed([mark for mark in marks if is_alone or mark.plane == count - 1], ImageGeometry.of(plane.info)),
        )
    for mark in marks if count > 1 else ():
        if mark.plane is None or not 0 <= mark.plane < count:
            raise InputError(
                f"{mark.where}: the box lies on none of the {count} planes of its image; "
                f"give the table a column plane, with numbers from 0 to {count - 1}"
            )


def read_examples(
    images: Listing, boxes: Path, all_marked: bool, options: AxisOptions
) -> tuple[list[Frame], list[Boxes]]:
    """Return the marked planes and their boxes. If all objects are marked, some planes without any teach too."""
    marks = marks_by_image(boxes, images)
    if not any(marks.values()):
        raise InputError(f"{boxes} holds no boxes; mark at least one object")
    marked: list[tuple[Frame, Boxes]] = []
    empty: list[tuple[Frame, Boxes]] = []
    most_empty = MOST_EMPTY_PLANES if all_marked else 0
    for path, file_marks in marks.items():
        if file_marks or len(empty) < most_empty:
            for plane, plane_boxes in marked_planes(open_stack(path, options), file_marks):
                if len(plane_boxes) or plane_boxes.crowds:
                    marked.append((plane, plane_boxes))
                elif len(empty) < most_empty:
                    empty.append((plane, plane_boxes))
    return [plane for plane, _ in marked + empty], [plane_boxes for _, plane_boxes in marked + empty]


def write_finds(path: PathLike, found: Mapping[Source, Sequence[PlaneFinds]]) -> None:
    """Write a table that can be read back as marks. It has a column for the plane if any image is a stack."""
    has_planes = any(len(planes) > 1 for planes in found.values())
    fields = field_names(found)
    rows = [
        (*naming_cells(image, fields), label, *box.round(1), round(score, 3), *[number] * has_planes)
        for image, planes in found.items()
        for number, (boxes, *_) in enumerate(planes)
        for label, box, score in zip(boxes.labels, boxes.boxes, np.asarray(boxes.scores), strict=True)
    ]
    header = ("image", *fields, "label", "x", "y", "width", "height", "score", *["plane"] * has_planes)
    write_table(path, [header, *rows])


def write_coco(path: Path, found: Mapping[Source, Sequence[PlaneFinds]], labels: Sequence[str]) -> None:
    """Write a COCO dataset, which labelling tools import. It lists every image, and a stack once for each plane."""
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for image, planes in found.items():
        for number, (boxes, (rows, columns), _) in enumerate(planes):
            entry = {"id": len(images) + 1, "file_name": image.name, "width": columns, "height": rows}
            images.append(entry | {"plane": number} if len(planes) > 1 else entry)
            for label, box, score in zip(boxes.labels, boxes.boxes.round(1), np.asarray(boxes.scores), strict=True):
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": len(images),
                        "category_id": labels.index(label) + 1,
                        "bbox": box.tolist(),
                        "area": round(box[2] * box[3], 2),
                        "segmentation": [],
                        "iscrowd": 0,
                        "score": round(score, 3),
                    }
                )
    categories = [{"id": number, "name": label} for number, label in enumerate(labels, 1)]
    # Some readers insist on the first two keys.
    content = {"info": {}, "licenses": [], "images": images, "categories": categories, "annotations": annotations}
    with replacing(path) as partial:
        partial.write_text(json.dumps(content), encoding="ascii")
