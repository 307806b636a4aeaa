"""Registering the frames of a stack."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ommatid.compiled import imaging
from ommatid.errors import InputError
from ommatid.io.arrays import as_pixels
from ommatid.registration.pair import DEFAULT_VOTER, check_options, prepare, register_pyramids
from ommatid.registration.pyramid import ImagePyramid
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.threads import Progress, one_blas_thread, thread_count, thread_map


def register_stack(
    frames: Sequence[np.ndarray] | np.ndarray,
    motion: str = "similarity",
    *,
    reference: str | int | ImagePyramid = "first",
    votes: str = DEFAULT_VOTER,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Outcome]:
    """Register each frame of a stack, as `register` does.

    Parameters
    ----------
    frames : sequence of array_like
        Each of shape (rows, columns) or (rows, columns, channels).
    motion : {"translation", "rigid", "similarity", "affine"}
        What may change between frames.
    reference : {"first", "previous", "mean"} or int
        A frame's number counts from 0. "previous" follows slowly changing scenes, and steps over failed frames.
        "mean" is the mean of the frames once aligned to the first, which is less noisy. With those two,
        the results are on the first frame's grid.
    votes : {"lucas-kanade", "cell"}
        Who votes at the coarse levels.
    threads : int, optional
        All cores by default.
    progress : callable, optional
        Called with the registrations done and those in all.

    Returns
    -------
    list of Registration or FailedRegistration
        One for each frame. A frame that cannot be read or used fails by itself.

    Raises
    ------
    InputError
        If an option is unknown, or the reference is flat or no frame of the stack.
    """
    check_options(motion, votes)
    anchor = 0 if reference in ("first", "previous", "mean") else reference
    if isinstance(anchor, ImagePyramid):
        fixed = anchor
    elif not isinstance(anchor, int | np.integer) or not 0 <= anchor < len(frames):
        raise InputError(
            f"reference is {reference!r}; choose first, previous, mean or a frame from 0 to {len(frames) - 1}"
        )
    elif (fixed := prepare(frames[anchor], f"frame {anchor}")).flat:
        raise InputError(f"frame {anchor} is flat, so nothing can be aligned to it; choose another as the reference")
    done, total = 0, len(frames) * (2 if reference == "mean" else 1)

    def one(index: int, onto: ImagePyramid | int) -> Outcome:
        if index == anchor and (onto is fixed or reference == "previous"):
            return Registration(np.eye(3), 1.0, fixed.shape, motion)
        try:
            moving = prepare(frames[index], "it")
            target = onto if isinstance(onto, ImagePyramid) else prepare(frames[onto], "it")
        except InputError as error:
            return FailedRegistration(str(error))
        return register_pyramids(target, moving, motion, votes)

    def all_onto(target: ImagePyramid | None) -> list[Outcome]:
        nonlocal done
        outcomes = []
        for outcome in each(lambda index: one(index, target or index - 1), range(len(frames))):
            outcomes.append(outcome)
            done += 1
            if progress:
                progress(done, total)
        return outcomes

    with one_blas_thread(), thread_map(thread_count(threads)) as each:
        outcomes = all_onto(None if reference == "previous" else fixed)
        if reference == "mean":
            return all_onto(ImagePyramid(_mean(frames, outcomes)))
        return _chained(outcomes, one) if reference == "previous" else outcomes


def _chained(steps: list[Outcome], register: Callable[[int, int], Outcome]) -> list[Outcome]:
    """Compose each frame's motion from the last good frame with that frame's own."""
    outcomes, last, so_far = steps[:1], 0, steps[0]
    for index in range(1, len(steps)):
        step = steps[index] if last == index - 1 else register(index, last)
        if isinstance(step, Registration) and isinstance(so_far, Registration):
            last = index
            step = replace(step, matrix=step.matrix @ so_far.matrix, shape=so_far.shape)
            so_far = step
        outcomes.append(step)
    return outcomes


def _mean(frames: Sequence[np.ndarray] | np.ndarray, outcomes: list[Outcome]) -> np.ndarray:
    """Each pixel's mean over the aligned frames that cover it."""
    total, count = np.zeros(1), np.zeros(1)
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, Registration):
            grey = np.atleast_3d(as_pixels(frames[index], "it")).mean(axis=2)
            samples, inside = imaging.warp(grey - grey.mean(), outcome.matrix[None], outcome.shape, imaging.CUBIC)
            total, count = total + samples * inside, count + inside
    return (total / count)[0]
