"""The size of a pixel and the place of an image, as files state them."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ommatid.errors import InputError

# TIFF's codes for the unit of its resolution.
NO_UNIT, INCH, CENTIMETRE = 1, 2, 3

# OME-Zarr's names for units, and OME-TIFF's symbols for them.
SYMBOLS = {
    "picometer": "pm",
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
    "picometer": 1e-10,
    "angstrom": 1e-8,
    "nanometer": 1e-7,
    "micrometer": 1e-4,
    "millimeter": 0.1,
    "centimeter": 1.0,
    "meter": 100.0,
    "inch": 2.54,
}
_SECONDS = {"millisecond": 1e-3, "second": 1.0, "minute": 60.0, "hour": 3600.0}
_MICRONS = 1e4
# The source of sizes that a caller has given.
GIVEN = "your option"
_LENGTH = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\D*)")
# Programs write these when they know nothing, and converters pass them on as pixel sizes.
_DEFAULT_DPI = (72, 96)
# Programs write the micro sign as a Greek letter too, and ImageJ escapes both.
_UNITS = {symbol: unit for unit, symbol in SYMBOLS.items()} | {unit: unit for unit in SYMBOLS}
_UNITS |= dict.fromkeys(("um", "micron", "microns", "\u03bcm", "\\u00B5m", "\\u03BCm"), "micrometer")
_UNITS |= {"sec": "second", "msec": "millisecond", "hr": "hour", "inches": "inch"}
_UNITS |= dict.fromkeys(("A", "\u212b", "\\u00C5", "\\u212B"), "angstrom")
_UNITS |= {unit.replace("meter", "metre"): unit for unit in SYMBOLS} | {f"{unit}s": unit for unit in SYMBOLS}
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


class VolumeHeader(NamedTuple):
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
    geometry : VolumeHeader or None
        Of NIfTI or MRC.
    source : str
        Which metadata the sizes come from, where the dialect does not say it. `GIVEN` stands for a caller.
    """

    resolution: tuple[float, float] | None = None
    unit: int = INCH
    imagej: dict[str, Any] | None = None
    ome: dict[str, Any] | None = None
    map_tags: tuple[tuple[Any, ...], ...] = ()
    geometry: VolumeHeader | None = None
    source: str = field(default="", compare=False)

    @classmethod
    def of_steps(cls, source: str, unit: str = "µm", **steps: Any) -> "Calibration":
        """Return the calibration with these steps along X, Y and Z in a unit, and along T in seconds.

        Steps that are missing or not above 0 are left out, and so are all lengths if their unit is unknown.
        """
        entries: dict[str, Any] = {}
        for letter, step in steps.items():
            name = "second" if letter == "T" else _UNITS.get(unit)
            if name and step and 0 < float(step) < math.inf:
                entries |= {OME_NAMES[letter]: float(step), f"{OME_NAMES[letter]}Unit": SYMBOLS[name]}
        return cls(ome=entries, source=source)

    @property
    def is_given(self) -> bool:
        """Whether a caller has given the sizes, in place of any that the file states."""
        return self.source == GIVEN

    @property
    def states_size(self) -> bool:
        """Whether a pixel's size is that in the specimen, and no mere resolution for printing."""
        density = self.pixels_a_centimetre
        if density is None or self.is_given:
            return density is not None
        # ImageJ keeps the resolution of a file that it has opened, in inches.
        has_imagej_unit = _UNITS.get((self.imagej or {}).get("unit", "")) not in (None, "inch")
        is_default = any(math.isclose(2.54 * density[0], dpi, rel_tol=2e-3) for dpi in _DEFAULT_DPI)
        return (bool(self.ome) or has_imagej_unit) and not is_default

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
        if not all(0 < axis.scale < math.inf for axis in (across, down)):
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
            return Spacing(deep, down, wide, in_microns=self.states_size or "X" not in axes)
        deep, down, wide = (abs(step.scale) for step in steps)
        return Spacing(deep, down, wide, in_microns=False) if units == {None} else None

    def axes(self) -> dict[str, Axis]:
        """Return the step along each axis for which one is stated."""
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
        steps = {letter: Axis("micrometer", size) for letter, size in sizes.items()}
        return Calibration(ome=as_ome(self.true_axes() | steps), map_tags=self.map_tags, source=GIVEN)

    def with_dpi(self, dpi: float) -> "Calibration":
        """Return the calibration of a scan that a caller says has so many pixels an inch."""
        return Calibration((dpi, dpi), map_tags=self.map_tags, source=GIVEN)

    def true_axes(self) -> dict[str, Axis]:
        """Return the steps that have a unit, without any that is only a resolution for printing."""
        is_for_printing = self.pixels_a_centimetre is not None and not self.states_size
        return {
            letter: axis for letter, axis in self.axes().items() if axis.unit and (letter == "T" or not is_for_printing)
        }

    def cropped(self, top: int, left: int) -> "Calibration":
        """Return the calibration for the part of the image from this pixel on, which stays in its place on a map."""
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
    if density is None or not calibration.states_size:
        return None
    axes = calibration.axes()
    across = axes["X"]
    down = axes.get("Y", across)
    if across.unit == down.unit == "micrometer":
        return down.scale, across.scale
    return _MICRONS / density[1], _MICRONS / density[0]


