"""Opening a file or an array as a `Stack`. Only this module knows whether a file is streamed or read whole."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
import PIL.Image

from ommatid.errors import InputError
from ommatid.images.axes import in_order
from ommatid.images.blocks import blocks_of
from ommatid.images.calibration import Axis, checked_pixel_size, checked_spacing
from ommatid.images.channels import Channels, Wanted
from ommatid.images.display import is_look_up_table
from ommatid.images.frame import WHOLE, ArrayFrame, Frame
from ommatid.images.image import Image, with_axes
from ommatid.images.info import ImageInfo
from ommatid.images.stack import ArrayLayout, Stack, frames_of_array
from ommatid.io.arrays import as_pixels, from_pillow, guess_axes, is_dask
from ommatid.io.formats import vendors
from ommatid.io.formats.failures import check_finite_file, check_size
from ommatid.io.formats.reading import checked_parts, read_parts
from ommatid.io.formats.regions import RegionReader
from ommatid.io.formats.stored import FileParts, Stored, as_grey, shown
from ommatid.io.formats.tiff.metadata import read_display
from ommatid.io.formats.tiff.streaming import open_tiff
from ommatid.io.formats.zarr.reading import open_zarr
from ommatid.io.joining import FileSet
from ommatid.io.paths import is_zarr
from ommatid.io.readers import as_labels, as_shown, read_whole
from ommatid.io.sources import Source, as_source

# Which values a file gives:
# - "shown": those that a viewer shows, with any palette applied.
# - "labels": the stored numbers, whatever colours they are shown in.
# - "copy": those that are shown, for a changed copy of the file. NaN, look-up tables and display ranges are kept.
# - "indexed copy": the same, and a true palette keeps its indices too.
Values = Literal["shown", "labels", "copy", "indexed copy"]
_MICRONS_AN_INCH = 25_400


@dataclass(frozen=True)
class AxisOptions:
    """What a caller says of the axes of its images, and of the steps along them.

    Attributes
    ----------
    channel_axis, axes, spacing
        These mean what they do in `ommatid.train`.
    expected_channels : int or None
        How many channels a model's training images had. That settles the axes of some arrays.
    pixel_size, dpi : float or None
        The side of a pixel in micrometres, or a scan's pixels an inch. They go before what a file states.
    """

    channel_axis: int | None = None
    axes: str | None = None
    spacing: Sequence[float] | None = None
    expected_channels: int | None = None
    pixel_size: float | tuple[float, float] | None = None
    dpi: float | None = None

    def __post_init__(self) -> None:
        sizes = {"spacing": self.spacing, "pixel_size": self.pixel_size, "dpi": self.dpi}
        given = [name for name, size in sizes.items() if size is not None]
        if len(given) > 1:
            raise InputError(f"both {given[0]} and {given[1]} are given, and each states a pixel's size; leave one out")
        if self.dpi is not None and not 0 < self.dpi < np.inf:
            raise InputError(f"dpi is {self.dpi}; give the pixels in an inch, such as 300")

    def with_sides(self, sides: Sequence[float]) -> "AxisOptions":
        """Return the options with a pixel's one side, a voxel's three, or none."""
        if len(sides) == 1:
            return replace(self, pixel_size=sides[0])
        return replace(self, spacing=tuple(sides)) if sides else self

    def axes_of(self, shape: tuple[int, ...], name: str) -> str:
        """Return a letter for each axis of an array. Refuse what could be a stack or channels that come first."""
        is_given = self.channel_axis is not None or self.axes is not None
        if self.spacing is not None:
            plain = "ZYX" if len(shape) == 3 and not is_given else self.axes
            return _with_depth(guess_axes(shape, name, self.channel_axis, plain), name)
        if not is_given and len(shape) in (3, 4) and shape[-1] == self.expected_channels:
            return guess_axes(shape, name, -1)
        axes = guess_axes(shape, name, self.channel_axis, self.axes)
        if not is_given and axes == "IYX" and shape[0] == self.expected_channels != 1:
            raise InputError(
                f"{name} has shape {shape}, and its channels seem to come first; "
                "give channel_axis=0, or for a stack axes='ZYX'"
            )
        return axes

    def applied_to(self, info: ImageInfo) -> ImageInfo:
        """Describe an image with the given size of its pixels. A spacing also makes it a volume."""
        if self.dpi is not None:
            sides = dict.fromkeys("YX", _MICRONS_AN_INCH / self.dpi)
            # Only a calibration in OME's terms can hold the steps along a stack too.
            is_plane = not info.calibration.true_axes().keys() & {"T", "Z"}
            calibration = info.calibration.with_dpi(self.dpi) if is_plane else info.calibration.with_microns(sides)
        elif self.spacing is not None or self.pixel_size is not None:
            sides = checked_pixel_size(self.pixel_size) if self.spacing is None else checked_spacing(self.spacing)
            calibration = info.calibration.with_microns(sides)
        else:
            return info
        storage = info.storage
        if storage.zarr_axes:
            steps = {letter: Axis("micrometer", side) for letter, side in sides.items()}
            storage = replace(storage, zarr_axes={**storage.zarr_axes, **steps})
        axes = info.axes if self.spacing is None else _with_depth(info.axes, info.name)
        return replace(info, axes=axes, calibration=calibration, storage=storage)


def _with_depth(axes: str, name: str) -> str:
    """Return the axes of an image whose caller gives a spacing, and so says that it is a volume."""
    if "Z" in axes:
        return axes
    if "I" not in axes or "T" in axes:
        raise InputError(f"a spacing is given, but {name} has the axes {axes}; give a volume, or leave the spacing out")
    return axes.replace("I", "Z")


def open_stack(
    source: Any,
    options: AxisOptions | None = None,
    *,
    channel: Wanted | None = None,
    name: str = "the image",
    values: Values = "shown",
) -> Stack:
    """Open a path, a `Source`, a NumPy or Dask array, a Pillow picture, an `Image` or a single frame.

    Zarr and large or tiled TIFF stay on the disk, and pages that may differ in size are read one by one. With
    ``channel``, the frames have only those channels. ``name`` is what messages call anything but a file.
    """
    options = options or AxisOptions()
    if isinstance(source, Frame):
        channels = "C" * (source.shape[3] > 1)
        shape = source.shape[not source.is_volume : 3 + len(channels)]
        stack = Stack(lambda: iter([source]), ArrayLayout("Z" * source.is_volume + "YX" + channels, shape))
    elif isinstance(source, str | os.PathLike | Source):
        stack = _open_source(source if isinstance(source, Source) else as_source(Path(source)), options, values)
    elif isinstance(source, Image | PIL.Image.Image):
        image = source if isinstance(source, Image) else shown(from_pillow(source))
        image = with_axes(image, options.axes, name)
        stack = _stack_in_memory(options.applied_to(ImageInfo.of(image, name)), image.pixels)
    else:
        stack = _open_array(source, options, name)
    if channel is None:
        return stack
    return stack.map(lambda frame: frame.take(Channels.choose(frame.info, channel).numbers))


def load_frames(stack: Stack) -> list[Frame]:
    """Read all of a stack's planes or volumes into memory, for work that goes back and forth among them."""
    frames: list[Frame] = []
    total_bytes = 0
    for frame in stack.frames(volumes=True):
        info = frame.info
        if (info.storage.is_streamed or info.page_count > 1) and info.first_plane == 0:
            check_size(info.name, info.shape, info.dtype.itemsize)
            total_bytes += info.nbytes
            check_size(info.name, (total_bytes,), 1)
        pixels = frame[WHOLE]
        if info.storage.is_streamed:
            check_finite_file(pixels, info.name)
        frames.append(frame if frame.volume else ArrayFrame(info, pixels))
    return frames


