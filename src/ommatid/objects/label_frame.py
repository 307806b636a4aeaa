"""The objects of one plane or volume, as a frame of their labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ommatid.images.frame import Frame
from ommatid.images.info import ImageInfo
from ommatid.images.tiles import Block
from ommatid.objects.labelling import Labelling, label_type
from ommatid.threads import Map


class LabelFrame(Frame):
    """A frame whose pixels are looked up: a labelling for each plane, and a label for each of its objects.

    It is made from the description of the frame that it labels. All that share a label become one object, and the
    label 0 drops one.

    Attributes
    ----------
    labellings : list of Labelling
        Each plane's. It has one object for each label that occurs in that plane.
    plane_labels : list of ndarray
        For each plane, the labels of its labelling's objects.
    labels : ndarray
        All the frame's labels, in rising order.
    left_out : int
        How many pieces were not taken for objects when it was found.
    """

    def __init__(
        self, info: ImageInfo, labellings: Sequence[Labelling], plane_labels: Sequence[np.ndarray], left_out: int = 0
    ) -> None:
        self.left_out = left_out
        merged = [_one_for_each_label(*plane) for plane in zip(labellings, plane_labels, strict=True)]
        self.labellings = [labelling for labelling, _ in merged]
        self.plane_labels = [labels for _, labels in merged]
        self.labels, self._first_slices = np.unique(np.concatenate(self.plane_labels), return_index=True)
        dtype = label_type(int(self.labels.max(initial=0)))
        super().__init__(replace(info.with_values(dtype), holds_labels=True), (1, *labellings[0].side))

    @property
    def kinds(self) -> np.ndarray:
        """For each of the `labels`, the kind that its rule gave it, which is its class's number from 1."""
        return np.concatenate([labelling.properties["kind"] for labelling in self.labellings])[self._first_slices]

    @cached_property
    def pixel_counts(self) -> np.ndarray:
        """For each of the `labels`, how many pixels or voxels it has."""
        counts = np.zeros(len(self.labels), np.int64)
        for depth, labelling in enumerate(self.labellings):
            counts[self.rows_of(depth)] += labelling.properties["area"]
        return counts

    @cached_property
    def bounds(self) -> np.ndarray:
        """For each of the `labels`, the depth, row and column at which its box starts, and those at which it stops."""
        starts = np.tile(self.shape[:3], (len(self.labels), 1))
        stops = np.zeros_like(starts)
        for depth, labelling in enumerate(self.labellings):
            rows, sides = self.rows_of(depth), labelling.properties
            depths = np.full(len(rows), depth)
            starts[rows] = np.minimum(starts[rows], np.column_stack([depths, sides["top"], sides["left"]]))
            stops[rows] = np.maximum(stops[rows], np.column_stack([depths + 1, sides["bottom"], sides["right"]]))
        return np.stack([starts, stops], axis=1)

    @cached_property
    def by_rows(self) -> "LabelFrame":
        """The same objects, numbered from 1 in the order of their labels."""
        return self.relabelled(np.arange(1, len(self.labels) + 1))

    def rows_of(self, depth: int) -> np.ndarray:
        """Return, for each object of one plane's labelling, its place among the `labels`."""
        return np.searchsorted(self.labels, self.plane_labels[depth])

    def relabelled(self, new_labels: np.ndarray) -> "LabelFrame":
        """Return the frame with a new label in place of each of its `labels`. No pixel is touched."""
        plane_labels = [new_labels[self.rows_of(depth)] for depth in range(self.shape[0])]
        return LabelFrame(self.info, self.labellings, plane_labels, self.left_out)

    @cached_property
    def _planes(self) -> list[Labelling]:
        pairs = zip(self.labellings, self.plane_labels, strict=True)
        return [labelling.renumbered(labels) for labelling, labels in pairs]

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        planes = [plane[block[1:]].astype(self.dtype, copy=False) for plane in self._planes[block[0]]]
        return (planes[0][None] if len(planes) == 1 else np.stack(planes))[..., None]


def _one_for_each_label(labelling: Labelling, labels: np.ndarray) -> tuple[Labelling, np.ndarray]:
    labels = np.asarray(labels, np.int64)
    if labels.all() and len(np.unique(labels)) == len(labels):
        return labelling, labels
    merged, indices = labelling.merged(labels - 1)
    merged_labels = np.zeros(len(merged.properties), np.int64)
    merged_labels[indices[indices >= 0]] = labels[indices >= 0]
    return merged, merged_labels
