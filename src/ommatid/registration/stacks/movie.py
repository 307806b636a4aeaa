"""A stack's frames as they are measured: read when needed, without the camera's pattern, and a few kept at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ommatid.errors import InputError
from ommatid.registration.cleaning import to_grey
from ommatid.registration.pairs.camera import Camera, still_offsets, still_surround
from ommatid.registration.pairs.pyramid import ImagePyramid, has_contrast
from ommatid.registration.pairs.spots import has_only_spots, only_spots
from ommatid.registration.stacks.depth import ReducedVolume

# The camera is judged from this many frames.
_SAMPLED = 16
_SAMPLED_FOR_SPOTS = 4
# Enough for the near links of each thread.
_KEPT = 6
_KEPT_A_THREAD = 2


class PreparedFrame(NamedTuple):
    """A frame's ``picture``, which for a ``volume`` is the mean over depth."""

    picture: ImagePyramid
    volume: ReducedVolume | None = None


class PreparedStack:
    """The frames of a stack. ``planes`` gives one frame's planes by its number: one, or those of a volume.

    Attributes
    ----------
    frame : callable
        Gives a `PreparedFrame` by its number. It raises InputError for one that cannot be read, or is flat.
    """

    def __init__(self, planes: Callable[[int], Sequence[np.ndarray]], count: int, threads: int) -> None:
        self.count = count
        self._planes = planes
        self._camera = Camera(self._offsets())
        pyramids = (ImagePyramid(self._camera.corrected(grey)) for grey in self._sample())
        self._camera = self._camera._replace(
            surround=still_surround(pyramid for pyramid in pyramids if not pyramid.flat)
        )
        self._is_spotty = all(has_only_spots(self._camera.corrected(grey)) for grey in self._sample(_SAMPLED_FOR_SPOTS))
        self.frame = lru_cache(_KEPT + _KEPT_A_THREAD * threads)(self._read)

    def corrected_planes(self, number: int) -> list[np.ndarray]:
        """Return a frame's grey planes, as they are measured."""
        return self._corrected(self._greys(number))

    def _corrected(self, greys: list[np.ndarray]) -> list[np.ndarray]:
        greys = [self._camera.corrected(grey) for grey in greys]
        return list(map(only_spots, greys)) if self._is_spotty else greys

    def _read(self, number: int) -> PreparedFrame:
        greys = self._greys(number)
        # Taking the camera's pattern from a blank frame would only print it there.
        if not any(map(has_contrast, greys)):
            raise InputError(f"frame {number} is flat")
        return frame_of(self._corrected(greys))

    def _greys(self, number: int) -> list[np.ndarray]:
        return [to_grey(plane, f"frame {number}") for plane in self._planes(number)]

    def _sample(self, most: int = _SAMPLED) -> Iterator[np.ndarray]:
        for number in np.linspace(0, self.count - 1, min(self.count, most)).round().astype(int).tolist():
            with suppress(InputError):
                yield _mean(self._greys(number))

    def _offsets(self) -> np.ndarray | None:
        total = None
        count = 0
        for grey in self._sample():
            if total is not None and total.shape != grey.shape:
                return None
            total = grey if total is None else total + grey
            count += 1
        return None if total is None else still_offsets(total / count)


def frame_of(greys: list[np.ndarray]) -> PreparedFrame:
    """Prepare a frame from its grey planes."""
    return PreparedFrame(ImagePyramid(_mean(greys)), ReducedVolume.reduced(greys) if len(greys) > 1 else None)


def _mean(greys: list[np.ndarray]) -> np.ndarray:
    """Return the mean of the planes that have a value at each pixel."""
    if len(greys) == 1:
        return greys[0]
    total = sum(np.nan_to_num(grey) for grey in greys)
    count = sum((~np.isnan(grey)).astype(np.float32) for grey in greys)
    with np.errstate(invalid="ignore"):
        return np.divide(total, count)
