"""From the frames of a file or an array to the planes that registration looks at."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ommatid.images.channels import Channels, Wanted
from ommatid.images.display import is_look_up_table
from ommatid.images.frame import WHOLE, Frame, as_plane
from ommatid.images.stack import Stack
from ommatid.io.open import AxisOptions, open_stack


def open_moving(source: Any, options: AxisOptions, name: str) -> Stack:
    """Open an image that may hold NaN. Masked pixels become NaN, which registration leaves out."""
    if np.ma.is_masked(source):
        source = source.astype(np.result_type(source, np.float32)).filled(np.nan)
    return open_stack(source, options, name=name, values="copy")


def frames_in_time(stack: Stack) -> list[Frame]:
    """Return the frames to register: planes or volumes along time, or else along the stack's first axis."""
    return list(stack.frames(volumes=stack.info.stack_axes != "Z"))


def movies_of(frames: Sequence[Frame]) -> list[range]:
    """Return the runs of frames that show one scene. A file may hold a movie for each of several stage positions."""
    info = frames[0].info
    length = info.length("T") if "T" in info.axes else len(frames)
    return [range(start, start + length) for start in range(0, len(frames), length)]


def measured_planes(frames: Sequence[Frame], channel: Wanted | None) -> list[np.ndarray]:
    """Return what registration looks at in frames that move as one: a volume's planes, or else the mean of all."""
    info = frames[0].info
    if info.palette is not None and not is_look_up_table(info.palette):
        planes = [info.palette[as_plane(plane)] for frame in frames for plane in frame[WHOLE]]
    else:
        numbers = Channels.choose(info, channel).numbers
        planes = [as_plane(plane) for frame in frames for plane in frame.take(numbers)[WHOLE]]
    return planes if len(frames) == 1 else [mean_plane(planes)]


def mean_plane(planes: list[np.ndarray]) -> np.ndarray:
    """Return the mean over a frame's planes."""
    return planes[0] if len(planes) == 1 else np.mean(planes, axis=0)


def single_plane(stack: Stack, channel: Wanted | None) -> np.ndarray:
    """Return all of an image or a stack as the one plane that is registered as a part of a pair."""
    return mean_plane(measured_planes(list(stack.frames(volumes=True)), channel))
