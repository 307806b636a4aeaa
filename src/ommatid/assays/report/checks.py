"""Finding the images of a run that a person should look at before trusting the answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ommatid.objects.intensities import Columns

# The greatest values of cameras of 10, 12, 14 and 16 bits.
_CEILINGS = (1023, 4095, 16383, 65535)
# An image is named if this share of its objects have a saturated pixel; if it has under this share of the run's median
# sharpness; or if its count lies both so many robust standard deviations and this factor from the median.
_SATURATED_SHARE = 0.05
_SHARPNESS_SHARE = 0.7
_OUTLYING_DEVIATIONS = 4
_OUTLYING_FACTOR = 2
_LEAST_IMAGES = 5


@dataclass(frozen=True)
class ImageFacts:
    """What the report says of one image.

    Attributes
    ----------
    count : float
        Its objects, or for a movie their mean in a frame. It is NaN if the image has failed with an ``error``.
    sharpness : float
        See `Overlay.sharpness`.
    saturated : sequence of str
        The endings of the columns of the channels that are saturated.
    overlay, caption : Path or None, and str
        The file of its picture, and which part of the image that shows.
    """

    name: str
    count: float = math.nan
    error: str = ""
    sharpness: float = math.nan
    saturated: Sequence[str] = ()
    overlay: Path | None = None
    caption: str = ""


def saturated_channels(table: Columns, dtype: np.dtype) -> list[str]:
    """Return the endings of the columns of those channels in which many objects reach a camera's greatest value."""
    ceilings = (255,) if dtype == np.uint8 else _CEILINGS
    return [
        name.removeprefix("intensity_max")
        for name, values in table.items()
        if name.startswith("intensity_max")
        and len(values)
        and values.max() in ceilings
        and np.mean(values == values.max()) >= _SATURATED_SHARE
    ]


def concerns(images: Sequence[ImageFacts]) -> dict[str, dict[int, str]]:
    """Return, under each cause for a look, the numbers of the images that have it, each with its details."""
    counts = np.array([image.count for image in images])
    sharpness = np.array([image.sharpness for image in images])
    usual_count, usual_sharpness = _median(counts[counts > 0], _LEAST_IMAGES), _median(sharpness, 3)
    # Counts vary by their square root even where nothing is wrong.
    roots = np.abs(np.sqrt(counts) - math.sqrt(usual_count))
    deviation = max(0.5, 1.4826 * _median(roots[counts > 0], _LEAST_IMAGES))
    is_far = (counts > _OUTLYING_FACTOR * usual_count) | (counts < usual_count / _OUTLYING_FACTOR)
    is_outlying = (counts > 0) & is_far & (roots > _OUTLYING_DEVIATIONS * deviation)

    found: dict[str, dict[int, str]] = {
        cause: {} for cause in ("Failed", "Empty", "Out of focus", "Unusual count", "Saturated")
    }
    for number, image in enumerate(images):
        if image.error:
            found["Failed"][number] = image.error
        if image.count == 0:
            found["Empty"][number] = "no objects"
        if image.sharpness < _SHARPNESS_SHARE * usual_sharpness:
            found["Out of focus"][number] = f"{image.sharpness / usual_sharpness:.0%} of the usual sharpness"
        if is_outlying[number]:
            found["Unusual count"][number] = f"{image.count:,.0f}, where the median is {usual_count:,.0f}"
        if image.saturated:
            channels = ", ".join(ending.removeprefix("_") for ending in image.saturated)
            found["Saturated"][number] = f"in {channels}" if channels else "its intensities are cut off"
    return {cause: details for cause, details in found.items() if details}


def _median(values: np.ndarray, least_count: int) -> float:
    """Return the median of the values that are known, or NaN if they are too few to say what is usual."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) >= least_count else math.nan
