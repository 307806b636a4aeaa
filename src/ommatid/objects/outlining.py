"""Writing the outlines of objects for QuPath and for ImageJ."""

import logging
from collections.abc import Iterator

from ommatid.io.marks.outlines import IMAGEJ_MOST_REGIONS, IMAGEJ_MOST_SIDE, Outline, write_geojson, write_regions
from ommatid.io.outputs.atomic import ClaimedFile
from ommatid.objects.classes import PLAIN_CLASS
from ommatid.objects.objects import Objects
from ommatid.objects.tracing import outlines

_log = logging.getLogger(__name__)


def write_outlines(objects: Objects, geojson: ClaimedFile, regions: ClaimedFile) -> None:
    """Write GeoJSON, and a set of regions if ImageJ can hold them. An object has an outline in each of its planes."""
    write_geojson(geojson, _outlines(objects))
    count = sum(len(labels) for frame in objects.frames for labels in frame.plane_labels)
    if count <= IMAGEJ_MOST_REGIONS and max(max(frame.size) for frame in objects.frames) <= IMAGEJ_MOST_SIDE:
        write_regions(regions, _outlines(objects))
    else:
        limits = f"{IMAGEJ_MOST_REGIONS:,} objects and {IMAGEJ_MOST_SIDE:,} pixels a side"
        _log.info("%s is not written, since its limits are %s%s.", regions, limits, regions.set_aside())


def _outlines(objects: Objects) -> Iterator[Outline]:
    first_row = 0
    for frame in objects.frames:
        for depth, labelling in enumerate(frame.labellings):
            plane = frame.at_depth(depth)
            page = {"I": plane.info.page} if plane.info.page_count > 1 else {}
            place = page | dict(plane.info.position)
            rows = first_row + frame.rows_of(depth)
            labels = frame.plane_labels[depth]
            for index, polygons in sorted(outlines(labelling, plane.name), key=lambda found: labels[found[0]]):
                kind = str(objects.table["class"][rows[index]])
                yield Outline(polygons, place, int(labels[index]), "" if kind == PLAIN_CLASS else kind)
        first_row += len(frame.labels)
