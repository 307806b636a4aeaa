"""Writing TIFF, with the axes, the colours and the pixel size in the dialect that they came in."""

import json
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ommatid.images.calibration import CENTIMETRE, as_ome
from ommatid.images.display import Display
from ommatid.images.frame import as_plane
from ommatid.images.image import Image
from ommatid.images.info import ImageInfo
from ommatid.io.formats.tiff.sizes import with_ome
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike

_COMPRESSED = {"compression": "zlib", "compressionargs": {"level": 1}}
# Compression may not shrink a file, and plain TIFF ends at 4 GiB.
_BIG_BYTES = 2**31
_MOST_IMAGEJ_BYTES = 2**32 - 2**26
_BUFFER_BYTES = 2**25
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")
_TYPES_IMAGEJ_CONVERTS = ("bool", "uint32")
_COLOUR_MAP_TAG = 320
_SAMPLE_RANGE_TAGS = (280, 281)


def write_tiff(path: PathLike, image: Image) -> None:
    """Write an image that is in memory."""
    with replacing(path) as partial:
        tifffile.imwrite(partial, image.pixels, **_options(_in_dialect(path, ImageInfo.of(image))))


def write_tiff_pages(path: PathLike, images: Iterable[Image], total_bytes: int) -> None:
    """Write images of any sizes as one file's pages, each with its resolution."""
    with replacing(path) as partial, tifffile.TiffWriter(partial, bigtiff=total_bytes > _BIG_BYTES) as writer:
        for image in images:
            info = ImageInfo.of(image)
            options = _colour_options(info) | _plain_resolution(info) | _COMPRESSED
            if image.axes.endswith("CYX"):
                options["planarconfig"] = "separate"
            # ImageJ's and OME's descriptions speak for a whole file, whose pages they take to be alike.
            if steps := _stated_steps(info):
                options["description"] = json.dumps(steps)
            writer.write(image.pixels, metadata=None, extratags=_label_tags(info, stretched=False), **options)


def write_tiff_pieces(
    path: PathLike, info: ImageInfo, pieces: Iterable[np.ndarray], tile: tuple[int, int] | None
) -> None:
    """Write the image that ``info`` describes from its tiles in reading order, or from its whole planes.

    Each piece is (rows, columns, channels). In a tiled file the channels stay last, so each tile is written once.
    """
    info = _in_dialect(path, info)
    if tile and "C" in info.axes:
        shape = (*info.stack_shape, *info.size, info.channel_count)
        info = replace(info, shape=shape, axes=info.stack_axes + "YXS")
        options = _options(info, tiled=True, imagej=False) | {"photometric": "minisblack", "planarconfig": "contig"}
    else:
        options = _options(info, tiled=bool(tile))
        by_channel = (info.length("C"), info.length("S"))
        pieces = (np.moveaxis(piece.reshape(*piece.shape[:2], *by_channel), 2, 0) for piece in pieces)
        if "planarconfig" in options:
            pieces = (as_plane(piece) for piece in pieces)
        else:
            pieces = (as_plane(page) for piece in pieces for page in piece)
    with replacing(path) as partial:
        tifffile.imwrite(
            partial, iter(pieces), shape=info.shape, dtype=info.dtype, tile=tile, buffersize=_BUFFER_BYTES, **options
        )


def _in_dialect(path: PathLike, info: ImageInfo) -> ImageInfo:
    """Give ImageJ's entries to a stack whose sizes come from no OME-TIFF, since ImageJ itself reads no OME."""
    calibration = info.calibration
    if not (info.stack_axes and calibration.source and calibration.states_size) or ".ome." in Path(path).name.lower():
        return info
    return replace(info, calibration=with_ome(replace(calibration, imagej={}), as_ome(calibration.true_axes())))