def _stack_in_memory(info: ImageInfo, pixels: np.ndarray) -> Stack:
    return Stack(lambda: frames_of_array(info, pixels))


def _open_array(source: Any, options: AxisOptions, name: str) -> Stack:
    array = source if is_dask(source) else as_pixels(source, name)
    layout = ArrayLayout(options.axes_of(array.shape, name), array.shape, is_dask(source))
    if array.size == 0:
        raise InputError(f"{name} has shape {array.shape}; give an image with pixels in it")
    pixels, axes = in_order(array, layout.axes)
    info = ImageInfo(name, axes, pixels.shape, pixels.dtype)
    # A volume of a single plane has lost its depth, and is a plane like any other.
    info = options.applied_to(info) if "Z" in axes or options.spacing is None else info
    frame_class: Any = ArrayFrame
    if layout.is_dask:
        from ommatid.images.dask import DaskFrame

        frame_class = DaskFrame
    return Stack(lambda: frames_of_array(info, pixels, frame_class), layout)


def _open_source(source: Source, options: AxisOptions, values: Values) -> Stack:
    if source.problem:
        raise InputError(source.problem)
    if source.grid is None:
        return _open_file(source, options, values)
    # The axes are those of each file, whereas a size is that of the whole.
    of_each = AxisOptions(axes=options.axes)
    files = FileSet(source, source.grid, lambda path: _open_file(as_source(path), of_each, values))
    info = options.applied_to(files.info)
    return Stack(lambda: files.frames(info))


