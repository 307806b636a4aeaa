"""One DICOM file, through pydicom. Its values are rescaled as it states, so that those of CT are Hounsfield units."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from ommatid.errors import InputError
from ommatid.images.calibration import Calibration
from ommatid.io.formats.regions import RegionReader, check_planes
from ommatid.io.formats.vendors.pieces import Index, PiecewiseArray, region_reader, whole_pieces

# Positions are written with few digits, so even steps differ by up to this share.
_STEP_TOLERANCE = 0.05


def read_header(path: Path) -> Any:
    """Return all that a file holds but its pixels."""
    return pydicom.dcmread(path, stop_before_pixels=True)


def scene_names(path: Path) -> list[str]:
    """Name a file's images. It holds one, or else none, as a report does."""
    header = read_header(path)
    is_image = "Rows" in header or "Image" in header.file_meta.MediaStorageSOPClassUID.name
    return [""] if is_image else []


def open_scene(path: Path, number: int) -> RegionReader:
    """Open a file, which is read a frame at a time."""
    header = read_header(path)
    syntax = header.file_meta.TransferSyntaxUID
    if not pydicom.pixels.get_decoder(syntax).is_available:
        raise InputError(f"{path} is packed as {syntax.name}; install a decoder for that: pip install python-gdcm")
    count = int(header.get("NumberOfFrames") or 1)
    check_planes(path, (header.Rows, header.Columns), count)
    has_palette = header.PhotometricInterpretation == "PALETTE COLOR"
    shape = (header.Rows, header.Columns, 3 if has_palette else header.SamplesPerPixel)
    rescalings = [
        (float(_value(header, frame, "RescaleSlope") or 1), float(_value(header, frame, "RescaleIntercept") or 0))
        for frame in range(count)
    ]

    def read_frame(index: Index) -> np.ndarray:
        # A deflated file can only be read whole.
        pixels = pydicom.pixels.pixel_array(pydicom.dcmread(path) if syntax.is_deflated else path, index=index[0])
        if has_palette:
            return pydicom.pixels.apply_color_lut(pixels, header)
        if header.PhotometricInterpretation == "MONOCHROME1":
            # Its least value is white.
            pixels = (2**header.BitsStored - 1 if pixels.dtype.kind == "u" else -1) - pixels
        if "RescaleSlope" not in header and set(rescalings) == {(1, 0)}:
            return pixels.astype(pixels.dtype.newbyteorder("="))
        slope, intercept = rescalings[index[0]]
        return (pixels * slope + intercept).astype(np.float32)

    array = PiecewiseArray((count, *shape), 1, whole_pieces(path, shape, np.dtype("float32"), read_frame))
    down, across = _value(header, 0, "PixelSpacing") or (None, None)
    depth_step = _depth_step(header, count)
    interval = float(header.get("FrameTime") or 0) / 1000
    axis = "Z" if depth_step else "T" if interval or "FrameTimeVector" in header else "I"
    calibration = Calibration.of_steps("DICOM's pixel spacing", "mm", X=across, Y=down, Z=depth_step, T=interval)
    return region_reader(path, array, axis + "YXS", calibration)


def _value(header: Any, frame: int, keyword: str) -> Any:
    """Return an attribute of one frame, which enhanced files keep in groups for each frame or for all."""
    if keyword in header:
        return header.get(keyword)
    groups = [*header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]]
    groups += header.get("SharedFunctionalGroupsSequence", [])
    return next((element.value for group in groups for element in group.iterall() if element.keyword == keyword), None)


def depth_of(header: Any, frame: int = 0) -> float | None:
    """Return a frame's position along the normal of its plane, in millimetres."""
    position = _value(header, frame, "ImagePositionPatient")
    orientation = _value(header, frame, "ImageOrientationPatient")
    if not position or not orientation:
        return None
    return float(np.cross(*np.array(orientation, float).reshape(2, 3)) @ np.array(position, float))


def even_step(depths: Any) -> float | None:
    """Return the distance between several positions, if it is the same for all."""
    steps = np.diff(depths)
    return abs(float(steps.mean())) if np.allclose(steps, steps.mean(), _STEP_TOLERANCE, 0) and steps.mean() else None


def _depth_step(header: Any, count: int) -> float | None:
    if count == 1:
        return None
    if "PerFrameFunctionalGroupsSequence" not in header:
        return abs(float(header.get("SpacingBetweenSlices") or 0))
    depths = [depth_of(header, frame) for frame in range(count)]
    return None if None in depths else even_step(depths)
