"""The peaks of one channel within objects, and how far each stands above its surroundings.

A peak is a local maximum of the blurred image. Its height is measured from a circle around it, so that neither a glow
nor the edge of a bright nucleus gives it any.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ommatid.compiled import imaging
from ommatid.images.frame import Frame
from ommatid.images.tiles import Block, blocks, span_with_halo
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.lengths import relative_sides

Array = np.ndarray
# The blur is this share of a spot's width, and more in depth, where a microscope draws spots out.
_BLUR = 0.22
_DEPTH_STRETCH = 1.5
# The surroundings are the value of this rank, from 0, among so many points on the circle. It lies above their median,
# since near an object's edge up to half of the circle lies outside.
_CIRCLE_POINTS = 16
_RANK = 9
_ROUGHNESS_SAMPLES = 50_000
_PLANE_BLOCK = (1, 1024, 1024)
_VOLUME_BLOCK = (32, 256, 256)


class Peaks(NamedTuple):
    """The ``places`` of peaks as (depth, row, column); their objects' ``rows`` in the frame; and their ``heights``.

    ``values`` are the stored values there.
    """

    places: Array
    rows: Array
    heights: Array
    values: Array

    @classmethod
    def joined(cls, parts: list["Peaks"]) -> "Peaks":
        """Put several sets of peaks together."""
        none = cls(np.zeros((0, 3), int), np.zeros(0, int), np.zeros(0), np.zeros(0))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, chosen: Array) -> "Peaks":
        """Return only some of the peaks."""
        return Peaks(*(values[chosen] for values in self))


def blocks_with_objects(frame: LabelFrame) -> list[Block]:
    """Return those of a frame's blocks that some object's box reaches into."""
    sides = _VOLUME_BLOCK if frame.is_volume else _PLANE_BLOCK
    is_reached = np.zeros(-(-np.array(frame.shape[:3]) // sides), bool)
    spans = np.column_stack([frame.bounds[:, 0] // sides, (frame.bounds[:, 1] - 1) // sides + 1])
    for span in np.unique(spans, axis=0):
        is_reached[tuple(map(slice, span[:3], span[3:]))] = True
    return [block for block, is_used in zip(blocks(frame.shape, sides), is_reached.ravel(), strict=True) if is_used]


class _Window(NamedTuple):
    """A block with its margins: the ``pixels``, their ``smooth`` copy, the block's ``labels``, and a ``corner``."""

    pixels: Array
    smooth: Array
    labels: Array
    corner: Array

    @property
    def strides(self) -> Array:
        """How far the flat place moves with a step in depth, down and across."""
        return np.array([self.labels.shape[1] * self.labels.shape[2], self.labels.shape[2], 1])


def find_peaks(frame: LabelFrame, channel: Frame, width: float, block: Block) -> Peaks:
    """Return the peaks in one block, for spots of this ``width`` in pixels."""
    window = _read_window(frame, channel, width, block)
    smooth, labels = window.smooth, window.labels
    places = np.flatnonzero(labels > 0)
    steps = list(product((0, -1, 1) if frame.is_volume else (0,), (0, -1, 1), (0, -1, 1)))
    for offset in np.array(steps[1:]) @ window.strides:
        # Of two equal neighbours, the first is the peak.
        is_higher = np.greater if offset < 0 else np.greater_equal
        places = places[is_higher(smooth.take(places), smooth.take(places + offset))]

    angles = 2 * np.pi * np.arange(_CIRCLE_POINTS) / _CIRCLE_POINTS
    circle = np.rint(width * np.column_stack([np.sin(angles), np.cos(angles)])).astype(int) @ window.strides[1:]
    surroundings = np.sort(smooth.take(places[:, None] + circle), axis=1)[:, _RANK]
    return Peaks(
        np.column_stack(np.unravel_index(places, labels.shape)) + window.corner,
        labels.take(places).astype(int) - 1,
        smooth.take(places) - surroundings,
        window.pixels.take(places),
    )


def roughness(frame: LabelFrame, channel: Frame, width: float, block: Block) -> Array:
    """Return the magnitude of the blurred image's Laplacian at a sample of the objects' pixels in one block.

    Its steps are a quarter of a spot's ``width``, so it shows the noise and the texture that could pass for spots.
    """
    window = _read_window(frame, channel, width, block)
    places = np.flatnonzero(window.labels > 0)
    places = places[:: 1 + len(places) // _ROUGHNESS_SAMPLES]
    offsets = np.outer([-1, 1], max(1, round(width / 4)) * window.strides[1:]).ravel()
    return np.abs(window.smooth.take(places[:, None] + offsets).sum(axis=1) - 4 * window.smooth.take(places))


def _read_window(frame: LabelFrame, channel: Frame, width: float, block: Block) -> _Window:
    depth_sigma = _DEPTH_STRETCH * _BLUR * width / relative_sides(frame)[0]
    side_margin = math.ceil((1 + 2.5 * _BLUR) * width) + 1
    margins = np.array([math.ceil(2.5 * depth_sigma) + 1 if frame.is_volume else 0, side_margin, side_margin])
    pixels = _read_mirrored(channel, block, margins)
    smooth = imaging.blur(pixels, _BLUR * width)
    if frame.is_volume:
        from scipy import ndimage

        smooth = ndimage.gaussian_filter1d(smooth, depth_sigma, axis=0, truncate=2.5)
    labels = np.pad(frame.by_rows[block][..., 0], np.column_stack([margins, margins]))
    return _Window(pixels, np.ascontiguousarray(smooth), labels, [span.start for span in block] - margins)


def _read_mirrored(channel: Frame, block: Block, margins: Array) -> Array:
    """Return a block of one channel with these margins, which are mirrored beyond the frame."""
    outer, inner = zip(*map(span_with_halo, block, margins.tolist(), channel.shape), strict=True)
    pixels = channel[outer][..., 0]
    present = [(span.start, length - span.stop) for span, length in zip(inner, pixels.shape, strict=True)]
    return np.pad(pixels, margins[:, None] - present, "symmetric")
