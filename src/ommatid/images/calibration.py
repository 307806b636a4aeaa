"""The size of a pixel and the place of an image, as files state them."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import InputError

# TIFF's codes for the unit of its resolution.
NO_UNIT, INCH, CENTIMETRE = 1, 2, 3

# OME-Zarr's names for units, and OME-TIFF's symbols for them.
SYMBOLS = {
    "angstrom": "Å",
    "nanometer": "nm",
    "micrometer": "µm",
    "millimeter": "mm",
    "centimeter": "cm",
    "meter": "m",
    "inch": "in",
    "millisecond": "ms",
    "second": "s",
    "minute": "min",
    "hour": "h",
}
_CENTIMETRES = {
    "angstrom": 1e-8,
    "nanometer": 1e-7,
    "micrometer": 1e-4,
    "millimeter": 0.1,
    "centimeter": 1.0,
    "meter": 100.0,
    "inch": 2.54,
}
_MICRONS = 1e4
# Programs write these when they know nothing.
_DEFAULT_DPI = (72, 96)
# Programs write the micro sign as a Greek letter too, and ImageJ escapes both.
_UNITS = {symbol: unit for unit, symbol in SYMBOLS.items()} | {unit: unit for unit in SYMBOLS}
_UNITS |= dict.fromkeys(("um", "micron", "microns", "\u03bcm", "\\u00B5m", "\\u03BCm"), "micrometer")
_UNITS |= {"sec": "second", "msec": "millisecond", "hr": "hour", "\\u00C5": "angstrom"}
OME_NAMES = {"X": "PhysicalSizeX", "Y": "PhysicalSizeY", "Z": "PhysicalSizeZ", "T": "TimeIncrement"}
# The GeoTIFF tags that tie pixels to places.
_TIE_POINTS = 33922
_MAP_MATRIX = 34264


class Axis(NamedTuple):
    """Where an axis's first pixel lies, and how far the next one is. The unit is one of `SYMBOLS`, if it is known."""

    unit: str | None = None
    scale: float = 1.0
    shift: float = 0.0


class Spacing(NamedTuple):
    """A voxel's sides, which are in micrometres or else in an unknown unit."""

    deep: float
    down: float
    across: float
    in_microns: bool = True

    @property
    def aspect(self) -> float:
        """How many pixels apart the planes are."""
        return self.deep / self.across


class Geometry(NamedTuple):
    """The ``header`` of a file in a ``format`` for volumes, and the ``directions`` of its axes in a body, as "RAS"."""

    format: str
    header: bytes
    directions: str = ""


