"""The values that are shown as black and as white, for each channel of a stack."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ommatid.images.frame import WHOLE, Frame
from ommatid.images.tiles import spread_over

Array = np.ndarray
_PLANES = 12
_SAMPLED_SIDE = 400
_PERCENTILES = (0.1, 99.9)
# A range under so many steps of the noise shows nothing but noise. It is then widened to at least the second number.
_MERE_NOISE = 10
_LEAST_RANGE = 40
# A least value that lies so many ranges of all the others below them stands for missing data.
_NO_DATA_GAP = 5


class Contrast:
    """The ranges of some ``planes``, which are measured when they are first wanted."""

    def __init__(self, planes: Sequence[Frame]) -> None:
        self._planes = planes

    @cached_property
    def by_channel(self) -> Array:
        """The low and the high end of each channel, as (2, channels)."""
        planes = [plane[WHOLE][0] for plane in spread_over(self._planes, _PLANES)]
        channels = range(planes[0].shape[2])
        return np.array([_range_of([plane[..., channel] for plane in planes]) for channel in channels], np.float32).T

    @property
    def together(self) -> Array:
        """One range for all channels, which keeps the colours of a photograph."""
        return np.array([self.by_channel[0].min(), self.by_channel[1].max()])


def _range_of(planes: Sequence[Array]) -> tuple[float, float]:
    """Return the range without the few most extreme pixels. If those are all that there is to see, it holds them."""
    step = 1 + int(np.sqrt(planes[0].size)) // _SAMPLED_SIDE
    sample = np.array([plane[::step, ::step] for plane in planes], np.float32)
    sample[~np.isfinite(sample) | (sample == _no_data(sample))] = np.nan
    if np.isnan(sample).all():
        return 0, 1
    low, high = np.nanpercentile(sample, _PERCENTILES)
    steps = np.abs(np.diff(sample, axis=2))
    noise = float(np.median(steps[np.isfinite(steps)])) if np.isfinite(steps).any() else 0.0
    if high - low > _MERE_NOISE * noise:
        return low, high

    if np.nanmin(sample) >= 0 and planes[0].dtype.kind in "ub":
        # Sparse ink or a few beads may lie between the sampled pixels.
        sample = np.array([(plane.min(), plane.max()) for plane in planes], np.float32)
    least, most = float(np.nanmin(sample)), float(np.nanmax(sample))
    width = max(most - least, _LEAST_RANGE * noise) or max(1.0, abs(low))
    is_paper = (planes[0].dtype == np.uint8 and low > 127) or low - least > 2 * (most - high)
    return (max(most - width, min(least, 0)), most) if is_paper else (least, least + width)


def _no_data(sample: Array) -> float:
    """Return a negative value such as -9999 that stands for missing data, or NaN if there is none."""
    finite = sample[np.isfinite(sample)]
    least = float(finite.min(initial=0))
    others = finite[finite > least]
    is_far = least < 0 and len(others) > 0 and float(others.min()) - least > _NO_DATA_GAP * float(np.ptp(others)) > 0
    return least if is_far else np.nan
