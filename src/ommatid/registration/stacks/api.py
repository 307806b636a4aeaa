"""Registering the frames of a stack."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ommatid.errors import InputError, check_choice
from ommatid.images.channels import Channels, Wanted
from ommatid.images.frame import Frame
from ommatid.images.image import Image
from ommatid.io.open import AxisOptions
from ommatid.io.sources import Source
from ommatid.registration.inputs import frames_in_time, measured_planes, movies_of, open_moving
from ommatid.registration.motions import MOTIONS
from ommatid.registration.pair import DEFAULT_VOTER
from ommatid.registration.pairs.refine import VOTERS
from ommatid.registration.resample import between_planes
from ommatid.registration.results import Outcome, Registration
from ommatid.registration.stacks.bending import Bending
from ommatid.registration.stacks.linking import Linking
from ommatid.registration.stacks.links import FrameLinker
from ommatid.registration.stacks.movie import PreparedFrame, PreparedStack, frame_of
from ommatid.threads import Map, Progress, one_blas_thread, thread_count, thread_map

_NAMED_REFERENCES = (None, "first", "previous", "mean")


def register_stack(
    frames: Any,
    motion: str | None = None,
    *,
    reference: str | int | None = None,
    volumes: bool = False,
    votes: str = DEFAULT_VOTER,
    channel: Wanted | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Outcome]:
    """Register the frames of a stack. Where two alignments fit about equally, it takes the smaller motion.

    Parameters
    ----------
    frames : array_like, ommatid.io.Image, or sequence of array_like
        A stack, whose frames follow its time axis or else its first; or a sequence of frames. Only a few of those
        are held at a time, so it may read them when they are asked for. NaN and masked pixels are left out.
    motion : {"translation", "rigid", "similarity", "affine", "projective", "elastic"}, optional
        What may change between frames. By default it is the simplest, up to affine, that the frames
        bear out. Each result's ``motion`` tells which.
    reference : {"first", "previous", "mean"} or int, optional
        By default each frame is linked to its neighbours and to earlier frames, which suits a scene
        that changes. "first", or a frame's number from 0, compares each with that alone. "previous"
        compares it with the last good one, and "mean" with the mean of the aligned frames, which is
        less noisy. Results are on the first frame's grid unless a number is given.
    volumes : bool
        Each frame has planes along its first axis, and its drift in depth is measured too. A stack whose
        axes include time and depth needs no such word.
    votes : {"lucas-kanade", "cell"}
        Who votes at the coarse levels.
    channel : int, str, or list of them, optional
        Measure on these channels, and not on the mean of all.
    channel_axis, axes, spacing : optional
        As for `ommatid.train`. For a sequence of frames, they speak of each frame.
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
    job = StackJob(motion, reference, votes, threads, progress)
    options = AxisOptions(channel_axis, axes, spacing)
    # Without a word on its axes, an array is a sequence of frames along its first.
    describes_array = hasattr(frames, "ndim") and (axes or not volumes) and options != AxisOptions()
    if not (describes_array or isinstance(frames, Image | Source | str | os.PathLike)):
        return job.run(_sequence_reader(frames, options, channel, volumes), len(frames))

    stack = open_moving(frames, options, "the stack")
    in_time = frames_in_time(stack)
    if volumes and not in_time[0].is_volume:
        raise InputError(f"volumes is true, but the stack has the axes {stack.info.axes}; name time and depth in axes")
    Channels.choose(stack.info, channel)
    return job.run_movies(lambda number: measured_planes([in_time[number]], channel), movies_of(in_time))


def _sequence_reader(
    frames: Sequence[Any], options: AxisOptions, channel: Wanted | None, volumes: bool
) -> Callable[[int], list[np.ndarray]]:
    """Return the function that gives the planes to measure of one item of a sequence."""

    def open_frame(number: int) -> list[Frame]:
        item = frames[number]
        item_options = options
        if volumes and options.axes is None and not isinstance(item, Image):
            item = item if hasattr(item, "ndim") else np.ma.stack(item)
            given = replace(options, spacing=None, axes="ZYX" if item.ndim == 3 else None)
            item_axes = given.axes_of(item.shape, f"frame {number}").replace("I", "Z")
            item_options = replace(options, channel_axis=None, axes=item_axes)
        return list(open_moving(item, item_options, f"frame {number}").frames(volumes=True))

    # A wrong option is one mistake, and not one for each frame.
    if len(frames) and (channel is not None or options != AxisOptions()):
        Channels.choose(open_frame(0)[0].info, channel)
    return lambda number: measured_planes(open_frame(number), channel)


@dataclass(frozen=True)
class StackJob:
    """The options of `register_stack`."""

    motion: str | None
    reference: str | int | None
    votes: str
    threads: int | None
    progress: Progress | None

    def run_movies(self, planes: Callable[[int], Sequence[np.ndarray]], movies: Sequence[range]) -> list[Outcome]:
        """Register each movie's frames among themselves. ``planes`` gives a frame by its number among all frames."""

        def reader(movie: range) -> Callable[[int], Sequence[np.ndarray]]:
            return lambda number: planes(movie[number])

        return [outcome for movie in movies for outcome in self.run(reader(movie), len(movie))]

    def run(self, planes: Callable[[int], Sequence[np.ndarray]], count: int) -> list[Outcome]:
        """Register ``count`` frames. ``planes`` gives one frame's planes by its number."""
        if self.motion is not None:
            check_choice("motion", self.motion, MOTIONS)
        check_choice("votes", self.votes, tuple(VOTERS))
        anchor = self._anchor(count)
        threads = thread_count(self.threads)
        with one_blas_thread(), thread_map(threads) as parallel_map:
            movie = PreparedStack(planes, count, threads)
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
            return self._method(lambda number: mean if number == count else movie.frame(number), count, each).onto(
                count
            )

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
        return Linking(FrameLinker(frame, self.motion, self.votes), count, each)


def _check_anchor(movie: PreparedStack, anchor: int) -> None:
    try:
        movie.frame(anchor)
    except InputError as error:
        raise InputError(f"nothing can be aligned to frame {anchor}, so choose another reference: {error}") from error


def counting(parallel_map: Map, progress: Progress | None) -> Map:
    """Return a map that reports its progress over all the work that it has been given."""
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


def _mean_frame(movie: PreparedStack, outcomes: list[Outcome]) -> PreparedFrame:
    """Return each pixel's mean over the aligned frames that have it."""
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
