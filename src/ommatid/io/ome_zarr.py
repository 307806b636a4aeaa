"""OME-Zarr 0.4 and 0.5 at full resolution, and plain Zarr arrays."""

import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError, optional
from ommatid.io.chunked import MAX_CHUNK_BYTES, Axis, Chunked
from ommatid.io.image import Calibration, Image, reading
from ommatid.io.outputs import is_zarr, partial_path, writing
from ommatid.tiles import Tile

_KINDS = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}
_OME_NAMES = {"X": "PhysicalSizeX", "Y": "PhysicalSizeY", "Z": "PhysicalSizeZ", "T": "TimeIncrement"}
_SYMBOLS = {"micrometer": "µm", "nanometer": "nm", "millimeter": "mm", "centimeter": "cm", "meter": "m"}
_SYMBOLS |= {"inch": "in", "millisecond": "ms", "second": "s", "minute": "min", "hour": "h"}
_UNITS = {symbol: unit for unit, symbol in _SYMBOLS.items()} | {"inch": "inch", "sec": "second"}
_UNITS |= dict.fromkeys(("um", "micron", "\\u00B5m"), "micrometer")


def open_zarr(path: Path) -> Chunked:
    zarr = optional("zarr", "large", f"{path} is a Zarr")
    with reading(path):
        node = zarr.open(path.absolute(), mode="r")
        if isinstance(node, zarr.Group):
            array, frame = _full_resolution(node, path)
            axes = "".join(frame)
        else:
            array, frame, axes = node, {}, _plain_axes(node, path)
        metadata = array.metadata.to_dict()
        if array.dtype.kind not in "buif" or "pickle" in str(
            [metadata.get(k) for k in ("filters", "compressor", "codecs")]
        ):
            raise InputError(f"{path} does not hold plain numbers; save it with integers or floats")
        if math.prod(array.chunks) * array.dtype.itemsize > MAX_CHUNK_BYTES:
            raise InputError(
                f"{path} has chunks over the limit of {MAX_CHUNK_BYTES >> 30} GiB; save it in smaller ones"
            )
        ome: dict[str, Any] = {}
        for letter, axis in frame.items():
            if letter in _OME_NAMES and axis.unit in _SYMBOLS:
                ome |= {_OME_NAMES[letter]: axis.scale, f"{_OME_NAMES[letter]}Unit": _SYMBOLS[axis.unit]}
        return Chunked(path, array, axes, Calibration(ome=ome), None, True, frame, metadata["zarr_format"])


def _full_resolution(group: Any, path: Path) -> tuple[Any, dict[str, Axis]]:
    attributes = group.attrs.get("ome", group.attrs)
    if "bioformats2raw.layout" in attributes and "1" not in group:
        return _full_resolution(group["0"], path)
    if "multiscales" not in attributes:
        raise InputError(f"{path} is a Zarr group but not one OME-Zarr image; give the folder of an image in it")
    image = attributes["multiscales"][0]
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in image.get("axes", "tczyx")]
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    for step in [
        *image["datasets"][0].get("coordinateTransformations", []),
        *image.get("coordinateTransformations", []),
    ]:
        scale = scale * step.get("scale", 1)
        shift = shift * step.get("scale", 1) + step.get("translation", 0)
    by_kind, frame = {"time": "T", "channel": "C"}, dict[str, Axis]()
    for axis, *place in zip(axes, scale.tolist(), shift.tolist(), strict=True):
        frame[by_kind.get(axis.get("type", ""), axis["name"].upper())] = Axis(axis.get("unit"), *place)
    array = group[image["datasets"][0]["path"]]
    if not {"Y", "X"} <= set(frame) <= set(_KINDS) or len(frame) != array.ndim:
        raise InputError(f"{path} has the axes {', '.join(frame)}; save it with y, x and any of t, c and z")
    return array, frame


def _plain_axes(array: Any, path: Path) -> str:
    if array.ndim < 2 or 0 in array.shape:
        raise InputError(f"{path} has the shape {array.shape}; give an image")
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    letters = [str(name).upper() for name in names]
    if {"Y", "X"} <= set(letters):
        return "".join(letter if letter in _KINDS else "I" for letter in letters)
    return ("YXS" if array.ndim > 2 and array.shape[-1] == 3 else "YX").rjust(array.ndim, "I")


