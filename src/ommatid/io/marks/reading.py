"""The boxes in the files that labelling tools write, before they are matched with images."""

import json
from pathlib import Path
from xml.etree import ElementTree

from ommatid.errors import InputError
from ommatid.io.marks.imagej import SUFFIXES as ROI_SUFFIXES
from ommatid.io.marks.imagej import read_rois
from ommatid.io.marks.json_files import read_json
from ommatid.io.marks.mark import MarkFile
from ommatid.io.marks.table import read_table_of_marks
from ommatid.io.marks.xml_files import read_xml
from ommatid.io.marks.yolo import is_yolo, read_yolo
from ommatid.io.tables.csv_files import read_text


def read_marks(path: Path) -> MarkFile:
    """Read a file of marks. Its content tells the format, except for ImageJ's regions."""
    if path.suffix.lower() in ROI_SUFFIXES:
        return read_rois(path)
    content = read_text(path)
    text = content.strip()
    try:
        if text.startswith("<"):
            return read_xml(path, ElementTree.fromstring(text))
        if text.startswith("{"):
            return read_json(path, json.loads(text))
    except InputError:
        raise
    except (
        ElementTree.ParseError,
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        formats = "Pascal VOC or CVAT" if text.startswith("<") else "COCO or labelme"
        raise InputError(f"{path} is not a whole {formats} file ({error!r}); export it again") from error
    if is_yolo(path, text):
        return read_yolo(path, content.splitlines())
    return read_table_of_marks(path)
