"""A frame is a plane or a volume whose pixels are read, or computed, a block at a time."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from ommatid.images.calibration import Calibration
from ommatid.images.info import ImageInfo, Storage
from ommatid.images.tiles import Block, PlaneLike, Tile, shifted
from ommatid.threads import Map

WHOLE: Block = (slice(None), slice(None), slice(None))


class Frame(ABC):
    """One plane, or one volume, of a stack. Indexing it with three slices gives (depths, rows, columns, channels).

    A frame can be read from several threads at once.

    Attributes
    ----------
    info : ImageInfo
        The description of the stack that it belongs to, with its position in that stack.
    shape : tuple of int
        Its depth, rows, columns and channels. A plane has the depth 1.
    block_shape : tuple of int
        The depth, rows and columns of the blocks in which it is cheap to read.
    is_computed : bool
        Whether reading it is the long work of a job, which is worth a progress bar and a cluster.
    volume, depth : Frame or None, and int
        If it is one plane of a volume, that volume and its depth there.
    """

    is_computed = False
    volume: "Frame | None" = None
    depth = 0

    def __init__(self, info: ImageInfo, block_shape: Sequence[int] | None = None) -> None:
        self.info = info
        depth = 1 if "Z" in info.position else info.length("Z")
        self.shape = (depth, *info.size, info.channel_count)
        self.block_shape = tuple(block_shape or (1, *info.size))

    @abstractmethod
    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        """Return a block's pixels, which the caller must not change. Its slices must lie within the frame.

        A frame whose blocks are much work may share that work out through ``parallel_map``.
        """

    def __getitem__(self, block: Block, /) -> np.ndarray:
        depths, rows, columns = (slice(*span.indices(n)[:2]) for span, n in zip(block, self.shape, strict=False))
        return self.read((depths, rows, columns))

    @property
    def dtype(self) -> np.dtype:
        """The type of its pixels."""
        return self.info.dtype

    @property
    def size(self) -> tuple[int, int]:
        """The rows and columns of each of its planes."""
        return self.shape[1], self.shape[2]

    @property
    def is_volume(self) -> bool:
        """Whether it has more than one plane."""
        return self.shape[0] > 1

    @property
    def name(self) -> str:
        """What messages call it."""
        info = self.info
        if self.shape[0] == info.plane_count:
            return info.name
        return f"{info.name} ({'volume' if self.is_volume else 'plane'} {info.first_plane // self.shape[0] + 1})"

    def at_depth(self, depth: int) -> "Frame":
        """Return one of its planes as a frame."""
        return _OneDepth(self, depth) if self.is_volume else self

    def planes(self) -> Iterator["Frame"]:
        """Yield each of its planes as a frame."""
        return map(self.at_depth, range(self.shape[0]))

    def plane(self, depth: int = 0) -> PlaneLike:
        """Return one of its planes in the form that two-dimensional algorithms take. Nothing is read yet."""
        return _PlaneView(self, depth)

    def take(self, channels: Sequence[int]) -> "Frame":
        """Return the frame with only these channels, in this order."""
        return self if list(channels) == list(range(self.shape[3])) else self._take(list(channels))

    def _take(self, channels: list[int]) -> "Frame":
        return MappedFrame(self, self._info_of_channels(channels), partial(select_channels, channels))

    def _info_of_channels(self, channels: Sequence[int]) -> ImageInfo:
        names = self.info.names_of_channels
        kept_names = [names[number] for number in channels] if names else ()
        return replace(self.info.with_values(self.dtype, len(channels)), channel_names=kept_names)

    def _info_at_depth(self, depth: int) -> ImageInfo:
        return replace(self.info, position={**self.info.position, "Z": depth})

    def scan(self, look: Callable[[np.ndarray, Block], Any], blocks: Iterable[Block], parallel_map: Map) -> Iterable:
        """Return what ``look`` makes of each block's pixels, in order."""
        return parallel_map(lambda block: look(self.read(block), block), blocks)


class ArrayFrame(Frame):
    """A frame whose ``pixels`` are in memory, as (depths, rows, columns, channels)."""

    def __init__(self, info: ImageInfo, pixels: np.ndarray) -> None:
        super().__init__(info)
        self._pixels = pixels

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        return self._pixels[block]


