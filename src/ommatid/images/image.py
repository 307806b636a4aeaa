"""An image or stack in memory, with what is known of its axes and size."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ommatid.images.axes import STACK_AXES, axis_names, in_order
from ommatid.images.calibration import Calibration
from ommatid.images.display import Display


@dataclass(frozen=True)
class Image:
    """Pixels with named axes. `numpy.asarray` gives the pixels.

    Parameters
    ----------
    pixels : ndarray
        In the stored type.
    axes : str
        A letter for each axis, from ``"ITZCYXS"`` and in that order: pages of unstated meaning, time,
        depth, channels, rows, columns, and red, green and blue.
    format : str
        That of its file.
    calibration : Calibration
        The size of a pixel, and any place on a map.
    palette : ndarray of uint8, of shape (256, 3), optional
        Only where the pixels are indices into it.
    name : str
        That of its file.
    channel_names : sequence of str
        If its file names the channels along C.
    label_colours : dict, optional
        For each value of a label image, the RGB in which a viewer should show it. Unlike a palette,
        this changes no reader's numbers.
    display : Display, optional
        Colour tables and display ranges to write into a TIFF.
    orientation : int
        Its file's EXIF or TIFF orientation, which has been undone. Nothing writes it back.
    """

    pixels: np.ndarray
    axes: str
    format: str = "PNG"
    calibration: Calibration = field(default_factory=Calibration)
    palette: np.ndarray | None = None
    name: str = ""
    channel_names: Sequence[str] = ()
    label_colours: dict[int, tuple[int, ...]] | None = None
    display: Display | None = None
    orientation: int = 1

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    @property
    def size(self) -> tuple[int, int]:
        """Its rows and columns."""
        return self.pixels.shape[self.axes.index("Y")], self.pixels.shape[self.axes.index("X")]

    @property
    def stack_axes(self) -> str:
        """The names of the axes along which planes follow each other."""
        return "".join(axis for axis in self.axes if axis in STACK_AXES)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """The lengths of those axes."""
        return self.pixels.shape[: len(self.stack_axes)]

    def planes(self) -> list[np.ndarray]:
        """Split it into the picture of each time and depth.

        Returns
        -------
        list of ndarray
            Each of shape (rows, columns) or (rows, columns, channels).
        """
        planes = [self.pixels[index] for index in np.ndindex(self.stack_shape)]
        if "C" in self.axes:
            return [np.moveaxis(plane, 0, 2).reshape(*self.size, -1) for plane in planes]
        return planes

    def with_planes(self, planes: list[np.ndarray], *, colour: bool) -> "Image":
        """Put other planes in the same arrangement.

        Parameters
        ----------
        planes : list of ndarray
            One for each of its own `planes`, all of one shape.
        colour : bool
            Whether their channels are red, green and blue.

        Returns
        -------
        Image
            With the same calibration, and without a palette or channel names.
        """
        pixels = planes[0][None] if len(planes) == 1 else np.stack(planes)
        if pixels.ndim == 3:
            plane_axes = "YX"
        elif colour:
            plane_axes = "YXS"
        else:
            plane_axes = "CYX"
            pixels = np.moveaxis(pixels, 3, 1)
        pixels = pixels.reshape(self.stack_shape + pixels.shape[1:])
        return replace(self, pixels=pixels, axes=self.stack_axes + plane_axes, palette=None, channel_names=())


def with_axes(image: Image, axes: str | None, source: object) -> Image:
    """Return the image under the user's names for its axes."""
    if axes is None:
        return image
    pixels, names = in_order(image.pixels, axis_names(axes, image.axes, image.pixels.shape, source))
    return replace(image, pixels=pixels, axes=names, channel_names=image.channel_names if names == image.axes else ())
