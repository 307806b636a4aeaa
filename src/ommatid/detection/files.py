"""Detectors on files: reading marked images, and writing what was found."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io import Boxes, read_image
from ommatid.io.folders import Listing
from ommatid.io.marks.box_files import marks_by_image
from ommatid.io.marks.boxes import placed
from ommatid.io.marks.mark import Mark
from ommatid.io.marks.placing import MarkedImage
from ommatid.io.outputs.atomic import replacing
from ommatid.io.tables.csv_files import write_table

_MOST_EMPTY_IMAGES = 20


def read_plane(path: Path) -> np.ndarray:
    """One picture, with any channels last."""
    return read_image(path).planes()[0]


def read_marked(path: Path, marks: Sequence[Mark]) -> tuple[np.ndarray, Boxes]:
    """One picture, and its marks in its pixels."""
    image = read_image(path)
    return image.planes()[0], placed(marks, MarkedImage.of(image))


def read_examples(images: Listing, boxes: Path, all_marked: bool) -> tuple[list[np.ndarray], list[Boxes], list[str]]:
    """The marked images, their boxes and their names. If all objects are marked, some images without any teach too."""
    marks = marks_by_image(boxes, images)
    paths = [path for path, own in marks.items() if own]
    if not paths:
        raise InputError(f"{boxes} holds no boxes; mark at least one object")
    paths += [path for path, own in marks.items() if all_marked and not own][:_MOST_EMPTY_IMAGES]
    pictures, placed_marks = zip(*(read_marked(path, marks[path]) for path in paths), strict=True)
    return list(pictures), list(placed_marks), list(map(str, paths))


def write_finds(path: Path, found: Mapping[str, Boxes]) -> None:
    """A table that can be read back as marks."""
    rows = [
        (name, label, *box.round(1), round(score, 3))
        for name, own in found.items()
        for label, box, score in zip(own.labels, own.boxes, np.asarray(own.scores), strict=True)
    ]
    write_table(path, [("image", "label", "x", "y", "width", "height", "score"), *rows])


def count_rows(found: Mapping[str, Boxes], labels: Sequence[str]) -> list[list[str]]:
    """A header, and for each image how many it has of each class."""
    rows = [["image", *labels]]
    for name, own in found.items():
        counts = Counter(own.labels)
        rows.append([name, *(str(counts[label]) for label in labels)])
    return rows


def write_coco(
    path: Path, found: Mapping[str, Boxes], shapes: Mapping[str, Sequence[int]], labels: Sequence[str]
) -> None:
    """A COCO dataset, which labelling tools import. It lists the images without finds too."""
    images = []
    annotations: list[dict[str, object]] = []
    for image_id, (name, own) in enumerate(found.items(), 1):
        images.append({"id": image_id, "file_name": name, "width": shapes[name][1], "height": shapes[name][0]})
        for label, box, score in zip(own.labels, own.boxes.round(1), np.asarray(own.scores), strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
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
