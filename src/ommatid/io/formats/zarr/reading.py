"""Reading OME-Zarr 0.4 and 0.5 at full resolution, and plain Zarr arrays."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError, optional
from ommatid.images.calibration import OME_NAMES, SYMBOLS, Axis, Calibration
from ommatid.images.info import Storage
from ommatid.io.formats.failures import reading
from ommatid.io.formats.regions import MAX_CHUNK_BYTES, RegionReader
from ommatid.io.formats.zarr.deep_chunks import DeepChunks

# OME-Zarr's axes in its order, with their types.
AXIS_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


def open_zarr(path: Path) -> RegionReader:
    """Open a Zarr without reading its pixels."""
    zarr = optional("zarr", "large", f"{path} is a Zarr")
    with reading(path):
        node = zarr.open(path.absolute(), mode="r")
        steps: dict[str, Axis] = {}
        names: tuple[str, ...] = ()
        if isinstance(node, zarr.Group):
            group = _image_group(node, path)
            array, steps = _full_resolution(group, path)
            axes = "".join(steps)
            if "C" in axes:
                names = _channel_names(group, array.shape[axes.index("C")])
        else:
            array = node
            axes = _plain_axes(array, path)
        _check_array(array, path)
        version = array.metadata.zarr_format
        storage = Storage(is_streamed=True, is_tiled=True, zarr_axes=steps, zarr_format=version)
        return RegionReader(path, DeepChunks(array, axes), axes, storage, _calibration(steps), names)


def images_of_zarr(path: Path) -> dict[str, dict[str, str]]:
    """Return the folders of the images in a plate or in a converter's collection, each with its well and its site.

    A Zarr that is one image gives none.
    """
    zarr = optional("zarr", "large", f"{path} is a Zarr")
    with reading(path):
        group = zarr.open(path.absolute(), mode="r")
        attributes = _attributes(group) if isinstance(group, zarr.Group) else {}
        if "plate" in attributes:
            wells = [well["path"] for well in attributes["plate"]["wells"]]
            return {
                f"{well}/{image['path']}": {"well": well.replace("/", ""), "site": image["path"]}
                for well in wells
                for image in _attributes(group[well])["well"]["images"]
            }
        if "well" in attributes:
            return {image["path"]: {"site": image["path"]} for image in attributes["well"]["images"]}
        if "bioformats2raw.layout" in attributes and "1" in group:
            return {name: {} for name in sorted(filter(str.isdecimal, group), key=int)}
        return {}


def _check_array(array: Any, path: Path) -> None:
    metadata = array.metadata.to_dict()
    # Decoding a pickled chunk would run whatever code it holds.
    codecs = str([metadata.get(key) for key in ("filters", "compressor", "codecs")])
    if array.dtype.kind not in "buif" or "pickle" in codecs:
        raise InputError(f"{path} does not hold plain numbers; save it with integers or floats")
    if math.prod(array.chunks) * array.dtype.itemsize > MAX_CHUNK_BYTES:
        raise InputError(f"{path} has chunks over the limit of {MAX_CHUNK_BYTES >> 30} GiB; save it in smaller ones")


def _attributes(group: Any) -> Any:
    """Version 0.5 keeps them under a key of their own."""
    return group.attrs.get("ome", group.attrs)


def _image_group(group: Any, path: Path) -> Any:
    """Return the group itself, or the only image that a converter has put into it."""
    if "bioformats2raw.layout" in _attributes(group) and "1" not in group:
        group = group["0"]
    if "multiscales" not in _attributes(group):
        raise InputError(f"{path} is a Zarr group but not one OME-Zarr image; give the folder of an image in it")
    return group


def _full_resolution(group: Any, path: Path) -> tuple[Any, dict[str, Axis]]:
    image = _attributes(group)["multiscales"][0]
    level = image["datasets"][0]
    array = group[level["path"]]
    # Before version 0.4, the axes were plain names, or always these five.
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in image.get("axes", "tczyx")]
    letters = _axis_letters(axes)
    if not {"Y", "X"} <= set(letters) <= set(AXIS_TYPES) or len(set(letters)) != array.ndim:
        raise InputError(f"{path} has the axes {', '.join(letters)}; save it with y, x and any of t, c and z")

    scales = np.ones(len(axes))
    shifts = np.zeros(len(axes))
    for step in [*level.get("coordinateTransformations", []), *image.get("coordinateTransformations", [])]:
        scales = scales * step.get("scale", 1)
        shifts = shifts * step.get("scale", 1) + step.get("translation", 0)
    units = [axis.get("unit") for axis in axes]
    return array, dict(zip(letters, map(Axis, units, scales.tolist(), shifts.tolist()), strict=True))


def _axis_letters(axes: list[dict[str, Any]]) -> list[str]:
    """Name the axes by their types, since their names may be anything. Those of space end in rows and columns."""
    letters = [{"time": "T", "channel": "C"}.get(axis.get("type", ""), axis["name"].upper()) for axis in axes]
    of_space = [place for place, axis in enumerate(axes) if axis.get("type") == "space"]
    usual = "ZYX"[-len(of_space) :]
    if len(of_space) in (2, 3) and {letters[place] for place in of_space} != set(usual):
        for place, letter in zip(of_space, usual, strict=True):
            letters[place] = letter
    return letters


def _channel_names(group: Any, count: int) -> tuple[str, ...]:
    names = [channel.get("label") for channel in _attributes(group).get("omero", {}).get("channels", [])]
    return tuple(map(str, names)) if len(names) == count and all(names) else ()


def _plain_axes(array: Any, path: Path) -> str:
    if array.ndim < 2 or 0 in array.shape:
        raise InputError(f"{path} has the shape {array.shape}; give an image")
    # Zarr 3 can name the dimensions, and xarray does so in Zarr 2.
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    letters = [str(name).upper() for name in names]
    if {"Y", "X"} <= set(letters):
        return "".join(letter if letter in AXIS_TYPES else "I" for letter in letters)
    last = "YXS" if array.ndim > 2 and array.shape[-1] == 3 else "YX"
    return last.rjust(array.ndim, "I")


def _calibration(steps: dict[str, Axis]) -> Calibration:
    """Return the steps in OME-TIFF's terms."""
    entries: dict[str, Any] = {}
    for letter, axis in steps.items():
        if letter in OME_NAMES and axis.unit in SYMBOLS:
            entries[OME_NAMES[letter]] = axis.scale
            entries[f"{OME_NAMES[letter]}Unit"] = SYMBOLS[axis.unit]
    # Without units, the scales still give a voxel's shape.
    space = {letter: steps[letter] for letter in "XYZ" if letter in steps}
    if len(space) == 3 and not any(axis.unit for axis in space.values()) and space["Z"].scale != space["X"].scale:
        for letter, axis in space.items():
            entries |= {OME_NAMES[letter]: axis.scale, f"{OME_NAMES[letter]}Unit": "pixel"}
    return Calibration(ome=entries, source="OME-Zarr's metadata")
