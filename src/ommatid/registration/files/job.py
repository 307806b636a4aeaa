"""Registering the frames of files, or finding their transforms in a table."""

from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import Calibration
from ommatid.registration.files.aligning import check_fits
from ommatid.registration.files.frames import MovingFrames
from ommatid.registration.inputs import mean_plane
from ommatid.registration.pair import register_named
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.registration.stacks.api import StackJob, counting
from ommatid.registration.transforms import read_transforms
from ommatid.threads import Map


def among_themselves(frames: MovingFrames, job: StackJob) -> list[Outcome]:
    """Register each of the frames' movies by itself."""
    if len(frames) == 1:
        raise InputError(
            f"{frames.listing.root} has one frame; give a second image to align, or name the stack's axes with --axes"
        )
    return job.run_movies(frames.measured, frames.movies)


def grid_of(frames: MovingFrames, outcomes: list[Outcome], reference: str | int | None) -> Calibration | None:
    """Return the calibration of the frame to which the others were aligned."""
    good = [number for number, outcome in enumerate(outcomes) if outcome]
    if not good:
        return None
    return frames.stored(reference if isinstance(reference, int) else good[0])[0].info.calibration


def onto_reference(frames: MovingFrames, reference: np.ndarray, name: str, job: StackJob, each: Map) -> list[Outcome]:
    """Register each frame to another image, as a pair."""

    def one(number: int) -> Outcome:
        try:
            pair = reference, mean_plane(frames.measured(number))
            return register_named(pair, (name, "it"), job.motion or "similarity", job.votes)
        except InputError as error:
            return FailedRegistration(str(error))

    return list(counting(each, job.progress)(one, range(len(frames))))


def from_table(frames: MovingFrames, path: Path) -> list[Outcome]:
    """Read the transforms in a table, which must have been measured on as many frames of the same size."""
    outcomes = read_transforms(path, frames.stored(0)[0].size)
    if len(outcomes) != len(frames):
        raise InputError(
            f"{path} has {len(outcomes):,} frame{'s' * (len(outcomes) != 1)} but {frames.listing.root} has "
            f"{len(frames):,}; give the table of a stack as long"
        )
    for number, outcome in enumerate(outcomes):
        if isinstance(outcome, Registration) and outcome.moving_shape:
            check_fits(outcome, frames.stored(number)[0].size, frames.describe(number))
            break
    return outcomes
