"""Joining the files of a DICOM series, which hold a slice each, into a volume."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ommatid.errors import InputError, optional
from ommatid.io.formats.failures import reading
from ommatid.io.formats.vendors import is_dicom
from ommatid.io.sources import FileGrid, Source

_MICRONS_A_MILLIMETRE = 1000


class _Slice(NamedTuple):
    series: tuple[object, ...]
    depth: float
    number: int
    file: Source


def join_dicom_series(files: Sequence[Source]) -> list[Source]:
    """Return the files with each series as one image, under the name of its first file."""
    alone = []
    series = defaultdict(list)
    for file in files:
        if is_dicom(file.path) and (found := _as_slice(file)):
            series[found.series].append(found)
        else:
            alone.append(file)
    return alone + [image for slices in series.values() for image in _joined(slices)]


def _as_slice(file: Source) -> _Slice | None:
    """Return where a file lies in its series. One that does not say, or cannot be read, stands alone."""
    try:
        optional("pydicom", "microscopes", "")
        from ommatid.io.formats.vendors.dicom import depth_of, read_header

        with reading(file.path):
            header = read_header(file.path)
            depth = depth_of(header)
            if depth is None or int(header.get("NumberOfFrames") or 1) > 1:
                return None
            orientation = tuple(round(float(cosine), 2) for cosine in header.ImageOrientationPatient)
            series = (file.path.parent, header.SeriesInstanceUID, header.Rows, header.Columns, orientation)
            return _Slice(series, round(depth, 3), int(header.get("InstanceNumber") or 0), file)
    except InputError:
        return None


def _joined(slices: Sequence[_Slice]) -> list[Source]:
    """Join slices into volumes. Those at one depth follow each other in time, in the order of their numbers."""
    from ommatid.io.formats.vendors.dicom import even_step

    at_depth = defaultdict(list)
    for each in sorted(slices, key=lambda each: (each.depth, each.number)):
        at_depth[each.depth].append(each.file.path)
    if len(at_depth) == 1:
        return [each.file for each in slices]
    first = slices[0].file
    step = even_step(list(at_depth))
    if step is None or len(set(map(len, at_depth.values()))) > 1:
        problem = (
            f"{first} belongs to a series whose slices are not evenly spaced; "
            'add those that are missing, or give --names "{image}" to take each alone'
        )
        return [replace(first, files=tuple(each.file.path for each in slices), problem=problem)]
    files = tuple(path for volume in zip(*at_depth.values(), strict=True) for path in volume)
    grid = FileGrid(len(files) // len(at_depth), len(at_depth), depth_step=step * _MICRONS_A_MILLIMETRE)
    return [replace(first, files=files, grid=grid)]
