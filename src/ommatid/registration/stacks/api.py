"""Registering the frames of a stack."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid.errors import InputError, check_choice
from ommatid.registration.motions import MOTIONS
from ommatid.registration.pair import DEFAULT_VOTER
from ommatid.registration.pairs.refine import VOTERS
from ommatid.registration.resample import between_planes
from ommatid.registration.results import Outcome, Registration
from ommatid.registration.stacks.bending import Bending
from ommatid.registration.stacks.linking import Linking
from ommatid.registration.stacks.links import Linker
from ommatid.registration.stacks.movie import Movie, PreparedFrame, frame_of
from ommatid.threads import Map, Progress, one_blas_thread, thread_count, thread_map

_NAMED_REFERENCES = (None, "first", "previous", "mean")


def register_stack(
    frames: Sequence[np.ndarray] | np.ndarray,
    motion: str | None = None,
    *,
    reference: str | int | None = None,
    volumes: bool = False,
    votes: str = DEFAULT_VOTER,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Outcome]:
    """Register the frames of a stack. Where two alignments fit about equally, it takes the smaller motion.

    Parameters
    ----------
    frames : sequence of array_like
        Each of shape (rows, columns) or (rows, columns, channels). Only a few are held at a time, so
        it may read them when they are asked for. NaN and masked pixels are left out.
    motion : {"translation", "rigid", "similarity", "affine", "projective", "elastic"}, optional
        What may change between frames. By default it is the simplest, up to affine, that the frames
        bear out. Each result's ``motion`` tells which.
    reference : {"first", "previous", "mean"} or int, optional
        By default each frame is linked to its neighbours and to earlier frames, which suits a scene
        that changes. "first", or a frame's number from 0, compares each with that alone. "previous"
        compares it with the last good one, and "mean" with the mean of the aligned frames, which is
        less noisy. Results are on the first frame's grid unless a number is given.
    volumes : bool
        Each frame has planes along its first axis, and its drift in depth is measured too.
    votes : {"lucas-kanade", "cell"}
        Who votes at the coarse levels.
    threads : int, optional
        All cores by default.
    progress : callable, optional
        Called with the registrations done and those that are known so far.

    Returns
    -------
    list of Registration or FailedRegistration
        One for each frame. A frame that cannot be read or used fails by itself.

    Raises
    ------
    InputError
        If an option is unknown, or the reference is flat or no frame of the stack.
    """

    def planes(number: int) -> Sequence[np.ndarray]:
        return list(frames[number]) if volumes else [frames[number]]

    return StackJob(motion, reference, votes, threads, progress).run(planes, len(frames))


@dataclass(frozen=True)
class StackJob:
    """The options of `register_stack`."""

    motion: str | None
    reference: str | int | None
    votes: str
    threads: int | None
    progress: Progress | None

    def run(self, planes: Callable[[int], Sequence[np.ndarray]], count: int) -> list[Outcome]:
        """Register ``count`` frames. ``planes`` gives one frame's planes by its number."""
        if self.motion is not None:
            check_choice("motion", self.motion, MOTIONS)
        check_choice("votes", self.votes, tuple(VOTERS))
        anchor = self._anchor(count)
        threads = thread_count(self.threads)
        with one_blas_thread(), thread_map(threads) as parallel_map:
            movie = Movie(planes, count, threads)
            if self.reference is not None:
                _check_anchor(movie, anchor)
            each = counting(parallel_map, self.progress)
            method = self._method(movie.frame, count, each)
            if self.reference is None:
                return method.in_a_mesh()
            if self.reference == "previous":
                return method.in_a_chain()
            outcomes = method.onto(anchor)
            if self.reference != "mean":
                return outcomes

            # The mean stands behind the last frame.
            mean = _mean_frame(movie, outcomes)
            return self._method(lambda own: mean if own == count else movie.frame(own), count, each).onto(count)

    def _anchor(self, count: int) -> int:
        if count == 0:
            raise InputError("the stack has no frames; give at least one")
        if self.reference in _NAMED_REFERENCES:
            return 0
        if not isinstance(self.reference, int | np.integer) or not 0 <= self.reference < count:
            raise InputError(
                f"reference is {self.reference!r}; choose first, previous, mean or a frame from 0 to {count - 1}"
            )
        return int(self.reference)

    def _method(self, frame: Callable[[int], PreparedFrame], count: int, each: Map) -> Bending | Linking:
        if self.motion == "elastic":
            return Bending(frame, self.votes, count, each)
        return Linking(Linker(frame, self.motion, self.votes), count, each)


def _check_anchor(movie: Movie, anchor: int) -> None:
    try:
        movie.frame(anchor)
    except InputError as error:
        raise InputError(f"nothing can be aligned to frame {anchor}, so choose another reference: {error}") from error


def counting(parallel_map: Map, progress: Progress | None) -> Map:
    """A map that reports its progress over all the work that it has been given."""
    done = total = 0

    def each(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        nonlocal done, total
        items = list(items)
        total += len(items)
        for result in parallel_map(function, items):
            done += 1
            if progress:
                progress(done, total)
            yield result

    return each


def _mean_frame(movie: Movie, outcomes: list[Outcome]) -> PreparedFrame:
    """Each pixel's mean over the aligned frames that have it."""
    totals: dict[int, np.ndarray] = {}
    for number, outcome in enumerate(outcomes):
        if not isinstance(outcome, Registration):
            continue
        volume = np.ma.masked_invalid(movie.corrected_planes(number), copy=False)
        for depth in range(len(volume)):
            plane = between_planes(volume, depth + outcome.depth_shift, nearest=False)
            if plane is not None:
                aligned = outcome.apply(plane - volume.mean().astype(plane.dtype))
                sums = np.stack([np.ma.filled(aligned, 0), ~np.ma.getmaskarray(aligned)])
                totals[depth] = totals.get(depth, 0) + sums
    with np.errstate(invalid="ignore"):
        return frame_of([total / count for _, (total, count) in sorted(totals.items())])
