"""Images as Python callers hand them over: arrays with their axes in any order, Pillow's pictures, or `Image`."""

from dataclasses import replace
from typing import Any

import numpy as np
import PIL.Image

from ommatid.errors import InputError
from ommatid.images.axes import STACK_AXES, axis_names, in_order
from ommatid.images.image import Image
from ommatid.io.formats.pictures import palette_of, pixels_of
from ommatid.io.formats.stored import Stored, shown

# No stack's planes are as narrow as RGBA has channels.
_FEW_CHANNELS = 4
_MOST_CHANNELS = 64


def is_picture(value: Any) -> bool:
    """Whether something is one whole picture or stack, as an item of a list of them is."""
    return isinstance(value, Image | PIL.Image.Image) or getattr(value, "ndim", 0) >= 2


def from_pillow(picture: PIL.Image.Image) -> Stored:
    """A picture in memory, with its palette and its alpha."""
    if picture.mode == "P":
        return Stored(Image(np.asarray(picture), "YX", palette=palette_of(picture)))
    pixels = pixels_of(picture)
    return Stored(Image(pixels, "YXS"[: pixels.ndim]), alpha=picture.mode in ("LA", "RGBA"))


def as_pixels(image: Any, name: str) -> np.ndarray:
    """One picture as it is shown, with any channels last. Refuses masked pixels, whose values mean nothing."""
    if isinstance(image, PIL.Image.Image):
        image = shown(from_pillow(image))
    if isinstance(image, Image) and not image.stack_shape:
        return image.planes()[0]
    if np.ma.is_masked(image):
        raise InputError(f"{name} has masked pixels; give them a value with its method filled")
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise InputError(f"{name} holds {pixels.dtype}; give an array of integers or floats")
    return pixels


def guess_axes(shape: tuple[int, ...], name: str, channel_axis: int | None = None, axes: str | None = None) -> str:
    """A letter for each of an array's axes. Without either option, channels come last and a stack's planes first."""
    if axes is not None:
        if channel_axis is not None:
            raise InputError("both axes and channel_axis are given; name the channels in axes, as C, or as S for RGB")
        return axis_names(axes, "", shape, name)

    if channel_axis is None:
        has_channels = len(shape) > 2 and _could_be_channels(shape)
        if len(shape) - has_channels not in (2, 3):
            raise InputError(
                f"{name} has shape {shape}; give (rows, columns), with any stack first and any channels last, "
                "or name its axes with axes="
            )
        channel_axis = -1 if has_channels else None
    elif not (-len(shape) <= channel_axis < len(shape) and len(shape) in (3, 4)):
        raise InputError(f"channel_axis is {channel_axis} but {name} has shape {shape}; leave it out, or give axes=")

    letters = list("IYX"[3 - len(shape) + (channel_axis is not None) :])
    if channel_axis is not None:
        letters.insert(channel_axis % len(shape), "S" if shape[channel_axis] == 3 else "C")
    return "".join(letters)


def _could_be_channels(shape: tuple[int, ...]) -> bool:
    *_, rows, columns, last = shape
    return last <= _FEW_CHANNELS or (last <= _MOST_CHANNELS and 2 * last < min(rows, columns))


def to_image(pixels: np.ndarray, axes: str, name: str) -> Image:
    """An array with these axes, in the usual order."""
    if pixels.size == 0:
        raise InputError(f"{name} has shape {pixels.shape}; give an image with pixels in it")
    return Image(*in_order(pixels, axes))


def as_rgba(image: Image) -> Stored:
    """Take an array's four channels for RGB and alpha, as image libraries give them."""
    colours = np.moveaxis(image.pixels, image.axes.index("C"), -1)
    return Stored(replace(image, pixels=colours, axes=image.axes.replace("C", "") + "S"), alpha=True)


def arrange(planes: list[np.ndarray], axes: str, shape: tuple[int, ...]) -> np.ndarray:
    """Results for the planes of an array with these axes and this shape, laid out like that array.

    Their channels go where its own were, or else last.
    """
    stack_axes = [axis for axis in STACK_AXES if axis in axes]
    stack_shape = [shape[axes.index(axis)] for axis in stack_axes]
    stacked = planes[0] if len(planes) == 1 else np.stack(planes)
    result = stacked.reshape(*stack_shape, *planes[0].shape)

    has_channels = planes[0].ndim == 3
    own = [*stack_axes, "Y", "X", *"C" * has_channels]
    wanted = list(dict.fromkeys(axis for axis in axes.replace("S", "C") + "C" if axis in own))
    return result.transpose([own.index(axis) for axis in wanted])
