"""Objects' outlines in ImageJ's sets of regions and in GeoJSON, as QuPath has it.

A point is (x, y) from the image's top left corner, so the first pixel's centre is (0.5, 0.5).
"""

import json
import struct
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.io.marks.imagej import AREAS, read_regions
from ommatid.io.marks.imagej_shapes import CLOSE, LINE, MOVE, rings_of
from ommatid.io.marks.mark import note_left_out
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike
from ommatid.io.tables.csv_files import read_text

# An outer ring, and then any holes. A ring is an array of points, whose last one joins its first.
Polygon = list[np.ndarray]
# ImageJ keeps a region's bounds in 16 bits. A zip file's index is held in memory.
IMAGEJ_MOST_SIDE = 32767
IMAGEJ_MOST_REGIONS = 200_000


class Outline(NamedTuple):
    """One object. Its ``place`` in a stack is a number from 0 for each of the axes that are stated."""

    polygons: list[Polygon]
    place: dict[str, int]
    label: int = 0
    kind: str = ""


def points_of(outline: Outline) -> np.ndarray:
    """Return the points of all of an outline's rings."""
    return np.concatenate([np.zeros((0, 2)), *(ring for polygon in outline.polygons for ring in polygon)])


def read_outlines(path: Path) -> list[Outline]:
    """Read the outlines of areas. Lines and points are left out, with a note."""
    outlines = _read_any_format(path)
    if not all(np.isfinite(points_of(outline)).all() for outline in outlines):
        raise InputError(f"{path} has a point that is no number; export it again")
    return outlines


def _read_any_format(path: Path) -> list[Outline]:
    if path.suffix.lower() in (".roi", ".zip"):
        try:
            regions = list(read_regions(path).values())
            outlines = [_from_region(region) for region in regions if region.roitype.name in AREAS]
        except InputError:
            raise
        except (
            LookupError,
            ValueError,
            TypeError,
            RuntimeError,
            struct.error,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise InputError(f"{path} is damaged or holds no ImageJ regions; save it again") from error
        note_left_out(path, len(regions) - len(outlines))
        return outlines
    try:
        return _from_geojson(json.loads(read_text(path)), path)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not whole GeoJSON ({error!r}); export it again") from error


def _from_region(region: Any) -> Outline:
    positions = {"I": region.position, "Z": region.z_position, "T": region.t_position}
    place = {axis: position - 1 for axis, position in positions.items() if position > 0}
    return Outline([rings_of(region)], place)


def _from_geojson(content: Any, path: Path) -> list[Outline]:
    features = content if isinstance(content, list) else content.get("features", [content])
    # QuPath's cells lie within the annotation in which they were detected.
    kinds = [(feature.get("properties") or {}).get("objectType") for feature in features]
    features = [
        feature for feature, kind in zip(features, kinds, strict=True) if kind in ("detection", "cell")
    ] or features

    outlines = []
    for feature in features:
        geometry = feature.get("geometry", feature) or {"type": None}
        if geometry["type"] in ("Polygon", "MultiPolygon"):
            polygons = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
            plane = geometry.get("plane", {})
            place = {axis.upper(): int(plane[axis]) for axis in "zt" if axis in plane}
            outlines.append(
                Outline([[np.array(ring, float)[:, :2] for ring in polygon] for polygon in polygons], place)
            )
    note_left_out(path, len(features) - len(outlines))
    return outlines


def write_geojson(path: PathLike, outlines: Iterable[Outline]) -> None:
    """Write outlines as GeoJSON, with one feature a line."""
    with replacing(path) as partial, partial.open("w", encoding="ascii") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, outline in enumerate(outlines):
            file.write((",\n" if number else "\n") + json.dumps(_feature(outline), separators=(",", ":")))
        file.write("\n]}\n")


def _feature(outline: Outline) -> dict[str, Any]:
    polygons = [[[*ring.tolist(), ring[0].tolist()] for ring in polygon] for polygon in outline.polygons]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    if place := outline.place:
        geometry["plane"] = {"c": -1, "z": place.get("Z", place.get("I", 0)), "t": place.get("T", 0)}
    properties: dict[str, Any] = {"objectType": "detection", "name": str(outline.label)}
    if outline.kind:
        properties["classification"] = {"name": outline.kind}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def write_regions(path: PathLike, outlines: Iterable[Outline]) -> None:
    """Write a set for ImageJ's ROI Manager, which lists the regions by their names in the zip, and in its order.

    Each is named by its plane, if it has one, and its label.
    """
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for outline in outlines:
            name = "-".join(f"{value:04}" for value in (*(at + 1 for at in outline.place.values()), outline.label))
            # A fixed date, so that the same objects give the same file.
            archive.writestr(zipfile.ZipInfo(f"{name}.roi"), _region(outline, name).tobytes())


def _region(outline: Outline, name: str) -> Any:
    from roifile import ROI_TYPE, ImagejRoi

    rings = [ring for polygon in outline.polygons for ring in polygon]
    points = np.concatenate(rings)
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    region = ImagejRoi(name=name, left=left, top=top, right=right, bottom=bottom)
    if len(outline.place) == 1:
        region.position = 1 + sum(outline.place.values())
    elif outline.place:
        region.z_position, region.t_position = outline.place.get("Z", 0) + 1, outline.place.get("T", 0) + 1

    if len(rings) == 1:
        region.roitype, region.n_coordinates = ROI_TYPE.TRACED, len(points)
        region.integer_coordinates = (points - (left, top)).astype(np.int32)
        return region
    # Pieces and holes make a composite shape, which is a path of moves and lines.
    steps: list[Any] = []
    for ring in rings:
        steps += [np.column_stack([[MOVE] + [LINE] * (len(ring) - 1), ring]).ravel(), [CLOSE]]
    region.roitype, region.multi_coordinates = ROI_TYPE.RECT, np.concatenate(steps).astype(np.float32)
    region.shape_roi_size = len(region.multi_coordinates)
    return region
