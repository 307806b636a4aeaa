"""A ring around each object, which stands for the cytoplasm around a nucleus."""

from dataclasses import replace

import numpy as np

from ommatid.assays.compartments import Growth, Watcher, with_compartments
from ommatid.assays.nearest import nearest_objects
from ommatid.images.frame import Frame
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.lengths import Length, relative_sides
from ommatid.objects.objects import Objects
from ommatid.threads import Map, working


def add_ring(objects: Objects, width: float | str, *, threads: int | None = None) -> Objects:
    """Measure a ring around each object. A pixel belongs to the nearest object, and no ring enters an object.

    Add it before you leave objects out, since it would take their pixels for background.

    Parameters
    ----------
    objects : Objects
        With their image.
    width : float or str
        In pixels, or with a unit, as ``"2um"``. In a volume the ring is a shell of that true thickness.
    threads : int, optional
        All cores by default.

    Returns
    -------
    Objects
        With the columns ``ring_area``, ``ring_intensity_mean`` and so on, and for each channel a ``ratio`` of the
        object's mean to its ring's. An object that others enclose has no ring, and NaN in them.

    Raises
    ------
    InputError
        If there is no image, or the width has a unit and the pixel size is unknown.
    """
    with working(threads) as workers:
        return with_rings(objects, Length.parse(width, "the ring's width"), workers.local)


def with_rings(objects: Objects, width: Length, parallel_map: Map, watcher: Watcher | None = None) -> Objects:
    """Do as `add_ring` does, on a caller's threads."""

    def growth_for(frame: LabelFrame, image: Frame) -> Growth:
        reach, sides = width.in_pixels(frame), relative_sides(frame)
        return Growth(("ring",), reach, lambda labels, _: (nearest_objects(labels, reach, sides)[0] * (labels == 0),))

    table = with_compartments(objects, "a ring", growth_for, parallel_map, watcher).table
    ratios = {}
    for name, around in table.items():
        if name.startswith("ring_intensity_mean"):
            inside = table[name.removeprefix("ring_")]
            ratio = np.divide(inside, around, out=np.full(len(objects), np.nan), where=around != 0)
            ratios[name.replace("ring_intensity_mean", "ratio", 1)] = ratio
    return replace(objects, table=table | ratios)
