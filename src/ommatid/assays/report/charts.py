"""The report's pictures, as addresses that hold their data. No text of a user's is drawn into them."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from ommatid.assays.report.overlay import class_colour

Array = np.ndarray
_BINS = 50
# Doses that span this factor are drawn on a logarithmic axis.
_LOGARITHMIC_SPAN = 30
_BAR_COLOUR = "#4878a8"


def histogram(values: Array, thresholds: Sequence[float] = ()) -> str:
    """Draw the distribution of a measure, with a line at each threshold. The outermost 0.2% join the last bars."""
    low, high = np.percentile(values, (0.2, 99.8), method="nearest").astype(float)
    low, high = min([low, *thresholds]), max([high, *thresholds])
    is_count = values.dtype.kind in "biu" and high - low <= _BINS
    bins = np.arange(np.floor(low) - 0.5, high + 1) if is_count else _BINS
    axes = _new_axes()
    axes.stairs(*np.histogram(values.clip(low, high).astype(float), bins), fill=True, color=_BAR_COLOUR)
    for threshold in thresholds:
        axes.axvline(threshold, color="#d55e00", linestyle="--")
    axes.set_ylabel("Objects")
    return _as_address(axes)


def curves(series: Sequence[tuple[Array, Array]], *, are_doses: bool) -> str:
    """Draw each series's points, with a line through their mean at each position."""
    axes = _new_axes()
    for number, (positions, values) in enumerate(series):
        colour = np.divide(class_colour(number), 255) if len(series) > 1 else _BAR_COLOUR
        distinct, places = np.unique(positions, return_inverse=True)
        axes.plot(positions, values, "o", color=colour, alpha=0.55, markersize=4)
        axes.plot(distinct, np.bincount(places, values) / np.bincount(places), color=colour)

    positions = np.concatenate([positions for positions, _ in series])
    least = positions[positions > 0].min(initial=np.inf)
    if are_doses and positions.min() >= 0 and positions.max() >= _LOGARITHMIC_SPAN * least:
        # The axis is linear below the least dose, so that a dose of 0 has a place.
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
        axes.xaxis.set_major_formatter("{x:g}")
    return _as_address(axes)


def lineages(lines: Sequence[Array]) -> str:
    """Draw a line for each track over its times, and one from each mother to each of her daughters."""
    from matplotlib.collections import LineCollection

    axes = _new_axes(height=4.6)
    axes.add_collection(LineCollection(list(lines), colors=_BAR_COLOUR, linewidths=min(1.5, 150 / len(lines) + 0.25)))
    axes.autoscale()
    axes.invert_yaxis()
    axes.set(xlabel="Frame", yticks=[])
    axes.spines["left"].set_visible(False)
    return _as_address(axes)


def _new_axes(height: float = 2.3) -> Any:
    from matplotlib.figure import Figure

    figure = Figure((3.9, height))
    axes = figure.add_axes((0.16, 0.13, 0.79, 0.8))
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return axes


def _as_address(axes: Any) -> str:
    content = io.BytesIO()
    axes.figure.savefig(content, format="png", dpi=150, metadata={"Software": None})
    return _address("png", content.getvalue())


def thumbnail(path: Path, most_bytes: int, side: int) -> str:
    """Return a picture in a file at no more than this ``side``, and smaller if it takes too many bytes."""
    with PIL.Image.open(path) as picture:
        # JPEG can be decoded at a half, a quarter or an eighth of its size, which is much quicker.
        picture.draft(
            "RGB", (side * picture.width // max(picture.size) or 1, side * picture.height // max(picture.size) or 1)
        )
        while True:
            picture.thumbnail((side, side), PIL.Image.Resampling.BILINEAR)
            content = io.BytesIO()
            picture.save(content, "JPEG", quality=70)
            if content.tell() <= most_bytes or side <= 16:
                return _address("jpeg", content.getvalue())
            side = int(0.95 * max(picture.size) * np.sqrt(most_bytes / content.tell()))


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode('ascii')}"
