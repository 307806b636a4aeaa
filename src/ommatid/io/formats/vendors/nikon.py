"""Nikon's ND2, through nd2. Each position of the stage is a scene."""

from pathlib import Path

import nd2
import numpy as np

from ommatid.images.calibration import Calibration
from ommatid.io.formats.regions import RegionReader
from ommatid.io.formats.vendors.pieces import Index, PiecewiseArray, region_reader, whole_pieces

# The library reads these axes together, as one frame.
_FRAME_AXES = "CYXS"


def scene_names(path: Path) -> list[str]:
    """Return the name of each position."""
    with nd2.ND2File(path) as file:
        count = file.sizes.get("P", 1)
        points = [point for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points]
    return [point.name or "" for point in points] if len(points) == count else [""] * count


def open_scene(path: Path, number: int) -> RegionReader:
    """Open one position, which is read a frame at a time."""
    file = nd2.ND2File(path)
    loops = {axis: length for axis, length in file.sizes.items() if axis not in _FRAME_AXES}
    outer = {axis: length for axis, length in loops.items() if axis != "P"}
    inner = {axis: length for axis, length in file.sizes.items() if axis in _FRAME_AXES}

    def read_frame(index: Index) -> np.ndarray:
        place = dict(zip(outer, index, strict=True), P=number)
        frame = np.ravel_multi_index([place[axis] for axis in loops], tuple(loops.values())) if loops else 0
        # The library returns a view of the mapped file, which is gone once that is closed.
        return np.array(file.read_frame(frame))

    read = whole_pieces(path, tuple(inner.values()), file.dtype, read_frame)
    array = PiecewiseArray((*outer.values(), *inner.values()), len(outer), read, file.close)
    axes = "".join(axis if axis in "TZ" else "I" for axis in outer) + "".join(inner)
    channels = file.metadata.channels or []
    return region_reader(path, array, axes, _calibration(file), [channel.channel.name for channel in channels])


def _calibration(file: nd2.ND2File) -> Calibration:
    """Return the size of a voxel. A file states 1 for an axis that was never calibrated."""
    channels = file.metadata.channels
    are_calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
    steps = {
        axis: size for axis, size, is_known in zip("XYZ", file.voxel_size(), are_calibrated, strict=True) if is_known
    }
    if "Z" not in file.sizes:
        steps.pop("Z", None)
    periods = [loop.parameters.periodMs / 1000 for loop in file.experiment if loop.type == "TimeLoop"]
    return Calibration.of_steps("the ND2 file", T=periods[0] if periods else None, **steps)
