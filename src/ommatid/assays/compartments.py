"""Measuring compartments that are grown around each object, such as its ring or its cell, a window at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import Frame
from ommatid.images.tiles import Block, span_with_halo
from ommatid.objects.batches import neighbourhoods
from ommatid.objects.intensities import STATISTICS, Columns, SortedValues, channel_endings, intensity_columns
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.lengths import relative_sides, true_sides
from ommatid.objects.measuring import in_true_units
from ommatid.objects.objects import Objects
from ommatid.objects.table import concatenate_tables, size_column, with_images
from ommatid.threads import Map

Array = np.ndarray
# It is shown a frame, a block of that, a compartment's name, and that compartment's labels in the block.
Watcher = Callable[[LabelFrame, Block, str, Array], None]
_PLANE_WINDOW = (1, 1024, 1024)
_VOLUME_WINDOW = (64, 256, 256)


class Growth(NamedTuple):
    """How the compartments of one frame are made.

    Attributes
    ----------
    names : tuple of str
        What their columns start with.
    reach : float
        How far from its object a compartment can lie, in widths of a pixel.
    grow : callable
        It takes a block's labels and pixels, and returns the labels of each compartment.
    """

    names: tuple[str, ...]
    reach: float
    grow: Callable[[Array, Array], tuple[Array, ...]]


def frames_with_images(objects: Objects, purpose: str) -> Iterator[tuple[LabelFrame, Frame]]:
    """Yield each frame of labels with its image. Refuse objects that have no image, which this ``purpose`` needs."""
    for frame, image in with_images(objects.frames, objects.image):
        if image is None:
            raise InputError(f"{purpose} needs the image, but there are only labels; give the image too (--images)")
        yield frame, image


def with_compartments(
    objects: Objects,
    purpose: str,
    growth_for: Callable[[LabelFrame, Frame], Growth],
    parallel_map: Map,
    watcher: Watcher | None,
) -> Objects:
    """Return the objects with columns for the size and the intensities of each compartment."""
    tables = [
        _measure_frame(frame, image, growth_for(frame, image), parallel_map, watcher)
        for frame, image in frames_with_images(objects, purpose)
    ]
    return replace(objects, table=objects.table | concatenate_tables(tables))


def _measure_frame(
    frame: LabelFrame, image: Frame, growth: Growth, parallel_map: Map, watcher: Watcher | None
) -> Columns:
    count = len(frame.labels)
    sizes = np.zeros((len(growth.names), count), np.int64)
    statistics = np.empty((len(growth.names), image.shape[3], len(STATISTICS), count))
    # A pixel within an object's reach may belong to another object, which lies as far again.
    margins = np.ceil(2 * growth.reach / relative_sides(frame)).astype(int).tolist()
    numbered = frame.by_rows

    def measure_window(neighbourhood: tuple[Array, tuple[slice, ...]]) -> None:
        rows, window = neighbourhood
        depths, down, across = (span_with_halo(*axis)[0] for axis in zip(window, margins, frame.shape, strict=False))
        block = depths, down, across
        pixels = image[block]
        for index, labels in enumerate(growth.grow(numbered[block][..., 0], pixels)):
            values = SortedValues.under(labels, rows + 1, pixels)
            sizes[index, rows] = values.counts
            statistics[index][..., rows] = values.statistics()
            if watcher:
                watcher(frame, block, growth.names[index], _only(labels, rows + 1))

    sides = _VOLUME_WINDOW if frame.is_volume else _PLANE_WINDOW
    for _ in parallel_map(measure_window, neighbourhoods(frame.bounds, sides, frame.name)):
        pass

    table: Columns = {}
    for name, pixel_counts, intensities in zip(growth.names, sizes, statistics, strict=True):
        size = {size_column(frame): pixel_counts}
        if microns := true_sides(frame):
            size |= in_true_units({size_column(frame): pixel_counts * np.prod(microns)}, microns)
        table |= {f"{name}_{column}": values for column, values in size.items()}
        table |= intensity_columns(intensities, channel_endings(image), f"{name}_")
    return table


def _only(labels: Array, numbers: Array) -> Array:
    """Return the labels with 0 in place of all but these numbers."""
    kept = np.zeros(int(numbers.max()) + 2, np.uint32)
    kept[numbers] = numbers
    return kept.take(labels, mode="clip")