def _frame(size: Calibration) -> dict[str, Axis]:
    """A TIFF's or a PNG's pixel size in OME-Zarr's terms."""
    if size.ome:
        stated = {letter: name for letter, name in _OME_NAMES.items() if name in size.ome}
        symbols = {
            letter: size.ome.get(f"{name}Unit", "s" if letter == "T" else "µm") for letter, name in stated.items()
        }
        return {letter: Axis(_UNITS.get(symbols[letter]), size.ome[name]) for letter, name in stated.items()}
    imagej = size.imagej or {}
    unit = _UNITS.get(imagej.get("unit", {2: "in", 3: "cm"}.get(size.unit, "")))
    frame = {letter: Axis(unit, 1 / dots) for letter, dots in zip("XY", size.resolution or (), strict=False)}
    frame |= {"Z": Axis(unit, imagej["spacing"])} if "spacing" in imagej else {}
    return frame | (
        {"T": Axis(_UNITS.get(imagej.get("tunit", "s")), imagej["finterval"])} if "finterval" in imagej else {}
    )


@dataclass(frozen=True)
class ZarrTiles:
    """A result that is being written. Each tile is one chunk, so any process may write any tile."""

    array: Any
    axes: str
    folder: Path

    def _corner(self, plane: int, tile: Tile) -> dict[str, int]:
        time, depth = divmod(plane, self.array.shape[self.axes.index("Z")] if "Z" in self.axes else 1)
        return {"T": time, "C": 0, "Z": depth, "Y": tile[0].start, "X": tile[1].start}

    def has(self, plane: int, tile: Tile) -> bool:
        corner = self._corner(plane, tile)
        chunk = tuple(corner[axis] // side for axis, side in zip(self.axes, self.array.chunks, strict=True))
        return (self.folder / self.array.metadata.encode_chunk_key(chunk)).exists()

    def write(self, plane: int, tile: Tile, pixels: np.ndarray) -> None:
        key = self._corner(plane, tile) | {"C": slice(None), "Y": tile[0], "X": tile[1]}
        values = np.moveaxis(np.atleast_3d(pixels), 2, 0) if "C" in self.axes else pixels
        self.array.with_config({"write_empty_chunks": True})[tuple(key[axis] for axis in self.axes)] = values


@contextmanager
def writing_zarr(path: Path, source: Chunked, like: Image, side: int, job: str, resume: bool) -> Iterator[ZarrTiles]:
    """Fill a hidden store, which becomes an image of the form of ``like`` once the block has succeeded.

    After a failure it stays. With ``resume``, one that was left by the same ``job`` is taken up again.
    """
    zarr = optional("zarr", "large", f"{path} would be a Zarr")
    lengths, partial = _lengths(source, like), partial_path(path.absolute(), "zarr")
    axes, version = "".join(lengths), source.zarr_format or 2
    with writing(path):
        if not (resume and (partial / "job").is_file() and (partial / "job").read_text() == f"{job} {side}"):
            options: dict[str, Any] = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
            options = options if version == 2 else {"dimension_names": list(axes.lower())}
            chunks = [{"Y": side, "X": side, "C": length}.get(axis, 1) for axis, length in lengths.items()]
            group = zarr.create_group(partial, zarr_format=version, overwrite=True)
            group.create_array("0", shape=tuple(lengths.values()), dtype=like.pixels.dtype, chunks=chunks, **options)
            (partial / "job").write_text(f"{job} {side}")
        group = zarr.open_group(partial, mode="r+")
        yield ZarrTiles(group["0"], axes, partial / "0")
        image = _multiscale(axes, source.frame or _frame(source.calibration))
        old = {"multiscales": [image | {"version": "0.4"}]}
        new = {"ome": {"version": "0.5", "multiscales": [image]}}
        group.attrs.update(old if version == 2 else new)
        for leftover in [partial / "job", *partial.rglob("*.partial")]:
            leftover.unlink()
        replaced = partial_path(path, "old")
        if is_zarr(path):
            path.rename(replaced)
        partial.rename(path)
        shutil.rmtree(replaced, ignore_errors=True)


def _lengths(source: Chunked, like: Image) -> dict[str, int]:
    """OME-Zarr's axes, in its order. Pages of unstated meaning become depth, or else time."""
    stacked = like.stack_axes
    if len(stacked) > 2:
        raise InputError(f"{source.path} has more axes than OME-Zarr holds; write a TIFF")
    names = ("TZ" if len(stacked) == 2 else stacked.replace("I", "Z")) + like.axes[len(stacked) :].replace("S", "C")
    lengths = dict.fromkeys(source.frame, 1) | dict(zip(names, like.pixels.shape, strict=True))
    return {axis: lengths[axis] for axis in _KINDS if axis in lengths}


def _multiscale(axes: str, frame: Mapping[str, Axis]) -> dict[str, Any]:
    own = [frame.get(letter, Axis()) for letter in axes]
    steps = [{"type": "scale", "scale": [axis.scale for axis in own]}]
    steps += [{"type": "translation", "translation": [axis.shift for axis in own]}] * any(axis.shift for axis in own)
    entries = [
        {"name": letter.lower(), "type": _KINDS[letter]} | ({"unit": axis.unit} if axis.unit else {})
        for letter, axis in zip(axes, own, strict=True)
    ]
    return {"axes": entries, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
