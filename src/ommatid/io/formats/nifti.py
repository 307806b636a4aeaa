"""NIfTI, through nibabel. Voxels stay in their stored order, and a result gets its input's header."""

import gzip
import io
import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError, optional
from ommatid.images.axes import in_order
from ommatid.images.calibration import OME_NAMES, Calibration, VolumeHeader, in_unit, microns_a_pixel
from ommatid.images.image import Image
from ommatid.io.formats.failures import check_size, truncated
from ommatid.io.formats.stored import Stored
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike, suffix_of

# NIfTI's dimensions, in its order.
_AXES = "XYZTC"
_SYMBOLS = {"meter": "m", "mm": "mm", "micron": "µm", "sec": "s", "msec": "ms"}
# Deflate cannot shrink anything by more than this.
_MOST_COMPRESSION = 1032


def read_nifti(path: Path) -> Stored:
    """Read a NIfTI file. Values that the header scales become float32."""
    nibabel = optional("nibabel", "volumes", f"{path} is NIfTI")
    file = nibabel.load(path, mmap=False)
    header = file.header
    if not 2 <= file.ndim <= len(_AXES):
        raise InputError(f"{path} has {file.ndim} dimensions; save it with x, y, z and at most time and channels")
    is_scaled = (file.dataobj.slope, file.dataobj.inter) != (1, 0)
    check_size(path, file.shape, 4 if is_scaled else header.get_data_dtype().itemsize)
    # The library would set aside all the memory that the header claims before it finds the file too short.
    most_bytes = path.stat().st_size * (_MOST_COMPRESSION if suffix_of(path).endswith(".gz") else 1)
    if math.prod(file.shape) * header.get_data_dtype().itemsize > most_bytes:
        raise truncated(path)
    voxels = file.get_fdata(dtype=np.float32) if is_scaled else np.asarray(file.dataobj)
    pixels, axes = in_order(voxels.astype(voxels.dtype.newbyteorder("="), copy=False), _AXES[: file.ndim])

    space, time = (_SYMBOLS.get(unit) for unit in header.get_xyzt_units())
    steps: dict[str, Any] = {}
    for axis, step in zip("XYZT", header.get_zooms(), strict=False):
        # Without a unit, the steps still give a voxel's shape.
        if step > 0 and (unit := time if axis == "T" else space or "pixel"):
            steps |= {OME_NAMES[axis]: float(str(step)), f"{OME_NAMES[axis]}Unit": unit}
    is_placed = header["sform_code"] or header["qform_code"]
    directions = "".join(map(str, nibabel.aff2axcodes(file.affine))) if is_placed else ""
    geometry = VolumeHeader("NIFTI", header.binaryblock, directions)
    return Stored(Image(pixels, axes, "NIFTI", Calibration(ome=steps, geometry=geometry, source="NIfTI's header")))


def write_nifti(path: PathLike, image: Image) -> None:
    """Write a NIfTI file. Pages of unstated meaning become depth."""
    nibabel = optional("nibabel", "volumes", f"{path} would be NIfTI")
    given = image.axes.replace("I", "Z").replace("S", "C")
    axes = _AXES[: max(2, *map(_AXES.index, given)) + 1]
    missing = "".join(axis for axis in axes if axis not in given)
    voxels = image.pixels[(..., *[None] * len(missing))].transpose([(given + missing).index(axis) for axis in axes])
    voxels = voxels.astype({"bool": np.uint8, "float16": np.float32}.get(voxels.dtype.name, voxels.dtype), copy=False)

    geometry = image.calibration.geometry
    if geometry and geometry.format == "NIFTI":
        is_first_version = len(geometry.header) == nibabel.Nifti1Header.sizeof_hdr
        kind = nibabel.Nifti1Image if is_first_version else nibabel.Nifti2Image
        header = kind.header_class.from_fileobj(io.BytesIO(geometry.header))
        # These speak of the input's values.
        header["cal_min"] = header["cal_max"] = header["intent_code"] = 0
        file = kind(voxels, None, header, dtype=voxels.dtype)
    else:
        file = nibabel.Nifti2Image if max(voxels.shape) >= 2**15 else nibabel.Nifti1Image
        sides, unit = _sides(image)
        file = file(voxels, np.diag([*sides, 1]), dtype=voxels.dtype)
        interval = image.calibration.true_axes().get("T") if "T" in given else None
        if interval:
            file.header["pixdim"][4] = in_unit(interval, "second")
        file.header.set_xyzt_units(unit, "sec" if interval else None)

    is_packed = suffix_of(Path(path)).endswith(".gz")
    with (
        replacing(path) as partial,
        partial.open("wb") as plain,
        # Without a name or a date, the same result gives the same bytes.
        gzip.GzipFile("", "wb", 1, plain, mtime=0) if is_packed else nullcontext(plain) as stream,
    ):
        file.to_stream(stream)


def _sides(image: Image) -> tuple[np.ndarray, str | None]:
    """Return a voxel's width, height and depth, and their unit."""
    spacing, pixel = image.calibration.spacing, microns_a_pixel(image.calibration)
    if spacing:
        return (np.divide(spacing[2::-1], 1000), "mm") if spacing.in_microns else (np.array(spacing[2::-1]), None)
    # One unit serves all three axes, so a volume whose depth is not known can have none.
    if pixel and not {"I", "Z"} & set(image.axes):
        return np.array([pixel[1] / 1000, pixel[0] / 1000, 1]), "mm"
    return np.ones(3), None
