"""One file's objects, plane by plane, with all that its table and its outlines need."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ommatid.io.atomic import Result
from ommatid.io.chunked import Chunked
from ommatid.io.image import Image, channel_names, plane_names
from ommatid.io.ome_zarr import open_zarr
from ommatid.io.outlines import IMAGEJ_MOST_REGIONS, IMAGEJ_MOST_SIDE, Outline, write_geojson, write_regions
from ommatid.io.paths import is_zarr
from ommatid.io.readers import read_pages
from ommatid.io.tiff_streams import open_tiff
from ommatid.objects.labelling import Labelling
from ommatid.objects.measuring import Columns, joined, measure_plane, microns_a_pixel
from ommatid.objects.tracing import outlines
from ommatid.threads import Map
from ommatid.tiles import Source

_log = logging.getLogger(__name__)


class Plane(NamedTuple):
    """Its ``pixels``, what messages call it, its ``place`` by axis, its ``channels``' names and its pixels' size."""

    pixels: Source
    name: str
    place: dict[str, int]
    channels: Sequence[str]
    microns: tuple[float, float] | None


def planes_of(image: Image | Chunked, name: object, page: int | None = None) -> list[Plane]:
    """Those of an image or a stack, which may be one ``page`` of several."""
    form = image.corners if isinstance(image, Chunked) else image
    sources: Sequence[Source] = image.planes()
    names = plane_names(name if page is None else f"{name} (page {page + 1})", len(sources))
    first = {} if page is None else {"I": page}
    places = [first | dict(zip(form.stack_axes, at, strict=True)) for at in np.ndindex(form.stack_shape)]
    microns = microns_a_pixel(image.calibration)
    return [Plane(*own, channel_names(form), microns) for own in zip(sources, names, places, strict=True)]


def open_planes(path: Path, axes: str | None) -> Iterator[Plane]:
    """With all their channels. A large file stays on the disk, and pages come one by one."""
    stream = open_zarr(path) if is_zarr(path) else open_tiff(path)
    if stream:
        yield from planes_of(stream.named(axes), path)
        return
    pages = read_pages(path, axes)
    for number, page in enumerate(pages.items):
        yield from planes_of(page, path, number if pages.length > 1 else None)


class _Found(NamedTuple):
    labelling: Labelling
    name: str
    place: dict[str, int]
    labels: np.ndarray
    classes: np.ndarray


@dataclass
class FileObjects:
    """Gathers them. It keeps no image, so only the labellings' shelf has to last.

    Attributes
    ----------
    measures : bool
        Whether a `table` will be wanted.
    """

    measures: bool
    parallel_map: Map = map
    _found: list[_Found] = field(default_factory=list)
    _tables: list[Columns] = field(default_factory=list)

    def add(
        self, labelling: Labelling, plane: Plane, image: Source | None, labels: np.ndarray, classes: np.ndarray | None
    ) -> None:
        """The next plane's, with each object's number in the label image, and any class."""
        classes = np.broadcast_to("object", len(labels)) if classes is None else classes
        self._found.append(_Found(labelling, plane.name, plane.place, labels, classes))
        if not self.measures:
            return
        table = {"label": labels, "class": classes, "plane": np.full(len(labels), len(self._tables))}
        table |= measure_plane(labelling, plane.name, image, plane.channels, plane.microns, self.parallel_map)
        if (np.diff(labels) < 0).any():
            order = np.argsort(labels, kind="stable")
            table = {key: values[order] for key, values in table.items()}
        self._tables.append(table)

    @property
    def labellings(self) -> list[Labelling]:
        """Each plane's."""
        return [found.labelling for found in self._found]

    @property
    def counts(self) -> list[dict[str, int]]:
        """For each plane, by class. A class without objects is left out."""
        counted = (np.unique(found.classes, return_counts=True) for found in self._found)
        return [dict(zip(classes.tolist(), counts.tolist(), strict=True)) for classes, counts in counted]

    @property
    def tables(self) -> list[Columns]:
        """Each plane's. Pages may differ in their columns."""
        return self._tables

    @property
    def table(self) -> Columns:
        """Of a stack whose planes are all alike."""
        return joined(self._tables)

    def write_outlines(self, geojson: Result, regions: Result) -> None:
        """For QuPath, and for ImageJ if it can hold them."""
        write_geojson(geojson, self._outlines())
        count = sum(len(found.labels) for found in self._found)
        if count <= IMAGEJ_MOST_REGIONS and max(max(own.shape) for own in self.labellings) <= IMAGEJ_MOST_SIDE:
            write_regions(regions, self._outlines())
        else:
            limits = f"{IMAGEJ_MOST_REGIONS:,} objects and {IMAGEJ_MOST_SIDE:,} pixels a side"
            _log.info("%s is not written, since its limits are %s%s.", regions, limits, regions.set_aside())

    def _outlines(self) -> Iterator[Outline]:
        for found in self._found:
            for index, polygons in outlines(found.labelling, found.name):
                kind = str(found.classes[index])
                yield Outline(polygons, found.place, int(found.labels[index]), "" if kind == "object" else kind)
