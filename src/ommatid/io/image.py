"""An image or stack in memory, with what is known of its axes and size."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL

from ommatid.errors import InputError

# I: pages of unstated meaning. T: time. Z: depth. C: channel. Y: rows. X: columns. S: colour.
AXES = "ITZCYXS"
MAX_BYTES = 8 * 2**30


@dataclass(frozen=True)
class Calibration:
    """The size of a pixel as the file states it: TIFF's resolution tags, and ImageJ's or OME's entries."""

    resolution: tuple[float, float] | None = None
    unit: int = 2  # TIFF's code: 1 none, 2 inch, 3 centimetre
    imagej: dict[str, Any] | None = None
    ome: dict[str, Any] | None = None

    @property
    def dpi(self) -> tuple[float, float] | None:
        if self.resolution is None or self.unit not in (2, 3):
            return None
        scale = 2.54 if self.unit == 3 else 1.0
        return self.resolution[0] * scale, self.resolution[1] * scale


@dataclass(frozen=True)
class Image:
    """Pixels with named axes, a selection from ``"ITZCYXS"`` in that order. `numpy.asarray` gives the pixels.

    ``palette`` (256, 3) is set only where the pixels are indices into it. ``name`` is its file's.
    """

    pixels: np.ndarray
    axes: str
    format: str = "PNG"
    calibration: Calibration = field(default_factory=Calibration)
    palette: np.ndarray | None = None
    name: str = ""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    @property
    def size(self) -> tuple[int, int]:
        """(rows, columns)."""
        return self.pixels.shape[self.axes.index("Y")], self.pixels.shape[self.axes.index("X")]

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """The lengths of the axes along which planes follow each other."""
        return self.pixels.shape[: sum(axis in "ITZ" for axis in self.axes)]

    @property
    def stack_axes(self) -> str:
        """The names of the axes in `stack_shape`."""
        return self.axes[: len(self.stack_shape)]

    def planes(self) -> list[np.ndarray]:
        """Each time and depth's picture, as (rows, columns) or (rows, columns, channels)."""
        planes = [self.pixels[index] for index in np.ndindex(self.stack_shape)]
        return [np.moveaxis(plane, 0, 2).reshape(*self.size, -1) for plane in planes] if "C" in self.axes else planes

    def with_planes(self, planes: list[np.ndarray], *, colour: bool) -> "Image":
        """Other `planes` in the same arrangement. Their channels become colours, or else a channel axis."""
        pixels = planes[0][None] if len(planes) == 1 else np.stack(planes)
        axes = "YX" if pixels.ndim == 3 else "YXS" if colour else "CYX"
        pixels = np.moveaxis(pixels, 3, 1) if axes == "CYX" else pixels
        return replace(
            self, pixels=pixels.reshape(self.stack_shape + pixels.shape[1:]), axes=self.stack_axes + axes, palette=None
        )


def plane_names(path: Path, count: int) -> list[str]:
    """What messages call each plane of a file."""
    if count == 1:
        return [str(path)]
    return [f"{path} (plane {number})" for number in range(1, count + 1)]


def check_size(path: Path, shape: tuple[int, ...], bytes_each: int) -> None:
    """Refuse, from its header, a file too large to hold."""
    if math.prod(shape) * bytes_each > MAX_BYTES:
        raise InputError(
            f"{path} claims a size of {' x '.join(map(str, shape))}, over the limit of {MAX_BYTES >> 30} GiB "
            "in memory; split it, or save it as a tiled TIFF, which apply streams"
        )


def truncated(path: Path) -> InputError:
    return InputError(f"{path} is truncated or damaged; copy or export it again")


def in_order(pixels: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Sort the axes, drop those of length 1, and merge those of unknown meaning into I."""
    names = [axis if axis in AXES else "I" for axis in axes]
    pixels = pixels.transpose(sorted(range(len(names)), key=lambda i: AXES.index(names[i])))
    names.sort(key=AXES.index)
    lengths = {name: math.prod(n for n, own in zip(pixels.shape, names, strict=True) if own == name) for name in AXES}
    kept = {name: length for name, length in lengths.items() if length > 1 or name in "YX"}
    return pixels.reshape(*kept.values()), "".join(kept)


def axis_names(given: str, own: str, shape: tuple[int, ...], path: object) -> str:
    """The user's names for a file's ``own`` axes. One for its colours may be left out."""
    names = given.upper()
    names += "S" * ("S" in own and len(names) == len(shape) - 1 and "S" not in names)
    if len(set(names)) != len(names) or len(names) != len(shape) or not {"Y", "X"} <= set(names) <= set(AXES):
        raise InputError(
            f"axes is {given!r} but {path} has the shape {shape}; name each axis once, with Y, X and any of TZCS"
        )
    return names


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in decoding a file into one clear line."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror or error}; check the path") from error
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{path} is not an image that ommatid reads; save it as PNG or TIFF") from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory; split it") from error
    except Exception as error:  # The decoders report damage with every kind of exception.
        raise truncated(path) from error