def _options(image: ImageInfo, *, tiled: bool = False, imagej: bool = True) -> dict[str, Any]:
    """Return tifffile's arguments for an image."""
    calibration = image.calibration
    display = image.display or Display()
    dtype = image.dtype.name
    options = _colour_options(image)
    if calibration.resolution:
        options |= {"resolution": calibration.resolution, "resolutionunit": calibration.unit}
    # ImageJ reads single bits only without compression.
    compressed: dict[str, Any] = ({} if dtype == "bool" and not tiled else _COMPRESSED) | {
        "bigtiff": image.nbytes > _BIG_BYTES
    }
    tags = list(calibration.map_tags)
    if tags and "C" in image.axes:
        options["planarconfig"] = "separate"  # Map programs take a page's samples for bands, and ignore further pages.

    imagej_holds = dtype in (("uint8",) if "S" in image.axes else _IMAGEJ_TYPES + _TYPES_IMAGEJ_CONVERTS)
    wants_imagej = calibration.imagej is not None or (image.label_colours and calibration.ome is None)
    if imagej and imagej_holds and wants_imagej and "planarconfig" not in options and _imagej_can_name(image):
        # ImageJ's description is ASCII, with Java's escapes for all else.
        entries = {key: _escaped(value) for key, value in (calibration.imagej or {}).items()}
        if display.colour_map is not None and image.palette is None and "S" not in image.axes:
            tags.append((_COLOUR_MAP_TAG, "H", display.colour_map.size, display.colour_map.ravel(), False))
        is_plain = image.palette is None and not image.label_colours and image.stack_axes != "I"
        # Labels shrink greatly when they are compressed.
        is_plain = is_plain and (not image.holds_labels or image.nbytes > _BIG_BYTES)
        if is_plain and not tiled and dtype in _IMAGEJ_TYPES:
            # As ImageJ itself writes it, which lets it open stacks over 4 GiB, and open them virtually.
            truncate = image.nbytes > _MOST_IMAGEJ_BYTES
            metadata = {"axes": image.axes} | entries | display.imagej | _imagej_labels(image)
            return options | {"imagej": True, "metadata": metadata, "truncate": truncate, "extratags": tags}
        tags += _label_tags(image, stretched=True)
        ranges = display.imagej.keys() & {"min", "max"}
        description = _imagej_description(image, entries | {key: display.imagej[key] for key in ranges})
        return options | compressed | {"description": description, "metadata": None, "extratags": tags}

    ome_holds = "I" not in image.axes and dtype not in ("int64", "uint64", "float16")
    is_ome = calibration.ome is not None and ome_holds and options["photometric"] != "miniswhite"
    options |= _plain_resolution(image)
    metadata = {"axes": image.axes} | ((calibration.ome or {}) if is_ome else _stated_steps(image))
    if is_ome and "C" in image.axes:
        described = {"Name": image.channel_names, "Color": display.ome_colours}
        metadata["Channel"] = {key: list(values) for key, values in described.items() if values}
    elif image.channel_names:
        metadata["channel_names"] = list(image.channel_names)
    tags += _label_tags(image, stretched=False)
    return options | compressed | {"metadata": metadata, "ome": is_ome, "extratags": tags}


def _colour_options(image: ImageInfo) -> dict[str, Any]:
    if image.palette is None:
        return {"photometric": "rgb" if "S" in image.axes else "minisblack"}
    if (np.arange(255, -1, -1) == image.palette.T).all():
        return {"photometric": "miniswhite"}
    return {"photometric": "palette", "colormap": image.palette.T * np.uint16(257)}


def _plain_resolution(image: ImageInfo) -> dict[str, Any]:
    """Return the pixel size in TIFF's own tags, for a file that cannot be written in its dialect."""
    calibration = image.calibration
    resolution = calibration.pixels_a_centimetre
    if (calibration.imagej or calibration.ome) and resolution and max(resolution) < 2**32:
        return {"resolution": resolution, "resolutionunit": CENTIMETRE}
    if calibration.resolution:
        return {"resolution": calibration.resolution, "resolutionunit": calibration.unit}
    return {}


def _stated_steps(image: ImageInfo) -> dict[str, Any]:
    """Return OME's entries for a description in JSON, since the resolution alone would pass for one of printing."""
    return as_ome(image.calibration.true_axes())


def _escaped(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return "".join(letter if letter.isascii() else f"\\u{ord(letter):04X}" for letter in value)


def _imagej_can_name(image: ImageInfo) -> bool:
    """Say whether ImageJ can name these axes. It knows plain pages, but none that also have time, depth or channels."""
    return "I" not in image.axes or image.axes in ("IYX", "IYXS")


def _imagej_labels(image: ImageInfo) -> dict[str, Any]:
    """Return the entry that labels each page with its channel's name."""
    return {"Labels": list(image.channel_names) * math.prod(image.stack_shape)} if image.channel_names else {}


def _imagej_description(image: ImageInfo, entries: dict[str, Any]) -> str:
    lengths = dict(zip(image.axes, image.shape, strict=True))
    names = {"C": "channels", "Z": "slices", "T": "frames"}
    counts = {name: lengths[axis] for axis, name in names.items() if axis in lengths}
    pages = np.prod([length for axis, length in lengths.items() if axis not in "YXS"], dtype=int)
    lines = {"ImageJ": "1.11a", "images": pages} | counts | entries
    if image.label_colours:
        lines |= {"min": float(min(image.label_colours)), "max": float(max(image.label_colours))}
    return "".join(f"{key}={value}\n" for key, value in lines.items())


def _label_tags(image: ImageInfo, *, stretched: bool) -> list[tuple[Any, ...]]:
    """Return the range of a label image's values, and a colour for each.

    The page stays min-is-black, so that every reader gives the numbers. ImageJ shows the colours all the same.
    It spreads the map's 256 entries over its display range if that is ``stretched``, as it always is for 16 bits.
    """
    colours = image.label_colours
    if not colours or image.palette is not None or image.dtype not in (np.uint8, np.uint16):
        return []
    values = np.array(sorted(colours))
    if stretched or image.dtype == np.uint16:
        value_of_entry = np.linspace(values[0], values[-1], 256)
    else:
        value_of_entry = np.arange(256)
    nearest = np.abs(value_of_entry[:, None] - values).argmin(axis=1)
    colour_map = np.array([colours[value] for value in values[nearest].tolist()], np.uint16).T * 257
    return [
        (_SAMPLE_RANGE_TAGS[0], "H", 1, int(values[0]), False),
        (_SAMPLE_RANGE_TAGS[1], "H", 1, int(values[-1]), False),
        (_COLOUR_MAP_TAG, "H", colour_map.size, colour_map.ravel(), False),
    ]
