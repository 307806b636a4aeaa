"""A stack is all the frames of one file or array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ommatid.images.axes import STACK_AXES
from ommatid.images.frame import ArrayFrame, Frame
from ommatid.images.info import ImageInfo


class ArrayLayout(NamedTuple):
    """The ``axes`` and the ``shape`` in which a caller gave an array, and whether it ``is_dask``."""

    axes: str
    shape: tuple[int, ...]
    is_dask: bool = False

    def arrange(self, planes: Any) -> Any:
        """Lay out (planes, rows, columns, channels) like the caller's array.

        The channels go where that array had its channels, or else last. A single channel gets no axis.
        """
        stack_axes = [axis for axis in STACK_AXES if axis in self.axes]
        stack_shape = [self.shape[self.axes.index(axis)] for axis in stack_axes]
        has_channels = planes.shape[3] > 1
        if not has_channels:
            planes = planes[..., 0]
        result = planes.reshape(*stack_shape, *planes.shape[1:])

        present = [*stack_axes, "Y", "X", *"C" * has_channels]
        wanted = dict.fromkeys(axis for axis in self.axes.replace("S", "C") + "C" if axis in present)
        return result.transpose([present.index(axis) for axis in wanted])


@dataclass(frozen=True, eq=False)
class Stack:
    """The frames of one file or array, which `ommatid.io.open.open_stack` opens. They can be gone through repeatedly.

    Attributes
    ----------
    read_frames : callable
        It yields the frames in order, with each volume as one frame.
    given_layout : ArrayLayout or None
        How the caller laid the image out, if it came as an array.
    """

    read_frames: Callable[[], Iterator[Frame]]
    given_layout: ArrayLayout | None = None

    @cached_property
    def info(self) -> ImageInfo:
        """The description of its first frame."""
        return next(self.read_frames()).info

    @property
    def layout(self) -> ArrayLayout:
        """How a result in memory should be laid out."""
        return self.given_layout or ArrayLayout(self.info.axes, self.info.shape)

    def frames(self, volumes: bool) -> Iterator[Frame]:
        """Yield its planes in order. With ``volumes``, the planes along an axis that is called Z come as one frame.

        Time is never depth, and neither are pages of unstated meaning.
        """
        for frame in self.read_frames():
            yield from [frame] if volumes else frame.planes()

    def map(self, change: Callable[[Frame], Frame]) -> "Stack":
        """Return the stack of what ``change`` makes of each plane or volume."""
        return Stack(lambda: map(change, self.read_frames()), self.given_layout)


def frame_infos(info: ImageInfo) -> Iterator[ImageInfo]:
    """Yield the description of each plane or volume of an image."""
    axes = info.stack_axes.removesuffix("Z")
    for index in np.ndindex(info.stack_shape[: len(axes)]):
        yield replace(info, position=dict(zip(axes, index, strict=True)))


def frames_of_array(
    info: ImageInfo, pixels: Any, frame_class: Callable[[ImageInfo, Any], Frame] = ArrayFrame
) -> Iterator[Frame]:
    """Yield the frames of a NumPy or Dask array that has the axes of ``info``."""
    for frame_info in frame_infos(info):
        with_all_axes = tuple(slice(None) if axis in info.axes else None for axis in "ZCYXS")
        part = pixels[(*frame_info.position.values(), *with_all_axes)].transpose(0, 2, 3, 1, 4)
        yield frame_class(frame_info, part.reshape(*part.shape[:3], info.channel_count))