def describe_size(calibration: Calibration, *, of_voxels: bool) -> str:
    """Say in words how large a pixel or a voxel is and where that comes from. It is empty if that is not known."""
    spacing = calibration.spacing
    sides = (spacing[:3] if spacing and spacing.in_microns else None) if of_voxels else microns_a_pixel(calibration)
    if sides is None:
        return ""
    source = calibration.source or ("OME metadata" if calibration.ome else "ImageJ's metadata")
    lengths = " x ".join(f"{side:.5g}" for side in sides)
    return f"{'voxels' if of_voxels else 'pixels'} of {lengths} µm, from {source}"


def in_unit(axis: Axis, unit: str) -> float:
    """Return an axis's step in another unit of length, or of time."""
    table = _SECONDS if unit in _SECONDS else _CENTIMETRES
    return axis.scale * table[str(axis.unit)] / table[unit]


def as_ome(axes: dict[str, Axis]) -> dict[str, Any]:
    """Return OME's entries for steps that all have units."""
    entries: dict[str, Any] = {}
    for letter, axis in axes.items():
        entries |= {OME_NAMES[letter]: axis.scale, f"{OME_NAMES[letter]}Unit": SYMBOLS[str(axis.unit)]}
    return entries


def unit_named(text: object) -> str | None:
    """Return the one of `SYMBOLS` that a file or a user means by a word or a symbol."""
    return _UNITS.get(str(text)) or _UNITS.get(str(text).lower())


def checked_pixel_size(pixel_size: Any) -> dict[str, float]:
    """Return a caller's side of a pixel, or its height and width, under the letters of their axes."""
    if np.shape(pixel_size) not in ((), (1,), (2,)) or not 0 < np.min(pixel_size) <= np.max(pixel_size) < np.inf:
        raise InputError(f"pixel_size is {pixel_size}; give micrometres above 0, or for voxels give spacing")
    return dict(zip("YX", np.broadcast_to(pixel_size, 2).astype(float).tolist(), strict=True))


def parse_lengths(text: str, option: str) -> tuple[float, ...]:
    """Return the micrometres in a text such as "0.65um", "1.4 nm" or "2,0.5,0.5". It has one length or three."""
    parts = [_LENGTH.fullmatch(part.strip()) for part in re.split(r"[,;x\u00d7]", text)]
    found = [(float(part[1]), part[2]) for part in parts if part]
    # A unit after the last length holds for those that have none.
    units = [unit_named(unit or found[-1][1] or "um") for _, unit in found]
    is_valid = len(found) == len(parts) and set(units) <= set(_CENTIMETRES)
    if not is_valid or len(found) not in (1, 3) or not all(0 < value < math.inf for value, _ in found):
        raise InputError(
            f"{option} is {text!r}; give a length with a decimal point, as 0.65um or 1.4nm, "
            "or for voxels three numbers above 0 with commas between, as 2,0.5,0.5um"
        )
    lengths = (in_unit(Axis(unit, value), "micrometer") for (value, _), unit in zip(found, units, strict=True))
    return tuple(float(f"{length:.12g}") for length in lengths)


def checked_spacing(spacing: Any) -> dict[str, float]:
    """Return a caller's three sides of a voxel under the letters of their axes. Refuse anything else."""
    if np.shape(spacing) != (3,) or not all(0 < side < math.inf for side in spacing):
        raise InputError(f"spacing is {spacing!r}; give a voxel's depth, height and width, each above 0")
    return dict(zip("ZYX", map(float, spacing), strict=True))


def as_imagej(axes: dict[str, Axis], unit: str | None) -> dict[str, Any]:
    """Return imageJ's entries for the steps in time and in depth, in a file whose pixels are measured in ``unit``."""
    entries: dict[str, Any] = {}
    time = axes.get("T", Axis())
    if time.unit:
        entries |= {"finterval": time.scale, "tunit": {"second": "sec"}.get(time.unit, SYMBOLS[time.unit])}
    depth = axes.get("Z", Axis())
    own_unit = _UNITS.get(unit or "")
    if depth.unit in _CENTIMETRES and own_unit in _CENTIMETRES:
        entries["spacing"] = depth.scale * _CENTIMETRES[depth.unit] / _CENTIMETRES[own_unit]
    return entries
