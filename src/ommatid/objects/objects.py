"""`Objects`, which are labels with a table, and `measure`, which gives that table for labels from any tool."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.images.channels import Wanted
from ommatid.images.frame import Frame, MappedFrame
from ommatid.images.gathering import as_array
from ommatid.images.stack import ArrayLayout, Stack
from ommatid.io.paths import PathLike
from ommatid.io.write import write
from ommatid.objects.given_labels import LabelOptions, read_given_labels
from ommatid.objects.intensities import Columns
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.opening import open_labels, with_pixel_size
from ommatid.objects.table import identity_columns, measure_columns, take_rows
from ommatid.threads import Map, Progress, Workers, working

# These say which pixels a row stands for.
_KEY_COLUMNS = ("label", "plane", "frame", "t")


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """Numbered objects: their ``labels``, and a ``table`` with one row for each label of each plane or volume.

    `ommatid.Operator.find_objects` and `from_labels` make them. The methods return new objects, and change only a
    look-up table, so they take no longer on a whole slide than its count of objects demands.

    Parameters
    ----------
    frames : sequence of LabelFrame
        The labels of each plane or volume, which are looked up when they are read.
    table : dict of ndarray
        Columns, as ``pandas.DataFrame`` takes them: ``label``, ``class``, the time ``t``, and the measures.
        The rows go frame by frame, and within a frame by label.
    image : Stack or None
        The image that gives the intensities.
    layout : ArrayLayout
        How the labels are laid out as an array.
    class_names : tuple of str
        The classes that a summary counts, even where no object has them.
    region_pixels : tuple of int or None
        If the objects were confined to a region, how many pixels that has in each frame.
    uncounted : int
        How many objects were left out since the model does not count their class.

    Examples
    --------
    >>> objects = Objects.from_labels(np.array([[4, 4, 0, 0], [4, 0, 0, 7]]))
    >>> large = objects.select(objects.table["area"] > 1)
    >>> len(objects), large.table["label"], large.labels[1]
    (2, array([4]), array([4, 0, 0, 0], dtype=uint16))
    """

    frames: Sequence[LabelFrame]
    table: Columns
    image: Stack | None
    layout: ArrayLayout
    class_names: tuple[str, ...] = ()
    region_pixels: tuple[int, ...] | None = None
    uncounted: int = 0

    @classmethod
    def from_labels(
        cls,
        labels: Any,
        image: Any = None,
        *,
        relabel: bool | None = None,
        background: int | None = None,
        pixel_size: float | tuple[float, float] | None = None,
        spacing: Sequence[float] | None = None,
        channel: Wanted | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> "Objects":
        """Take the objects of a label image from any tool, and measure them. Each keeps its label.

        Parameters
        ----------
        labels : array_like of shape ([planes,] rows, columns), or ommatid.io.Image
            With 0 for the background. In a mask, or an image of a few classes, each connected piece is an object.
        image : array_like or ommatid.io.Image, optional
            Of the same shape, with any channels last. It gives the intensities.
        relabel : bool, optional
            True makes each connected piece an object, numbered from 1 in each plane or volume. False keeps each value
            as one object, even in a mask.
        background : int, optional
            A value that is background too, as 1 is in the result of a painted model.
        pixel_size : float or (float, float), optional
            In micrometres, down and across. An `ommatid.io.Image` may bring its own.
        spacing : (float, float, float), optional
            A voxel's depth, height and width in micrometres. It makes a stack a volume, whose objects span its planes.
        channel : int, str, or list of them, optional
            Measure only these channels of the image.
        channel_axis : int, optional
            Where the image's channels are, if they are not last.
        axes : str, optional
            A letter for each of the labels' axes. With Z, as in ``"ZYX"`` or ``"TZYX"``, they hold volumes.
            To measure one plane or volume of labels at each time of a movie, give the movie's, as ``"TYX"``.
        threads : int, optional
            All cores by default.
        progress : callable, optional
            Called with the work done and the work in all.

        Returns
        -------
        Objects
            With the measures of scikit-image's ``regionprops``.

        Raises
        ------
        InputError
            If the labels have fractions or negative values, or seem to have another background than 0; if the
            image has another size; or if a volume gets a ``pixel_size`` and the distance of its planes is unknown.
        """
        if pixel_size is not None and spacing is not None:
            raise InputError("both pixel_size and spacing are given; for a volume, give only the spacing")
        label_stack, image_stack, follows_image = open_labels(labels, image, channel, channel_axis, axes, spacing)
        with working(threads) as workers:
            options = LabelOptions(relabel, background)
            frames = read_given_labels(
                label_stack, image_stack, options, workers.local, progress, follows_image=follows_image
            )
            frames = [with_pixel_size(frame, pixel_size, spacing) for frame in frames]
            return measured(unmeasured(frames, image_stack, label_stack.layout), workers.local)

    def __len__(self) -> int:
        return len(self.table["label"])

    def __repr__(self) -> str:
        return f"<Objects: {len(self):,} in {len(self.frames):,} frame{'s' * (len(self.frames) != 1)}>"

    @property
    def left_out(self) -> int:
        """How many pieces the model found but did not take for objects: doubtful specks, and other objects' rims."""
        return sum(frame.left_out for frame in self.frames)

    @cached_property
    def labels(self) -> Any:
        """The label image, laid out like the image, with 0 for the background. A Dask array gives a Dask array."""
        with working(None) as workers:
            return labels_array(self, workers)

    def select(self, keep: Any) -> "Objects":
        """Keep only some of the objects. They keep their labels, and the others become background.

        Parameters
        ----------
        keep : array_like of bool
            One entry for each row of the table, such as ``objects.table["area"] > 50``.

        Returns
        -------
        Objects
            With the rows that are kept.

        Raises
        ------
        InputError
            If there is not one truth value for each row.
        """
        is_kept = self._checked_column(keep, "keep")
        if is_kept.dtype != bool and len(is_kept):
            raise InputError(f"keep holds {is_kept.dtype}; give True or False for each row of the table")
        return self.relabel(np.where(is_kept, self.table["label"], 0))

    def relabel(self, mapping: Mapping[int, int] | Any) -> "Objects":
        """Give the objects other labels. The label 0 removes one, and those that get one label in a frame are merged.

        Parameters
        ----------
        mapping : dict, or array_like of int
            The new label for some old ones, in all frames alike; or a new label for each row of the table.

        Returns
        -------
        Objects
            A merged object is measured anew, from the image, and has its other columns from its first part.

        Raises
        ------
        InputError
            If a new label is negative or no whole number, or there is not one for each row.
        """
        if isinstance(mapping, Mapping):
            mapping = [mapping.get(label, label) for label in self.table["label"].tolist()]
        new_labels = self._checked_column(mapping, "mapping")
        if len(new_labels) and (new_labels.dtype.kind not in "iu" or new_labels.astype(np.int64).min() < 0):
            raise InputError("the new labels must be whole numbers, of which 0 removes an object")
        new_labels = new_labels.astype(np.int64)

        frames = []
        rows = []
        first_row = 0
        for frame in self.frames:
            frame_labels = new_labels[first_row : first_row + len(frame.labels)]
            distinct, first_parts = np.unique(frame_labels, return_index=True)
            frames.append(frame.relabelled(frame_labels))
            rows.append(first_row + first_parts[distinct > 0])
            first_row += len(frame.labels)
        kept_rows = np.concatenate(rows)
        objects = replace(self, frames=frames, table=take_rows(self.table | {"label": new_labels}, kept_rows))
        if len(kept_rows) == np.count_nonzero(new_labels):
            return objects
        with working(None) as workers:
            return measured(objects, workers.local)

    def with_column(self, name: str, values: Any) -> "Objects":
        """Add a column to the table, or replace one.

        Parameters
        ----------
        name : str
            Such as ``"class"``.
        values : array_like
            One for each row, or a single value for all.

        Returns
        -------
        Objects
            With the same labels.

        Raises
        ------
        InputError
            If there is not one value for each row, or the column is one that says which object a row is.
        """
        if name in _KEY_COLUMNS:
            raise InputError(f"the column {name!r} says which object a row is; choose another name, or use relabel")
        column = np.full(len(self), values) if np.ndim(values) == 0 else self._checked_column(values, name)
        return replace(self, table=self.table | {name: column})

    def to_pandas(self) -> Any:
        """Give the table as a DataFrame.

        Returns
        -------
        pandas.DataFrame
            With a row for each object, and a copy of each column.
        """
        import pandas

        return pandas.DataFrame(self.table)

    def save_labels(self, path: PathLike, *, threads: int | None = None) -> None:
        """Write the label image, with its image's axes and pixel size. TIFF and Zarr are written a tile at a time.

        Parameters
        ----------
        path : str or path-like
            Its suffix names the format. The file appears whole or not at all.
        threads : int, optional
            All cores by default.

        Raises
        ------
        InputError
            If the format cannot hold the labels, or the file cannot be written.
        """
        with working(threads) as workers:
            write(path, label_frames(self), workers)

    def _checked_column(self, values: Any, name: str) -> np.ndarray:
        column = np.array(values)
        if column.shape != (len(self),):
            raise InputError(f"{name} has shape {column.shape}; give one entry for each of the {len(self):,} rows")
        return column


