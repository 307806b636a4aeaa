"""All that is known of an image except its pixels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ommatid.images.axes import STACK_AXES
from ommatid.images.calibration import Axis, Calibration
from ommatid.images.display import Display
from ommatid.images.image import Image

RGB = ("red", "green", "blue")


@dataclass(frozen=True)
class Storage:
    """How an image's file stores it. A result is stored alike where its format allows.

    Attributes
    ----------
    is_streamed : bool
        Whether the pixels stay on the disk until a block of them is read.
    is_tiled : bool
        Whether the file is stored in tiles or chunks.
    zarr_axes, zarr_format : mapping of Axis, and int or None
        The axes and the version of an OME-Zarr.
    """

    is_streamed: bool = False
    is_tiled: bool = False
    zarr_axes: Mapping[str, Axis] = field(default_factory=dict)
    zarr_format: int | None = None


@dataclass(frozen=True, eq=False)
class ImageInfo:
    """The description of an image or a stack, and the position of one frame within it.

    A file whose pages may differ in size, such as a PDF, has a description for each page.

    Attributes
    ----------
    name : str
        What messages call the image.
    axes, shape, dtype
        Those of the whole image, with the axes in the order of `ommatid.io.Image`.
    calibration, palette, channel_names, label_colours, display, orientation
        These mean what they do in `ommatid.io.Image`.
    holds_labels : bool
        Whether the values are classes or the numbers of objects, which must never be averaged.
    page, page_count : int
        The page's number from 0, and how many pages its file has.
    position : mapping
        The frame's index along each axis of the stack. A volume has none along Z.
    """

    name: str
    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype
    calibration: Calibration = field(default_factory=Calibration)
    palette: np.ndarray | None = None
    channel_names: Sequence[str] = ()
    label_colours: dict[int, tuple[int, ...]] | None = None
    display: Display | None = None
    orientation: int = 1
    holds_labels: bool = False
    storage: Storage = Storage()
    page: int = 0
    page_count: int = 1
    position: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, image: Image, name: object = "") -> "ImageInfo":
        """Describe an image that is in memory."""
        shared = {key: getattr(image, key) for key in _SHARED_WITH_IMAGE}
        return cls(str(name), image.axes, image.pixels.shape, image.pixels.dtype, **shared)

    def as_image(self, planes: np.ndarray) -> Image:
        """Return the image that has these pixels, which are given as (planes, rows, columns, channels)."""
        pixels = planes.reshape(*planes.shape[:3], self.length("C"), self.length("S"))
        pixels = np.moveaxis(pixels, 3, 1).reshape(self.shape)
        return Image(pixels, self.axes, **{key: getattr(self, key) for key in _SHARED_WITH_IMAGE})

    def length(self, axis: str) -> int:
        """Return the length of an axis, which is 1 if the image lacks it."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def size(self) -> tuple[int, int]:
        """The rows and columns of each plane."""
        return self.length("Y"), self.length("X")

    @property
    def stack_axes(self) -> str:
        """The names of the axes along which planes follow each other."""
        return "".join(axis for axis in self.axes if axis in STACK_AXES)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """The lengths of those axes."""
        return self.shape[: len(self.stack_axes)]

    @property
    def plane_count(self) -> int:
        """How many planes the whole image has."""
        return math.prod(self.stack_shape)

    @property
    def first_plane(self) -> int:
        """The number, among all the image's planes, of the frame's first one."""
        number = 0
        for axis, length in zip(self.axes, self.stack_shape, strict=False):
            number = number * length + self.position.get(axis, 0)
        return number

    @property
    def nbytes(self) -> int:
        """The bytes that the whole image would take in memory."""
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def channel_count(self) -> int:
        """How many channels each plane has, counting colours as channels."""
        return self.length("C") * self.length("S")

    @property
    def names_of_channels(self) -> Sequence[str]:
        """What the channels or the colours are called. It is empty if that is not known."""
        return RGB if "S" in self.axes and "C" not in self.axes else self.channel_names

    @property
    def may_be_rgb(self) -> bool:
        """Whether three channels would be red, green and blue. A file's channels are not, unless it calls them so."""
        return "C" not in self.axes or tuple(name.casefold() for name in self.channel_names) == RGB

    def with_lengths(self, **lengths: int) -> "ImageInfo":
        """Describe the same image with other lengths along the axes whose letters are given."""
        shape = tuple(lengths.get(axis, length) for axis, length in zip(self.axes, self.shape, strict=True))
        return replace(self, shape=shape)

    def with_values(self, dtype: np.dtype | str, channels: int = 1, *, is_rgb: bool = False) -> "ImageInfo":
        """Describe an image on the same grid with other values. What was known of the old values is dropped."""
        if channels == 1:
            plane_axes, plane_shape = "YX", tuple(self.size)
        elif channels == 3 and is_rgb:
            plane_axes, plane_shape = "YXS", (*self.size, channels)
        else:
            plane_axes, plane_shape = "CYX", (channels, *self.size)
        return replace(
            self,
            axes=self.stack_axes + plane_axes,
            shape=self.stack_shape + plane_shape,
            dtype=np.dtype(dtype),
            palette=None,
            channel_names=(),
            label_colours=None,
            display=None,
            holds_labels=False,
        )


_SHARED_WITH_IMAGE = ("calibration", "palette", "channel_names", "label_colours", "display", "orientation")
