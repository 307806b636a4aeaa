"""Measuring label images from any tool, in arrays or in files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.arrays import as_pixels, guess_axes, to_image
from ommatid.io.atomic import Result
from ommatid.io.image import Image
from ommatid.io.ome_zarr import open_zarr
from ommatid.io.paths import is_zarr
from ommatid.io.readers import read_label_pages
from ommatid.io.tiff_streams import open_tiff
from ommatid.objects.census import Tally
from ommatid.objects.labelling import Shelf, shelf_on_disk
from ommatid.objects.measuring import Columns
from ommatid.objects.pieces import PieceRule, objects_in
from ommatid.objects.stacks import FileObjects, Plane, open_planes, planes_of
from ommatid.threads import thread_count, thread_map


def measure(
    labels: Any,
    image: Any = None,
    *,
    pixel_size: float | tuple[float, float] | None = None,
    channel_axis: int | None = None,
    threads: int | None = None,
) -> Columns:
    """Measure each object of a label image. The values are those of scikit-image's ``regionprops``.

    Parameters
    ----------
    labels : array_like of shape ([planes,] rows, columns)
        With 0 for the background. In a mask, each connected piece is an object.
    image : array_like or ommatid.io.Image, optional
        Of the same shape, with any channels last. It gives the intensities.
    pixel_size : float or (float, float), optional
        In micrometres, down and across. An `ommatid.io.Image` may bring its own.
    channel_axis : int, optional
        Where the image's channels are, if they are not last.
    threads : int, optional
        All cores by default.

    Returns
    -------
    dict of ndarray
        Columns with a row for each object, as ``pandas.DataFrame`` takes them.

    Raises
    ------
    InputError
        If the labels have fractions or negative values, or the image has another size.

    Examples
    --------
    >>> labels = np.array([[1, 1, 0, 0], [1, 0, 0, 7]])
    >>> table = measure(labels, 10 * labels)
    >>> table["label"], table["area"], table["intensity_sum"]
    (array([1, 7]), array([3, 1]), array([30., 70.]))
    """
    if not isinstance(labels, Image):
        values = as_pixels(labels, "labels")
        if values.ndim not in (2, 3):
            raise InputError(f"labels has shape {values.shape}; give (rows, columns), with any planes first")
        labels = to_image(values, "IYX"[-values.ndim :], "labels")
    if image is not None and not isinstance(image, Image):
        pixels = as_pixels(image, "the image")
        has_channels = pixels.ndim > labels.pixels.ndim
        axes = (
            guess_axes(pixels.shape, "the image", -1 if channel_axis is None else channel_axis)
            if has_channels
            else None
        )
        image = to_image(pixels, axes or "IYX"[-pixels.ndim :], "the image")

    label_planes = planes_of(labels, "labels")
    if pixel_size is not None:
        down, across = np.broadcast_to(pixel_size, 2).tolist()
        if not min(down, across) > 0:
            raise InputError(f"pixel_size is {pixel_size}; give micrometres, above 0")
        label_planes = [plane._replace(microns=(down, across)) for plane in label_planes]
    image_planes = None if image is None else planes_of(image, "the image")
    if image_planes and pixel_size is not None:
        image_planes = [plane._replace(microns=None) for plane in image_planes]
    with thread_map(thread_count(threads)) as parallel_map:
        table = _gathered(FileObjects(True, parallel_map), label_planes, image_planes, None).table
    return {key: np.array(values) for key, values in table.items()}


def measure_file(
    labels: Path,
    image: Path | None,
    axes: str | None,
    threads: int | None,
    outlines: tuple[Result, Result] | None = None,
    *,
    as_numbered: bool = False,
) -> Tally:
    """A file of labels, with the intensities of its ``image``, whose ``axes`` the user may name.

    With ``as_numbered``, each number is one object, wherever its pieces lie.
    """
    with shelf_on_disk() as shelf, thread_map(thread_count(threads)) as parallel_map:
        images = open_planes(image, axes) if image else None
        found = _gathered(FileObjects(True, parallel_map), _label_planes(labels), images, shelf, as_numbered)
        if outlines:
            found.write_outlines(*outlines)
        return Tally(found.counts, found.tables)


def _label_planes(path: Path) -> Iterator[Plane]:
    """With their stored numbers, whatever colours they are shown in."""
    stream = open_zarr(path) if is_zarr(path) else open_tiff(path, lambda stored: replace(stored.image, palette=None))
    if stream:
        yield from planes_of(stream, path)
        return
    pages = read_label_pages(path)
    for number, page in enumerate(pages.items):
        yield from planes_of(page, path, number if pages.length > 1 else None)


def _gathered(
    found: FileObjects,
    labels: Iterable[Plane],
    images: Iterable[Plane] | None,
    shelf: Shelf | None,
    as_numbered: bool = False,
) -> FileObjects:
    pairs = zip(labels, repeat(None)) if images is None else zip_longest(labels, images)
    for plane, image in pairs:
        if plane is None or (image is None and images is not None):
            alone = plane or image
            assert alone is not None
            raise InputError(f"{alone.name} has no partner; give labels for each plane, or name the image's axes")
        if image and image.pixels.shape[:2] != plane.pixels.shape[:2]:
            sizes = ["x".join(map(str, own.pixels.shape[1::-1])) for own in (plane, image)]
            raise InputError(
                f"{plane.name} is {sizes[0]} but {image.name} is {sizes[1]}; give the image that it labels"
            )
        labelling = objects_in(plane.pixels, plane.name, PieceRule(plane.name, as_numbered), shelf, found.parallel_map)
        numbers = labelling.facts["kind"]
        # A mask's pieces all have one number.
        if len(numbers) > 1 and (numbers == numbers[0]).all():
            numbers = np.arange(1, len(numbers) + 1)
        if image:
            plane = plane._replace(channels=image.channels, microns=image.microns or plane.microns)
        found.add(labelling, plane, image and image.pixels, numbers, None)
    return found
