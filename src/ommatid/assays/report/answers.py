"""Which columns of a summary answer the user's question, and how they are put into words."""

import math
import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

_TITLES = {
    r"count": "Objects",
    r"area_percent": "Covered, %",
    r"percent_(.*)": "{}, % of objects",
    r"mean_spots_?(.*)": "{} spots in an object, mean",
    r"median_ratio_?(.*)": "{} in the object over its ring, median",
    r"median_cell_(?:area|volume)(_um[23])?": "Cell size in {}, median",
    r"D50(_um|_nm)?": "Diameter in {}, median",
}
_UNITS = {None: "pixels", "_um": "µm", "_nm": "nm", "_um2": "µm²", "_um3": "µm³"}


def answer_columns(columns: Sequence[str], other_uses: Sequence[str]) -> list[str]:
    """Return the columns that people ask for, the likeliest first. Each size comes in its truest unit alone.

    The ratio of a channel is left out if the channel has one of the ``other_uses``, such as showing the nuclei.
    """
    asked = [name for kind in ("percent_", "mean_spots", "median_ratio") for name in columns if name.startswith(kind)]
    used = {f"median_ratio_{channel}".casefold() for channel in other_uses}
    ratios = [name for name in asked if name.startswith("median_ratio")]
    unasked = [name for name in ratios if name.casefold() in used]
    asked = [name for name in asked if name not in unasked or unasked == ratios]
    sizes = [
        [name for name in columns if name.startswith(kind)][-1:]
        for kind in ("median_cell_area", "median_cell_volume", "D50")
    ]
    return [*asked, "count", "area_percent", *(name for last in sizes for name in last)]


def title_of(column: str) -> str:
    """Return what one of the `answer_columns` holds, in words."""
    for pattern, title in _TITLES.items():
        if match := re.fullmatch(pattern, column, re.DOTALL):
            part = match[1] if match.groups() else ""
            return title.format(_UNITS[part] if " in {}" in title else part).strip()
    return column


def in_words(value: Any, digits: int = 3) -> str:
    """Return a cell as a reader wants it: whole numbers in full, others with a few digits, and gaps empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if not isinstance(value, Real) or math.isnan(value):
        return ""
    return f"{float(value):,.0f}" if abs(value) >= 10**digits - 1 else f"{float(value):.{digits}g}"