def _open_file(source: Source, options: AxisOptions, values: Values) -> Stack:
    path = source.files[0]
    is_copy = values in ("copy", "indexed copy")

    def completed(info: ImageInfo) -> ImageInfo:
        # Under other names for the axes, the file's display colours would be those of other channels.
        if is_copy and (options.axes is None or info.channel_names or "C" not in info.axes):
            info = replace(info, display=read_display(path))
        return options.applied_to(info)

    opened: RegionReader | FileParts[Stored] | None
    if is_zarr(path):
        opened = open_zarr(path)
    elif vendors.may_hold_scenes(path):
        opened = replace(vendors.open_scene(path, source.scene), path=source.path)
    else:
        opened = open_tiff(path, lambda stored: _region_values(stored, options, values), or_read=not is_copy)
    if isinstance(opened, RegionReader):
        streamed = _merge_equal_colours(opened.with_axes(options.axes))
        streamed_info = completed(streamed.describe())
        return Stack(lambda: streamed.frames(streamed_info))

    if is_copy:
        parts = FileParts(1, [read_whole(path, finite=False)])
    else:
        parts = read_parts(path, dpi=options.dpi) if opened is None else checked_parts(opened, path)
    if parts.length == 1:
        (stored,) = parts.items
        image = _whole_values(stored, options.axes, path, values)
        return _stack_in_memory(completed(ImageInfo.of(image, path)), image.pixels)

    unread = [parts]

    def read_pages() -> Iterator[Frame]:
        pages = unread.pop() if unread else read_parts(path, dpi=options.dpi)
        for number, stored in enumerate(pages.items):
            page = _whole_values(stored, options.axes, path, values)
            info = replace(ImageInfo.of(page, f"{path} (page {number + 1})"), page=number, page_count=pages.length)
            yield from frames_of_array(completed(info), page.pixels)

    return Stack(read_pages)


def _region_values(stored: Stored, options: AxisOptions, values: Values) -> Image:
    """Interpret one region of a streamed file, by rules that need no other region."""
    if values == "labels":
        return replace(stored.image, palette=None)
    if "C" in (options.axes or "").upper() and "C" not in stored.image.axes:
        # The user says that the samples are channels, so none of them is opacity.
        stored = replace(stored, alpha=False)
    if _keeps_indices(stored, values):
        return replace(shown(_without_palette(stored)), palette=stored.image.palette)
    return shown(stored)


def _whole_values(stored: Stored, axes: str | None, path: Path, values: Values) -> Image:
    if values == "labels":
        return with_axes(as_labels(stored, path), axes, path)
    if _keeps_indices(stored, values):
        return replace(as_shown(_without_palette(stored), axes, path), palette=stored.image.palette)
    return as_shown(stored, axes, path)


def _keeps_indices(stored: Stored, values: Values) -> bool:
    """Say whether a copy keeps the indices of a file's palette. It always does if that is only a look-up table."""
    palette = stored.image.palette
    if values == "shown" or palette is None or stored.image.pixels.dtype != np.uint8:
        return False
    # A short palette is padded with black, which is smooth too.
    is_table = is_look_up_table(palette) and len(np.unique(palette, axis=0)) > len(palette) / 2
    return values == "indexed copy" or is_table


def _without_palette(stored: Stored) -> Stored:
    return replace(stored, image=replace(stored.image, palette=None), keyed_opacity=None)


def _merge_equal_colours(reader: RegionReader) -> RegionReader:
    """Make a streamed file grey if that is all that its colours hold, as happens to a file that is read whole.

    The search ends at the first coloured tile. It begins in the middle, since a slide's margin is often blank.
    """
    info = reader.describe()
    if "S" not in info.axes or "C" in info.axes:
        return reader
    rows, columns = (slice(length // 2, min(length, length // 2 + 64)) for length in info.size)
    middle = reader.read(info.plane_count // 2, 1, (rows, columns))
    regions = chain([middle], (part.read(map) for part in blocks_of(reader.frames(info))))
    if any((pixels != pixels[..., :1]).any() for pixels in regions):
        return reader
    return reader.then(lambda image: as_grey(image, image.pixels[..., 0]))
