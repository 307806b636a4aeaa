"""One file's objects, plane by plane, with all that its table and its outlines need."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ommatid.images.image import Image, channel_names, plane_names
from ommatid.images.tiles import Source
from ommatid.io.formats.regions import Chunked
from ommatid.io.marks.outlines import IMAGEJ_MOST_REGIONS, IMAGEJ_MOST_SIDE, Outline, write_geojson, write_regions
from ommatid.io.outputs.atomic import Result
from ommatid.io.readers import read_pages
from ommatid.io.streams import open_stream
from ommatid.objects.census import Tally
from ommatid.objects.labelling import Labelling
from ommatid.objects.measuring import Columns, joined, measure_plane, microns_a_pixel, plane_columns
from ommatid.objects.solids import solid_columns
from ommatid.objects.tracing import outlines
from ommatid.threads import Map
from ommatid.volumes import Spacing

_log = logging.getLogger(__name__)


class Plane(NamedTuple):
    """Its ``pixels``, what messages call it, its ``place`` by axis, its ``channels``' names and its pixels' sizes."""

    pixels: Source
    name: str
    place: dict[str, int]
    channels: Sequence[str]
    microns: tuple[float, float] | None
    spacing: Spacing | None


def planes_of(image: Image | Chunked, name: object, page: int | None = None) -> list[Plane]:
    """Those of an image or a stack, which may be one ``page`` of several."""
    form = image.corners if isinstance(image, Chunked) else image
    sources: Sequence[Source] = image.planes()
    names = plane_names(name if page is None else f"{name} (page {page + 1})", len(sources))
    first = {} if page is None else {"I": page}
    places = [first | dict(zip(form.stack_axes, at, strict=True)) for at in np.ndindex(form.stack_shape)]
    microns = microns_a_pixel(image.calibration)
    shared = channel_names(form), microns, image.calibration.spacing
    return [Plane(*own, *shared) for own in zip(sources, names, places, strict=True)]


def open_planes(path: Path, axes: str | None) -> Iterator[Plane]:
    """With all their channels. A large file stays on the disk, and pages come one by one."""
    if stream := open_stream(path, axes):
        yield from planes_of(stream, path)
        return
    pages = read_pages(path, axes)
    for number, page in enumerate(pages.items):
        yield from planes_of(page, path, number if pages.length > 1 else None)


class Slices(NamedTuple):
    """The objects in one plane of a volume, as `FileObjects.add` takes them. The label 0 drops one."""

    labelling: Labelling
    plane: Plane
    image: Source | None
    labels: np.ndarray
    classes: np.ndarray | None = None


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
    counts : list of dict
        For each plane or volume, by class. A class without objects is left out.
    tables : list of dict
        Each plane's or volume's. Pages may differ in their columns.
    """

    measures: bool
    parallel_map: Map = map
    _found: list[_Found] = field(default_factory=list)
    counts: list[dict[str, int]] = field(default_factory=list)
    tables: list[Columns] = field(default_factory=list)
    _has_volumes: bool = False

    def add(
        self, labelling: Labelling, plane: Plane, image: Source | None, labels: np.ndarray, classes: np.ndarray | None
    ) -> None:
        """The next plane's, with each object's number in the label image, and any class."""
        classes = np.broadcast_to("object", len(labels)) if classes is None else classes
        self._found.append(_Found(labelling, plane.name, plane.place, labels, classes))
        self._count(classes)
        if self.measures:
            measures = measure_plane(labelling, plane.name, image, self.parallel_map)
            self._add_table(labels, classes, plane_columns(measures, plane.channels, plane.microns))

    def add_volume(self, slices: Sequence[Slices]) -> None:
        """The next volume's, from each of its planes."""
        self._has_volumes = True
        found = []
        for labelling, plane, _, labels, classes in slices:
            classes = np.broadcast_to("object", len(labels)) if classes is None else classes
            found.append(_Found(labelling, plane.name, plane.place, labels, classes))
        self._found += found

        # The label 0 is put first, so that its row is always the one before all others.
        all_labels = np.concatenate([[0], *(own.labels for own in found)])
        labels, firsts, rows = np.unique(all_labels, return_index=True, return_inverse=True)
        classes = np.concatenate([own.classes for own in found])[firsts[1:] - 1]
        self._count(classes)
        if self.measures:
            measures = [measure_plane(own.labelling, own.plane.name, own.image, self.parallel_map) for own in slices]
            plane = slices[0].plane
            self._add_table(labels[1:], classes, solid_columns(measures, rows[1:] - 1, plane.channels, plane.spacing))

    def _count(self, classes: np.ndarray) -> None:
        names, counts = np.unique(classes, return_counts=True)
        self.counts.append(dict(zip(names.tolist(), counts.tolist(), strict=True)))

    def _add_table(self, labels: np.ndarray, classes: np.ndarray, columns: Columns) -> None:
        table = {"label": labels, "class": classes, self._unit: np.full(len(labels), len(self.tables))} | columns
        if (np.diff(labels) < 0).any():
            order = np.argsort(labels, kind="stable")
            table = {key: values[order] for key, values in table.items()}
        self.tables.append(table)

    @property
    def _unit(self) -> str:
        return "frame" if self._has_volumes else "plane"

    @property
    def tally(self) -> Tally:
        """All that a census takes."""
        return Tally(self.counts, self.tables, self._unit)

    @property
    def labellings(self) -> list[Labelling]:
        """Each plane's, which reads as its objects' labels."""
        return [own.labelling.renumbered(own.labels) if self._has_volumes else own.labelling for own in self._found]

    @property
    def table(self) -> Columns:
        """Of a stack whose planes are all alike."""
        return joined(self.tables)

    def write_outlines(self, geojson: Result, regions: Result) -> None:
        """For QuPath, and for ImageJ if it can hold them."""
        write_geojson(geojson, self._outlines())
        count = sum(np.count_nonzero(found.labels) for found in self._found)
        if count <= IMAGEJ_MOST_REGIONS and max(max(own.shape) for own in self.labellings) <= IMAGEJ_MOST_SIDE:
            write_regions(regions, self._outlines())
        else:
            limits = f"{IMAGEJ_MOST_REGIONS:,} objects and {IMAGEJ_MOST_SIDE:,} pixels a side"
            _log.info("%s is not written, since its limits are %s%s.", regions, limits, regions.set_aside())

    def _outlines(self) -> Iterator[Outline]:
        for found in self._found:
            for index, polygons in outlines(found.labelling, found.name):
                kind = str(found.classes[index])
                if label := int(found.labels[index]):
                    yield Outline(polygons, found.place, label, "" if kind == "object" else kind)
