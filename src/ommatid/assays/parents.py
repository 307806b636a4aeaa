"""Objects within objects, such as the vesicles in each cell."""

import numpy as np

from ommatid.assays.overlaps import check_same_size, shared_pixels
from ommatid.errors import InputError
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.objects import Objects
from ommatid.objects.table import frame_rows, has_class
from ommatid.threads import Map, working


def within(objects: Objects, parents: Objects, *, threads: int | None = None) -> tuple[Objects, Objects]:
    """Give each object the label of the parent that it lies in, and each parent its count of objects.

    Parameters
    ----------
    objects, parents : Objects
        Of images with the same planes.
    threads : int, optional
        All cores by default.

    Returns
    -------
    objects : Objects
        With the column ``parent``. It names the one that covers most of the object, or is 0 if more than half of the
        object lies in none.
    parents : Objects
        With the column ``count``, zeros included, and one for each class of the objects.

    Raises
    ------
    InputError
        If the two differ in size or in their planes.
    """
    with working(threads) as workers:
        objects = with_parents(objects, parents, workers.local)
    return objects, with_child_counts(parents, objects)


def with_parents(objects: Objects, parents: Objects, parallel_map: Map) -> Objects:
    """Return the objects with the column ``parent``."""
    depths = [[frame.shape[0] for frame in each.frames] for each in (objects, parents)]
    if depths[0] != depths[1]:
        names = parents.frames[0].info.name, objects.frames[0].info.name
        raise InputError(f"{names[0]} has other planes than {names[1]}; give labels for each plane or volume")
    pairs = zip(objects.frames, parents.frames, strict=True)
    return objects.with_column("parent", np.concatenate([_parent_labels(*pair, parallel_map) for pair in pairs]))


def _parent_labels(frame: LabelFrame, parents: LabelFrame, parallel_map: Map) -> np.ndarray:
    check_same_size(parents, frame)
    rows, numbers, counts = shared_pixels(frame, parents.by_rows, parallel_map)
    order = np.lexsort((numbers, -counts, rows))
    covered_rows, firsts = np.unique(rows[order], return_index=True)
    # The first place takes the pixels that lie in no object.
    labels = np.zeros(len(frame.labels) + 1, np.int64)
    labels[covered_rows + 1] = parents.labels[numbers[order][firsts] - 1]
    covered = np.bincount(rows + 1, counts, len(labels))
    return np.where(2 * covered[1:] >= frame.pixel_counts, labels[1:], 0)


def with_child_counts(parents: Objects, objects: Objects) -> Objects:
    """Return the parents with the count of the objects that name each of them, in all and by class."""
    subsets = {"count": np.ones(len(objects), bool)}
    subsets |= {f"count_{name}": has_class(objects.table["class"], name) for name in objects.class_names}
    for column, is_counted in subsets.items():
        counts = []
        for frame, rows in zip(parents.frames, frame_rows(objects.frames), strict=True):
            named = objects.table["parent"][rows][is_counted[rows]]
            counts.append(np.bincount(np.searchsorted(frame.labels, named[named > 0]), minlength=len(frame.labels)))
        parents = parents.with_column(column, np.concatenate(counts))
    return parents
