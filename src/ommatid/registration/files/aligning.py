"""Writing frames aligned, a few at a time, in the form that they came in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import Calibration
from ommatid.images.frame import WHOLE, ArrayFrame, Frame, as_plane
from ommatid.images.info import ImageInfo, Storage
from ommatid.io.naming import ResultForm, claim_results
from ommatid.io.outputs.atomic import ClaimedFile, setting_aside
from ommatid.io.outputs.claims import Outputs
from ommatid.io.write import write
from ommatid.registration.crop import common_area, common_depths
from ommatid.registration.files.frames import MovingFrames
from ommatid.registration.results import FailedRegistration, Outcome, Registration
from ommatid.threads import Map, Workers


def claim_aligned(frames: MovingFrames, output: Path, outputs: Outputs) -> list[ClaimedFile]:
    """Name the aligned files: one for each frame of a folder, and otherwise one in all."""
    form = ResultForm(other_suffixes=(".zarr",))
    if frames.is_one_image:
        info = frames.stored(0)[0].info
        form = form._replace(dtype=info.dtype.name, axes=info.axes)
    listing = replace(frames.listing, is_folder=not frames.is_one_image)
    results = claim_results(outputs, listing, output, None, form).values()
    return [replace(result, inputs=stamps) for result, stamps in zip(results, frames.stamps, strict=True)]


def check_fits(outcome: Registration, size: tuple[int, int], name: str) -> None:
    """Refuse a transform that was measured on a frame of another size."""
    if outcome.moving_shape and tuple(outcome.moving_shape) != size:
        raise InputError(
            f"{name} has the size {size[1]}x{size[0]} but its transform is for "
            f"{outcome.moving_shape[1]}x{outcome.moving_shape[0]}; give transforms that were measured at its size"
        )


def set_aside(outcomes: Sequence[Outcome], results: Sequence[ClaimedFile]) -> list[Outcome]:
    """Rename the earlier results that were not made anew. The failures then say so."""
    told = list(outcomes)
    if len(results) == len(outcomes) or not any(outcomes):
        for number, (outcome, result) in enumerate(zip(outcomes, results, strict=False)):
            if isinstance(outcome, FailedRegistration):
                told[number] = replace(outcome, reason=outcome.reason + result.set_aside())
    return told


@dataclass(frozen=True)
class Aligner:
    """Moves frames by their outcomes, of which at least one is good.

    Attributes
    ----------
    grid : Calibration or None
        The reference's, whose pixel size and place on a map the results take.
    """

    frames: MovingFrames
    outcomes: Sequence[Outcome]
    grid: Calibration | None
    nearest: bool
    crop: bool

    def write(self, results: Sequence[ClaimedFile], each: Map) -> list[Outcome]:
        """Write the frames, and return the outcomes with any new failures.

        A failed frame gets no file, or is blank in its stack.
        """
        # This refuses a crop that leaves nothing, before any file is written.
        _ = self._area
        if self.frames.is_stack:
            with setting_aside(results[0]):
                self._write_stack(results[0], each)
            return list(self.outcomes)
        return list(each(lambda number: self._write_file(number, results[number]), range(len(self.frames))))

    @cached_property
    def _area(self) -> tuple[slice, slice]:
        return common_area(self.outcomes) if self.crop else (slice(0, None), slice(0, None))

    def _aligned(self, frame: Frame, outcome: Registration, *, in_depth: bool) -> Frame:
        """Move one plane or volume. Unless it is moved ``in_depth`` too, each of its planes is moved alone."""
        pixels = frame[WHOLE]
        if in_depth and frame.is_volume and outcome.depth_shift:
            planes = list(outcome.apply_to_volume(as_plane(pixels), nearest=self.nearest))
        else:
            planes = [outcome.apply(as_plane(plane), nearest=self.nearest) for plane in pixels]
        if in_depth and frame.is_volume and self.crop:
            planes = planes[common_depths(self.outcomes, len(planes))]
        aligned = np.stack([np.atleast_3d(plane[self._area]) for plane in planes])
        return ArrayFrame(self._aligned_info(frame, aligned.shape), aligned)

    def _aligned_info(self, frame: Frame, shape: tuple[int, ...]) -> ImageInfo:
        """Describe the file that holds a frame once its pixels have this shape."""
        info = frame.info.with_lengths(Y=shape[1], X=shape[2])
        if frame.is_volume:
            info = info.with_lengths(Z=shape[0])
        calibration = info.calibration
        if self.grid and not info.stack_axes and self.grid.axes():
            calibration = self.grid
        elif self.grid:
            calibration = replace(calibration, map_tags=self.grid.map_tags)
        rows, columns = self._area
        zarr_axes = dict(info.storage.zarr_axes)
        if shape != frame.shape:
            calibration = calibration.cropped(rows.start, columns.start)
            first_depth = common_depths(self.outcomes, frame.shape[0]).start if shape[0] < frame.shape[0] else 0
            for letter, first in zip("ZYX", (first_depth, rows.start, columns.start), strict=True):
                if axis := zarr_axes.get(letter):
                    zarr_axes[letter] = axis._replace(shift=axis.shift + first * axis.scale)
        # A TIFF in tiles could not keep its channels' names and colours.
        storage = Storage(zarr_axes=zarr_axes, zarr_format=info.storage.zarr_format)
        return replace(info, calibration=calibration, storage=storage, holds_labels=self.nearest)

    def _write_file(self, number: int, result: ClaimedFile) -> Outcome:
        outcome = self.outcomes[number]
        if not isinstance(outcome, Registration):
            return outcome
        try:
            parts = self.frames.stored(number)
            check_fits(outcome, parts[0].size, "it")
            write(result, (self._aligned(part, outcome, in_depth=len(parts) == 1) for part in parts), Workers())
        except InputError as error:
            return FailedRegistration(str(error))
        return outcome

    def _write_stack(self, result: ClaimedFile, each: Map) -> None:
        good = [outcome for outcome in self.outcomes if isinstance(outcome, Registration)]
        if len({outcome.shape for outcome in good}) > 1:
            raise InputError(f"the transforms are for several sizes, but {result} can have one; correct the table")
        blank = np.zeros_like(self._aligned(self.frames.stored(0)[0], good[0], in_depth=True)[WHOLE])

        def aligned(number: int) -> Frame:
            (frame,) = self.frames.stored(number)
            outcome = self.outcomes[number]
            if isinstance(outcome, Registration):
                return self._aligned(frame, outcome, in_depth=True)
            return ArrayFrame(self._aligned_info(frame, blank.shape), blank)

        write(result, each(aligned, range(len(self.frames))), Workers())
