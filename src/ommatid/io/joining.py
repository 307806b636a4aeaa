"""One stack from the files that hold its channels, its planes or its times."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.axes import STACK_AXES
from ommatid.images.calibration import microns_a_pixel
from ommatid.images.frame import Frame
from ommatid.images.info import ImageInfo
from ommatid.images.stack import Stack, frame_infos
from ommatid.images.tiles import Block
from ommatid.io.sources import FileGrid, Source
from ommatid.threads import Map

# The files of one volume stay open for as long as they fit into this.
_CACHE_BYTES = 2**31


class FileSet:
    """The files of a source, each of which is opened by ``open_file`` when its pixels are first wanted.

    Attributes
    ----------
    info : ImageInfo
        The description of the joined image.
    channels : list of (int, int)
        For each of its channels, the number of the file along the grid's channels, and the channel within that file.
    """

    def __init__(self, source: Source, grid: FileGrid, open_file: Callable[[Path], Stack]) -> None:
        self._files = np.array(source.files, object).reshape(grid.shape)
        first_stacks = {path: open_file(path) for path in self._files[0, 0]}
        self._models = [stack.info for stack in first_stacks.values()]
        self.channels = [(file, n) for file, info in enumerate(self._models) for n in range(info.channel_count)]
        self.info = _joined_info(str(source), grid, self._models)

        def open_planes(time: int, depth: int, channel: int) -> list[Frame]:
            path = self._files[time, depth, channel]
            stack = first_stacks.pop(path, None) or open_file(path)
            _check_alike(stack.info, self._models[channel], with_values=True)
            return list(stack.frames(volumes=False))

        depths_kept = min(grid.depths, max(1, _CACHE_BYTES // sum(info.nbytes for info in self._models)))
        self._planes = lru_cache(depths_kept * len(self._models))(open_planes)

    def plane(self, position: dict[str, int], file: int) -> Frame:
        """Return the plane at a position of the joined stack, from the file with this number along the channels."""
        times, depths, _ = self._files.shape
        time = position.get("T", 0) if times > 1 else 0
        depth = position.get("Z", 0) if depths > 1 else 0
        return self._planes(time, depth, file)[replace(self._models[file], position=position).first_plane]

    def frames(self, info: ImageInfo) -> Iterator[Frame]:
        """Yield the planes or volumes. ``info`` is their description, with whatever the caller has said of them."""
        # The caller may have said that planes of unstated meaning are depths.
        renamed = dict(zip(info.stack_axes, self.info.stack_axes, strict=True))
        return (_JoinedFrame(frame_info, self, self.channels, renamed) for frame_info in frame_infos(info))


class _JoinedFrame(Frame):
    def __init__(
        self, info: ImageInfo, files: FileSet, channels: Sequence[tuple[int, int]], renamed: dict[str, str]
    ) -> None:
        super().__init__(info)
        self._files = files
        self._channels = channels
        self._renamed = renamed

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        # Each channel is kept together, as in a file.
        pixels = np.empty((len(self._channels), *(span.stop - span.start for span in block)), self.dtype)
        for number, depth in enumerate(range(block[0].start, block[0].stop)):
            place = {**self.info.position, "Z": depth}
            position = {stored: place[axis] for axis, stored in self._renamed.items()}
            files = dict.fromkeys(file for file, _ in self._channels)
            regions = {file: self._files.plane(position, file).read((slice(0, 1), *block[1:])) for file in files}
            for values, (file, channel) in zip(pixels, self._channels, strict=True):
                values[number] = regions[file][0, :, :, channel]
        return np.moveaxis(pixels, 0, -1)

    def _take(self, channels: list[int]) -> Frame:
        kept = [self._channels[number] for number in channels]
        return _JoinedFrame(self._info_of_channels(channels), self._files, kept, self._renamed)


def _joined_info(name: str, grid: FileGrid, of_channels: Sequence[ImageInfo]) -> ImageInfo:
    """Describe the joined image from the first file of each channel."""
    first = of_channels[0]
    for other in of_channels:
        _check_alike(other, first, with_values=False)
    lengths = {axis: first.length(axis) for axis in STACK_AXES}
    for axis, count in (("T", grid.times), ("Z", grid.depths)):
        if count > 1 and lengths[axis] > 1:
            raise InputError(f"{first.name} has an axis {axis} of its own; give {{{axis.lower()}}} another name")
        lengths[axis] *= count
    lengths = {axis: length for axis, length in lengths.items() if length > 1}

    info = first
    if len(of_channels) > 1:
        names = [
            f"{value} {within}" if other.channel_count > 1 else value
            for value, other in zip(grid.channels, of_channels, strict=True)
            for within in other.names_of_channels or range(other.channel_count)
        ]
        dtype = np.result_type(*(other.dtype for other in of_channels))
        info = replace(first.with_values(dtype, len(names)), channel_names=names)
    elif grid.channels and first.channel_count == 1:
        info = replace(first, channel_names=grid.channels)

    # A file's place in a body or in a Zarr is not that of the joined image.
    calibration = replace(first.calibration, geometry=None) if lengths != _stack_lengths(first) else first.calibration
    if grid.depth_step and microns_a_pixel(calibration):
        calibration = replace(calibration.with_microns({"Z": grid.depth_step}), source=calibration.source)
    plane_axes = len(info.stack_axes)
    axes = "".join(lengths) + info.axes[plane_axes:]
    shape = (*lengths.values(), *info.shape[plane_axes:])
    is_streamed = info.storage.is_streamed or grid.times * grid.depths > 1
    storage = replace(info.storage, is_streamed=is_streamed)
    return replace(info, name=name, axes=axes, shape=shape, calibration=calibration, storage=storage, position={})


def _stack_lengths(info: ImageInfo) -> dict[str, int]:
    return dict(zip(info.stack_axes, info.stack_shape, strict=True))


def _check_alike(info: ImageInfo, model: ImageInfo, *, with_values: bool) -> None:
    """Refuse a file that cannot be joined with another. The files of different channels may differ in their values."""
    if info.page_count > 1:
        raise InputError(f"{info.name} has pages, so it cannot be joined with other files; leave it out of --names")

    def form(of: ImageInfo) -> str:
        planes = "".join(f", {length} planes along {axis}" for axis, length in _stack_lengths(of).items())
        values = f", {of.channel_count} x {of.dtype}" * with_values
        return f"{of.size[1]}x{of.size[0]} pixels{planes}{values}"

    if form(info) != form(model):
        raise InputError(f"{info.name} has {form(info)}, but {model.name} has {form(model)}; they are not one image")
    sizes = microns_a_pixel(info.calibration), microns_a_pixel(model.calibration)
    if sizes[0] and sizes[1] and not np.allclose(sizes[0], sizes[1], rtol=0.01, atol=0):
        raise InputError(f"{info.name} and {model.name} state different pixel sizes; they are not one image")