def unmeasured(
    frames: Sequence[LabelFrame], image: Stack | None, layout: ArrayLayout, classes: np.ndarray | None = None
) -> Objects:
    """Return objects whose table only says which they are, for work that needs no measures."""
    return Objects(frames, identity_columns(frames, classes), image, layout)


def measured(objects: Objects, parallel_map: Map) -> Objects:
    """Return the objects with their measures in the table."""
    return replace(objects, table=objects.table | measure_columns(objects.frames, objects.image, parallel_map))


def label_frames(objects: Objects) -> Iterator[Frame]:
    """Yield the frames of labels, all in the one type that holds the largest label."""
    dtype = np.result_type(*{frame.dtype for frame in objects.frames})
    for frame in objects.frames:
        info = replace(frame.info, dtype=dtype)
        yield frame if frame.dtype == dtype else MappedFrame(frame, info, partial(np.asarray, dtype=dtype))


def labels_array(objects: Objects, workers: Workers) -> Any:
    """Return the label image in the layout of the objects' image."""
    return as_array(label_frames(objects), objects.layout, workers)


def measure(
    labels: Any,
    image: Any = None,
    *,
    relabel: bool | None = None,
    background: int | None = None,
    pixel_size: float | tuple[float, float] | None = None,
    spacing: Sequence[float] | None = None,
    channel: Wanted | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Columns:
    """Measure each object of a label image. The values are those of scikit-image's ``regionprops``.

    Parameters
    ----------
    labels, image : array_like or ommatid.io.Image
        As for `ommatid.Objects.from_labels`. The image may be left out.
    relabel, background, pixel_size, spacing, channel, channel_axis, axes, threads, progress : optional
        As for `ommatid.Objects.from_labels`.

    Returns
    -------
    dict of ndarray
        Columns with a row for each label, as ``pandas.DataFrame`` takes them.

    Raises
    ------
    InputError
        If `ommatid.Objects.from_labels` refuses the labels or the image.

    Examples
    --------
    >>> labels = np.array([[1, 1, 0, 0], [1, 0, 0, 7]])
    >>> table = measure(labels, 10 * labels)
    >>> table["label"], table["area"], table["intensity_sum"]
    (array([1, 7]), array([3, 1]), array([30., 70.]))
    """
    return Objects.from_labels(
        labels,
        image,
        relabel=relabel,
        background=background,
        pixel_size=pixel_size,
        spacing=spacing,
        channel=channel,
        channel_axis=channel_axis,
        axes=axes,
        threads=threads,
        progress=progress,
    ).table


def counted_pixels(objects: Objects) -> list[int]:
    """Return, for each frame, the pixels or voxels of which the objects' areas are shares."""
    return list(objects.region_pixels or (math.prod(frame.shape[:3]) for frame in objects.frames))
