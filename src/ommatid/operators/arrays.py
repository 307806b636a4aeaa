"""Pairs from what Python callers hand over: arrays, stacks, lists of them, masked arrays and Pillow's pictures."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import PIL.Image

from ommatid.errors import InputError
from ommatid.images.channels import Intake
from ommatid.images.frame import Frame
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.io.arrays import Images, as_rgba, from_pillow, image_with_axes, is_list
from ommatid.io.open import AxisOptions, load_frames, open_stack
from ommatid.io.truths import as_truth
from ommatid.operators.inputs import Examples, GroundTruth
from ommatid.operators.targets import holds_classes

_RGBA = 4


def examples_from_arrays(images: Images, truths: Images, kind: str, intake: Intake, options: AxisOptions) -> Examples:
    """Return the pairs of two images or stacks, or of two lists. ``kind`` is what the truths are said to be."""
    examples = Examples(intake)
    if is_list(images) or is_list(truths):
        if len(images) != len(truths) or len(images) == 0:
            raise InputError(
                f"there are {len(images)} inputs and {len(truths)} targets; give one target for each input"
            )
        for number, (image, truth) in enumerate(zip(images, truths, strict=True)):
            examples.add(*open_example(image, truth, (f"input {number}", f"target {number}"), kind, options))
    else:
        examples.add(*open_example(images, truths, ("the input", "the target"), kind, options))
    if not examples.pairs:
        raise InputError("every pixel of the targets is masked; unmask those that are labelled")
    return examples


def open_example(
    image: Any, truth: Any, names: tuple[str, str], kind: str, options: AxisOptions
) -> tuple[list[Frame], GroundTruth]:
    """Return one input's frames and its ground truth, under these two names."""
    image_name, truth_name = names
    for value, name in zip((image, truth), names, strict=True):
        if isinstance(value, str | os.PathLike):
            raise InputError(f"{name} is the path {value}; give an array, or what ommatid.io.read_stack returns")
    if isinstance(truth, PIL.Image.Image):
        both = as_truth(from_pillow(truth), truth_name, strokes=kind == "scribbles")
        # As in a file, labels keep their indices.
        truth = both.indexed if both.indexed and holds_classes(both.indexed.planes(), kind) else both.shown

    # Beside a single plane of truth, the input's third axis can only hold channels.
    if not isinstance(image, Frame) and (np.ndim(image), np.ndim(truth), options.expected_channels) == (3, 2, None):
        is_first = np.shape(image)[:2] != np.shape(truth) == np.shape(image)[1:]
        options = replace(options, expected_channels=np.shape(image)[0 if is_first else -1])
    stack = open_stack(image, options, name=image_name)
    frames = load_frames(stack)
    if isinstance(truth, Image):
        return frames, GroundTruth([truth], truth_name)

    values = np.ma.getdata(truth)
    truth_axes = _truth_axes(values.shape, stack.layout.axes, stack.layout.shape, truth_name)
    page = image_with_axes(values, truth_axes, truth_name)
    if ImageInfo.of(page).channel_count == _RGBA and truth_axes.endswith("C") and options.axes is None:
        page = _without_alpha(page, truth_name, kind)
    known = None
    if np.ma.is_masked(truth):
        masks = image_with_axes(np.ma.getmaskarray(truth), truth_axes, truth_name).planes()
        known = [np.atleast_3d(~mask).min(axis=2) for mask in masks]
    return frames, GroundTruth([page], truth_name, known)


def _truth_axes(shape: tuple[int, ...], image_axes: str, image_shape: tuple[int, ...], name: str) -> str:
    """Return a truth's axes, which are those of its input, except that it may have other channels, or none."""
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
