"""Imaris's files from version 5.5 on, which are HDF5 with a dataset for each time and channel."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ommatid.images.calibration import Calibration
from ommatid.io.formats.regions import RegionReader
from ommatid.io.formats.vendors.hdf5 import checked_dataset, native
from ommatid.io.formats.vendors.pieces import Index, PiecewiseArray, Slices, region_reader


def scene_names(path: Path) -> list[str]:
    """Such a file holds one image."""
    return [""]


def open_scene(path: Path, number: int) -> RegionReader:
    """Open the image at full resolution. Its datasets are padded to whole chunks, so their shapes are not its size."""
    file = h5py.File(path)
    level = file["DataSet/ResolutionLevel 0"]
    about = file["DataSetInfo/Image"]
    first = level["TimePoint 0/Channel 0"]
    lengths = {axis: int(_text(first, f"ImageSize{axis}") or _text(about, axis)) for axis in "XYZ"}
    channels = range(len(level["TimePoint 0"]))

    def read(index: Index, spans: Slices) -> np.ndarray:
        return native(checked_dataset(level["TimePoint {}/Channel {}/Data".format(*index)], path)[spans])

    array = PiecewiseArray((len(level), len(channels), *reversed(lengths.values())), 2, read)
    steps = {
        axis: (float(_text(about, f"ExtMax{place}") or 0) - float(_text(about, f"ExtMin{place}") or 0)) / length
        for place, (axis, length) in enumerate(lengths.items())
        if length > 1
    }
    calibration = Calibration.of_steps("the Imaris file", _text(about, "Unit") or "µm", **steps)
    names = [_text(file.get(f"DataSetInfo/Channel {channel}"), "Name") for channel in channels]
    return region_reader(path, array, "TCZYX", calibration, names if len(set(names)) == len(names) else ())


def _text(group: Any, name: str) -> str:
    """Return an attribute, which Imaris stores as an array of single letters."""
    if group is None or name not in group.attrs:
        return ""
    return np.asarray(group.attrs[name], "S").tobytes().decode(errors="replace").strip("\0 ")
