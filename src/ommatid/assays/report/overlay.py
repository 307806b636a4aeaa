"""A picture of what an assay has found in one image, and how sharp that image is."""

import io
import math
from collections.abc import Sequence
from itertools import islice

import numpy as np
import PIL.Image
import PIL.ImageDraw

from ommatid.assays.assay import Assayed
from ommatid.images.channels import Channels, Wanted
from ommatid.images.frame import Frame
from ommatid.images.tiles import Block, tile_around
from ommatid.intensity.viewing import CLASS_COLOURS
from ommatid.objects.intensities import channel_endings
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.objects import Objects
from ommatid.objects.table import frame_rows, frame_times, has_class, with_images

Array = np.ndarray
# A plane up to the first side is shown whole, and of a larger one a window of the second. The picture has the third.
_WHOLE_SIDE = 4096
_WINDOW_SIDE = 2048
_PICTURE_SIDE = 1400
# The brightest colour stands at least this many standard deviations of the noise above the median, so that an empty
# well looks dark.
_LEAST_RANGE = 25
_SAMPLED_SIDE = 128
COLOURS = {
    "object": (255, 255, 255),
    "left out": (120, 120, 120),
    "ring": (0, 150, 160),
    "cell": (0, 150, 160),
    "spot": (255, 255, 0),
    "region": (255, 0, 255),
}
CHANNEL_COLOURS = ("blue", "green", "red")
# The sharpness needs so many crossings of an outline.
_LEAST_CROSSINGS = 50


def class_colour(number: int) -> tuple[int, ...]:
    """Return the colour of the outlines of the class with this number, from 0."""
    return CLASS_COLOURS[number % len(CLASS_COLOURS)]


class Overlay:
    """Shows one plane of an image: of a movie the middle time, and of a volume the plane with the most objects.

    Of tracks it shows the last time, where their paths end.
    It is made from all the objects that were found. It then watches the assay grow their compartments.
    Of the channels it shows three, beginning with those that are ``wanted``.

    Attributes
    ----------
    channels : list of str
        The names of those that are shown in the `CHANNEL_COLOURS`. It is empty for a photograph or a single channel.
    """

    def __init__(self, found: Objects, wanted: Sequence[Wanted]) -> None:
        self._found = found
        self._number = len(found.frames) - 1 if "track" in found.table else len(found.frames) // 2
        self._frame = frame = found.frames[self._number]
        counts = [len(labels) for labels in frame.plane_labels]
        self._depth = int(np.argmax(counts)) if any(counts) else frame.shape[0] // 2
        centre = frame.bounds[len(frame.labels) // 2, 0, 1:] if len(frame.labels) else np.divide(frame.size, 2)
        side = _WHOLE_SIDE if max(frame.size) <= _WHOLE_SIDE else _WINDOW_SIDE
        self._window = tile_around(frame.size, centre.tolist(), side)
        self._step = math.ceil(max(span.stop - span.start for span in self._window) / _PICTURE_SIDE)
        self._labels = self._shown(frame.by_rows)[..., 0]
        self._compartments: dict[str, Array] = {}
        _, image = next(islice(with_images(found.frames, found.image), self._number, None))
        self._pixels = None if image is None else self._shown(image)
        self._is_rgb = image is not None and image.shape[3] == 3 and image.info.may_be_rgb
        self.channels: list[str] = []
        if image and self._pixels is not None and image.shape[3] > 1 and not self._is_rgb:
            numbers = [number for channel in wanted for number in Channels.choose(image.info, channel).numbers]
            numbers = list(dict.fromkeys([*numbers, *range(image.shape[3])]))[: len(CHANNEL_COLOURS)]
            self._pixels = self._pixels[..., numbers]
            self.channels = [channel_endings(image)[number].removeprefix("_") for number in numbers]

    def _shown(self, frame: Frame) -> Array:
        depth = self._depth if frame.is_volume else 0
        return frame[slice(depth, depth + 1), *self._window][0, :: self._step, :: self._step]

    @property
    def caption(self) -> str:
        """Which part of the image is shown. It is empty if that is all of it."""
        parts = [f"time {frame_times(self._found.frames)[self._number]}"] * (len(self._found.frames) > 1)
        parts += [f"plane {self._depth}"] * self._frame.is_volume
        parts += [f"from x {self._window[1].start}, y {self._window[0].start}"] * (max(self._frame.size) > _WHOLE_SIDE)
        return ", ".join(parts)

    def watch(self, frame: LabelFrame, block: Block, name: str, labels: Array) -> None:
        """Remember the part of a compartment that lies in the picture. This is a `Watcher`."""
        if frame is not self._frame or name not in COLOURS or not block[0].start <= self._depth < block[0].stop:
            return
        layer = self._compartments.setdefault(name, np.zeros(self._labels.shape, np.uint32))
        in_layer, in_block = [], []
        for shown, span in zip(self._window, block[1:], strict=True):
            ends = np.clip([span.start, span.stop], shown.start, shown.stop) - shown.start
            first, last = np.ceil(ends / self._step).astype(int)
            offset = shown.start + first * self._step - span.start
            in_layer.append(slice(first, last))
            in_block.append(slice(offset, offset + (last - first) * self._step, self._step))
        part = labels[self._depth - block[0].start, *in_block]
        np.copyto(layer[*in_layer], part, where=part > 0)

    def draw(self, assayed: Assayed, regions: Sequence[Frame] | None) -> bytes:
        """Return the picture as JPEG."""
        picture = np.zeros((*self._labels.shape, 3), np.uint8)
        if self._pixels is not None:
            _paint_channels(picture, self._pixels, self._is_rgb)
        flat = picture.reshape(-1, 3)

        kept = assayed.objects
        kept_rows = 1 + np.searchsorted(self._frame.labels, kept.frames[self._number].labels)
        colours = np.full((len(self._frame.labels) + 1, 3), COLOURS["left out"], np.uint8)
        colours[kept_rows] = COLOURS["object"]
        classes = kept.table["class"][frame_rows(kept.frames)[self._number]]
        for number, name in enumerate(kept.class_names):
            colours[kept_rows[has_class(classes, name)]] = class_colour(number)

        for name, layer in self._compartments.items():
            flat[_outlines(np.where(self._labels > 0, self._labels, layer))] = COLOURS[name]
        places = _outlines(self._labels)
        flat[places] = colours[self._labels.reshape(-1)[places]]
        if regions:
            flat[_outlines(self._shown(regions[self._number])[..., 0])] = COLOURS["region"]
        if assayed.spots:
            self._mark_spots(picture, assayed)

        drawn = PIL.Image.fromarray(picture)
        if "track" in kept.table:
            self._draw_paths(drawn, kept)
        content = io.BytesIO()
        # Without subsampling, thin outlines keep their colours.
        drawn.save(content, "JPEG", quality=80, subsampling=0)
        return content.getvalue()

    def _draw_paths(self, picture: PIL.Image.Image, objects: Objects) -> None:
        """Draw each track's whole path, in one of a few colours."""
        table, pen = objects.table, PIL.ImageDraw.Draw(picture)
        corner = [span.start for span in self._window[::-1]]
        order = np.argsort(table["track"], kind="stable")
        points = (np.column_stack([table["centroid_x"], table["centroid_y"]])[order] - corner) / self._step
        for number, path in enumerate(np.split(points, np.flatnonzero(np.diff(table["track"][order])) + 1)):
            if len(path) > 1:
                pen.line(path.ravel().tolist(), class_colour(number))

    def _mark_spots(self, picture: Array, assayed: Assayed) -> None:
        spots = assayed.spots
        is_shown = spots["t"] == frame_times(self._found.frames)[self._number]
        is_shown &= np.abs(spots.get("z", 0) - self._depth) <= 1
        corner = [span.start for span in self._window]
        centres = (np.column_stack([spots["y"], spots["x"]])[is_shown] - corner) // self._step
        # Four ticks leave the spot itself in view.
        ticks = [
            (length * down, length * right) for length in (2, 3) for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0))
        ]
        points = (centres[:, None] + ticks).reshape(-1, 2)
        rows, columns = points[((points >= 0) & (points < picture.shape[:2])).all(axis=1)].T
        picture[rows, columns] = COLOURS["spot"]

    def sharpness(self) -> float:
        """Return the share of the step in brightness across the objects' outlines that lies right at them.

        The channel with the greatest step is taken. It is NaN without an image, or with too few objects.
        """
        pixels = self._pixels
        if pixels is None or not len(self._found):
            return math.nan
        far = max(6, round(0.3 * float(np.median(self._found.table["equivalent_diameter"])) / self._step))
        is_inside = (self._labels > 0).view(np.int8)[:, far : -far or None]
        changes = is_inside[:, 1:] - is_inside[:, :-1]
        rows, columns = np.divmod(np.flatnonzero(changes != 0), max(1, changes.shape[1]))
        if len(rows) < _LEAST_CROSSINGS:
            return math.nan

        def step_over(distance: int) -> Array:
            after = pixels[rows, far + columns + distance].astype(float)
            before = pixels[rows, far + columns + 1 - distance]
            return changes[rows, columns] @ (after - before)

        near_steps, far_steps = step_over(2), step_over(far)
        channel = np.abs(far_steps).argmax()
        return float(near_steps[channel] / far_steps[channel]) if far_steps[channel] else math.nan


