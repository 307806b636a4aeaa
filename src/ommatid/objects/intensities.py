"""The statistics of an image's values under each object."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ommatid.images.frame import Frame
from ommatid.images.tiles import spread_over, tiles
from ommatid.objects.label_frame import LabelFrame

Array = np.ndarray
Columns = dict[str, Array]
STATISTICS = ("mean", "min", "max", "sum", "median", "std")
# The background is taken from so many windows of each of so many planes, and from about so many pixels of each.
_BACKGROUND_WINDOWS = 9
_BACKGROUND_PLANES = 5
_BACKGROUND_SIDE = 1024
_BACKGROUND_PIXELS = 2**15


class SortedValues(NamedTuple):
    """The ``values`` under some objects as (channels, pixels): object after object, and within each in rising order.

    ``counts`` says how many pixels each object has.
    """

    values: Array
    counts: Array

    @classmethod
    def under(cls, labels: Array, numbers: Array, pixels: Array) -> "SortedValues":
        """Gather the ``pixels``, which have their channels last, under each of these ``numbers`` of the ``labels``."""
        group_of = np.zeros(int(numbers.max(initial=0)) + 2, np.min_scalar_type(len(numbers)))
        group_of[numbers] = np.arange(1, len(numbers) + 1)
        places = np.flatnonzero(labels > 0)
        groups = group_of.take(labels.reshape(-1).take(places), mode="clip")
        others, counts = np.split(np.bincount(groups, minlength=len(numbers) + 1), [1])
        places = places.take(np.argsort(groups, kind="stable")[others[0] :])

        values = np.empty((pixels.shape[-1], len(places)), np.result_type(pixels.dtype, np.float32))
        for channel, channel_values in enumerate(values):
            channel_values[:] = pixels[..., channel].reshape(-1).take(places)
        gathered = cls(values, counts)
        for part in gathered.parts() if values.size else []:
            part.sort()
        return gathered

    def parts(self) -> list[Array]:
        """Return a view of each object's values."""
        ends = np.cumsum(self.counts).tolist()
        return [self.values[:, start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def statistics(self) -> Array:
        """Return the `STATISTICS` as (channels, statistics, objects). They are NaN for an object without pixels."""
        result = np.full((len(self.values), len(STATISTICS), len(self.counts)), np.nan)
        has_pixels = self.counts > 0
        counts = self.counts[has_pixels]
        starts = np.cumsum(counts) - counts
        for channel_result, stored in zip(result, self.values if len(counts) else [], strict=False):
            values = stored.astype(float)
            total = np.add.reduceat(values, starts)
            least, greatest = values[starts], values[starts + counts - 1]
            median = (values[starts + (counts - 1) // 2] + values[starts + counts // 2]) / 2
            # Sorting has put any NaN last.
            median[np.isnan(greatest)] = np.nan
            values -= np.repeat(total / counts, counts)
            deviation = np.sqrt(np.add.reduceat(np.square(values, out=values), starts) / counts)
            channel_result[:, has_pixels] = total / counts, least, greatest, total, median, deviation
        return result


def channel_endings(image: Frame) -> list[str]:
    """Return what each channel's columns end in: its name if the names tell them apart, or else its number."""
    channels, names = image.shape[3], image.info.names_of_channels
    if channels == 1:
        return [""]
    return [f"_{name}" for name in (names if len(set(names) - {""}) == channels else range(channels))]


def intensity_columns(statistics: Array, endings: Sequence[str], prefix: str = "") -> Columns:
    """Return the table's columns for what `SortedValues.statistics` gives."""
    return {
        f"{prefix}intensity_{name}{ending}": values
        for ending, of_channel in zip(endings, statistics, strict=True)
        for name, values in zip(STATISTICS, of_channel, strict=True)
    }


def background_columns(labels: LabelFrame, image: Frame) -> Columns:
    """Return columns with each channel's median outside all objects, which is taken from an even sample of pixels."""
    windows = spread_over(list(tiles(labels.size, (_BACKGROUND_SIDE, _BACKGROUND_SIDE))), _BACKGROUND_WINDOWS)
    depths = spread_over(range(labels.shape[0]), _BACKGROUND_PLANES if len(labels.labels) else 0)
    samples = [np.zeros((0, image.shape[3]))]
    for block in ((slice(depth, depth + 1), *window) for depth in depths for window in windows):
        is_outside = labels[block][0, ..., 0] == 0
        step = int(np.ceil(np.sqrt(is_outside.size / _BACKGROUND_PIXELS)))
        samples.append(image[block][0, ::step, ::step][is_outside[::step, ::step]])
    outside = np.concatenate(samples)
    medians = np.median(outside, axis=0) if len(outside) else np.full(image.shape[3], np.nan)
    return {
        f"intensity_background{ending}": np.full(len(labels.labels), median)
        for ending, median in zip(channel_endings(image), medians, strict=True)
    }