@dataclass(frozen=True)
class Calibration:
    """What a file says of its pixels' size, in its own terms.

    Attributes
    ----------
    resolution : (float, float) or None
        Pixels a unit, across and down.
    unit : int
        TIFF's code for that unit.
    imagej, ome : dict or None
        The entries of those two dialects of TIFF, for a file that is written in one.
    map_tags : tuple
        A GeoTIFF's tags, as tifffile writes them.
    geometry : Geometry or None
        Of NIfTI or MRC.
    is_given : bool
        Whether a caller has given the sizes, in place of any that the file states.
    """

    resolution: tuple[float, float] | None = None
    unit: int = INCH
    imagej: dict[str, Any] | None = None
    ome: dict[str, Any] | None = None
    map_tags: tuple[tuple[Any, ...], ...] = ()
    geometry: Geometry | None = None
    is_given: bool = field(default=False, compare=False)

    @property
    def dpi(self) -> tuple[float, float] | None:
        """Pixels an inch, across and down, if TIFF's own unit tells them."""
        if self.resolution is None or self.unit not in (INCH, CENTIMETRE):
            return None
        scale = 2.54 if self.unit == CENTIMETRE else 1.0
        return self.resolution[0] * scale, self.resolution[1] * scale

    @property
    def pixels_a_centimetre(self) -> tuple[float, float] | None:
        """Across and down, in whichever way they are stated."""
        axes = self.axes()
        across = axes.get("X", Axis())
        down = axes.get("Y", across)
        if across.unit not in _CENTIMETRES or down.unit not in _CENTIMETRES:
            return None
        return 1 / (across.scale * _CENTIMETRES[across.unit]), 1 / (down.scale * _CENTIMETRES[down.unit])

    @property
    def spacing(self) -> Spacing | None:
        """A voxel's sides, if the step in depth is stated."""
        axes = self.axes()
        if "Z" not in axes:
            return None
        across = axes.get("X", Axis(axes["Z"].unit if self.imagej else None))
        steps = [axes["Z"], axes.get("Y", across), across]
        units = {step.unit for step in steps}
        if not all(0 < abs(step.scale) < math.inf for step in steps):
            return None
        if units <= set(_CENTIMETRES):
            deep, down, wide = (abs(step.scale) * _CENTIMETRES[str(step.unit)] * _MICRONS for step in steps)
            return Spacing(deep, down, wide)
        deep, down, wide = (abs(step.scale) for step in steps)
        return Spacing(deep, down, wide, in_microns=False) if units == {None} else None

    def axes(self) -> dict[str, Axis]:
        """The step along each axis for which one is stated."""
        if self.ome:
            axes = {}
            for letter, name in OME_NAMES.items():
                if name in self.ome:
                    symbol = self.ome.get(f"{name}Unit", "s" if letter == "T" else "µm")
                    axes[letter] = Axis(_UNITS.get(symbol), self.ome[name])
            return axes

        imagej = self.imagej or {}
        unit = imagej.get("unit", {INCH: "in", CENTIMETRE: "cm"}.get(self.unit, ""))
        axes = {}
        if self.resolution:
            axes["X"] = Axis(_UNITS.get(unit), 1 / self.resolution[0])
            axes["Y"] = Axis(_UNITS.get(imagej.get("yunit", unit)), 1 / self.resolution[1])
        if "spacing" in imagej:
            axes["Z"] = Axis(_UNITS.get(imagej.get("zunit", unit)), imagej["spacing"])
        if "finterval" in imagej:
            axes["T"] = Axis(_UNITS.get(imagej.get("tunit", "s")), imagej["finterval"])
        return axes

    def with_microns(self, sizes: dict[str, float]) -> "Calibration":
        """Return a calibration with these steps in micrometres along X, Y or Z. The other steps are kept."""
        entries: dict[str, Any] = {}
        for letter, axis in self.axes().items():
            if letter not in sizes and axis.unit:
                entries |= {OME_NAMES[letter]: axis.scale, f"{OME_NAMES[letter]}Unit": SYMBOLS[axis.unit]}
        entries |= {OME_NAMES[letter]: size for letter, size in sizes.items()}
        return Calibration(ome=entries, is_given=True)

    def cropped(self, top: int, left: int) -> "Calibration":
        """For the part of the image from this pixel on, which stays in its place on a map."""
        tags = []
        for code, dtype, count, values, once in self.map_tags:
            if code == _TIE_POINTS:
                # Each point is a column, a row and a depth, and then its place.
                values = tuple(value - (left, top, 0, 0, 0, 0)[number % 6] for number, value in enumerate(values))
            elif code == _MAP_MATRIX:
                rows = [values[start : start + 4] for start in range(0, 16, 4)]
                values = tuple(value for x, y, z, shift in rows for value in (x, y, z, shift + left * x + top * y))
            tags.append((code, dtype, count, values, once))
        return replace(self, map_tags=tuple(tags), geometry=None)


def microns_a_pixel(calibration: Calibration) -> tuple[float, float] | None:
    """Return a pixel's height and width in micrometres, if its file states them."""
    density = calibration.pixels_a_centimetre
    is_scientific = calibration.ome is not None or calibration.imagej is not None
    if density is None or (not is_scientific and round(2.54 * density[0]) in _DEFAULT_DPI):
        return None
    axes = calibration.axes()
    across = axes["X"]
    down = axes.get("Y", across)
    if across.unit == down.unit == "micrometer":
        return down.scale, across.scale
    return _MICRONS / density[1], _MICRONS / density[0]


def checked_spacing(spacing: Any) -> dict[str, float]:
    """Return a caller's three sides of a voxel under the letters of their axes. Refuse anything else."""
    if np.shape(spacing) != (3,) or not all(0 < side < math.inf for side in spacing):
        raise InputError(f"spacing is {spacing!r}; give a voxel's depth, height and width, each above 0")
    return dict(zip("ZYX", map(float, spacing), strict=True))


def as_imagej(axes: dict[str, Axis], unit: str | None) -> dict[str, Any]:
    """ImageJ's entries for the steps in time and in depth, in a file whose pixels are measured in ``unit``."""
    entries: dict[str, Any] = {}
    time = axes.get("T", Axis())
    if time.unit:
        entries |= {"finterval": time.scale, "tunit": {"second": "sec"}.get(time.unit, SYMBOLS[time.unit])}
    depth = axes.get("Z", Axis())
    own_unit = _UNITS.get(unit or "")
    if depth.unit in _CENTIMETRES and own_unit in _CENTIMETRES:
        entries["spacing"] = depth.scale * _CENTIMETRES[depth.unit] / _CENTIMETRES[own_unit]
    return entries
