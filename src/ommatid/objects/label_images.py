"""Measuring label images from any tool, in arrays or in files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, repeat, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.images.cache import Shelf, shelf_on_disk
from ommatid.images.image import Image, with_axes
from ommatid.images.tiles import Source
from ommatid.io.arrays import as_pixels, guess_axes, to_image
from ommatid.io.depth import with_spacing
from ommatid.io.outputs.atomic import Result
from ommatid.io.readers import read_label_pages
from ommatid.io.streams import open_stream
from ommatid.objects.census import Tally
from ommatid.objects.label_volumes import slices_in
from ommatid.objects.measuring import Columns
from ommatid.objects.pieces import PieceRule, objects_in
from ommatid.objects.stacks import FileObjects, Plane, open_planes, planes_of
from ommatid.threads import thread_count, thread_map


def measure(
    labels: Any,
    image: Any = None,
    *,
    pixel_size: float | tuple[float, float] | None = None,
    spacing: tuple[float, float, float] | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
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
    spacing : (float, float, float), optional
        A voxel's depth, height and width in micrometres. It makes a stack a volume, whose objects span its planes.
    channel_axis : int, optional
        Where the image's channels are, if they are not last.
    axes : str, optional
        A letter for each of the labels' axes. With Z, as in ``"ZYX"`` or ``"TZYX"``, they hold volumes.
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
    if isinstance(labels, Image):
        labels = with_axes(labels, axes, "labels")
    else:
        values = as_pixels(labels, "labels")
        if axes is None and values.ndim not in (2, 3):
            raise InputError(f"labels has shape {values.shape}; give (rows, columns), with any planes first")
        axes = guess_axes(values.shape, "labels", axes=axes or "IYX"[-values.ndim :])
        labels = to_image(values, axes, "labels")
    if image is not None and not isinstance(image, Image):
        image = _named_like(as_pixels(image, "the image"), axes or labels.axes, channel_axis)
    if spacing is not None:
        labels = with_spacing(labels, spacing, "labels")
        image = image and replace(image, calibration=labels.calibration)

    planes = planes_of(labels, "labels")
    if pixel_size is not None:
        down, across = np.broadcast_to(pixel_size, 2).tolist()
        if not min(down, across) > 0:
            raise InputError(f"pixel_size is {pixel_size}; give micrometres, above 0")
        planes = [plane._replace(microns=(down, across)) for plane in planes]
    image_planes = None if image is None else planes_of(image, "the image")
    if image_planes and pixel_size is not None:
        image_planes = [plane._replace(microns=None) for plane in image_planes]
    with thread_map(thread_count(threads)) as parallel_map:
        table = _gathered(FileObjects(True, parallel_map), planes, image_planes, None).table
    return {key: np.array(values) for key, values in table.items()}


def _named_like(pixels: np.ndarray, axes: str, channel_axis: int | None) -> Image:
    """An image with the ``axes`` of its labels, and perhaps channels."""
    if pixels.ndim != len(axes) + 1:
        return to_image(
            pixels, axes if pixels.ndim == len(axes) else guess_axes(pixels.shape, "the image"), "the image"
        )
    place = -1 if channel_axis is None else channel_axis
    if not -pixels.ndim <= place < pixels.ndim:
        raise InputError(f"channel_axis is {channel_axis} but the image has shape {pixels.shape}; leave it out")
    place %= pixels.ndim
    return to_image(pixels, axes[:place] + ("S" if pixels.shape[place] == 3 else "C") + axes[place:], "the image")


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
        planes = label_planes(labels, None if image else axes)
        found = _gathered(FileObjects(True, parallel_map), planes, images, shelf, as_numbered)
        if outlines:
            found.write_outlines(*outlines)
        return found.tally


def label_planes(path: Path, axes: str | None = None) -> Iterator[Plane]:
    """With their stored numbers, whatever colours they are shown in. ``axes`` may be those of their image."""
    axes = axes and axes.upper().replace("C", "").replace("S", "")
    if stream := open_stream(path, axes, lambda stored: replace(stored.image, palette=None)):
        yield from planes_of(stream, path)
        return
    pages = read_label_pages(path)
    for number, page in enumerate(pages.items):
        yield from planes_of(with_axes(page, axes, path), path, number if pages.length > 1 else None)


def _gathered(
    found: FileObjects,
    labels: Iterable[Plane],
    images: Iterable[Plane] | None,
    shelf: Shelf | None,
    as_numbered: bool = False,
) -> FileObjects:
    for volume, pairs in groupby(_paired(labels, images), lambda pair: _volume_of(pair[0])):
        if volume is not None:
            found.add_volume(slices_in(list(pairs), shelf, found.parallel_map, as_numbered))
            continue
        for plane, image in pairs:
            rule = PieceRule(plane.name, as_numbered)
            labelling = objects_in(plane.pixels, plane.name, rule, shelf, found.parallel_map)
            numbers = labelling.facts["kind"]
            # A mask's pieces all have one number.
            if len(numbers) > 1 and (numbers == numbers[0]).all():
                numbers = np.arange(1, len(numbers) + 1)
            found.add(labelling, plane, image, numbers, None)
    return found


def _paired(labels: Iterable[Plane], images: Iterable[Plane] | None) -> Iterator[tuple[Plane, Source | None]]:
    """Each plane of labels with all that its image tells of it, and that image's pixels."""
    if images is None:
        yield from zip(labels, repeat(None))
        return
    for plane, image in zip_longest(labels, images):
        if plane is None or image is None:
            raise InputError(
                f"{(plane or image).name} has no partner; give labels for each plane, or name the image's axes"
            )
        if image.pixels.shape[:2] != plane.pixels.shape[:2]:
            sizes = ["x".join(map(str, own.pixels.shape[1::-1])) for own in (plane, image)]
            raise InputError(
                f"{plane.name} is {sizes[0]} but {image.name} is {sizes[1]}; give the image that it labels"
            )
        plane = plane._replace(microns=image.microns or plane.microns, spacing=image.spacing or plane.spacing)
        # The image says whether its planes are times or depths, if it says anything.
        place = image.place if image.place.keys() - {"I"} else plane.place
        yield plane._replace(channels=image.channels, place=place), image.pixels


def _volume_of(plane: Plane) -> dict[str, int] | None:
    """What the planes of one volume have in common. None for any other plane."""
    return plane.place | {"Z": 0} if "Z" in plane.place else None
