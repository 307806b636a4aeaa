"""Leica's LIF, through liffile. Each of its images is a scene, and so is each tile of a mosaic that is not merged."""

from pathlib import Path
from typing import Any

import liffile
import numpy as np

from ommatid.images.calibration import Calibration
from ommatid.io.formats.failures import truncated
from ommatid.io.formats.regions import RegionReader
from ommatid.io.formats.vendors.pieces import Index, PiecewiseArray, region_reader, whole_pieces

# Sweeps of the emitted and of the exciting wavelength give channels.
_AXES = {axis: axis for axis in "TZCYXS"} | {"λ": "C", "Λ": "C"}
_MICRONS_A_METRE = 1e6


def _scenes(file: Any) -> list[tuple[Any, int]]:
    """Return each scene's image and tile. Raw lifetime data is no image."""
    return [(image, tile) for image in file.images if not image.is_flim for tile in range(image.sizes.get("M", 1))]


def scene_names(path: Path) -> list[str]:
    """Return the name of each image, with its folders in the project and the number of any tile."""
    with liffile.LifFile(path) as file:
        return [image.path + f"_tile{tile + 1}" * ("M" in image.sizes) for image, tile in _scenes(file)]


def open_scene(path: Path, number: int) -> RegionReader:
    """Open one scene, which is read a plane at a time."""
    file = liffile.LifFile(path)
    image, tile = _scenes(file)[number]
    if image.nbytes > path.stat().st_size:
        file.close()
        raise truncated(path)
    inner = image.frames.frame_sizes
    outer = {axis: length for axis, length in image.sizes.items() if axis not in inner and axis != "M"}
    of_tile = {"M": tile} if "M" in image.sizes else {}

    def read_frame(index: Index) -> np.ndarray:
        return image.frame(**dict(zip(outer, index, strict=True)), **of_tile)

    # In a scan that has no Y, such as one in X and Z, the other scanned axis gives the rows.
    letters = dict(_AXES)
    if "Y" not in image.sizes:
        letters[next(iter(inner))] = "Y"
    axes = "".join(letters.get(axis, "I") for axis in (*outer, *inner))
    # If the file's planes are across the rows, each of ours needs all of them.
    least_kept = int(np.prod([length for axis, length in outer.items() if letters.get(axis) in ("C", "Y")]))
    read = whole_pieces(path, tuple(inner.values()), image.dtype, read_frame, least_kept)
    array = PiecewiseArray((*outer.values(), *inner.values()), len(outer), read, file.close)

    steps = {}
    for axis, places in image.coords.items():
        if axis in "XYZT" and len(places) > 1 and not (axis == "T" and letters[axis] == "Y"):
            step = abs(places[-1] - places[0]) / (len(places) - 1)
            steps[letters[axis]] = step if axis == "T" else step * _MICRONS_A_METRE
    if "Y" not in steps:
        steps.pop("X", None)
    return region_reader(path, array, axes, Calibration.of_steps("the LIF file", **steps), _channel_names(image))


def _channel_names(image: Any) -> list[str]:
    """Name the channels by their wavelengths in a sweep, and otherwise by their dyes or their colours."""
    for axis in {"λ", "Λ"} & image.sizes.keys():
        return [f"{metres * 1e9:.0f}nm" for metres in image.coords[axis]]
    channels = image.xml_element.findall("./Data/Image/ImageDescription/Channels/ChannelDescription")
    names = [_dye(channel) or channel.get("LUTName", "") for channel in channels]
    return names if len(set(names)) == len(names) else []


def _dye(channel: Any) -> str:
    properties = {entry.findtext("Key"): entry.findtext("Value") for entry in channel.iterfind("ChannelProperty")}
    return (properties.get("DyeName") or "").removeprefix("Leica/")
