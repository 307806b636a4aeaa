"""ImageJ's regions: one in a .roi file, or many in a RoiSet.zip."""

import re
import struct
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.marks.imagej_shapes import rings_of
from ommatid.io.marks.mark import DEFAULT_LABEL, Box, Mark, MarkFile, bounds, note_left_out
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike
from ommatid.io.tables.csv_files import MAX_BYTES

SUFFIXES = (".roi", ".zip")
# ImageJ names a region by its place or its number, as in 0018-0028.
_AUTOMATIC_NAME = re.compile(r"\d{4,}(-\d{4,}){1,2}(-\d+)?|\d*")
_NUMBERED_NAME = re.compile(r"(.+?)([-_ ]\d+)+")
# The flag of a region that is a curve through its points, and so reaches beyond them.
_SPLINE_FIT = 1
AREAS = ("POLYGON", "RECT", "OVAL", "FREEHAND", "TRACED")


def holds_rois(path: Path) -> bool:
    """Say whether a .roi or .zip file is ImageJ's, and not some other archive."""
    if path.suffix.lower() == ".roi" or not zipfile.is_zipfile(path):
        return True
    with zipfile.ZipFile(path) as archive:
        return bool(_members(archive))


def read_rois(path: Path) -> MarkFile:
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    try:
        regions = read_regions(path)
        areas = {name: region for name, region in regions.items() if region.roitype.name in AREAS}
        boxes = [_box(region) for region in areas.values()]
    except InputError:
        raise
    except (ValueError, TypeError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or holds no ImageJ regions; save it again from the ROI Manager") from error
    note_left_out(path, len(regions) - len(areas))

    # A single region is named after its file, which is named after its image.
    names = [region.name or Path(name).stem for name, region in areas.items()]
    labels = _labels(["" if name == path.stem else name for name in names], [region.group for region in areas.values()])
    marks = [
        Mark(None, label, box, f"{path}, region {name}", plane=region.position - 1 if region.position > 0 else None)
        for label, box, (name, region) in zip(labels, boxes, areas.items(), strict=True)
    ]
    return MarkFile(marks)


def read_regions(path: Path) -> dict[str, Any]:
    """Read the regions by their names in the file. Damage may raise any of the decoders' errors."""
    from roifile import ImagejRoi

    return {name: ImagejRoi.frombytes(content) for name, content in _contents(path).items()}


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    # A Mac adds a hidden twin of each file.
    members = [member for member in archive.infolist() if not Path(member.filename).name.startswith("._")]
    return [member for member in members if member.filename.lower().endswith(".roi")]


def _contents(path: Path) -> dict[str, bytes]:
    if path.suffix.lower() == ".roi":
        return {path.name: path.read_bytes()}
    with zipfile.ZipFile(path) as archive:
        members = _members(archive)
        if archive.namelist() and not members:
            raise InputError(f"{path} holds no ImageJ regions; unpack it, and give the boxes in it")
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise InputError(f"{path} unpacks to over the limit of {MAX_BYTES >> 30} GiB; split it")
        return {member.filename: archive.read(member) for member in members}


def _box(region: Any) -> Box:
    if region.options & _SPLINE_FIT:
        return bounds(rings_of(region)[0])
    if region.subpixel_coordinates is not None:
        return bounds(region.subpixel_coordinates)
    if region.subpixelrect:
        return region.xd, region.yd, region.widthd, region.heightd
    return bounds([region.left, region.top, region.right, region.bottom])


def _labels(names: Sequence[str], groups: Sequence[int]) -> list[str]:
    """Return each region's class, which is the name that somebody gave it less its number, or else its group."""
    labels = []
    for name, group in zip(names, groups, strict=True):
        if _AUTOMATIC_NAME.fullmatch(name):
            labels.append(f"group {group}" if group else DEFAULT_LABEL)
        else:
            numbered = _NUMBERED_NAME.fullmatch(name)
            labels.append(numbered[1] if numbered else name)
    # Names that all differ, such as cell1, cell2 and cell3, count the regions.
    if len(set(labels)) == len(labels) > 1 and all(label == name for label, name in zip(labels, names, strict=True)):
        return [label.rstrip("0123456789") or DEFAULT_LABEL for label in labels]
    return labels


def write_rois(path: PathLike, planes: Sequence[tuple[np.ndarray, Sequence[str]]]) -> None:
    """Write each plane's boxes and labels as a RoiSet.zip of rectangles, each named by its class and its number."""
    from roifile import ROI_TYPE, ImagejRoi

    marks = [(plane, *mark) for plane, (boxes, labels) in enumerate(planes) for mark in zip(boxes, labels, strict=True)]
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for number, (plane, box, label) in enumerate(marks, 1):
            left, top, right, bottom = np.rint([*box[:2], *(box[:2] + box[2:])]).astype(int).tolist()
            name = f"{label}-{number}"
            region = ImagejRoi(
                roitype=ROI_TYPE.RECT,
                name=name,
                left=left,
                top=top,
                right=max(right, left + 1),
                bottom=max(bottom, top + 1),
                position=plane + 1 if len(planes) > 1 else 0,
            )
            # A member without a date keeps the bytes the same, and one without slashes stays in its folder.
            archive.writestr(zipfile.ZipInfo(re.sub(r"[^\w-]", "_", name) + ".roi"), region.tobytes())