def _outlines(labels: Array) -> Array:
    """Return the flat places of the labelled pixels that have another label beside, above or below them."""
    is_edge = np.zeros(labels.shape, bool)
    down, across = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
    is_edge[1:] |= down
    is_edge[:-1] |= down
    is_edge[:, 1:] |= across
    is_edge[:, :-1] |= across
    return np.flatnonzero(is_edge & (labels > 0))


def _paint_channels(picture: Array, pixels: Array, is_rgb: bool) -> None:
    """Show a photograph as it is, one channel in grey, and others in the `CHANNEL_COLOURS`, each with its own range."""
    if is_rgb and pixels.dtype == np.uint8:
        picture[:] = pixels
    elif pixels.shape[2] == 1:
        # Kept off white, the image does not hide white outlines.
        picture[:] = _stretched(pixels[..., 0], 200)[..., None]
    else:
        for channel, colour in zip(range(pixels.shape[2]), (0, 1, 2) if is_rgb else (2, 1, 0), strict=False):
            picture[..., colour] = _stretched(pixels[..., channel], 255)


def _stretched(plane: Array, brightest: int) -> Array:
    step = 1 + max(plane.shape) // _SAMPLED_SIDE
    sample = plane[::step].astype(np.float32)
    noise = np.median(np.abs(np.diff(sample[::4], axis=1))) if plane.shape[1] > 1 else 0
    low, middle, high = np.percentile(sample[:, ::step], (1, 50, 99.8))
    high = max(high, middle + _LEAST_RANGE * noise)
    values = np.subtract(plane, low, dtype=np.float32)
    values *= np.float32(brightest / (high - low or 1))
    return values.clip(0, brightest, out=values).astype(np.uint8)
