"""Opening a label image together with the image that it labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from ommatid.errors import InputError
from ommatid.images.calibration import checked_pixel_size, checked_spacing
from ommatid.images.channels import Wanted
from ommatid.images.frame import MappedFrame, volume_of
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.images.stack import Stack, frame_infos
from ommatid.io.arrays import as_pixels, is_dask
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.sources import Source
from ommatid.objects.label_frame import LabelFrame


class LabelledImage(NamedTuple):
    """The ``labels``, any ``image``, and whether it is the image's axes that say which planes make a volume."""

    labels: Stack
    image: Stack | None
    follows_image: bool


def open_labels(
    labels: Any,
    image: Any,
    channel: Wanted | None,
    channel_axis: int | None,
    axes: str | None,
    spacing: Sequence[float] | None,
) -> LabelledImage:
    """Open the arguments of `ommatid.measure`, in which ``axes`` are those of the labels."""
    if image is None and (channel is not None or channel_axis is not None):
        raise InputError("a channel is chosen, but there is no image; give the image, or leave the channel out")
    label_axes = movie_axes = axes
    if not _names_its_axes(labels):
        labels = labels if is_dask(labels) else as_pixels(labels, "labels")
        if axes is None and labels.ndim not in (2, 3):
            raise InputError(f"labels has shape {labels.shape}; give (rows, columns), with any planes first")
        label_axes = movie_axes = axes or "IYX"[-labels.ndim :]
        if image is not None and len(label_axes) == labels.ndim + 1:
            label_axes = label_axes.upper().replace("T", "")
    label_stack = open_stack(labels, AxisOptions(axes=label_axes, spacing=spacing), name="labels", values="labels")
    if image is None:
        return LabelledImage(label_stack, None, False)

    options = AxisOptions()
    if not _names_its_axes(image):
        image = as_pixels(image, "the image") if isinstance(image, PIL.Image.Image | list) else image
        shared_axes = movie_axes.upper() if movie_axes and movie_axes != label_axes else label_stack.layout.axes
        options = AxisOptions(axes=_axes_like(np.shape(image), shared_axes, channel_axis))
    image_stack = open_stack(image, options, channel=channel)
    follows_image = axes is None and spacing is None and _names_its_planes(image_stack)
    return LabelledImage(through_time(label_stack, image_stack.info), image_stack, follows_image)


def open_label_file(
    labels: Source, image: Source | None, channel: Wanted | None, options: AxisOptions
) -> LabelledImage:
    """Open the files of ``ommatid measure``, whose options speak of the image if there is one."""
    if image is None:
        axes = options.axes and options.axes.upper().replace("C", "").replace("S", "")
        return LabelledImage(open_stack(labels, replace(options, axes=axes), values="labels"), None, False)
    image_stack = open_stack(image, options, channel=channel)
    label_stack = through_time(open_stack(labels, values="labels"), image_stack.info)
    return LabelledImage(label_stack, image_stack, _names_its_planes(image_stack))


def through_time(labels: Stack, movie: ImageInfo) -> Stack:
    """Return the labels for each time of a movie, if they cover only one. Any others are returned as they are."""
    times, still = movie.length("T"), labels.info
    if times == 1 or "T" in still.axes or still.page_count > 1 or times * still.plane_count != movie.plane_count:
        return labels
    frame = volume_of(list(labels.frames(volumes=False)))
    plane_shape = still.shape[len(still.stack_axes) :]
    axes = movie.stack_axes + still.axes.removeprefix(still.stack_axes)
    info = replace(still, axes=axes, shape=movie.stack_shape + plane_shape)
    return Stack(lambda: (MappedFrame(frame, at_time, np.asarray) for at_time in frame_infos(info)))


def _names_its_axes(source: Any) -> bool:
    return isinstance(source, Image | Source | str | os.PathLike)


def _names_its_planes(stack: Stack) -> bool:
    """Say whether a stack tells if its planes are times or depths."""
    return bool(stack.info.stack_axes.replace("I", ""))


def _axes_like(shape: tuple[int, ...], label_axes: str, channel_axis: int | None) -> str | None:
    """Return the axes of an array that is laid out like its labels, and may have channels too."""
    if len(shape) != len(label_axes) + 1:
        return label_axes if len(shape) == len(label_axes) else None
    place = -1 if channel_axis is None else channel_axis
    if not -len(shape) <= place < len(shape):
        raise InputError(f"channel_axis is {channel_axis} but the image has shape {shape}; leave it out")
    place %= len(shape)
    return label_axes[:place] + ("S" if shape[place] == 3 else "C") + label_axes[place:]


def with_pixel_size(frame: LabelFrame, pixel_size: Any, spacing: Sequence[float] | None) -> LabelFrame:
    """Return the frame with the caller's size of a pixel or a voxel, which goes before that of any file."""
    if pixel_size is None and spacing is None:
        return frame
    sizes = checked_spacing(spacing) if pixel_size is None else checked_pixel_size(pixel_size)
    calibration = frame.info.calibration.with_microns(sizes)
    return LabelFrame(replace(frame.info, calibration=calibration), frame.labellings, frame.plane_labels)