class DerivedFrame(Frame):
    """A frame whose blocks are each computed from a window of its ``source``."""

    source: Frame

    def window(self, block: Block) -> Block:
        """Return the part of the source that a block depends on. Each axis depends only on that axis of the block."""
        return block

    def with_source(self, source: Frame) -> Self:
        """Return a copy that reads its pixels from another frame."""
        other = copy.copy(self)
        other.source = source
        return other


class MappedFrame(DerivedFrame):
    """A frame whose blocks are those of its source after a ``change`` that works pixel by pixel."""

    def __init__(self, source: Frame, info: ImageInfo, change: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(info, source.block_shape)
        self.source = source
        self.is_computed = source.is_computed
        self._change = change

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        return self._change(self.source.read(block, parallel_map))


class _OneDepth(Frame):
    volume: Frame

    def __init__(self, volume: Frame, depth: int) -> None:
        super().__init__(volume._info_at_depth(depth), (1, *volume.block_shape[1:]))
        self.volume = volume
        self.depth = depth
        self.is_computed = volume.is_computed

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        return self.volume.read((shifted(block[0], self.depth), block[1], block[2]), parallel_map)

    def _take(self, channels: list[int]) -> Frame:
        return self.volume.take(channels).at_depth(self.depth)


class _JoinedPlanes(Frame):
    def __init__(self, planes: Sequence[Frame]) -> None:
        super().__init__(planes[0].info, planes[0].block_shape)
        self.shape = (len(planes), *self.shape[1:])
        self._planes = planes

    def read(self, block: Block, parallel_map: Map = map) -> np.ndarray:
        return np.concatenate([plane.read((slice(0, 1), *block[1:]), parallel_map) for plane in self._planes[block[0]]])

    def at_depth(self, depth: int) -> Frame:
        return self._planes[depth]

    def _take(self, channels: list[int]) -> Frame:
        return _JoinedPlanes([plane.take(channels) for plane in self._planes])


class _PlaneView:
    """One plane of a frame, indexed by rows and columns. A single channel has no axis, as in a grey array."""

    def __init__(self, frame: Frame, depth: int) -> None:
        self._frame = frame
        self._depths = slice(depth, depth + 1)
        self.shape = frame.shape[1:] if frame.shape[3] > 1 else frame.size
        self.dtype = frame.dtype

    def __getitem__(self, tile: Tile, /) -> np.ndarray:
        return as_plane(self._frame[self._depths, tile[0], tile[1]][0])


def volume_of(planes: Sequence[Frame]) -> Frame:
    """Return planes that follow each other as one frame, whatever their stack calls its axes."""
    if len(planes) == 1:
        return planes[0]
    volume = planes[0].volume
    is_whole = volume is not None and volume.shape[0] == len(planes) and planes[-1].volume is volume
    return volume if volume and is_whole else _JoinedPlanes(planes)


def cropped(frame: Frame, block: Block) -> Frame:
    """Read one block of a frame, and return it as an image of its own with the same channels and pixel size."""
    pixels = frame[block]
    depth, rows, columns, _ = pixels.shape
    plane_axes = frame.info.axes.removeprefix(frame.info.stack_axes)
    plane_shape = frame.info.with_lengths(Y=rows, X=columns).shape[-len(plane_axes) :]
    axes, shape = (f"Z{plane_axes}", (depth, *plane_shape)) if depth > 1 else (plane_axes, plane_shape)
    alone = replace(frame.info, axes=axes, shape=shape, storage=Storage(), page=0, page_count=1, position={})
    return ArrayFrame(alone, pixels)


def as_plane(pixels: np.ndarray) -> np.ndarray:
    """Return (rows, columns, channels) without its last axis if there is only one channel."""
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def select_channels(channels: list[int], pixels: Any) -> Any:
    """Return these channels of an array that has its channels last. A single one needs no copy."""
    return pixels[..., channels[0] : channels[0] + 1] if len(channels) == 1 else pixels[..., channels]


def frame_of_array(pixels: np.ndarray, name: str = "the image", calibration: Calibration | None = None) -> Frame:
    """Return an array of (rows, columns), or of (rows, columns, channels), as a frame."""
    planes = np.atleast_3d(pixels)
    info = ImageInfo(name, "YX", planes.shape[:2], planes.dtype, calibration or Calibration())
    return ArrayFrame(info.with_values(planes.dtype, planes.shape[2], is_rgb=True), planes[None])
