"""The frames that the command is given: the files of a folder, those along a stack's time axis, or one image."""

import math
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ommatid.images.channels import Channels, Wanted
from ommatid.images.display import is_look_up_table
from ommatid.images.image import Image
from ommatid.io.folders import find_images
from ommatid.io.movies import MovieFile


class StoredFrame(NamedTuple):
    """One frame's ``planes``, whether they are a volume's, and the ``outline`` of the file that holds them."""

    planes: list[np.ndarray]
    is_volume: bool
    outline: Image

    def measured(self, channel: Wanted | None, source: object) -> list[np.ndarray]:
        """What registration looks at: the wanted channels, of a volume's planes or else of their mean."""
        planes = self.planes
        palette = self.outline.palette
        if palette is not None and not is_look_up_table(palette):
            planes = [palette[plane] for plane in planes]
        elif channel is not None:
            numbers = list(Channels.choose(self.outline, channel, source).numbers)
            planes = [np.atleast_3d(plane)[..., numbers] for plane in planes]
        return planes if self.is_volume else [flattened(planes)]


class Frames:
    """Frames that are read when they are needed. With ``indices``, a palette's indices are kept.

    Attributes
    ----------
    names : list of str
        The name of each frame's file.
    """

    def __init__(self, source: Path, output: Path, channel: Wanted | None, axes: str | None, indices: bool) -> None:
        self.listing = find_images(source, output)
        self._channel = channel
        self._axes = axes
        self._indices = indices
        if self.listing.is_folder:
            self.names = [self.listing.name(path) for path in self.listing.images]
        else:
            self.names = [source.name] * math.prod(self.file.frame_shape)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def file(self) -> MovieFile:
        """The only file, if the source is no folder."""
        return MovieFile(self.listing.root, self._axes, indices=self._indices)

    @property
    def is_stack(self) -> bool:
        """Whether all frames are in one file."""
        return not self.listing.is_folder and bool(self.file.frame_axes)

    @property
    def movies(self) -> list[range]:
        """The frames that show one scene. A file may hold a movie for each of several stage positions."""
        length = self.file.frame_shape[-1] if self.is_stack else len(self)
        return [range(start, start + length) for start in range(0, len(self), length)]

    def stored(self, number: int) -> StoredFrame:
        """A frame with all its channels."""
        if self.is_stack:
            return StoredFrame(self.file.planes(number), "Z" in self._within_frame, self.file.outline)
        if self.listing.is_folder:
            return whole_file(MovieFile(self.listing.images[number], self._axes, indices=self._indices))
        return whole_file(self.file)

    def measured(self, number: int) -> list[np.ndarray]:
        """A frame's planes, as registration looks at them."""
        source = self.listing.images[number] if self.listing.is_folder else self.listing.root
        return self.stored(number).measured(self._channel, source)

    def describe(self, number: int) -> str:
        """A frame, for a message."""
        return f"frame {number} of {self.listing.root}" if self.is_stack else str(self.listing.images[number])

    @property
    def _within_frame(self) -> str:
        return self.file.outline.stack_axes.removeprefix(self.file.frame_axes)


def whole_file(file: MovieFile) -> StoredFrame:
    """All of a file as one frame."""
    return StoredFrame(file.planes(), file.outline.stack_axes == "Z", file.outline)


def flattened(planes: list[np.ndarray]) -> np.ndarray:
    """The mean over a frame's planes."""
    return planes[0] if len(planes) == 1 else np.mean(planes, axis=0)
