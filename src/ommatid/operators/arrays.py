"""What Python callers hand over: arrays, stacks, lists of them, masked arrays and Pillow's pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import PIL.Image

from ommatid.errors import InputError
from ommatid.images.channels import count_channels
from ommatid.images.image import Image, with_axes
from ommatid.io.arrays import as_pixels, as_rgba, from_pillow, guess_axes, is_picture, to_image
from ommatid.io.depth import as_depth, with_spacing
from ommatid.io.formats.stored import shown
from ommatid.io.truths import as_truth
from ommatid.operators.inputs import Examples, Intake, Side
from ommatid.operators.targets import holds_classes

# An image, a stack, or a list of either.
Images = Any
_RGBA = 4


@dataclass(frozen=True)
class AxisOptions:
    """The caller's word on an array's axes and ``spacing``, and how many channels a model has ``seen``."""

    channel_axis: int | None = None
    axes: str | None = None
    seen: int | None = None
    spacing: Sequence[float] | None = None

    def axes_of(self, shape: tuple[int, ...], name: str) -> str:
        """A letter for each axis. Refuses what could be either a stack or channels that come first."""
        is_given = self.channel_axis is not None or self.axes is not None
        if self.spacing is not None:
            plain = "ZYX" if len(shape) == 3 and not is_given else self.axes
            return as_depth(guess_axes(shape, name, self.channel_axis, plain), name)
        if not is_given and len(shape) in (3, 4) and shape[-1] == self.seen:
            return guess_axes(shape, name, -1)
        axes = guess_axes(shape, name, self.channel_axis, self.axes)
        if not is_given and axes == "IYX" and shape[0] == self.seen != 1:
            raise InputError(
                f"{name} has shape {shape}, and its channels seem to come first; "
                "give channel_axis=0, or for a stack axes='ZYX'"
            )
        return axes

    def image(self, value: Any, name: str) -> tuple[Image, str, tuple[int, ...]]:
        """An input in the usual order, and the axes and the shape in which it was given."""
        if isinstance(value, PIL.Image.Image):
            value = shown(from_pillow(value))
        if isinstance(value, Image):
            image = with_spacing(with_axes(value, self.axes, name), self.spacing, name)
            return image, image.axes, image.pixels.shape
        pixels = as_pixels(value, name)
        axes = self.axes_of(pixels.shape, name)
        image = to_image(pixels, axes, name)
        return with_spacing(image, self.spacing if image.stack_axes else None, name), axes, pixels.shape


def is_list(images: Images) -> bool:
    """Whether it is a list of images, and not one image's rows."""
    return isinstance(images, list | tuple) and (not images or is_picture(images[0]))


def examples_from_arrays(images: Images, truths: Images, kind: str, intake: Intake, options: AxisOptions) -> Examples:
    """Pairs from an image or a stack on each side, or from two lists. ``kind`` is what the truths are said to be."""
    examples = Examples(intake)
    if is_list(images) or is_list(truths):
        if len(images) != len(truths) or len(images) == 0:
            raise InputError(
                f"there are {len(images)} inputs and {len(truths)} targets; give one target for each input"
            )
        for number, (image, truth) in enumerate(zip(images, truths, strict=True)):
            examples.add(*sides_from_arrays(image, truth, (f"input {number}", f"target {number}"), kind, options))
    else:
        examples.add(*sides_from_arrays(images, truths, ("the input", "the target"), kind, options))
    if not examples.pairs:
        raise InputError("every pixel of the targets is masked; unmask those that are labelled")
    return examples


def sides_from_arrays(
    value: Any, truth: Any, names: tuple[str, str], kind: str, options: AxisOptions
) -> tuple[Side, Side]:
    """One input and its truth, under these two names."""
    image_name, truth_name = names
    if isinstance(truth, PIL.Image.Image):
        both = as_truth(from_pillow(truth), truth_name, strokes=kind == "scribbles")
        # As in a file, labels keep their indices.
        truth = both.indexed if both.indexed and holds_classes(both.indexed.planes(), kind) else both.shown

    # Beside a single plane of truth, the input's third axis can only hold channels.
    if np.ndim(truth) == 2 and np.ndim(value) == 3 and options.seen is None:
        is_first = np.shape(value)[:2] != np.shape(truth) == np.shape(value)[1:]
        options = replace(options, seen=np.shape(value)[0 if is_first else -1])
    image, axes, shape = options.image(value, image_name)
    if isinstance(truth, Image):
        return Side([image], image_name), Side([truth], truth_name)

    values = np.ma.getdata(truth)
    truth_axes = _truth_axes(values.shape, axes, shape, truth_name)
    page = to_image(values, truth_axes, truth_name)
    if count_channels(page) == _RGBA and truth_axes.endswith("C") and options.axes is None:
        page = _without_alpha(page, truth_name, kind)
    known = None
    if np.ma.is_masked(truth):
        masks = to_image(np.ma.getmaskarray(truth), truth_axes, truth_name).planes()
        known = [np.atleast_3d(~mask).min(axis=2) for mask in masks]
    return Side([image], image_name), Side([page], truth_name, known)


def _truth_axes(shape: tuple[int, ...], image_axes: str, image_shape: tuple[int, ...], name: str) -> str:
    """Those of its input, except that it may have other channels, or none."""
    plain = image_axes.replace("C", "").replace("S", "")
    if len(shape) == len(plain):
        return plain
    if len(shape) != len(plain) + 1:
        raise InputError(f"{name} has shape {shape} but its input has {image_shape}; give both in one layout")
    place = next((place for place, axis in enumerate(image_axes) if axis in "CS"), len(plain))
    # Three channels are as the input's three are, and otherwise RGB.
    is_rgb = shape[place] == 3 and not ("C" in image_axes and image_shape[place] == 3)
    return plain[:place] + ("S" if is_rgb else "C") + plain[place:]


def _without_alpha(truth: Image, name: str, kind: str) -> Image:
    """Four channels that hold flat labels are RGBA, as a drawing program gives it. Any others are data."""
    painted = as_truth(as_rgba(truth), name, strokes=kind == "scribbles").shown
    return painted if holds_classes(painted.planes(), kind) else truth
