"""MRC, through mrcfile. A result gets its input's voxel size, origin and axes."""

import warnings
from pathlib import Path

import numpy as np

from ommatid.errors import optional
from ommatid.images.axes import in_order
from ommatid.images.calibration import OME_NAMES, Calibration, VolumeHeader, microns_a_pixel
from ommatid.images.image import Image
from ommatid.io.formats.failures import check_size, truncated
from ommatid.io.formats.stored import Stored
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike, suffix_of

# Particles and tilt series are stacks, but have no depth.
_NOT_VOLUMES = (".mrcs", ".st")
_PLACING = ("mx", "my", "mz", "cella", "cellb", "mapc", "mapr", "maps", "nxstart", "nystart", "nzstart", "origin")
_TYPES = ("int8", "int16", "uint16", "float16", "float32")
_ANGSTROMS_A_MICRON = 1e4
_MARK_OFFSET = 208
_IMOD_OFFSET = 152
_IMOD_STAMP = 1146047817


def read_mrc(path: Path) -> Stored:
    """Read an MRC file. Its sections are depth, whichever axis of the specimen they run along."""
    mrcfile = optional("mrcfile", "volumes", f"{path} is MRC")
    with warnings.catch_warnings():
        # Many microscopes write headers with small faults, which mrcfile then only warns of.
        warnings.simplefilter("ignore", RuntimeWarning)
        with mrcfile.open(path, permissive=True, header_only=True) as file:
            check_size(path, tuple(int(file.header[name]) for name in ("nz", "ny", "nx")), 1)
        is_packed = suffix_of(path).endswith(".gz")
        with (mrcfile.open if is_packed else mrcfile.mmap)(path, permissive=True) as file:
            if file.data is None:
                raise truncated(path)
            check_size(path, file.data.shape, file.data.itemsize)
            voxels = np.array(file.data, file.data.dtype.newbyteorder("="))
            header = file.header.copy()
            sizes = file.voxel_size.item()

    if voxels.dtype == np.int8 and _has_unsigned_bytes(header):
        voxels = voxels.view(np.uint8)
    order = [int(header[name]) - 1 for name in ("mapc", "mapr", "maps")]
    steps: dict[str, float | str] = {}
    for axis, place in zip("XYZ", order if sorted(order) == [0, 1, 2] else range(3), strict=True):
        # Programs that know no size write 1 for all three.
        if 0 < sizes[place] < np.inf and set(sizes) != {1}:
            steps |= {OME_NAMES[axis]: float(f"{sizes[place]:.7g}"), f"{OME_NAMES[axis]}Unit": "Å"}
    pixels, axes = in_order(voxels, ("TIYX" if suffix_of(path) in _NOT_VOLUMES else "TZYX")[-voxels.ndim :])
    geometry = VolumeHeader("MRC", header.astype(mrcfile.dtypes.HEADER_DTYPE).tobytes())
    return Stored(Image(pixels, axes, "MRC", Calibration(ome=steps, geometry=geometry, source="MRC's header")))


def is_mrc(path: Path) -> bool:
    """Say whether a file has the mark of MRC, which tells EMDB's maps from other files that end in .map."""
    with path.open("rb") as file:
        file.seek(_MARK_OFFSET)
        return file.read(3) == b"MAP"


def _has_unsigned_bytes(header: np.recarray) -> bool:
    """Say whether bytes are unsigned, against the standard of 2014.

    IMOD has a flag, and other programs' maximum tells.
    """
    stamp, flags = np.frombuffer(header.tobytes(), header["nx"].dtype, 2, _IMOD_OFFSET)
    return not flags & 1 if stamp == _IMOD_STAMP else bool(header["dmin"] >= 0 and header["dmax"] > 127)


def write_mrc(path: PathLike, image: Image) -> None:
    """Write an MRC file. The format has few types, so unsigned bytes become 16 bits, and wider integers floats."""
    mrcfile = optional("mrcfile", "volumes", f"{path} would be MRC")
    name = image.pixels.dtype.name
    dtype = name if name in _TYPES else {"bool": "int8", "uint8": "uint16"}.get(name, "float32")
    geometry = image.calibration.geometry
    spacing = image.calibration.spacing
    with replacing(path) as partial, mrcfile.new(partial, image.pixels.astype(dtype, copy=False)) as file:
        if image.pixels.ndim == 3 and "Z" not in image.axes:
            file.set_image_stack()
        if geometry and geometry.format == "MRC":
            (header,) = np.frombuffer(geometry.header, mrcfile.dtypes.HEADER_DTYPE)
            for field in _PLACING:
                file.header[field] = header[field]
        elif spacing and spacing.in_microns:
            file.voxel_size = tuple(side * _ANGSTROMS_A_MICRON for side in spacing[2::-1])
        elif pixel := microns_a_pixel(image.calibration):
            file.voxel_size = (pixel[1] * _ANGSTROMS_A_MICRON, pixel[0] * _ANGSTROMS_A_MICRON, 0)
        # The library's own label has the date, which would make equal results differ.
        file.header.label[0] = b"ommatid"
